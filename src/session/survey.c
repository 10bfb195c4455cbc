#include "session/survey.h"

#include "base/array.h"
#include "session/reader.h"

struct session_survey {
    GHashTable *by_run;     /* the ID of a recording -> its span */
    GHashTable *by_segment; /* a path -> one of those spans */
};

session_survey *session_survey_new(void)
{
    session_survey *survey = g_new(session_survey, 1);
    *survey = (session_survey){
        .by_run = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .by_segment = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return survey;
}

void session_survey_free(session_survey *survey)
{
    if (survey == NULL)
        return;
    g_hash_table_unref(survey->by_segment);
    g_hash_table_unref(survey->by_run);
    g_free(survey);
}

static void take_run_id(void *id, const struct session_record *record)
{
    if (record->type == SESSION_RUN)
        g_string_assign(id, record->run.id);
}

struct session_window session_survey_add(session_survey *survey, const char *path)
{
    struct session_window *span = g_hash_table_lookup(survey->by_segment, path);
    if (span != NULL)
        return *span;

    /* The reader skips all that it can of a segment that lies outside the window. */
    const struct session_window before_all = {.since_ns = 0, .until_ns = 1};
    g_autoptr(GString) id = g_string_new(NULL);
    struct segment_outcome outcome = {0};
    session_read_segment(path, before_all, (struct session_sink){.put = take_run_id, .context = id},
                         &outcome, NULL);
    g_free(outcome.damage);

    span = g_hash_table_lookup(survey->by_run, id->str);
    if (span == NULL) {
        span = g_new0(struct session_window, 1);
        g_hash_table_insert(survey->by_run, g_strdup(id->str), span);
    }
    session_window_widen(span, outcome.span);
    g_hash_table_insert(survey->by_segment, g_strdup(path), span);
    return *span;
}

GArray *session_survey_spans(const session_survey *survey)
{
    GArray *spans = ARRAY_NEW(struct session_window);
    GHashTableIter runs;
    g_hash_table_iter_init(&runs, survey->by_run);
    for (void *span; g_hash_table_iter_next(&runs, NULL, &span);)
        g_array_append_vals(spans, span, 1);
    return spans;
}
