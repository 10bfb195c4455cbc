#include "image/ocaml_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define PREFIX "caml"

/* The compiler ends a name with an underscore and a number. Returns the length without those. */
static size_t unstamped_length(const char *name)
{
    const char *underscore = strrchr(name, '_');
    bool has_stamp = underscore != NULL && underscore[1] != '\0' &&
                     underscore[1 + strspn(underscore + 1, "0123456789")] == '\0';
    return has_stamp ? (size_t)(underscore - name) : strlen(name);
}

/* Returns the byte that an escape such as "$2b" at `text` stands for, or 0 if there is none. */
static char escaped_byte(const char *text)
{
    if (text[0] != '$' || !g_ascii_isxdigit(text[1]) || !g_ascii_isxdigit(text[2]))
        return 0;
    char byte = (char)(g_ascii_xdigit_value(text[1]) << 4 | g_ascii_xdigit_value(text[2]));
    return g_ascii_iscntrl(byte) ? (char)0 : byte;
}

/* Two underscores join modules, up to the first dot if there is one. */
static char *decode(const char *name)
{
    GString *text = g_string_new(NULL);
    const char *first_dot = strchrnul(name, '.');
    for (const char *at = name; *at != '\0';) {
        char byte = escaped_byte(at);
        if (byte != 0) {
            g_string_append_c(text, byte);
            at += strlen("$00");
        } else if (at < first_dot && g_str_has_prefix(at, "__") && at[2] != '.' && at[2] != '\0') {
            g_string_append_c(text, '.');
            at += strlen("__");
        } else {
            g_string_append_c(text, *at++);
        }
    }
    return g_string_free(text, FALSE);
}

char *ocaml_name_demangle(const char *name)
{
    if (!g_str_has_prefix(name, PREFIX) || !g_ascii_isupper(name[strlen(PREFIX)]))
        return NULL;

    const char *suffix = strchrnul(name, '@');
    g_autofree char *bare =
        g_strndup(name + strlen(PREFIX), (size_t)(suffix - name) - strlen(PREFIX));
    g_autofree char *stamped = decode(bare);
    g_autofree char *plain = g_strndup(stamped, unstamped_length(stamped));

    /* Only the code that initialises a module has no number. */
    bool is_function = !g_str_equal(plain, stamped) || g_str_has_suffix(plain, ".entry");
    if (!is_function || strchr(plain, '.') == NULL || !g_utf8_validate(plain, -1, NULL))
        return NULL;
    return g_strconcat(g_str_has_suffix(plain, ".fun") ? stamped : plain, suffix, NULL);
}
