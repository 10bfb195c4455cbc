/* The report is a tree of counts, followed by tables of what its symbols stand for. A symbol is
 * given its id when the tree first mentions it. */
#include "render/xml.h"

#include "annotate/disassembly.h"
#include "profile/call_graph.h"
#include "profile/row_list.h"
#include "render/xml_preamble.h"

#include <inttypes.h>

/* A count at one address. */
struct detail {
    const struct row *row;
    unsigned column;
};

struct symbol_entry {
    uint32_t id;
    const struct profile_function *function;
    GArray *details;
};

struct report {
    struct xml_writer xml;
    const profile_table *table;
    const struct classic_style *style;
    GStrv classes; /* for each column */
    int address_digits;
    GPtrArray *symbols;      /* by id */
    GHashTable *by_function; /* the same */
    unsigned first, end;     /* the columns whose counts are being written */
};

/* Some neighbouring rows of the sorted table. */
struct span {
    struct row *const *first, *const *end;
};

static void free_symbol(void *data)
{
    g_array_unref(((struct symbol_entry *)data)->details);
    g_free(data);
}

static struct symbol_entry *start_symbol(struct report *report, const struct row *row)
{
    struct symbol_entry *symbol = g_hash_table_lookup(report->by_function, row->function);
    if (symbol == NULL) {
        symbol = g_new(struct symbol_entry, 1);
        *symbol = (struct symbol_entry){
            .id = report->symbols->len,
            .function = row->function,
            .details = ARRAY_NEW(struct detail),
        };
        g_ptr_array_add(report->symbols, symbol);
        g_hash_table_insert(report->by_function, (void *)row->function, symbol);
    }
    xml_start(&report->xml, "symbol");
    xml_attribute(&report->xml, "idref", "%u", symbol->id);
    return symbol;
}

static uint64_t count_of(const struct report *report, const struct row *row, unsigned column)
{
    return classic_count(column_at(&report->table->columns, column), row->cells[column].self);
}

static void write_count(struct report *report, unsigned column, uint64_t count, bool needs_class)
{
    xml_start(&report->xml, "count");
    if (needs_class || report->classes[column][0] != '\0')
        xml_attribute(&report->xml, "class", "%s", report->classes[column]);
    xml_enter(&report->xml);
    fprintf(report->xml.out, "%" PRIu64, count);
    xml_close(&report->xml, "count");
}

static void write_counts(struct report *report, struct span rows)
{
    for (unsigned column = report->first; column < report->end; column++) {
        uint64_t count = 0;
        for (struct row *const *row = rows.first; row < rows.end; row++)
            count += count_of(report, *row, column);
        if (count > 0)
            write_count(report, column, count, false);
    }
}

static bool has_counts(const struct report *report, const struct row *row)
{
    for (unsigned column = report->first; column < report->end; column++) {
        if (row->cells[column].self.samples > 0)
            return true;
    }
    return false;
}

static bool is_present(const struct report *report, struct span rows)
{
    for (struct row *const *row = rows.first; row < rows.end; row++) {
        const GPtrArray *callees = (*row)->callees;
        for (unsigned i = 0; callees != NULL && i < callees->len; i++) {
            if (has_counts(report, callees->pdata[i]))
                return true;
        }
        if (has_counts(report, *row))
            return true;
    }
    return false;
}

static void open_named(struct report *report, const char *element,
                       const struct profile_image *image)
{
    xml_start(&report->xml, element);
    xml_attribute(&report->xml, "name", "%s", image->recorded.path);
    xml_enter(&report->xml);
}

static void write_links(struct report *report, const char *element, const GPtrArray *links,
                        bool is_in_module)
{
    g_auto(row_list) shown = row_list_of_parts(report->table, links, report->style->threshold);

    xml_open(&report->xml, element);
    for (unsigned i = 0; i < shown.rows->len; i++) {
        struct row *link = shown.rows->pdata[i];
        if (!row_is_self(link) && !has_counts(report, link))
            continue;
        if (is_in_module)
            open_named(report, "module", link->image);
        start_symbol(report, link);
        if (row_is_self(link))
            xml_attribute(&report->xml, "self", "true");
        xml_enter(&report->xml);
        write_counts(report, (struct span){.first = &link, .end = &link + 1});
        xml_close(&report->xml, "symbol");
        if (is_in_module)
            xml_close(&report->xml, "module");
    }
    xml_close(&report->xml, element);
}

