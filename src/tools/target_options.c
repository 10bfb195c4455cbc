#include "tools/target_options.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "tools/tool.h"

#include <unistd.h>

target_options *target_options_new(void)
{
    target_options *self = g_new(target_options, 1);
    *self = (target_options){
        .pid_lists = g_ptr_array_new(),
        .patterns = g_ptr_array_new(),
        .cgroups = g_ptr_array_new(),
    };
    return self;
}

void target_options_free(target_options *self)
{
    g_ptr_array_unref(self->pid_lists);
    g_ptr_array_unref(self->patterns);
    g_ptr_array_unref(self->cgroups);
    if (self->processes.pids != NULL)
        g_array_unref((GArray *)self->processes.pids);
    g_free(self);
}

/* Whether the first of `words` is a number, and the word before it ends with a list of pids. */
static bool continues_pid_list(const target_options *self, char *const *words)
{
    if (self->pid_lists->len == 0 || words[0] == NULL || !g_ascii_isdigit(words[0][0]) ||
        words[0][strspn(words[0], G_CSET_DIGITS ",")] != '\0')
        return false;
    const char *last_list = self->pid_lists->pdata[self->pid_lists->len - 1];
    return strchr(last_list, '\0') == strchr(words[-1], '\0');
}

char **target_options_start(target_options *self, const char *name, struct option_syntax syntax,
                            int usage_status, int argc, char **argv)
{
    char **words = tool_start(name, syntax, usage_status, argc, argv);
    while (continues_pid_list(self, words)) {
        while (continues_pid_list(self, words))
            g_ptr_array_add(self->pid_lists, *words++);

        /* More options may follow. The last pid stands in for the program's name. */
        char **rest = words - 1;
        words = tool_start(name, syntax, usage_status, (int)(argv + argc - rest), rest);
    }
    self->has_separator = g_str_equal(words[-1], "--");
    return words;
}

bool target_options_have_processes(const target_options *self)
{
    return self->pid_lists->len > 0 || self->patterns->len > 0;
}

static bool add_ids(GArray *ids, const char *option, const char *list, GError **error)
{
    unsigned count_before = ids->len;
    g_auto(GStrv) items = g_strsplit_set(list, ", \t\r\n", -1);
    for (char **item = items; *item != NULL; item++) {
        uint64_t id;
        if (**item == '\0')
            continue;
        if (!text_to_number(*item, 1, INT_MAX, &id))
            return fail(error, ERROR_USAGE, "--%s: '%s' is not a list of IDs like 12,34", option,
                        list);
        g_array_append_vals(ids, &(uint32_t){(uint32_t)id}, 1);
    }
    return ids->len > count_before ||
           fail(error, ERROR_USAGE, "--%s: the list is empty; give IDs like 12,34", option);
}

GArray *target_options_parse_ids(const char *option, const GPtrArray *lists, GError **error)
{
    g_autoptr(GArray) ids = ARRAY_NEW(uint32_t);
    for (unsigned i = 0; i < lists->len; i++) {
        if (!add_ids(ids, option, lists->pdata[i], error))
            return NULL;
    }
    return g_steal_pointer(&ids);
}

bool target_options_check(target_options *self, GError **error)
{
    if (self->children && !target_options_have_processes(self))
        return fail(error, ERROR_USAGE,
                    "--children needs --pid or --name; a command's children are always included");

    for (unsigned i = 0; i < self->cgroups->len; i++) {
        if (self->cgroup != NULL && !g_str_equal(self->cgroup, self->cgroups->pdata[i]))
            return fail(error, ERROR_USAGE,
                        "--cgroup takes only one cgroup; give one that is above both %s and %s",
                        self->cgroup, (const char *)self->cgroups->pdata[i]);
        self->cgroup = self->cgroups->pdata[i];
    }

    self->processes = (struct process_request){
        .pids = target_options_parse_ids("pid", self->pid_lists, error),
        .patterns = self->patterns,
        .children = self->children,
        .own_pid = (uint32_t)getpid(),
    };
    return self->processes.pids != NULL;
}

void target_options_set_target(const target_options *self, char **words, bool is_system_wide,
                               struct recorder_options *options)
{
    options->command = words[0] != NULL ? words : NULL;
    options->processes = self->processes;
    options->cgroup = self->cgroup;

    if (target_options_have_processes(self))
        options->target = TARGET_PROCESS;
    else if (self->cgroup != NULL)
        options->target = TARGET_CGROUP;
    else if (options->command != NULL && !is_system_wide)
        options->target = TARGET_COMMAND;
    else
        options->target = TARGET_SYSTEM;
}
