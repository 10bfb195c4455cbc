#include "image/java_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static bool read_class(const char **at, GString *out)
{
    const char *end = strchr(*at, ';');
    if (**at != 'L' || end == NULL)
        return false;
    for (++*at; *at < end; ++*at)
        g_string_append_c(out, **at == '/' ? '.' : **at);
    ++*at;
    return true;
}

static bool read_type(const char **at, GString *out)
{
    static const char letters[] = "BCDFIJSVZ";
    static const char *const primitives[] = {"byte", "char",  "double", "float",  "int",
                                             "long", "short", "void",   "boolean"};
    size_t dimensions = strspn(*at, "[");
    *at += dimensions;

    const char *letter = **at != '\0' ? strchr(letters, **at) : NULL;
    if (letter != NULL) {
        g_string_append(out, primitives[letter - letters]);
        ++*at;
    } else if (!read_class(at, out)) {
        return false;
    }
    while (dimensions-- > 0)
        g_string_append(out, "[]");
    return true;
}

char *java_name_demangle(const char *name)
{
    g_autoptr(GString) method = g_string_new(NULL), result = g_string_new(NULL);
    const char *open = strchr(name, '(');
    if (open == NULL || !read_class(&name, method) || name >= open)
        return NULL;
    g_string_append_printf(method, ".%.*s(", (int)(open - name), name);

    for (name = open + 1; *name != ')';) {
        g_string_append(method, name > open + 1 ? ", " : "");
        if (!read_type(&name, method))
            return NULL;
    }
    name++;
    return read_type(&name, result) ? g_strconcat(result->str, " ", method->str, ")", name, NULL)
                                    : NULL;
}