static void collect_details(struct report *report, const struct row *row, GArray *details)
{
    unsigned before = details->len;
    for (unsigned column = report->first; column < report->end; column++) {
        for (unsigned i = 0; row->details != NULL && i < row->details->len; i++) {
            struct detail detail = {.row = row->details->pdata[i], .column = column};
            if (detail.row->cells[column].self.samples > 0)
                g_array_append_val(details, detail);
        }
    }
    if (details->len > before) {
        xml_attribute(&report->xml, "detaillo", "%u", before);
        xml_attribute(&report->xml, "detailhi", "%u", details->len - 1);
    }
}

static void write_image(struct report *report, struct span rows, bool is_module)
{
    if (is_module)
        open_named(report, "module", (*rows.first)->image);
    write_counts(report, rows);

    for (struct row *const *row = rows.first; row < rows.end; row++) {
        if (!is_present(report, (struct span){.first = row, .end = row + 1}))
            continue;
        collect_details(report, *row, start_symbol(report, *row)->details);
        xml_enter(&report->xml);
        if (report->style->call_graph) {
            write_links(report, "callers", (*row)->callers, is_module);
            write_links(report, "callees", (*row)->callees, is_module);
        }
        write_counts(report, (struct span){.first = row, .end = row + 1});
        xml_close(&report->xml, "symbol");
    }
    if (is_module)
        xml_close(&report->xml, "module");
}

/* Takes from `rest` its first rows of one application or, with `by_image`, of one image. */
static bool take_span(struct span *rest, bool by_image, struct span *span)
{
    *span = (struct span){.first = rest->first, .end = rest->first};
    while (span->end < rest->end && (*span->end)->application == (*span->first)->application &&
           (!by_image || (*span->end)->image == (*span->first)->image))
        span->end++;
    rest->first = span->end;
    return span->first < span->end;
}

static void write_binary(struct report *report, struct span rows)
{
    const struct profile_image *application = (*rows.first)->application;
    open_named(report, "binary", application);
    for (int is_module = false; is_module <= true; is_module++) {
        for (struct span rest = rows, image; take_span(&rest, true, &image);) {
            if (((*image.first)->image != application) == is_module)
                write_image(report, image, is_module);
        }
    }
    xml_close(&report->xml, "binary");
}

/* Narrows the report to the columns from `first` on that have its tgid or, with `by_tid`, its tid.
 */
static void take_columns(struct report *report, unsigned first, bool by_tid)
{
    const struct column *own = column_at(&report->table->columns, first), *next = own;
    for (report->first = report->end = first;
         report->end < profile_table_width(report->table) && next->tgid == own->tgid &&
         (!by_tid || next->tid == own->tid);
         next++)
        report->end++;
}

static void write_process(struct report *report, struct span rows)
{
    unsigned first = report->first, end = report->end;
    xml_start(&report->xml, "process");
    xml_attribute(&report->xml, "pid", "%d", (int)column_at(&report->table->columns, first)->tgid);
    xml_attribute(&report->xml, "name", "%s", (*rows.first)->application->recorded.path);
    xml_enter(&report->xml);
    write_counts(report, rows);

    for (unsigned column = first; column < end; column = report->end) {
        take_columns(report, column, true);
        if (!is_present(report, rows))
            continue;
        uint32_t tid = column_at(&report->table->columns, column)->tid;
        xml_start(&report->xml, "thread");
        xml_attribute(&report->xml, "tid", tid != PROFILE_NO_ID ? "%u" : "all", tid);
        xml_enter(&report->xml);
        write_counts(report, rows);
        for (struct span rest = rows, image; take_span(&rest, true, &image);) {
            if (is_present(report, image))
                write_image(report, image, true);
        }
        xml_close(&report->xml, "thread");
    }
    xml_close(&report->xml, "process");
    report->first = first;
}

static void write_tree(struct report *report, struct span all)
{
    for (unsigned column = 0; column < profile_table_width(report->table); column = report->end) {
        take_columns(report, column, false);
        for (struct span rest = all, rows; take_span(&rest, false, &rows);) {
            if (!is_present(report, rows))
                continue;
            if (column_at(&report->table->columns, column)->tgid == PROFILE_NO_ID)
                write_binary(report, rows);
            else
                write_process(report, rows);
        }
    }
}

static void take_symbols(const struct report *report, const GPtrArray *rows, GPtrArray *sorted)
{
    for (unsigned i = 0; rows != NULL && i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        void *symbol;
        if (g_hash_table_steal_extended(report->by_function, row->function, NULL, &symbol))
            g_ptr_array_add(sorted, symbol);
    }
}

/* Returns the symbols in the order of the rows, each followed by its callers and callees. */
static GPtrArray *sort_symbols(const struct report *report, const GPtrArray *rows)
{
    GPtrArray *sorted = g_ptr_array_new();
    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        take_symbols(report, &(GPtrArray){.pdata = &rows->pdata[i], .len = 1}, sorted);
        take_symbols(report, row->callers, sorted);
        take_symbols(report, row->callees, sorted);
    }
    return sorted;
}

