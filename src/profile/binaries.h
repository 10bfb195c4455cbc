/* The files of a profile's images, for what a session does not hold: lines and machine code. */
#pragma once

#include "profile/profile.h"

/* For the builder: the `files` of an image, of which none has been sought yet. */
struct image_files *image_files_new(void);
void image_files_free(struct image_files *files);

/* Whether the image was ever a binary file, unlike anonymous memory, a source or a kernel without
 * --vmlinux. */
bool profile_image_is_file(const struct profile_image *image);

/* For a profile that is still being read: opens the first file that may be the image, which is kept
 * until the image's binary is sought. Returns it, or NULL. */
binary *profile_image_open_early(const struct profile_image *image);

/* Returns the very build that was recorded, which lives as long as the profile. If that cannot be
 * found, returns NULL, and profile_image_absence() says why. */
binary *profile_image_binary(const struct profile_image *image);

/* Whether the image's names are from a file that could not be checked against the recording. A
 * report takes such a file only if the user pointed to it. This seeks no file. */
bool profile_image_is_unchecked(const struct profile_image *image);

/* Why that build is not at hand, and what to do about it; or "" if it is. */
const char *profile_image_absence(const struct profile_image *image);

/* Returns the recorded build or, failing that, its debug file, which has names and lines but no
 * code; or NULL. */
binary *profile_image_description(const struct profile_image *image);

/* If its debug file has been sought, and permission was denied: that cause, with the remedy.
 * Otherwise NULL. */
const char *profile_image_debug_obstacle(const struct profile_image *image);

/* Returns the path, inside an archive, of the image's file if another build has its own path. */
char *profile_image_spare_path(const struct profile_image *image);

/* Has debug files fetched from debuginfod, if the user named a server, when they are needed for an
 * image that is in 1% of the selected stacks. It is a step of profile_open(), before any binary
 * is opened. */
void profile_allow_downloads(struct profile *profile);

/* Returns where the server's copy of a source file of the image now is, or NULL. */
char *profile_image_fetch_source(const struct profile_image *image, const char *path);

/* Warns of what has turned out to be missing: a server, or a part of some debug information. */
void profile_warn_of_debug_files(const struct profile *profile);

/* The lines of the recorded build, or NULL. */
line_table *profile_image_lines(const struct profile_image *image);

/* The DWARF behind those lines, if they have been asked for and there is any; otherwise NULL. */
const struct dwarf_file *profile_image_dwarf_in_use(const struct profile_image *image);

/* Where the recorded build now is; or, if it is not at hand, the recorded path. For a file inside
 * another it is "CONTAINER!/NAME", which cannot be opened. */
const char *profile_image_location(const struct profile_image *image);
