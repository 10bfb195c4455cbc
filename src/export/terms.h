/* What every export calls things, so that they all agree. */
#pragma once

#include "profile/profile.h"

/* The frame that stands for the missing callers of a cut stack. */
#define TERM_TRUNCATED "[truncated]"

/* Whose code a frame is, which decides its colour. web/profile.js knows these numbers. */
enum code_kind { CODE_USER, CODE_LIBRARY, CODE_KERNEL, CODE_JIT, CODE_OTHER, CODE_KINDS };

/* Returns the kind of each image, by its index. Free it with g_free(). */
enum code_kind *profile_code_kinds(const struct profile *profile);
