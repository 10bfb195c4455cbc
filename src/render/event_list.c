#include "render/event_list.h"

#include "base/array.h"
#include "base/terminal.h"
#include "render/xml_writer.h"

#include <inttypes.h>

enum { LINE_WIDTH = 99, TAB_WIDTH = 8, MASK_INDENT = 14 };

static bool has_masks(const struct event_entry *entry)
{
    return entry->masks != NULL && entry->masks->len > 0;
}

/* Returns NULL if one must be chosen. */
static const struct event_mask *default_mask(const struct event_entry *entry)
{
    ARRAY_FOR_EACH (struct event_mask, mask, entry->masks) {
        if (mask->is_default)
            return mask;
    }
    return NULL;
}

static void write_masks(FILE *out, const struct event_entry *entry)
{
    const struct event_mask *usual = default_mask(entry);
    fprintf(out, "\tUnit masks (default %s)\n\t----------\n", usual != NULL ? usual->name : "none");
    ARRAY_FOR_EACH (struct event_mask, mask, entry->masks) {
        g_autofree char *text = g_strdup_printf("(name=%s) %s", mask->name, mask->description);
        fprintf(out, "\t0x%02" PRIx64 ": ", mask->value);
        terminal_write_wrapped(out, (struct terminal){.width = LINE_WIDTH}, MASK_INDENT, text);
    }
}

void render_event_list(FILE *out, const char *cpu_name, const char *about, const GArray *entries)
{
    fprintf(out, "oprofile: available events for CPU type \"%s\"\n\n%s\n", cpu_name, about);
    ARRAY_FOR_EACH (struct event_entry, entry, entries) {
        g_autofree char *text = g_strdup_printf("%s (min count: %u)", entry->description,
                                                event_minimum_count(entry->traits));
        fprintf(out, "%s: (counter: all)\n\t", entry->name);
        terminal_write_wrapped(out, (struct terminal){.width = LINE_WIDTH}, TAB_WIDTH, text);
        if (has_masks(entry))
            write_masks(out, entry);
    }
}

static void write_masks_as_xml(struct xml_writer *xml, const struct event_entry *entry)
{
    const struct event_mask *usual = default_mask(entry);
    xml_start(xml, "unit_masks");
    xml_attribute(xml, "default", "%s", usual != NULL ? usual->name : "");
    xml_attribute(xml, "category", "exclusive");
    xml_enter(xml);
    ARRAY_FOR_EACH (struct event_mask, mask, entry->masks) {
        xml_start(xml, "unit_mask");
        xml_attribute(xml, "name", "%s", mask->name);
        xml_attribute(xml, "mask", "%" PRIu64, mask->value);
        xml_attribute(xml, "desc", "%s", mask->description);
        xml_leave_empty(xml);
    }
    xml_close(xml, "unit_masks");
}

void render_event_list_as_xml(FILE *out, const char *cpu_name, const char *about,
                              const GArray *entries)
{
    struct xml_writer *xml = &(struct xml_writer){.out = out, .has_attribute = false};
    g_autofree char *prose = g_strstrip(g_strdelimit(g_strdup(about), "\n", ' '));
    xml_start(xml, "help_events");
    xml_attribute(xml, "schemaversion", "2.0");
    xml_enter(xml);
    xml_start(xml, "header");
    xml_attribute(xml, "title", "%s", cpu_name);
    xml_attribute(xml, "doc", "%s", prose);
    xml_leave_empty(xml);

    ARRAY_FOR_EACH (struct event_entry, entry, entries) {
        xml_start(xml, "event");
        xml_attribute(xml, "event_name", "%s", entry->name);
        xml_attribute(xml, "desc", "%s", entry->description);
        xml_attribute(xml, "counter_mask", "%u", UINT32_MAX);
        xml_attribute(xml, "min_count", "%u", event_minimum_count(entry->traits));
        xml_enter(xml);
        if (has_masks(entry))
            write_masks_as_xml(xml, entry);
        xml_close(xml, "event");
    }
    xml_close(xml, "help_events");
}
