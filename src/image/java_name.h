/* Readable names for the methods that OProfile's Java agents report. */
#pragma once

/* Turns "Ldemo/Toy;warm(I)V" into "void demo.Toy.warm(int)". Whatever follows the signature is
 * kept. Returns NULL if `name` is not of that form. Free the result with g_free(). */
char *java_name_demangle(const char *name);
