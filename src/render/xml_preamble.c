#include "render/xml_preamble.h"

#include <inttypes.h>

struct class
{
    uint64_t mask;
    unsigned event;
    uint32_t cpu;
};

static void write_machine(struct xml_writer *xml, const profile_table *table, const char *title)
{
    const struct session_run *run = &table->profile->run;
    g_auto(GStrv) id = g_strsplit(run->cpu_id, "/", 2);
    uint32_t cpu_count = 0;
    ARRAY_FOR_EACH (struct column, column, table->columns.all)
        cpu_count = MAX(cpu_count, column->cpu + 1);

    fputs("<?xml version=\"1.0\" ?>\n", xml->out);
    xml_start(xml, "profile");
    xml_attribute(xml, "schemaversion", "3.1");
    xml_attribute(xml, "cputype", "%s",
                  id[0]
                      ?: (g_str_equal(run->architecture, "x86_64") ? "x86-64" : run->architecture));
    fputc('\n', xml->out);
    xml_attribute(xml, "processor", "%s", id[0] != NULL ? id[1] ?: id[0] : run->cpu_model);
    fputc('\n', xml->out);
    if (cpu_count > 1) {
        xml_attribute(xml, "separatedcpus", "%u", cpu_count);
        fputc('\n', xml->out);
    }
    xml_attribute(xml, "mhz", "%.2f", (double)run->cpu_hz / 1e6);
    fputc('\n', xml->out);
    xml_attribute(xml, "title", "%s", title);
    xml_enter(xml);
}

static void write_options(struct xml_writer *xml, const profile_table *table,
                          const struct classic_style *style, const struct xml_request *request)
{
    const char *const options[][2] = {
        {"session", request->specification},
        {"debuginfo", style->lines ? "true" : NULL},
        {"details", table->request.details ? "true" : NULL},
        {"imagepath", request->image_path},
        {"merge", request->merge},
        {"excludedependent", request->exclude_dependent ? "true" : NULL},
        {"excludesymbols", request->exclude_symbols},
        {"includesymbols", request->include_symbols},
    };
    xml_start(xml, "options");
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        if (options[i][1] != NULL && options[i][1][0] != '\0')
            xml_attribute(xml, options[i][0], "%s", options[i][1]);
    }
    xml_leave_empty(xml);
}

static void write_events(struct xml_writer *xml, const GPtrArray *events)
{
    xml_open(xml, "setup");
    for (unsigned i = 0; i < events->len; i++) {
        const struct profile_event *event = events->pdata[i];
        if ((event->recorded.flags & EVENT_TIMER_MODE) != 0) {
            xml_start(xml, "timersetup");
            xml_attribute(xml, "rtcinterrupts", "0");
        } else {
            xml_start(xml, "eventsetup");
            xml_attribute(xml, "id", "%u", i);
            xml_attribute(xml, "eventname", "%s", event->recorded.name);
            xml_attribute(xml, "unitmask", "%" PRIu64, event->recorded.unit_mask);
            xml_attribute(xml, "setupcount", "%" PRIu64, event->period);
        }
        xml_leave_empty(xml);
    }
    xml_close(xml, "setup");
    fputc('\n', xml->out);
}

static int compare_classes(const void *left, const void *right)
{
    const struct class *a = left, *b = right;
    return COMPARE(a->mask, b->mask) ?: COMPARE(a->event, b->event) ?: COMPARE(a->cpu, b->cpu);
}

static struct class class_of(const struct column *column, GPtrArray *events)
{
    struct class class = {
        .mask = column->event->recorded.unit_mask, .event = events->len, .cpu = column->cpu};
    if (!g_ptr_array_find(events, column->event, &class.event)) {
        class.event = events->len;
        g_ptr_array_add(events, (void *)column->event);
    }
    return class;
}

static void write_classes(struct xml_writer *xml, const GArray *classes, const column_set *columns,
                          bool has_masks)
{
    xml_open(xml, "classes");
    for (unsigned i = 0; i < classes->len; i++) {
        const struct class *class = &g_array_index(classes, struct class, i);
        xml_start(xml, "class");
        xml_attribute(xml, "name", "c%u", i);
        if (columns->cpus_vary)
            xml_attribute(xml, "cpu", "%d", (int)class->cpu);
        if (columns->events_vary)
            xml_attribute(xml, "event", "%u", class->event);
        if (has_masks)
            xml_attribute(xml, "mask", "%" PRIu64, class->mask);
        xml_leave_empty(xml);
    }
    xml_close(xml, "classes");
}

GStrv xml_write_preamble(struct xml_writer *xml, const profile_table *table,
                         const struct classic_style *style, const struct xml_request *request)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    g_autoptr(GArray) classes = ARRAY_NEW(struct class);
    bool has_masks = false;
    unsigned index;
    ARRAY_FOR_EACH (struct column, column, table->columns.all) {
        struct class class = class_of(column, events);
        has_masks |= class.mask != 0;
        if (!g_array_binary_search(classes, &class, compare_classes, &index))
            g_array_sort(g_array_append_val(classes, class), compare_classes);
    }

    write_machine(xml, table, request->title);
    write_options(xml, table, style, request);
    write_events(xml, events);
    bool has_classes = has_masks || classes->len > 1;
    if (has_classes)
        write_classes(xml, classes, &table->columns, has_masks);

    GStrv names = g_new0(char *, profile_table_width(table) + 1);
    for (unsigned i = 0; i < profile_table_width(table); i++) {
        struct class class = class_of(column_at(&table->columns, i), events);
        g_array_binary_search(classes, &class, compare_classes, &index);
        names[i] = has_classes ? g_strdup_printf("c%u", index) : g_strdup("");
    }
    return names;
}
