#include "tools/diff_words.h"

#include "base/error.h"
#include "base/permission.h"

#include <string.h>

/* Whether `word` is meant as a directory. A missing image would have an absolute path. */
static bool names_directory(const char *word)
{
    return g_file_test(word, G_FILE_TEST_IS_DIR) ||
           (strchr(word, '/') != NULL && strchr(word, ':') == NULL && permission_hides(word)) ||
           (word[0] == '.' && !g_file_test(word, G_FILE_TEST_EXISTS));
}

/* A directory, or the name of a saved session, is short for session: and that. */
static char *spell_out(const char *word)
{
    if (names_directory(word))
        return g_strconcat("session:", word[0] == '/' || word[0] == '.' ? "" : "./", word, NULL);
    return g_strconcat(strpbrk(word, ":/*?[") == NULL ? "session:" : "", word, NULL);
}

static bool names_session(const char *word)
{
    return g_str_has_prefix(word, "session:") || g_str_has_prefix(word, "archive:");
}

static bool names_time(const char *word)
{
    return g_str_has_prefix(word, "since:") || g_str_has_prefix(word, "until:");
}

/* If `words` begin with the option --NAME, returns it as the tag NAME:, and steps to its last word.
 * Otherwise returns NULL. */
static char *take_option_as_tag(char *const **words, const char *name)
{
    g_autofree char *option = g_strconcat("--", name, NULL);
    if (!g_str_has_prefix(**words, option))
        return NULL;
    const char *rest = **words + strlen(option);
    if (*rest == '=')
        return g_strconcat(name, ":", rest + 1, NULL);
    if (*rest != '\0' || (*words)[1] == NULL)
        return NULL;
    *words += 1;
    return g_strconcat(name, ":", **words, NULL);
}

/* Returns `words` with each --since and --until written as its tag. */
static GStrv spell_times_as_tags(char *const *words)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    for (; *words != NULL; words++) {
        g_autofree char *tag =
            take_option_as_tag(&words, "since") ?: take_option_as_tag(&words, "until");
        g_strv_builder_add(all, tag ?: *words);
    }
    return g_strv_builder_end(all);
}

GStrv diff_words_parse(const char *spec, char *const *later, GError **error)
{
    const char *path = strchr(spec, ':') != NULL ? strchr(spec, ':') + 1 : spec;
    g_auto(GStrv) given =
        g_file_test(path, G_FILE_TEST_EXISTS) ? g_strdupv((char *[]){(char *)spec, NULL}) : NULL;
    if (given == NULL && !g_shell_parse_argv(spec, NULL, &given, NULL)) {
        fail(error, ERROR_USAGE, "--diff takes a profile specification, such as session:previous");
        return NULL;
    }

    g_auto(GStrv) own = spell_times_as_tags(given);
    unsigned others = 0;
    for (char **word = own; *word != NULL; word++)
        others += !names_time(*word);
    bool has_window = others < g_strv_length(own), is_elsewhere = false;
    for (char **word = own; *word != NULL; word++) {
        g_autofree char *short_form = *word;
        bool may_be_short = others == 1 && !names_time(short_form);
        *word = may_be_short ? spell_out(short_form) : g_strdup(short_form);
        is_elsewhere |= g_str_has_prefix(*word, "archive:") ||
                        g_str_has_prefix(*word, "session:/") ||
                        (may_be_short && names_directory(short_form));
    }

    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char *const *word = later; *word != NULL; word++) {
        if (!(is_elsewhere && names_session(*word)) && !(has_window && names_time(*word)) &&
            !g_strv_contains((const char *const *)own, *word))
            g_strv_builder_add(words, *word);
    }
    g_strv_builder_addv(words, (const char **)own);
    return g_strv_builder_end(words);
}
