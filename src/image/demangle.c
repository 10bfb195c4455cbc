#include "image/demangle.h"

#include "image/java_name.h"
#include "image/ocaml_name.h"
#include "image/symtab.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Back-references let a name of 200 bytes stand for gigabytes. Past this it stays mangled. */
enum { DEMANGLED_MAX = 4 * SYMBOL_NAME_MAX };

/* libiberty refuses names past 1 KiB, which templates often make, to spare the stack. It needs
 * about 200 bytes of that for each byte of a name. */
enum { UNLIMITED_NAME_MAX = 8 << 10 };

struct output {
    GString *text;
    jmp_buf too_long;
};

typedef int (*demangler)(const char *name, int options, demangle_callbackref append, void *output);

static void append(const char *piece, size_t length, void *data)
{
    struct output *output = data;
    if (output->text->len + length > DEMANGLED_MAX)
        longjmp(output->too_long, 1); /* the callback interfaces are made not to allocate */
    g_string_append_len(output->text, piece, (gssize)length);
}

static bool run(demangler language, const char *name, GString *text)
{
    struct output output = {.text = g_string_truncate(text, 0)};
    if (setjmp(output.too_long) != 0)
        return false;
    bool is_unlimited =
        language == cplus_demangle_v3_callback && strlen(name) <= UNLIMITED_NAME_MAX;
    int options = DMGL_PARAMS | DMGL_ANSI | (is_unlimited ? DMGL_NO_RECURSE_LIMIT : 0);
    return language(name, options, append, &output) != 0;
}

char *demangle(const char *name)
{
    if (name[0] != '_')
        return (name[0] == 'L' ? java_name_demangle(name) : ocaml_name_demangle(name))
                   ?: g_strdup(name);

    const char *suffix = strchrnul(name, '@');
    g_autofree char *bare = g_strndup(name, (size_t)(suffix - name));
    g_autoptr(GString) text = g_string_new(NULL);

    /* Rust's older names are also valid C++ names, so Rust goes first. */
    if (run(rust_demangle_callback, bare, text) || run(cplus_demangle_v3_callback, bare, text))
        return g_strconcat(text->str, suffix, NULL);

    char *d_name = dlang_demangle(bare, DMGL_PARAMS);
    char *readable = g_strconcat(d_name != NULL ? d_name : bare, suffix, NULL);
    free(d_name);
    return readable;
}
