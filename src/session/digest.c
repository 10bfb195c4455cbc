#include "session/digest.h"

#include "base/array.h"
#include "base/cores.h"
#include "base/idmap.h"
#include "session/codec.h"

/* With more, the one thread that takes the digests would only keep them waiting. */
enum { AHEAD_MAX = 8 };

struct sum {
    uint32_t stack, model;
    uint64_t count, weight;
};

struct digest {
    const char *path;
    struct session_window window;
    GThread *thread; /* NULL unless it is being read ahead */

    session_codec codec;
    GString *records;
    GArray *sums;
    GArray *models; /* a session_sample for each event, state, thread and CPU that go together */
    idmap kinds, model_numbers, sum_numbers;
    struct segment_outcome outcome;
    GError *failure;
};

struct digest_queue {
    unsigned count, next, ahead;
    struct digest digests[];
};

static void take(void *context, const struct session_record *record)
{
    struct digest *digest = context;
    if (record->type != SESSION_SAMPLE) {
        session_encode(&digest->codec, record, digest->records);
        return;
    }

    const struct session_sample *sample = &record->sample;
    uint32_t *kind = idmap_slot(&digest->kinds, sample->state, (uint32_t)sample->event);
    *kind = *kind ?: (uint32_t)digest->kinds.used;
    uint64_t place = idmap_pair((uint32_t)sample->thread, (uint32_t)sample->cpu_plus_one);
    struct sum blank = {
        .stack = (uint32_t)sample->stack,
        .model = idmap_intern(&digest->model_numbers, place, *kind, digest->models, sample),
    };

    uint32_t index =
        idmap_intern(&digest->sum_numbers, blank.stack, blank.model, digest->sums, &blank);
    g_array_index(digest->sums, struct sum, index).count += sample->count;
    g_array_index(digest->sums, struct sum, index).weight += sample->weight;
}

static void *make_digest(void *data)
{
    struct digest *digest = data;
    digest->records = g_string_new(NULL);
    digest->sums = ARRAY_NEW(struct sum);
    digest->models = ARRAY_NEW(struct session_sample);
    session_read_segment(digest->path, digest->window,
                         (struct session_sink){.put = take, .context = digest}, &digest->outcome,
                         &digest->failure);
    idmap_clear(&digest->kinds);
    idmap_clear(&digest->model_numbers);
    idmap_clear(&digest->sum_numbers);
    session_codec_clear(&digest->codec);
    return NULL;
}

static void pass_on(const struct digest *digest, struct session_sink sink)
{
    g_auto(session_codec) codec = {0};
    struct cursor bytes = cursor_over(digest->records->str, digest->records->len);
    for (struct session_record record;
         cursor_left(&bytes) > 0 && session_decode(&codec, &bytes, &record, NULL);)
        sink.put(sink.context, &record);
    ARRAY_FOR_EACH (struct sum, sum, digest->sums) {
        const struct session_sample *model =
            &g_array_index(digest->models, struct session_sample, sum->model);
        SESSION_PUT(sink, SESSION_SAMPLE,
                    .sample = {
                        .event = model->event,
                        .stack = sum->stack,
                        .count = sum->count,
                        .weight = sum->weight,
                        .state = model->state,
                        .thread = model->thread,
                        .cpu_plus_one = model->cpu_plus_one,
                    });
    }
}

static void release(struct digest *digest)
{
    g_string_free(digest->records, TRUE);
    g_array_unref(digest->sums);
    g_array_unref(digest->models);
}

digest_queue *digest_queue_new(char *const *paths, struct session_window window, bool keeps_times)
{
    unsigned count = g_strv_length((char **)paths), cores = cores_usable();
    digest_queue *queue = g_malloc(sizeof *queue + count * sizeof(struct digest));
    *queue = (digest_queue){.count = count,
                            .ahead = keeps_times || cores == 1 ? 0 : MIN(cores, AHEAD_MAX)};
    for (unsigned i = 0; i < count; i++)
        queue->digests[i] = (struct digest){.path = paths[i], .window = window};
    return queue;
}

void digest_queue_free(digest_queue *queue)
{
    for (struct digest *digest = queue->digests; digest < queue->digests + queue->count; digest++) {
        if (digest->thread == NULL)
            continue;
        g_thread_join(digest->thread);
        release(digest);
        g_free(digest->outcome.damage);
        g_clear_error(&digest->failure);
    }
    g_free(queue);
}

static void read_ahead(digest_queue *queue)
{
    for (unsigned i = queue->next; i < MIN(queue->next + queue->ahead, queue->count); i++) {
        struct digest *later = &queue->digests[i];
        later->thread = later->thread ?: g_thread_try_new("opsis-digest", make_digest, later, NULL);
    }
}

static bool take_digest(struct digest *digest, struct session_sink sink,
                        struct segment_outcome *outcome, GError **error)
{
    g_thread_join(g_steal_pointer(&digest->thread));
    pass_on(digest, sink);
    release(digest);
    *outcome = digest->outcome;
    if (digest->failure != NULL)
        g_propagate_error(error, digest->failure);
    return digest->failure == NULL;
}

bool digest_queue_read(digest_queue *queue, struct session_sink sink,
                       struct segment_outcome *outcome, GError **error)
{
    struct digest *digest = &queue->digests[queue->next++];
    bool is_read = digest->thread != NULL
                       ? take_digest(digest, sink, outcome, error)
                       : session_read_segment(digest->path, digest->window, sink, outcome, error);
    if (is_read && outcome->timed_size > 2 * outcome->definitions_size)
        read_ahead(queue);
    return is_read;
}
