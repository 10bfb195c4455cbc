#include "daemon/log.h"

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define LOG_NAME "oprofiled.log"

enum { LOG_SIZE_MAX = 1 << 20 };

char *daemon_log_path(const char *directory)
{
    return g_build_filename(directory, "samples", LOG_NAME, NULL);
}

bool daemon_log_open(const struct daemon_log *log, GError **error)
{
    if (log->directory == NULL)
        return true;

    g_autofree char *path = daemon_log_path(log->directory), *parent = g_path_get_dirname(path);
    auto_fd directory = path_open(log->directory, O_PATH | O_DIRECTORY, 0, error);
    if (directory < 0)
        return false;
    mkdirat(directory, "samples", 0700);
    auto_fd samples = openat(directory, "samples", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (samples < 0)
        return fail_errno(error, "cannot open %s", parent);

    struct stat status;
    if (fstatat(samples, LOG_NAME, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (status.st_size > LOG_SIZE_MAX || status.st_nlink > 1 || !S_ISREG(status.st_mode) ||
         status.st_uid != geteuid()))
        renameat(samples, LOG_NAME, samples, LOG_NAME ".old");
    auto_fd fd = openat(samples, LOG_NAME,
                        O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    return (fd >= 0 && dup2(fd, log->fd) >= 0) || fail_errno(error, "cannot write %s", path);
}

G_GNUC_PRINTF(3, 0)
static void write_line(int fd, const char *prefix, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments), *printable = text_printable(text);
    g_autofree char *line = g_strconcat(prefix, printable, "\n", NULL);
    file_write_all(fd, line, strlen(line));
}

static char *format_now(const char *format)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    return g_date_time_format(now, format);
}

void daemon_log_line(const struct daemon_log *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(log->fd, "", format, arguments);
    va_end(arguments);
}

void daemon_log_event(const struct daemon_log *log, const char *format, ...)
{
    g_autofree char *time = format_now("%FT%T ");
    va_list arguments;
    va_start(arguments, format);
    write_line(log->fd, time, format, arguments);
    va_end(arguments);
}

void daemon_log_dated(const struct daemon_log *log, const char *text)
{
    g_autofree char *date = format_now("%a %b %_d %T %Y");
    daemon_log_line(log, "%s%s", text, date);
}
