/* Readable names for C++, Rust, D, Java and OCaml symbols. */
#pragma once

/* Returns `name` as its source language writes it, parameter types included, or a copy if it is
 * not mangled. A suffix such as @plt is kept. Free the result with g_free(). */
char *demangle(const char *name);
