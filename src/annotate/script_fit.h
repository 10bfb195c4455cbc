/* Whether a text is the source that a language runtime ran, judged by where the session says that
 * its functions start. A process may have loaded it long before the recording, or in a container
 * that has another file at that path, so times cannot tell. */
#pragma once

#include "annotate/source_fit.h"
#include "profile/profile.h"

/* Judges `lines`, an array of texts, as those of `image`, which is a source. The result is never
 * SOURCE_SAME. Only Python's functions are sure to be named where they start, so of other
 * languages it checks only that the text is long enough. */
enum source_fit script_fit_of(const GPtrArray *lines, const struct profile_image *image);
