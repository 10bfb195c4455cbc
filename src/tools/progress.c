#include "tools/progress.h"

#include "base/terminal.h"
#include "base/text.h"

#define CLEAR_LINE "\r\033[K"

static struct {
    GMutex lock;
    unsigned width; /* 0 unless there is a terminal */
    const char *activity;
    char subject[128];
    bool is_shown;
} progress;

static void *draw(void *unused)
{
    (void)unused;
    for (unsigned tenths = 1;; tenths++) {
        g_usleep(G_USEC_PER_SEC / 10);
        G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&progress.lock);
        if (tenths < 10 || progress.activity == NULL)
            continue;

        g_autofree char *line = g_strdup_printf("%s: %s %s... %.1f s", g_get_prgname(),
                                                progress.activity, progress.subject, tenths / 10.0);
        g_autofree char *fitted = terminal_fit(line, TEXT_MIDDLE, progress.width - 1);
        fprintf(stderr, CLEAR_LINE "%s", fitted);
        progress.is_shown = true;
    }
    return NULL;
}

void progress_start(void)
{
    if (progress.width != 0 || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return;
    progress.width = terminal_of(stderr).width;
    if (progress.width != 0)
        g_thread_unref(g_thread_new("progress", draw, NULL));
}

void progress_report(const char *activity, const char *subject)
{
    if (progress.width == 0)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&progress.lock);
    progress.activity = activity;
    g_strlcpy(progress.subject, text_base_name(subject), sizeof progress.subject);
}

void progress_hide(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&progress.lock);
    if (progress.is_shown)
        fputs(CLEAR_LINE, stderr);
    progress.is_shown = false;
    progress.activity = NULL;
}
