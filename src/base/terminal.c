#include "base/terminal.h"

#include "base/file.h"
#include "base/path.h"
#include "base/short_name.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { ELLIPSIS_WIDTH = sizeof ELLIPSIS - 1, USUAL_WIDTH = 80, TAB_WIDTH = 4 };

struct terminal terminal_of(FILE *out)
{
    struct winsize size = {0};
    if (!isatty(fileno(out)))
        return (struct terminal){0};
    ioctl(fileno(out), TIOCGWINSZ, &size);
    return (struct terminal){
        .width = size.ws_col ?: USUAL_WIDTH,
        .has_colour =
            *(g_getenv("NO_COLOR") ?: "") == '\0' && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
    };
}

bool terminal_is_at(const char *path)
{
    if (path == NULL || g_str_equal(path, "-"))
        return isatty(STDOUT_FILENO);

    struct stat status;
    if (stat(path, &status) != 0 || !S_ISCHR(status.st_mode))
        return false;
    auto_fd fd = path_open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK, 0, NULL);
    return fd >= 0 && isatty(fd);
}

static unsigned columns_of(const char *character)
{
    if (g_ascii_isprint(*character))
        return 1;
    gunichar code = g_utf8_get_char(character);
    return g_unichar_iszerowidth(code) ? 0 : 1U + (unsigned)g_unichar_iswide(code);
}

unsigned terminal_columns(const char *text)
{
    unsigned columns = 0;
    for (; *text != '\0'; text = g_utf8_next_char(text))
        columns += columns_of(text);
    return columns;
}

/* Returns the end of the longest start of `text` that takes at most `room` columns. */
static const char *after_columns(const char *text, unsigned room)
{
    for (; *text != '\0' && columns_of(text) <= room; text = g_utf8_next_char(text))
        room -= columns_of(text);
    return text;
}

/* Gives up one part after another, and the function's own name last. */
static char *shorten_name(char *name, unsigned room)
{
    for (unsigned step = 0; terminal_columns(name) > room; step++) {
        char *shorter = short_name_step(name, step);
        if (shorter == NULL)
            break;
        g_free(name);
        name = shorter;
    }
    return name;
}

static char *expand_tabs(const char *line)
{
    GString *out = g_string_new(NULL);
    for (; *line != '\0'; line++) {
        if (*line == '\t')
            g_string_append_printf(out, "%*s", (int)(TAB_WIDTH - out->len % TAB_WIDTH), "");
        else if (*line != '\f')
            g_string_append_c(out, *line);
    }
    return g_string_free(out, FALSE);
}

char *terminal_fit(const char *text, enum text_kind kind, unsigned room)
{
    g_autofree char *expanded = kind == TEXT_CODE && room != 0 ? expand_tabs(text) : NULL;
    g_autofree char *whole =
        kind == TEXT_CODE ? text_printable_line(expanded ?: text) : text_printable(text);
    if (kind == TEXT_NAME && room != 0)
        whole = shorten_name(whole, room);
    unsigned columns = terminal_columns(whole);
    if (room == 0 || columns <= room)
        return g_steal_pointer(&whole);
    if (room < ELLIPSIS_WIDTH)
        return g_strndup(ELLIPSIS, room);

    unsigned left = room - ELLIPSIS_WIDTH;
    unsigned head = kind == TEXT_PATH ? 0 : (kind == TEXT_MIDDLE ? left / 3 : left);
    const char *tail = after_columns(whole, columns - (left - head));
    if (terminal_columns(tail) > left - head)
        tail = g_utf8_next_char(tail);
    return g_strdup_printf("%.*s" ELLIPSIS "%s", (int)(after_columns(whole, head) - whole), whole,
                           tail);
}

void terminal_write(FILE *out, struct terminal terminal, enum colour colour, const char *text)
{
    static const char *const codes[] = {"", "1", "2", "31", "33", "32"};
    if (terminal.has_colour && colour != COLOUR_NONE)
        fprintf(out, "\033[%sm%s\033[0m", codes[colour], text);
    else
        fputs(text, out);
}

void terminal_write_wrapped(FILE *out, struct terminal terminal, unsigned indent, const char *text)
{
    g_autofree char *printable = text_printable(text);
    unsigned room = terminal.width != 0 ? MAX(terminal.width, indent + 2) - indent : UINT_MAX;

    const char *line = printable;
    for (const char *end; *(end = after_columns(line, room)) != '\0';) {
        const char *space = memrchr(line, ' ', (size_t)(end - line) + 1);
        end = space != NULL && space > line + strspn(line, " ") ? space : end;
        fprintf(out, "%.*s\n%*s", (int)(end - line), line, (int)indent, "");
        line = end + (*end == ' ');
    }
    fprintf(out, "%s\n", line);
}

enum colour colour_of_share(double percent)
{
    return percent >= 20 ? COLOUR_RED : (percent >= 5 ? COLOUR_YELLOW : COLOUR_NONE);
}
