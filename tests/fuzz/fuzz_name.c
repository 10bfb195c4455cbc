/* The name of a symbol, on its way to a person. */
#include "fuzz.h"

#include "base/text.h"
#include "image/demangle.h"
#include "image/simplifier.h"

void fuzz_name(struct cursor input)
{
    static simplifier *patterns;
    patterns = patterns ?: simplifier_new();

    g_autofree char *name = fuzz_text(&input), *readable = demangle(name);
    g_assert_true(name[0] == '_' || name[0] == 'L' || g_str_has_prefix(name, "caml") ||
                  g_str_equal(readable, name));
    g_autofree char *simple = simplifier_apply(patterns, readable);
    g_assert_cmpuint(strlen(simple), <=, strlen(readable));

    g_autofree char *printable = text_printable(simple);
    g_assert_true(g_utf8_validate(printable, -1, NULL));
    for (const char *at = printable; *at != '\0'; at = g_utf8_next_char(at))
        g_assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
}
