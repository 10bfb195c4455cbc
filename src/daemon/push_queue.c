/* The file is of little-endian words: three for the cursor, and then a slot for each item. A change
 * rewrites one slot in place, which also works on a full disk. A free slot has no samples left. */
#include "daemon/push_queue.h"

#include "base/array.h"
#include "base/file.h"
#include "base/path.h"
#include "base/timespan.h"

#include <fcntl.h>
#include <unistd.h>

enum { CURSOR_WORDS = 3, SLOT_WORDS = 8 };

/* More than an hour of the shortest windows with the most series. */
enum { SLOTS_MAX = 1 << 20 };

/* No release has sent a longer window. */
#define WINDOW_NS_MAX (600 * NS_PER_SECOND)

struct push_queue {
    int fd;
    struct push_cursor cursor;
    GQueue items;
    uint64_t samples;
    unsigned slot_count;
    GArray *free_slots; /* of unsigned */
};

static uint64_t offset_of_slot(unsigned slot)
{
    return (CURSOR_WORDS + (uint64_t)slot * SLOT_WORDS) * sizeof(uint64_t);
}

static void write_words(const push_queue *self, uint64_t offset, uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words[i] = GUINT64_TO_LE(words[i]);
    lseek(self->fd, (off_t)offset, SEEK_SET);
    file_write_all(self->fd, words, count * sizeof *words);
}

static bool read_words(const push_queue *self, uint64_t offset, uint64_t *words, size_t count)
{
    if (!file_read_at(self->fd, words, count * sizeof *words, offset))
        return false;
    for (size_t i = 0; i < count; i++)
        words[i] = GUINT64_FROM_LE(words[i]);
    return true;
}

static void write_item(const push_queue *self, const struct push_item *item)
{
    uint64_t words[SLOT_WORDS] = {
        item->window.since_ns, item->window.until_ns, item->series_key, item->samples,
        item->samples_left,    item->tallies_done,    item->parts_done, item->part_tallies_max,
    };
    write_words(self, offset_of_slot(item->slot), words, SLOT_WORDS);
}

static bool read_item(const push_queue *self, unsigned slot, struct push_item *item)
{
    uint64_t words[SLOT_WORDS];
    if (!read_words(self, offset_of_slot(slot), words, SLOT_WORDS))
        return false;
    *item = (struct push_item){
        .window = {.since_ns = words[0], .until_ns = words[1]},
        .series_key = words[2],
        .samples = words[3],
        .samples_left = words[4],
        .tallies_done = words[5],
        .parts_done = words[6],
        .part_tallies_max = words[7],
        .slot = slot,
    };
    return true;
}

static bool is_sound(struct session_window window)
{
    return window.since_ns != 0 && window.since_ns <= window.until_ns &&
           window.until_ns <= INT64_MAX && window.until_ns - window.since_ns <= WINDOW_NS_MAX;
}

static bool is_waiting(const push_queue *self, const struct push_item *item)
{
    return is_sound(item->window) && item->window.since_ns != self->cursor.window.since_ns &&
           item->samples_left != 0 && item->samples_left <= item->samples &&
           item->part_tallies_max != 0;
}

static struct push_item *append(push_queue *self, const struct push_item *item)
{
    struct push_item *copy = g_memdup2(item, sizeof *item);
    g_queue_push_tail(&self->items, copy);
    self->samples += copy->samples_left;
    return copy;
}

static void free_slot(push_queue *self, unsigned slot)
{
    write_item(self, &(struct push_item){.slot = slot});
    g_array_append_val(self->free_slots, slot);
}

static void drop_all_slots(push_queue *self)
{
    if (ftruncate(self->fd, (off_t)offset_of_slot(0)) != 0)
        return;
    self->slot_count = 0;
    g_array_set_size(self->free_slots, 0);
}

static int compare_ages(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    const struct push_item *a = left, *b = right;
    return COMPARE(a->window.since_ns, b->window.since_ns);
}

static void read_items(push_queue *self)
{
    struct push_item item;
    while (self->slot_count < SLOTS_MAX && read_item(self, self->slot_count, &item)) {
        if (is_waiting(self, &item))
            append(self, &item);
        else
            free_slot(self, item.slot);
        self->slot_count++;
    }
    g_queue_sort(&self->items, compare_ages, NULL);
}

push_queue *push_queue_open(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, "push_cursor", NULL);
    int fd = path_open(path, O_RDWR | O_CREAT | O_NONBLOCK, 0600, error);
    if (fd < 0)
        return NULL;

    push_queue *self = g_new(push_queue, 1);
    *self = (push_queue){.fd = fd, .items = G_QUEUE_INIT, .free_slots = ARRAY_NEW(unsigned)};
    uint64_t words[CURSOR_WORDS] = {0};
    bool is_read = read_words(self, 0, words, CURSOR_WORDS);
    self->cursor = (struct push_cursor){
        .window = {.since_ns = words[0], .until_ns = words[1]},
        .tallies_done = words[2],
    };
    if (is_read && is_sound(self->cursor.window)) {
        read_items(self);
    } else {
        drop_all_slots(self);
        push_queue_move_cursor(self, clock_now_ns(CLOCK_REALTIME) / NS_PER_MS * NS_PER_MS);
    }
    return self;
}

void push_queue_free(push_queue *self)
{
    if (self == NULL)
        return;
    file_close(&self->fd);
    g_queue_clear_full(&self->items, g_free);
    g_array_unref(self->free_slots);
    g_free(self);
}

struct push_cursor push_queue_cursor(const push_queue *self)
{
    return self->cursor;
}

void push_queue_move_cursor(push_queue *self, uint64_t unix_ns)
{
    self->cursor = (struct push_cursor){.window = {.since_ns = unix_ns, .until_ns = unix_ns}};
    uint64_t words[CURSOR_WORDS] = {unix_ns, unix_ns, 0};
    write_words(self, 0, words, CURSOR_WORDS);
}

const GList *push_queue_items(const push_queue *self)
{
    return self->items.head;
}

uint64_t push_queue_samples(const push_queue *self)
{
    return self->samples;
}

static unsigned take_slot(push_queue *self)
{
    if (self->free_slots->len == 0)
        return self->slot_count++;
    unsigned last = self->free_slots->len - 1;
    unsigned slot = g_array_index(self->free_slots, unsigned, last);
    g_array_set_size(self->free_slots, last);
    return slot;
}

void push_queue_add(push_queue *self, const struct push_item *item)
{
    struct push_item *copy = append(self, item);
    copy->slot = take_slot(self);
    write_item(self, copy);
}

void push_queue_recount(push_queue *self, struct push_item *item, uint64_t samples)
{
    self->samples -= item->samples_left;
    self->samples += samples;
    item->samples = samples;
    item->samples_left = samples;
    write_item(self, item);
}

void push_queue_subtract(push_queue *self, struct push_item *item, uint64_t samples)
{
    samples = MIN(samples, item->samples_left);
    item->samples_left -= samples;
    self->samples -= samples;
    if (item->samples_left != 0) {
        write_item(self, item);
        return;
    }

    free_slot(self, item->slot);
    g_queue_remove(&self->items, item);
    g_free(item);
    if (g_queue_is_empty(&self->items))
        drop_all_slots(self);
}
