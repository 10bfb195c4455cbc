#include "tools/judgement.h"

#include "profile/caveats.h"
#include "profile/query.h"
#include "tools/tool.h"

void judgement_print_caveats(const profile_slice *slice, const GArray *caveats)
{
    g_autoptr(GArray) lines = caveats_to_lines(slice, caveats);

    /* Scripts know a flaw in a session by the lower-case word, and lost samples by the other. */
    ARRAY_FOR_EACH (struct caveat_line, line, lines)
        tool_say("%s: %s; %s.", line->caveat->class == CAVEAT_FLAW ? "warning" : "WARNING",
                 line->cause, line->caveat->remedy);

    /* Scripts that were written for OProfile look for this line. */
    ARRAY_FOR_EACH (const struct caveat, caveat, caveats) {
        if (g_str_equal(caveat->kind, "throttled")) {
            tool_say("WARNING! Some of the events were throttled; see opreport --stats.");
            break;
        }
    }
}

void judgement_print(const profile_slice *slice, const profile_slice *earlier)
{
    g_autoptr(GArray) caveats = profile_judge(slice, earlier);
    judgement_print_caveats(slice, caveats);
}

const struct profile *judgement_open_written(const char *directory, uint64_t first_segment,
                                             bool may_open_files, GError **error)
{
    struct profile_query query = {
        .session_directory = directory,
        .selection = &(profile_selection){0},
        .window = SESSION_ALL_TIME,
        .first_segment = first_segment,
        .recorded_names_only = !may_open_files,
    };
    return profile_open(&query, error);
}