static void write_place(struct report *report, const struct profile_place *place,
                        const struct profile_source_file *implied_file)
{
    if (place->file != NULL && place->file != implied_file)
        xml_attribute(&report->xml, "file", "%s", place->file->path);
    if (place->file != NULL)
        xml_attribute(&report->xml, "line", "%u", place->line);
}

/* A source has no addresses, so only lines tell its details apart. */
static bool shows_lines(const struct report *report, const struct symbol_entry *symbol)
{
    return report->style->lines || profile_image_is_source(symbol->function->image);
}

static void write_symbol_data(struct report *report, const struct symbol_entry *symbol)
{
    struct xml_writer *xml = &report->xml;
    xml_start(xml, "symboldata");
    xml_attribute(xml, "id", "%u", symbol->id);
    fputc(' ', xml->out);
    xml_attribute(xml, "name", "%s", profile_function_name(symbol->function));
    if (shows_lines(report, symbol))
        write_place(report, profile_function_place(symbol->function), NULL);
    fputc(' ', xml->out);
    xml_attribute(xml, "startingaddr", "%0*" PRIx64, report->address_digits,
                  symbol->function->elf_address);
    xml_leave_empty(xml);
}

static void open_with_id(struct xml_writer *xml, const char *element, uint32_t id)
{
    xml_start(xml, element);
    xml_attribute(xml, "id", "%u", id);
    xml_enter(xml);
}

static void write_details(struct report *report, const struct symbol_entry *symbol)
{
    struct xml_writer *xml = &report->xml;
    open_with_id(xml, "symboldetails", symbol->id);
    for (unsigned i = 0; i < symbol->details->len; i++) {
        const struct detail *detail = &g_array_index(symbol->details, struct detail, i);
        xml_start(xml, "detaildata");
        xml_attribute(xml, "id", "%u", i);
        fputc(' ', xml->out);
        xml_attribute(xml, "vmaoffset", "%0*" PRIx64, report->address_digits,
                      profile_frame_address(detail->row->frame));
        if (shows_lines(report, symbol))
            write_place(report, row_place(detail->row),
                        profile_function_place(symbol->function)->file);
        xml_enter(xml);
        write_count(report, detail->column, count_of(report, detail->row, detail->column), true);
        xml_close(xml, "detaildata");
    }
    xml_close(xml, "symboldetails");
}

static void write_bytes(struct report *report, const struct symbol_entry *symbol)
{
    const struct profile_function *function = symbol->function;
    g_autofree uint8_t *bytes = profile_function_bytes(function);
    if (bytes == NULL)
        return;

    open_with_id(&report->xml, "bytes", symbol->id);
    for (size_t i = 0; i < function->size; i++)
        fprintf(report->xml.out, "%02X", bytes[i]);
    xml_close(&report->xml, "bytes");
}

static void write_table(struct report *report, const char *element, const GPtrArray *symbols,
                        void (*write)(struct report *, const struct symbol_entry *))
{
    xml_open(&report->xml, element);
    for (unsigned i = 0; i < symbols->len; i++)
        write(report, symbols->pdata[i]);
    xml_close(&report->xml, element);
}

void render_xml(FILE *out, const profile_table *table, const struct classic_style *style,
                const struct xml_request *request)
{
    g_autoptr(GPtrArray) shown = profile_table_filter(table, table->rows, NULL, style->threshold);
    g_autoptr(GPtrArray) symbols = g_ptr_array_new_with_free_func(free_symbol);
    g_autoptr(GHashTable) by_function = g_hash_table_new(NULL, NULL);
    struct report report = {
        .xml = {.out = out, .has_attribute = false},
        .table = table,
        .style = style,
        .address_digits = classic_address_digits(shown),
        .symbols = symbols,
        .by_function = by_function,
    };
    g_auto(GStrv) classes = xml_write_preamble(&report.xml, table, style, request);
    report.classes = classes;

    struct row *const *rows = (struct row *const *)shown->pdata;
    if (shown->len > 0)
        write_tree(&report, (struct span){.first = rows, .end = rows + shown->len});

    g_autoptr(GPtrArray) sorted = sort_symbols(&report, shown);
    write_table(&report, "symboltable", sorted, write_symbol_data);
    if (table->request.details) {
        write_table(&report, "detailtable", symbols, write_details);
        write_table(&report, "bytestable", sorted, write_bytes);
    }
    xml_close(&report.xml, "profile");
}
