/* Whose code a frame is, in a program that a language runtime runs. It goes by the recorder's flags
 * and by paths, since debug information does not tell: a runtime and its packages often have it. */
#pragma once

#include "profile/profile.h"

/* Sets the `owner` of each image. It is a step of profile_open(), once frames have functions. */
void profile_find_owners(struct profile *profile);

/* Whether a source is a string that a runtime was given to run. That counts as the
 * user's, as it is after python -c, though a library may have written it, as dataclasses do. */
bool source_is_evaluated(const struct profile_image *image);

/* The owner of the source file at `path`, which is known not to be the user's. */
enum code_owner owner_of_library_source(const char *path);
