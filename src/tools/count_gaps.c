#include "tools/count_gaps.h"

#include "base/excess.h"
#include "base/text.h"
#include "base/timespan.h"
#include "tools/tool.h"

enum { PIDS_LISTED = 3 };

/* Less than this part of what was counted is not worth a line, and nor is less than this time. */
enum { NOTICEABLE_PART = 100 };
#define NOTICEABLE_NS (5 * NS_PER_MS)

static bool is_noticeable(uint64_t missed_ns, uint64_t counted_ns)
{
    return missed_ns > counted_ns / NOTICEABLE_PART && missed_ns >= NOTICEABLE_NS;
}

static double percent_missed(uint64_t missed_ns, uint64_t counted_ns)
{
    return 100 * (double)missed_ns / (double)(missed_ns + counted_ns);
}

static void say_processes_left_out(const process_set *processes, const struct counting_gaps *gaps)
{
    unsigned children = process_set_children_left_out(processes)->len;
    if (is_noticeable(gaps->children_ns, gaps->counted_ns))
        tool_say("ocount: %u %s before the count used %.2f s of CPU time that is not in it, "
                 "against %.2f s that is; add --children",
                 children, children == 1 ? "descendant started" : "descendants started",
                 ns_to_seconds(gaps->children_ns), ns_to_seconds(gaps->counted_ns));

    unsigned refused = process_set_refused(processes)->len;
    if (is_noticeable(gaps->refused_ns, gaps->counted_ns))
        tool_say("ocount: %u %s that you may not profile used %.2f s of CPU time that is not in "
                 "the count, against %.2f s that is; run as root, with --children",
                 refused, refused == 1 ? "process" : "processes", ns_to_seconds(gaps->refused_ns),
                 ns_to_seconds(gaps->counted_ns));
}

/* Nothing tells which of the two causes it was, and every target has a little of the second. */
static void say_uncounted(const struct counting_gaps *gaps)
{
    enum { USUAL_PERCENT_MAX = 5 };
    uint64_t missed_ns = excess_of(gaps->target_ns, gaps->counted_ns);
    if (is_noticeable(missed_ns, gaps->counted_ns) &&
        percent_missed(missed_ns, gaps->counted_ns) > USUAL_PERCENT_MAX)
        tool_say("ocount: %.1f%% of the CPU time was not counted: a thread's counters are off in "
                 "its exit and in switches, and after the exec of a setuid, setgid, setcap or "
                 "unreadable program; as root, count it with --cgroup or --system-wide",
                 percent_missed(missed_ns, gaps->counted_ns));
}

static void say_survivors(const GArray *survivors)
{
    if (survivors->len == 0)
        return;
    g_autofree char *pids = process_list_format_pids(survivors, PIDS_LISTED);
    g_autoptr(GString) list = g_string_new(survivors->len <= PIDS_LISTED ? pids : "PIDS");
    g_string_replace(list, " ", "", 0);
    tool_say("ocount: the target left %s %s running, whose later work is not counted; count that "
             "with --pid %s, or keep the target in the foreground",
             survivors->len == 1 ? "process" : "processes", pids, list->str);
}

/* The command's resource usage covers only the processes that were waited for. If it is less than
 * what was counted, some were not, and it cannot tell how much is missing. */
static void say_detached(const struct counting_gaps *gaps, uint64_t used_ns)
{
    uint64_t missed_ns = excess_of(used_ns, gaps->counted_ns);
    bool is_known = !is_noticeable(excess_of(gaps->counted_ns, used_ns), used_ns);
    if (gaps->detached_programs->len == 0 ||
        (is_known && missed_ns <= gaps->counted_ns / NOTICEABLE_PART))
        return;

    g_autofree char *programs = text_join(", ", gaps->detached_programs);
    g_autofree char *share =
        is_known ? g_strdup_printf("%.1f%%", percent_missed(missed_ns, gaps->counted_ns))
                 : g_strdup("an unknown part");
    tool_say("ocount: %s of the CPU time was not counted: the kernel detached the counters at the "
             "exec of a setuid, setgid, setcap or unreadable program (%s); as root, count it with "
             "--cgroup or --system-wide, or with --pid once it has started",
             share, programs);
}

void count_gaps_say(const counting *run, const struct command_end *end)
{
    struct counting_gaps gaps = counting_gaps(run);
    if (counting_processes(run) != NULL) {
        say_processes_left_out(counting_processes(run), &gaps);
        say_uncounted(&gaps);
    }
    if (end != NULL)
        say_detached(&gaps, end->cpu_ns);
    say_survivors(gaps.survivors);
}
