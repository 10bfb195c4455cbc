#include "tools/repetition.h"

#include "base/error.h"
#include "base/file.h"
#include "tools/runner.h"
#include "tools/tool.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct series {
    repetition_run run;
    void *context;
    struct repetition *state; /* shared with the children */
    struct signals signals;
};

static int run_in_child(void *context)
{
    const struct series *series = context;
    return series->run(series->context, series->state);
}

static bool make_run(struct series *series, struct command_end *end, GError **error)
{
    command *child = command_new_call((struct command_call){.run = run_in_child, .context = series},
                                      &series->signals, error);
    bool has_run = child != NULL && command_release(child, error);
    if (has_run)
        *end = *command_wait(child);
    command_free(child);
    return has_run;
}

static bool make_runs(struct series *series, unsigned count, int *status, GError **error)
{
    off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    struct stat input;
    if (count > 1 && fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode))
        tool_say(
            "operf: the input is a pipe, so a run gets only what the earlier runs left; if the "
            "command reads it, give it a file");

    struct repetition *state = series->state;
    for (bool must_stop = false; !must_stop && state->run < count;) {
        state->run++;
        if (input_start >= 0)
            lseek(STDIN_FILENO, input_start, SEEK_SET);
        struct command_end end;
        if (!make_run(series, &end, error))
            return false;
        *status = end.status;
        must_stop = end.status != 0 || end.was_asked_to_stop ||
                    command_take_signals(NULL, &series->signals);
    }
    return true;
}

int repetition_make(unsigned count, repetition_run run, void *context, struct repetition *result)
{
    g_autoptr(GError) error = NULL;
    struct series series = {.run = run, .context = context};
    *result = (struct repetition){0};
    series.state =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (series.state == MAP_FAILED) {
        fail_errno(&error, "cannot share memory with the runs");
        return tool_fail(error, EXIT_OWN_FAILURE);
    }

    int status = 0;
    if (!signals_capture(&series.signals, true, &error) ||
        !make_runs(&series, count, &status, &error))
        status = tool_fail(error, EXIT_OWN_FAILURE);
    file_close(&series.signals.fd);
    *result = *series.state;
    munmap(series.state, sizeof *result);
    return status;
}
