#include "tools/tool.h"

#include "base/error.h"
#include "base/text.h"
#include "tools/progress.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* If a standard stream is closed, the next file opened would take its number and get our messages.
 * A command that we run still finds it closed. */
static void fill_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}

char **tool_start(const char *name, struct option_syntax syntax, int usage_status, int argc,
                  char **argv)
{
    fill_standard_streams();
    g_set_prgname(name);

    /* OProfile's two families of commands spell these differently. */
    bool wants_help = false, wants_version = false;
    const struct option_spec common[] = {
        {"help", syntax.runs_command ? 'h' : '?', NULL, "show this help", .flag = &wants_help},
        {"usage", syntax.runs_command ? 'u' : 0, NULL, "the same", .flag = &wants_help},
        {"version", 'v', NULL, "show the version", .flag = &wants_version},
        {0},
    };
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    for (const struct option_spec *const *table = syntax.tables; *table != NULL; table++)
        g_ptr_array_add(tables, (void *)*table);
    g_ptr_array_add(tables, (void *)common);
    g_ptr_array_add(tables, NULL);
    syntax.tables = (void *)tables->pdata;

    g_autoptr(GError) error = NULL;
    char **words = options_parse(&syntax, argc, argv, &error);
    if (words == NULL) {
        tool_say("%s: %s", name, error->message);
        tool_say("Usage: %s %s; '%s --help' lists the options.", name, syntax.usage, name);
        exit(usage_status);
    }

    if (wants_help)
        options_print_help(&syntax, name, stdout);
    else if (wants_version)
        printf("%s: oprofile 1.5.0 compatible, Opsis " OPSIS_VERSION "\n", name);
    if (wants_help || wants_version)
        exit(EXIT_SUCCESS);
    return words;
}

char *tool_command_line(const char *name, char *const *argv)
{
    GString *line = g_string_new(name);
    while (*++argv != NULL)
        g_string_append_printf(line, " %s", *argv);
    return g_string_free(g_string_append_c(line, ' '), FALSE);
}

void tool_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *printable = text_printable(text);
    progress_hide();
    fprintf(stderr, "%s\n", printable);
}

int tool_fail(const GError *error, int status)
{
    tool_say("%s error: %s", g_get_prgname(), error->message);
    return status;
}

FILE *tool_open_output(const char *path, GError **error)
{
    progress_hide();
    FILE *out = path != NULL ? fopen(path, "we") : stdout;
    if (out == NULL)
        fail_errno(error, "cannot write %s", path);
    return out;
}

bool tool_close_output(FILE *out, const char *path, GError **error)
{
    bool is_whole = !ferror(out);
    return (fclose(out) == 0 && is_whole) ||
           fail_errno(error, "cannot write %s", path ?: "the output");
}
