#include "session/digest.h"

#include "base/array.h"
#include "base/idmap.h"
#include "session/codec.h"

/* With more, the one thread that takes the digests would only keep them waiting. */
enum { AHEAD_MAX = 8 };

struct digest {
    const char *path;
    struct session_window window;
    GThread *thread; /* NULL unless it is being read ahead */

    session_codec codec;
    GString *records;
    GArray *sums;                       /* of session_sample */
    idmap kinds, contexts, sum_numbers; /* number what a sum stands for, a few fields at a time */
    struct segment_outcome outcome;
    GError *failure;
};

struct digest_queue {
    unsigned count, next, ahead;
    struct digest digests[];
};

static uint32_t number_of(idmap *map, uint64_t wide_key, uint32_t narrow_key)
{
    uint32_t *number = idmap_slot(map, wide_key, narrow_key);
    return *number = *number ?: (uint32_t)map->used;
}

static void take(void *context, const struct session_record *record)
{
    struct digest *digest = context;
    if (record->type != SESSION_SAMPLE) {
        session_encode(&digest->codec, record, digest->records);
        return;
    }

    struct session_sample sample = record->sample;
    uint32_t kind = number_of(&digest->kinds, sample.state, (uint32_t)sample.event);
    uint32_t place =
        number_of(&digest->contexts,
                  idmap_pair((uint32_t)sample.thread, (uint32_t)sample.cpu_plus_one), kind);
    uint32_t number = number_of(&digest->sum_numbers, sample.stack, place);
    if (number > digest->sums->len) {
        sample.time_ns = sample.duration_ns = 0;
        g_array_append_val(digest->sums, sample);
    } else {
        g_array_index(digest->sums, struct session_sample, number - 1).count += sample.count;
        g_array_index(digest->sums, struct session_sample, number - 1).weight += sample.weight;
    }
}

static void *make_digest(void *data)
{
    struct digest *digest = data;
    digest->records = g_string_new(NULL);
    digest->sums = ARRAY_NEW(struct session_sample);
    session_read_segment(digest->path, digest->window, (struct session_sink){take, digest},
                         &digest->outcome, &digest->failure);
    idmap_clear(&digest->kinds);
    idmap_clear(&digest->contexts);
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
    ARRAY_FOR_EACH (struct session_sample, sum, digest->sums)
        SESSION_PUT(sink, SESSION_SAMPLE, .sample = *sum);
}

static void release(struct digest *digest)
{
    g_string_free(digest->records, TRUE);
    g_array_unref(digest->sums);
}

digest_queue *digest_queue_new(char *const *paths, struct session_window window, bool keeps_times)
{
    unsigned count = g_strv_length((char **)paths), cores = g_get_num_processors();
    digest_queue *queue = g_malloc(sizeof *queue + count * sizeof(struct digest));
    *queue =
        (digest_queue){count, .ahead = keeps_times || cores == 1 ? 0 : MIN(cores + 1, AHEAD_MAX)};
    for (unsigned i = 0; i < count; i++)
        queue->digests[i] = (struct digest){paths[i], .window = window};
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
