/* opreport's default view: each application, and under it the images that it ran. */
#pragma once

#include "render/classic.h"

/* `table` is at LEVEL_IMAGE and has samples. */
void render_image_summary(FILE *out, const profile_table *table, const struct classic_style *style);
