#include "tools/special_views.h"

#include "base/error.h"
#include "profile/topdown.h"
#include "render/branch_list.h"
#include "render/gate_report.h"
#include "render/longest_list.h"
#include "render/memory_report.h"
#include "render/time_list.h"
#include "render/topdown_list.h"
#include "render/waker_list.h"

static bool compute_topdown(special_view *self, const profile_table *table, GError **error)
{
    self->topdowns = profile_topdown_tables(table);
    return self->topdowns->len > 0 ||
           fail(error, ERROR_NOT_FOUND,
                "--topdown needs samples of all the CPU's top-down events, and these lack some; "
                "record with operf --topdown, and select no single event");
}

static bool compute_branches(special_view *self, const profile_table *table, GError **error)
{
    self->branches = branch_list_make(table);
    return self->branches.rows->len > 0 ||
           fail(error, ERROR_NOT_FOUND,
                "--branches needs the CPU's branch records, and these samples have none; record "
                "with operf --branches, or import from perf record -b");
}

static bool compute_memory(special_view *self, const profile_table *table, GError **error)
{
    g_autoptr(GArray) accesses = profile_sampled_accesses(table);
    self->accesses = access_summary_make(accesses);
    self->contended = profile_contended_lines(table->profile, accesses);
    return accesses->len > 0 ||
           fail(error, ERROR_NOT_FOUND,
                "--memory needs samples of loads, and these are none; record with operf --memory, "
                "which on AMD needs Linux 6.1, or import from perf mem record");
}

static bool compute_gates(special_view *self, const profile_table *table, GError **error)
{
    if (self->options->fail_above == NULL)
        return true;
    self->gates = profile_table_gates(table, self->options->limit_percent, error);
    return self->gates != NULL;
}

bool special_view_compute(special_view *self, const struct report_options *options,
                          const profile_table *table, GError **error)
{
    self->options = options;
    switch (options->view) {
    case VIEW_COMPARISON:
        return compute_gates(self, table, error);
    case VIEW_TOPDOWN:
        return compute_topdown(self, table, error);
    case VIEW_BRANCHES:
        return compute_branches(self, table, error);
    case VIEW_MEMORY:
        return compute_memory(self, table, error);
    case VIEW_TIME:
        self->times = time_rows_make(table);
        return true;
    case VIEW_LONGEST:
        return longest_list_make(&self->longest, table, options->row_count, error);
    case VIEW_WAKERS:
        return waker_list_make(&self->wakers, table, error);
    default:
        return true;
    }
}

void special_view_clear(special_view *self)
{
    g_clear_pointer(&self->topdowns, g_array_unref);
    branch_list_clear(&self->branches);
    access_summary_clear(&self->accesses);
    g_clear_pointer(&self->contended, g_array_unref);
    time_rows_clear(&self->times);
    longest_list_clear(&self->longest);
    waker_list_clear(&self->wakers);
    g_clear_pointer(&self->gates, g_array_unref);
}

json_t *special_view_to_json(const special_view *self, const profile_table *table,
                             const struct json_style *style)
{
    /* clang-format off */
    switch (self->options->view) {
    case VIEW_TOPDOWN:  return topdown_list_to_json(table, self->topdowns, style);
    case VIEW_BRANCHES: return branch_list_to_json(table, &self->branches, style);
    case VIEW_MEMORY:   return memory_report_to_json(&self->accesses, self->contended, style);
    case VIEW_TIME:     return time_list_to_json(table, &self->times);
    case VIEW_LONGEST:  return longest_list_to_json(table, &self->longest);
    case VIEW_WAKERS:   return waker_list_to_json(table, &self->wakers, style);
    default:            return self->gates ? gate_report_to_json(table, self->gates, style) : NULL;
    }
    /* clang-format on */
}

void special_view_write(const special_view *self, const struct view *view,
                        const profile_table *table)
{
    bool has_threshold = self->options->rows.threshold != NULL;
    switch (self->options->view) {
    case VIEW_TOPDOWN:
        view_write_selection(view, table);
        render_topdown_list(view, table, self->topdowns);
        break;
    case VIEW_BRANCHES:
        view_write_selection(view, table);
        render_branch_list(view, table, &self->branches);
        break;
    case VIEW_MEMORY:
        render_memory_report(view, table, &self->accesses, self->contended, has_threshold);
        break;
    case VIEW_TIME:
        render_time_list(view, table, &self->times);
        break;
    case VIEW_LONGEST:
        render_longest_list(view, table, &self->longest);
        break;
    default:
        render_waker_list(view, table, &self->wakers, has_threshold);
    }
}
