/* The options by which operf, optop and ocount choose running processes or a cgroup. */
#pragma once

#include "base/options.h"
#include "record/recorder.h"

typedef struct target_options {
    /* For the rows of the command's table: */
    GPtrArray *pid_lists, *patterns, *cgroups;
    bool children;

    bool has_separator; /* "--" came before the words that target_options_start() returned */

    /* Set by target_options_check(): */
    struct process_request processes;
    const char *cgroup; /* or NULL */
} target_options;

/* The rows that are the same for every command. */
#define TARGET_OPTION_NAME(options)                                       \
    {                                                                     \
        "name", 0, "PATTERN", "also every process whose name matches it", \
            .texts = (options)->patterns                                  \
    }
#define TARGET_OPTION_CHILDREN(options)                                   \
    {                                                                     \
        "children", 0, NULL, "also their descendants that already exist", \
            .flag = &(options)->children                                  \
    }

target_options *target_options_new(void);
void target_options_free(target_options *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(target_options, target_options_free)

/* As tool_start(). Numbers that follow a list of pids are part of it, since that is what a shell
 * makes of --pid $(pgrep NAME). */
char **target_options_start(target_options *self, const char *name, struct option_syntax syntax,
                            int usage_status, int argc, char **argv);

/* Whether --pid or --name was given. */
bool target_options_have_processes(const target_options *self);

/* Parses the values, and refuses those that do not go together. Call it in the tool's own process.
 */
bool target_options_check(target_options *self, GError **error);

/* Sets what is recorded, once the options have been checked. `words` are the command, if there are
 * any. If there is no command and no option names a target, the target is the whole system. */
void target_options_set_target(const target_options *self, char **words, bool is_system_wide,
                               struct recorder_options *options);

/* Parses the values of `option`, each a list of IDs with commas or white space between them, into
 * one GArray of uint32_t. */
GArray *target_options_parse_ids(const char *option, const GPtrArray *lists, GError **error);
