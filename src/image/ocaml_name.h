/* Readable names for the functions that OCaml's native compiler makes. */
#pragma once

/* Turns "camlStdlib__List.map_334", and "camlStdlib__List__map_334" as it was before OCaml 5.1,
 * into "Stdlib.List.map". An anonymous function keeps its number, as in "Prog.fun_446". Returns
 * NULL if `name` is of neither form, as the runtime's C functions are. Free the result with
 * g_free(). */
char *ocaml_name_demangle(const char *name);
