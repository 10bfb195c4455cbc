#include "image/simplifier.h"

#include <glib.h>
#include <string.h>

/* Longer names only lose their namespaces, since the patterns take quadratic time. */
enum { REWRITTEN_NAME_MAX = 8 << 10, PASSES_MAX = 16, FIRST_TEMPLATE_REWRITE = 2 };

/* In these patterns, T captures one template argument, with any brackets in it balanced. */
#define T "((?&argument))"
#define DEFINITIONS                                   \
    "(?(DEFINE)(?<argument>(?:[^<>(),]|(?&group))+?)" \
    "(?<group><(?:[^<>()]|(?&group))*+>|\\((?:[^<>()]|(?&group))*+\\)))"

static const struct rewrite {
    const char *pattern, *replacement;
} rewrites[] = {
    {"(?<!operator)(?<!operator>)> (?=>)", ">"},
    {"\\bstd::|\\(anonymous namespace\\)::", ""},

    {"\\b((?:vector|list|forward_list|deque|(?:unordered_)?(?:multi)?(?:set|map)|basic_\\w+)"
     "<(?:(?&argument), )*?(?&argument)), allocator<(?&argument)>>",
     "\\1>"},
    {"\\b(basic_\\w+)<" T ", char_traits<\\2>>", "\\1<\\2>"},
    {"\\bbasic_(\\w+)<char>", "\\1"},
    {"\\bbasic_(\\w+)<wchar_t>", "w\\1"},
    {"\\b((?:multi)?set)<" T ", less<\\2>>", "\\1<\\2>"},
    {"\\b((?:multi)?map)<" T ", " T ", less<\\2>>", "\\1<\\2, \\3>"},
    {"\\b(unordered_(?:multi)?set)<" T ", hash<\\2>, equal_to<\\2>>", "\\1<\\2>"},
    {"\\b(unordered_(?:multi)?map)<" T ", " T ", hash<\\2>, equal_to<\\2>>", "\\1<\\2, \\3>"},
    {"\\b(queue|stack)<" T ", deque<\\2>>", "\\1<\\2>"},
    {"\\bpriority_queue<" T ", vector<\\1>, less<\\1>>", "priority_queue<\\1>"},
    {"\\b__gnu_cxx::__normal_iterator<" T " const\\*, " T ">", "\\2::const_iterator"},
    {"\\b__gnu_cxx::__normal_iterator<" T "(?<! const)\\*, " T ">", "\\2::iterator"},
    {"\\b_List_(const_)?iterator<" T ">", "list<\\2>::\\1iterator"},
    {"\\b_Deque_iterator<" T ", \\1&, \\1\\*>", "deque<\\1>::iterator"},
    {"\\b_Deque_iterator<" T ", \\1 const&, \\1 const\\*>", "deque<\\1>::const_iterator"},
};

struct simplifier {
    GRegex *patterns[G_N_ELEMENTS(rewrites)];
};

simplifier *simplifier_new(void)
{
    simplifier *self = g_new(simplifier, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(rewrites); i++) {
        g_autofree char *pattern = g_strconcat(rewrites[i].pattern, DEFINITIONS, NULL);
        self->patterns[i] = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    }
    return self;
}

void simplifier_free(simplifier *self)
{
    for (size_t i = 0; self != NULL && i < G_N_ELEMENTS(rewrites); i++)
        g_regex_unref(self->patterns[i]);
    g_free(self);
}

char *simplifier_apply(const simplifier *self, const char *name)
{
    char *text = g_strdup(name);
    size_t count = strlen(name) <= REWRITTEN_NAME_MAX && strchr(name, '<') != NULL
                       ? G_N_ELEMENTS(rewrites)
                       : FIRST_TEMPLATE_REWRITE;

    /* Every rewrite shortens the name, and may expose another within it or around it. */
    for (size_t pass = 0, length = 0; pass < PASSES_MAX && length != strlen(text); pass++) {
        length = strlen(text);
        for (size_t i = 0; i < count; i++) {
            char *shorter =
                g_regex_replace(self->patterns[i], text, -1, 0, rewrites[i].replacement, 0, NULL);
            if (shorter != NULL) {
                g_free(text);
                text = shorter;
            }
        }
    }
    return text;
}
