/* The files of a profile's images, for what a session does not hold: lines and machine code. */
#pragma once

#include "profile/profile.h"

/* Whether the image was ever a file, unlike anonymous memory or a kernel without --vmlinux. */
bool profile_image_is_file(const struct profile_image *image);

/* Returns the very build that was recorded, which lives as long as the profile. If that cannot be
 * found, returns NULL, and the image's `absence` says why and what to do. */
binary *profile_image_binary(const struct profile_image *image);

/* Returns that or, failing it, its debug file, which has names and lines but no code; or NULL. */
binary *profile_image_description(const struct profile_image *image);

/* Has debug files fetched from debuginfod, if the user named a server, when they are needed for an
 * image that is in 1% of the selected stacks. It comes before any binary is opened. */
void profile_allow_downloads(struct profile *profile);

/* Returns where the server's copy of a source file of the image now is, or NULL. */
char *profile_image_fetch_source(const struct profile_image *image, const char *path);

/* Warns of what has turned out to be missing: a server, or a part of some debug information. */
void profile_warn_of_debug_files(struct profile *profile);

/* Its lines, or NULL. */
line_table *profile_image_lines(const struct profile_image *image);

/* Where that is; or else the recorded path. */
const char *profile_image_location(const struct profile_image *image);
