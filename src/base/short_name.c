#include "base/short_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { STEPS_MAX = 64 }; /* each reads the whole name */

/* If a name such as Python's "<lambda>" or Java's "<init>" starts at `at`, returns its length, and
 * otherwise 0. Unlike a template's arguments, it follows a dot or nothing, and precedes no "::". */
static size_t bracketed_name_length(const char *whole, const char *at)
{
    if (*at != '<' || (at > whole && at[-1] != '.'))
        return 0;
    size_t length = 1 + strspn(at + 1, "abcdefghijklmnopqrstuvwxyz");
    return at[length] == '>' && !g_str_has_prefix(at + length, ">::") ? length + 1 : 0;
}

/* Returns `name` without what lies more than `depth` deep in `brackets`. */
static char *fold(const char *name, const char brackets[2], unsigned depth)
{
    GString *out = g_string_new(NULL);
    const char *whole = name;
    for (unsigned level = 0; *name != '\0';) {
        size_t length = level == 0 ? bracketed_name_length(whole, name) : 0;
        if (length > 0) {
            g_string_append_len(out, name, (gssize)length);
            name += length;
            continue;
        }

        length = 1;
        if (g_str_has_prefix(name, "operator"))
            length = strlen("operator") + strspn(name + strlen("operator"), "<>=-");
        if (*name == brackets[1] && level > 0)
            level--;
        if (level <= depth)
            g_string_append_len(out, name, (gssize)length);
        if (*name == brackets[0] && level++ == depth && name[1] != brackets[1])
            g_string_append(out, ELLIPSIS);
        name += length;
    }
    return g_string_free(out, FALSE);
}

/* Returns the first of `marks` that is outside all brackets and before the word "operator". */
static const char *find_outside_brackets(const char *name, const char *marks)
{
    for (unsigned level = 0; *name != '\0' && !g_str_has_prefix(name, "operator"); name++) {
        if (level == 0 && strchr(marks, *name) != NULL)
            return name;
        level += strchr("<([{", *name) != NULL;
        level -= level > 0 && strchr(">)]}", *name) != NULL;
    }
    return NULL;
}

/* Returns where the last of the suffixes before `end` starts, or NULL if there is none. */
static const char *last_clone_suffix(const char *name, const char *end)
{
    static const char *const words[] = {".isra", ".constprop", ".cold",
                                        ".part", ".lto_priv",  ".llvm"};
    const char *digits = end;
    while (digits > name && g_ascii_isdigit(digits[-1]))
        digits--;
    bool has_number = digits < end && digits > name && digits[-1] == '.';
    end = has_number ? digits - 1 : end;

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        size_t length = strlen(words[i]);
        if ((size_t)(end - name) > length && memcmp(end - length, words[i], length) == 0 &&
            (has_number || g_str_equal(words[i], ".cold")))
            return end - length;
    }
    return NULL;
}

size_t short_name_uncloned_length(const char *name)
{
    const char *end = strstr(name, " [clone .") ?: strchr(name, '\0');
    for (const char *suffix; (suffix = last_clone_suffix(name, end)) != NULL;)
        end = suffix;
    return (size_t)(end - name);
}

/* A space after the parameters comes before a qualifier, such as const. */
static char *without_return_type(const char *name)
{
    if (strchr(name, '(') == NULL)
        return g_strdup(name);
    for (const char *space;
         (space = find_outside_brackets(name, " ")) != NULL && space > name &&
         (space[-1] != ')' || g_str_has_prefix(name, "decltype") || g_str_has_prefix(name, "(")) &&
         strchr(space, '(') != NULL;)
        name = space + 1;
    return g_strdup(name);
}

/* All that is left of a lambda's call operator is the lambda. */
static char *without_brackets(const char *name)
{
    g_autoptr(GString) bare = g_string_new(name);
    g_string_replace(bare, "<" ELLIPSIS ">", "", 0);
    g_string_replace(bare, "(" ELLIPSIS ")", "", 0);
    g_string_replace(bare, " const", "", 0);
    const char *call = strstr(bare->str, "}::operator()");
    return g_strndup(bare->str, call != NULL ? (size_t)(call + 1 - bare->str) : bare->len);
}

/* A closure has no name but that of the function that holds it. A number after a colon is a line.
 */
static const char *after_outermost_scope(const char *name)
{
    const char *mark = find_outside_brackets(name, ":./");
    const char *rest = mark != NULL ? mark + strspn(mark, ":./") : "";
    bool is_line = rest[strspn(rest, "0123456789")] == '\0';
    return *rest != '\0' && *rest != '{' && !is_line ? rest : NULL;
}

char *short_name_step(const char *name, unsigned step)
{
    /* clang-format off */
    switch (step) {
    case 0:  return fold(name, "<>", 2);
    case 1:  return g_strndup(name, short_name_uncloned_length(name));
    case 2:  return fold(name, "<>", 1);
    case 3:  return without_return_type(name);
    case 4:  return fold(name, "<>", 0);
    case 5:  return fold(name, "()", 0);
    case 6:  return without_brackets(name);
    default: return step < STEPS_MAX ? g_strdup(after_outermost_scope(name)) : NULL;
    }
    /* clang-format on */
}
