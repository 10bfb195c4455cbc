/* Tests as text: a script goes in, and what came of it is compared with what was expected.
 *
 * Each line of a script is "TIME VERB WORD...". Times and durations are in milliseconds, and words
 * are quoted as in a shell. A verb takes its words in order, and after them any options
 * (NAME=VALUE) and flags. A word that nothing takes fails the test, so a misspelling cannot pass.
 *
 * This file knows nothing of the product. The verbs, and every call into the product, are in
 * recording_script.c, offcpu_script.c and ring_script.c. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SCRIPT_NS_PER_MS UINT64_C(1000000)

struct script_line {
    uint64_t time_ns;
    char **words; /* those not yet taken, up to a NULL */
};

struct script_verb {
    const char *name;
    void (*run)(void *context, struct script_line *line);
};

struct script_task {
    uint32_t pid, tid;
};

/* Runs each line of `script` with its verb. `verbs` ends with one that has no name. */
void script_run(const char *script, const struct script_verb *verbs, void *context);

/* Each of these takes the next word. A task is written PID, or PID/TID. */
const char *script_word(struct script_line *line);
uint64_t script_number(struct script_line *line);
uint64_t script_duration_ns(struct script_line *line);
struct script_task script_task(struct script_line *line);

/* Takes the next word, which must be one of the NULL-terminated `choices`, and returns its index.
 */
unsigned script_choice(struct script_line *line, const char *const *choices);

/* Takes the option `name`, and returns its value; or returns NULL or `absent` if there is none. */
const char *script_option(struct script_line *line, const char *name);
uint64_t script_number_option(struct script_line *line, const char *name, uint64_t absent);

/* Takes the flag `name`, and returns whether it was there. */
bool script_flag(struct script_line *line, const char *name);

/* Reads a number as C writes it. */
uint64_t script_parse_number(const char *word);

/* For printing with "%g". */
static inline double script_ms(uint64_t time_ns)
{
    return (double)time_ns / SCRIPT_NS_PER_MS;
}

struct script_test {
    const char *path;
    const char *script;
    const char *expected; /* a '*' stands for any part of one line */
};

/* Returns what came of a script, which the caller frees. */
typedef char *(*script_player)(const char *script);

/* Adds each row as a test of its own. The rows must last until the tests have run. */
void script_add_tests(const struct script_test *rows, size_t count, script_player play);
