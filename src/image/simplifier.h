/* Shortens demangled C++ names to what a programmer would have written: no std::, no default
 * template arguments, and the standard library's usual aliases. */
#pragma once

typedef struct simplifier simplifier;

simplifier *simplifier_new(void);
void simplifier_free(simplifier *self);

/* Free the result with g_free(). */
char *simplifier_apply(const simplifier *self, const char *name);
