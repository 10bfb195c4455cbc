#include "export/archive.h"

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "session/store.h"

struct filter {
    struct session_sink out;
    const GArray *serials;
    const bool *is_selected;
    unsigned next;
};

static void put_selected(void *context, const struct session_record *record)
{
    struct filter *filter = context;
    bool is_kept = true;

    /* A segment that is still growing may have more samples than it had. */
    if (record->type == SESSION_SAMPLE || record->type == SESSION_ARC) {
        uint32_t serial = filter->next < filter->serials->len
                              ? g_array_index(filter->serials, uint32_t, filter->next++)
                              : PROFILE_NO_ID;
        is_kept = serial != PROFILE_NO_ID && filter->is_selected[serial];
    }
    if (is_kept)
        filter->out.put(filter->out.context, record);
}

/* The reader gives Unix times, so the copy needs no anchor. One that was cut stays so. */
static bool copy_segment(int fd, const struct archive_item *item, const profile_slice *slice,
                         GError **error)
{
    const struct profile *profile = slice->profile;
    g_autoptr(session_writer) writer = session_writer_new(fd, item->destination, error);
    if (writer == NULL)
        return false;

    g_autofree bool *is_selected = profile_selected_serials(slice);
    struct filter filter = {
        .out = session_writer_sink(writer),
        .serials = item->origin->serials,
        .is_selected = is_selected,
        .next = 0,
    };
    struct segment_outcome outcome;
    if (!session_read_segment(item->source, profile->window,
                              (struct session_sink){.put = put_selected, .context = &filter},
                              &outcome, error))
        return false;
    g_free(outcome.damage);
    return outcome.state == SEGMENT_COMPLETE ? session_writer_finish(writer, error)
                                             : session_writer_flush(writer, error);
}

static bool copy_bytes(int from, int to, const struct archive_item *item, const struct stat *status)
{
    if (item->kind == ITEM_KALLSYMS) {
        g_autofree char *text = file_read_text("%s", item->source);
        return text != NULL && file_write_all(to, text, strlen(text));
    }

    bool is_member = item->kind == ITEM_MEMBER;
    return file_copy_part(from, to, is_member ? item->offset : 0,
                          is_member ? item->size : UINT64_MAX) &&
           futimens(to, (struct timespec[]){status->st_atim, status->st_mtim}) == 0;
}

static bool write_item(const char *directory, const profile_slice *slice,
                       const struct archive_item *item, GError **error)
{
    struct stat status, present;
    auto_fd from = file_open_regular(item->source, &status, error);
    if (from < 0 || !path_check_disclosure(item->source, &status, 0, error))
        return false;
    g_autofree char *path = g_build_filename(directory, item->destination, NULL);
    if (lstat(path, &present) == 0 && file_is_same(&present, &status))
        return fail(error, ERROR_USAGE, "%s would be copied onto itself; choose another directory",
                    path);

    /* A copy is no more readable than the file was, and the kernel's addresses are a secret. */
    auto_fd to = path_create_below(
        directory, item->destination,
        item->kind == ITEM_KALLSYMS ? 0600 : (status.st_mode & 0777) | 0600, error);
    if (to < 0)
        return false;
    if (item->kind == ITEM_SEGMENT)
        return copy_segment(g_steal_fd(&to), item, slice, error);
    return copy_bytes(from, to, item, &status) ||
           fail_errno(error, "cannot copy %s to %s", item->source, path);
}

/* What is left of an earlier session of the same name would be read as part of this one. */
static bool remove_old_segments(const char *directory, const GArray *items, GError **error)
{
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) sessions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ARRAY_FOR_EACH (struct archive_item, item, items) {
        if (item->kind != ITEM_SEGMENT)
            continue;
        char *path = g_build_filename(directory, item->destination, NULL);
        g_hash_table_add(sessions, g_path_get_dirname(path));
        g_hash_table_add(written, path);
    }

    g_autofree void **paths = g_hash_table_get_keys_as_array(sessions, NULL);
    for (void **session = paths; *session != NULL; session++) {
        g_auto(GStrv) segments = session_list_segments(*session, error);
        if (segments == NULL)
            return false;
        for (char **segment = segments; *segment != NULL; segment++) {
            if (!g_hash_table_contains(written, *segment) && !path_remove(*segment, 0))
                return fail_errno(error, "cannot delete %s, of an earlier session", *segment);
        }
    }
    return true;
}

bool archive_write(const char *directory, const profile_slice *slice, const GArray *items,
                   GError **error)
{
    const struct profile *profile = slice->profile;
    ARRAY_FOR_EACH (struct archive_item, item, items) {
        profile->progress("copying", item->source);
        if (!write_item(directory, slice, item, error))
            return false;
    }
    return remove_old_segments(directory, items, error);
}
