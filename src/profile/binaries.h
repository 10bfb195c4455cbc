/* The files of a profile's images, for what a session does not hold: lines and machine code. */
#pragma once

#include "profile/profile.h"

/* Whether the image was ever a file, unlike anonymous memory or a kernel without --vmlinux. */
bool profile_image_is_file(const struct profile_image *image);

/* Returns the very build that was recorded, which lives as long as the profile. If that cannot be
 * found, returns NULL, and the image's `absence` says why and what to do. */
binary *profile_image_binary(const struct profile_image *image);

/* Its lines, or NULL. */
line_table *profile_image_lines(const struct profile_image *image);

/* Where that is; or else the recorded path. */
const char *profile_image_location(const struct profile_image *image);
