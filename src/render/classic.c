#include "render/classic.h"

#include "base/text.h"
#include "profile/path_filter.h"

#include <inttypes.h>

struct percent_text classic_percent(double percent)
{
    struct percent_text out;
    if (percent == 0)
        g_strlcpy(out.text, "      0", sizeof out.text);
    else
        g_snprintf(out.text, sizeof out.text, percent > 0.001 ? "%7.4f" : "%7.1e", percent);

    if (g_str_has_prefix(out.text, "100."))
        out.text[strlen("100.000")] = '\0';
    return out;
}

struct percent_text classic_signed_percent(double percent)
{
    struct percent_text out = classic_percent(0);
    if (percent != 0)
        g_snprintf(out.text, sizeof out.text, ABS(percent) > 0.001 ? "%+7.4f" : "%+7.1e", percent);
    return out;
}

static void write_event(FILE *out, const char *prefix, const struct profile_event *event)
{
    const struct session_event *recorded = &event->recorded;
    g_autofree char *line = g_strdup_printf(
        "Counted %s events (%s) with a unit mask of 0x%02" PRIx64 " (%s) count %" PRIu64,
        recorded->name, recorded->description, recorded->unit_mask, recorded->unit_mask_description,
        event->period);
    fputs(prefix, out);
    classic_line(out,
                 recorded->flags & EVENT_TIMER_MODE ? "Profiling through timer interrupt" : line);
}

void classic_heading(FILE *out, const char *prefix, const profile_table *table)
{
    /* The heading of OProfile's differential report is the first profile's. */
    const struct profile *profile = table->base ?: table->profile;
    const column_set *columns = &table->columns;
    g_autofree char *model = text_printable(profile->run.cpu_model);
    fprintf(out, "%sCPU: %s", prefix, model);
    if (profile->run.cpu_hz != 0)
        fprintf(out, ", speed %g MHz (estimated)", (double)profile->run.cpu_hz / 1e6);
    fputc('\n', out);

    if (!columns->events_vary)
        write_event(out, prefix, column_at(columns, 0)->event);
    ARRAY_FOR_EACH (struct column, column, columns->all) {
        if (columns->events_vary)
            write_event(out, prefix, column->event);
        if (columns->cpus_vary)
            fprintf(out, "%sSamples on CPU %d\n", prefix, (int)column->cpu);
        if (columns->tids_vary)
            fprintf(out, "%sProcesses with a thread ID of %d\n", prefix, (int)column->tid);
        else if (columns->tgids_vary)
            fprintf(out, "%sProcesses with a thread group ID of %d\n", prefix, (int)column->tgid);
    }

    g_autoptr(GPtrArray) events = profile_sampled_events(&table->slice);
    for (unsigned i = 0; profile_selects_paths(table->profile) && i < events->len; i++) {
        g_autofree char *selection = profile_describe_selection(table->profile, events->pdata[i]);
        fputs(prefix, out);
        classic_line(out, selection);
    }
}

const char *classic_path(const struct classic_style *style, const char *path)
{
    return style->full_paths ? path : text_base_name(path);
}

int classic_address_digits(const GPtrArray *rows)
{
    for (unsigned i = 0; i < rows->len; i++) {
        if (((const struct row *)rows->pdata[i])->function->elf_address > UINT32_MAX)
            return 16;
    }
    return 8;
}

void classic_line(FILE *out, const char *text)
{
    g_autofree char *printable = text_printable(text);
    fprintf(out, "%s\n", printable);
}
