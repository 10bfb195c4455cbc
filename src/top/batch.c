#include "top/batch.h"

#include "base/error.h"
#include "base/text.h"
#include "base/timespan.h"
#include "profile/quality.h"

#include <errno.h>
#include <poll.h>

static void write_list(FILE *out, const snapshot *recent, enum page_kind kind, uint64_t rows)
{
    g_autoptr(page) list = page_new(recent, &(struct page_request){.kind = kind});
    unsigned width = terminal_of(out).width;
    g_autofree char *labels = page_format(list, NULL, width);
    fprintf(out, "%s\n", labels);
    for (unsigned i = 0; i < MIN(list->lines->len, rows) && page_line_at(list, i)->self > 0; i++) {
        g_autofree char *text = page_format(list, page_line_at(list, i), width);
        fprintf(out, "%s\n", text);
    }
    fputc('\n', out);
}

static void write_snapshot(FILE *out, const snapshot *recent, uint64_t rows)
{
    g_autofree char *time = profile_format_time(recent->profile->window.until_ns);
    g_autofree char *summary = text_printable(recent->summary);
    fprintf(out, "optop %s: %s\n\n", time, summary);
    for (enum page_kind kind = PAGE_SYMBOLS; kind <= PAGE_PROCESSES && recent->samples > 0; kind++)
        write_list(out, recent, kind, rows);
}

/* Returns false if a signal came first. */
static bool wait_until(uint64_t due_ns, const live *source, int signal_fd)
{
    struct pollfd polls[] = {{signal_fd, POLLIN, 0}, {live_fd(source), POLLIN, 0}};
    for (uint64_t now_ns; (now_ns = clock_now_ns(CLOCK_MONOTONIC)) < due_ns;) {
        int wait_ms = (int)MIN((due_ns - now_ns) / NS_PER_MS + 1, INT_MAX);
        if (poll(polls, G_N_ELEMENTS(polls), wait_ms) > 0)
            break;
    }
    return poll(polls, 1, 0) <= 0;
}

bool batch_run(live *source, const struct batch_options *options, int signal_fd, FILE *out,
               GError **error)
{
    uint64_t due_ns = clock_now_ns(CLOCK_MONOTONIC);
    uint64_t shown_ns = 0; /* from the start to the end of the last snapshot */
    bool goes_on = true;

    for (uint64_t done = 0; goes_on && done < (options->iterations ?: UINT64_MAX); done++) {
        due_ns = MAX(due_ns + options->timing.delay_ns, clock_now_ns(CLOCK_MONOTONIC));
        goes_on = wait_until(due_ns, source, signal_fd);

        uint64_t now_ns = clock_now_ns(CLOCK_REALTIME), window_ns = options->timing.window_ns;
        uint64_t start_ns = live_start_time(source);
        uint64_t since_ns =
            window_ns != 0 ? MAX(start_ns, now_ns - MIN(window_ns, now_ns)) : start_ns + shown_ns;
        g_autoptr(snapshot) recent = snapshot_take(source, since_ns, error);
        if (recent == NULL)
            return false;
        shown_ns = recent->profile->window.until_ns - start_ns;
        goes_on &= !live_has_ended(source);

        write_snapshot(out, recent, options->rows);
        if (fflush(out) != 0)
            return errno == EPIPE || fail_errno(error, "cannot write the output");
    }
    return true;
}
