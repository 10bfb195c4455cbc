/* What opreport --fail-above decided, and why. Each function takes a GArray of gate. */
#pragma once

#include "profile/gate.h"
#include "render/json.h"
#include "render/view.h"

void render_gate_report(const struct view *view, const profile_table *table, const GArray *gates);

/* Returns the fields that it adds to the report. */
json_t *gate_report_to_json(const profile_table *table, const GArray *gates,
                            const struct json_style *style);
