#include "export/page_hardware.h"

#include "profile/branches.h"
#include "profile/topdown.h"

#include <inttypes.h>
#include <math.h>

enum { ROWS_MAX = 100 };

static profile_table *table_of_functions(const profile_slice *slice)
{
    struct table_request request = {.level = LEVEL_FUNCTION, .merging = MERGE_ALL_BUT_EVENTS};
    return profile_table_new(slice, &request);
}

/* Returns a frame of each function, by its index. Free the array with g_free(). */
static const struct profile_frame **find_frames_of_functions(const struct profile *profile)
{
    const struct profile_frame **frames =
        g_new0(const struct profile_frame *, profile->functions->len);
    ARRAY_FOR_EACH (const struct profile_frame, frame, profile->frames)
        frames[frame->function->index] = frame;
    return frames;
}

static json_t *describe_analysis(const struct topdown *result)
{
    json_t *object = json_object(), *shares = json_array();
    for (enum topdown_part part = 0; part < TOPDOWN_PARTS; part++) {
        double share = result->shares[part];
        json_array_append_new(shares, isfinite(share) ? json_real(share) : json_null());
    }
    set(object, "shares", shares);
    set(object, "bottleneck", number(topdown_bottleneck(result)));
    return object;
}

static json_t *describe_parts(void)
{
    json_t *parts = json_array();
    for (enum topdown_part part = 0; part < TOPDOWN_PARTS; part++) {
        json_t *object = append_object(parts);
        set(object, "name", text(topdown_labels[part].name));
        set(object, "advice", text(topdown_labels[part].advice));
        set(object, "isFirstLevel", json_boolean(topdown_is_first_level(part)));
    }
    return parts;
}

static json_t *describe_topdown(const struct profile *profile, const struct topdown_table *topdown,
                                page_labels *labels)
{
    g_autofree const struct profile_frame **frames = find_frames_of_functions(profile);
    json_t *object = json_object(), *rows = json_array();
    for (unsigned i = 0; i < MIN(topdown->rows->len, ROWS_MAX); i++) {
        const struct topdown_row *entry = &g_array_index(topdown->rows, struct topdown_row, i);
        json_t *row = describe_analysis(&entry->result);
        json_array_append_new(rows, row);
        set(row, "label",
            number(page_labels_function(labels, frames[entry->row->function->index])));
        set(row, "percent", json_real(entry->percent));
        set(row, "isRough", json_boolean(topdown_row_is_rough(entry)));
        set(row, "isBlended", json_boolean(topdown_row_is_blended(entry)));
    }
    set(object, "pmu", printable(topdown->pmu));
    set(object, "parts", describe_parts());
    set(object, "total", describe_analysis(&topdown->total));
    set(object, "warning", text(topdown->total.warning ?: ""));
    set(object, "rows", rows);
    return object;
}

json_t *page_topdown(const profile_slice *slice, page_labels *labels)
{
    /* The analysis needs several events, and most profiles are spared its table. */
    json_t *array = json_array();
    if (slice->profile->events->len == 1)
        return array;

    g_autoptr(profile_table) table = table_of_functions(slice);
    g_autoptr(GArray) topdowns = profile_topdown_tables(table);
    ARRAY_FOR_EACH (const struct topdown_table, topdown, topdowns)
        json_array_append_new(array, describe_topdown(slice->profile, topdown, labels));
    return array;
}

/* A line often has several branches, which their addresses tell apart. */
static json_t *describe_end(const struct profile_frame *frame, page_labels *labels)
{
    const struct profile_place *place = profile_place_own(profile_frame_place(frame));
    g_autofree char *line =
        place->file != NULL
            ? g_strdup_printf("%s:%u", text_base_name(place->file->path), place->line)
            : NULL;
    g_autofree char *address = g_strdup_printf("%" PRIx64, profile_frame_address(frame));
    json_t *object = json_object();
    set(object, "label", number(page_labels_function(labels, frame)));
    set(object, "line", printable(line ?: ""));
    set(object, "address", text(address));
    return object;
}

static json_t *describe_counts(const struct branch_row *row)
{
    double percent = branch_row_miss_percent(row);
    json_t *object = json_object();
    set(object, "taken", number(row->taken));
    set(object, "missPercent", isnan(percent) ? json_null() : json_real(percent));
    return object;
}

json_t *page_branches(const profile_slice *slice, page_labels *labels)
{
    if (slice->profile->branches->len == 0)
        return json_null();
    g_autoptr(profile_table) table = table_of_functions(slice);
    g_auto(branch_list) list = branch_list_make(table);
    if (list.rows->len == 0)
        return json_null();

    json_t *object = describe_counts(&list.total), *rows = json_array();
    for (unsigned i = 0; i < MIN(list.rows->len, ROWS_MAX); i++) {
        const struct branch_row *branch = &g_array_index(list.rows, struct branch_row, i);
        json_t *row = describe_counts(branch);
        json_array_append_new(rows, row);
        set(row, "from", describe_end(branch->from, labels));
        set(row, "to", describe_end(branch->to, labels));
    }
    set(object, "rows", rows);
    return object;
}
