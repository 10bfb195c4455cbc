#include "script.h"

#include <string.h>

uint64_t script_parse_number(const char *word)
{
    char *end;
    uint64_t number = g_ascii_strtoull(word, &end, 0);
    if (end == word || *end != '\0')
        g_error("'%s' is not a number", word);
    return number;
}

const char *script_word(struct script_line *line)
{
    if (*line->words == NULL)
        g_error("the line at %g ms lacks a word", script_ms(line->time_ns));
    return *line->words++;
}

uint64_t script_number(struct script_line *line)
{
    return script_parse_number(script_word(line));
}

uint64_t script_duration_ns(struct script_line *line)
{
    return script_number(line) * SCRIPT_NS_PER_MS;
}

struct script_task script_task(struct script_line *line)
{
    g_auto(GStrv) ids = g_strsplit(script_word(line), "/", 2);
    return (struct script_task){
        .pid = (uint32_t)script_parse_number(ids[0]),
        .tid = (uint32_t)script_parse_number(ids[1] ?: ids[0]),
    };
}

unsigned script_choice(struct script_line *line, const char *const *choices)
{
    const char *word = script_word(line);
    for (unsigned i = 0; choices[i] != NULL; i++) {
        if (g_str_equal(word, choices[i]))
            return i;
    }
    g_error("'%s' is not one of the choices", word);
}

/* Takes the first word that is `name` and then `separator`, and returns where that separator is. */
static const char *take_named(struct script_line *line, const char *name, char separator)
{
    for (char **word = line->words; *word != NULL; word++) {
        char *found = *word;
        if (g_str_has_prefix(found, name) && found[strlen(name)] == separator) {
            *word = *line->words;
            *line->words = found;
            line->words++;
            return found + strlen(name);
        }
    }
    return NULL;
}

const char *script_option(struct script_line *line, const char *name)
{
    const char *separator = take_named(line, name, '=');
    return separator != NULL ? separator + 1 : NULL;
}

uint64_t script_number_option(struct script_line *line, const char *name, uint64_t absent)
{
    const char *value = script_option(line, name);
    return value != NULL ? script_parse_number(value) : absent;
}

bool script_flag(struct script_line *line, const char *name)
{
    return take_named(line, name, '\0') != NULL;
}

static void run_line(const char *text, const struct script_verb *verbs, void *context)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(text, NULL, &words, NULL))
        g_error("cannot split '%s' into words", text);
    struct script_line line = {.words = words};
    line.time_ns = script_duration_ns(&line);

    const char *name = script_word(&line);
    while (verbs->name != NULL && !g_str_equal(verbs->name, name))
        verbs++;
    if (verbs->name == NULL)
        g_error("unknown verb in '%s'", text);
    verbs->run(context, &line);
    if (*line.words != NULL)
        g_error("nothing takes '%s' in '%s'", *line.words, text);
}

void script_run(const char *script, const struct script_verb *verbs, void *context)
{
    g_auto(GStrv) lines = g_strsplit(script, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        if (**line != '\0')
            run_line(*line, verbs, context);
    }
}

static bool matches(const char *actual, const char *expected)
{
    g_auto(GStrv) lines = g_strsplit(actual, "\n", -1);
    g_auto(GStrv) patterns = g_strsplit(expected, "\n", -1);
    if (g_strv_length(lines) != g_strv_length(patterns))
        return false;
    for (size_t i = 0; lines[i] != NULL; i++) {
        if (!g_pattern_match_simple(patterns[i], lines[i]))
            return false;
    }
    return true;
}

struct bound_test {
    const struct script_test *row;
    script_player play;
};

static void run_test(const void *data)
{
    const struct bound_test *test = data;
    g_autofree char *actual = test->play(test->row->script);
    if (!matches(actual, test->row->expected)) {
        g_printerr("%s: expected\n%sbut got\n%s", test->row->path, test->row->expected, actual);
        g_test_fail();
    }
}

void script_add_tests(const struct script_test *rows, size_t count, script_player play)
{
    for (size_t i = 0; i < count; i++) {
        struct bound_test test = {.row = &rows[i], .play = play};
        g_test_add_data_func_full(rows[i].path, g_memdup2(&test, sizeof test), run_test, g_free);
    }
}
