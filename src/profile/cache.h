/* What is worked out about a profile only when a view asks, and then kept. Filling it changes no
 * answer, so it is filled through a profile that is const. Private to this folder. */
#pragma once

#include "profile/profile.h"

struct profile_cache {
    GStringChunk *texts;
    simplifier *simplifier;                            /* NULL until needed */
    GHashTable *source_files, *library_paths, *places; /* filled by places.c */

    /* By the index of the function or the frame. Each element is NULL until needed. */
    const char **function_names;
    const struct profile_place **function_places, **frame_places;
};
