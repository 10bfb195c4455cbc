#include "annotate/disassembly.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "image/relocation.h"
#include "jit/elf_writer.h"
#include "profile/binaries.h"

#include <glib/gstdio.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

enum { SEPARATE_RUNS_MAX = 50, CONTEXT_LINES = 5, CODE_SIZE_MAX = 16 << 20 };

struct quoted_file {
    source_text *text;        /* NULL if it is missing or has changed */
    uint32_t latest, highest; /* of the lines shown in this run */
};

/* One run of objdump. A line is kept if the next instruction is in a function that is wanted. */
struct listing {
    const profile_table *table;
    GArray *lines;
    const struct source_search *search;
    GHashTable *files;   /* profile_source_file -> quoted_file */
    unsigned kept_count; /* the lines before this are kept for sure */
    bool is_past_banner;
    const char *temporary; /* the file, if its name would mean nothing to the user */

    struct row *const *function, *const *end; /* the next that is wanted, by address */
    bool is_named;                            /* it has been given its line */
    unsigned detail;                          /* its next one to be placed */
    unsigned instruction;                     /* 1 + the index of its latest line, or 0 */
};

static void clear_line(void *data)
{
    struct listing_line *line = data;
    g_free(line->text);
    row_free(line->samples);
}

static void add_line(struct listing *listing, const char *text, const struct row *function)
{
    struct listing_line line = {
        .text = text_printable_line(text), .function = function, .samples = NULL};
    g_array_append_val(listing->lines, line);
}

static void free_quoted_file(void *data)
{
    struct quoted_file *file = data;
    source_text_free(file->text);
    g_free(file);
}

static struct quoted_file *find_file(struct listing *listing, const struct profile_place *place)
{
    struct quoted_file *file = g_hash_table_lookup(listing->files, place->file);
    if (file != NULL)
        return file;

    g_autoptr(GError) error = NULL;
    file = g_new0(struct quoted_file, 1);
    file->text = source_text_read(listing->search, place, &error);
    if (error != NULL)
        profile_warn(listing->table->profile, "%s", error->message);
    g_hash_table_insert(listing->files, (void *)place->file, file);
    return file;
}

/* A line is shown each time that its file comes back to it, after some that are new. */
static void add_source(struct listing *listing, const struct profile_place *place)
{
    struct quoted_file *file = place->line != 0 ? find_file(listing, place) : NULL;
    if (file == NULL || file->text == NULL || file->latest == place->line)
        return;

    uint32_t line = MAX(place->line - MIN(place->line, CONTEXT_LINES), file->highest + 1);
    for (line = MIN(line, place->line); line <= MIN(place->line, file->text->lines->len); line++)
        add_line(listing, file->text->lines->pdata[line - 1], NULL);
    file->latest = place->line;
    file->highest = MAX(file->highest, place->line);
}

static void rewind_file(void *key, void *value, void *unused)
{
    (void)key;
    (void)unused;
    struct quoted_file *file = value;
    file->latest = file->highest = 0;
}

/* A sample can point into an instruction, so each goes to the last one that starts no later. */
static void place_samples_below(struct listing *listing, uint64_t elf_address)
{
    const GPtrArray *details = (*listing->function)->details;
    for (; listing->instruction != 0 && listing->detail < details->len; listing->detail++) {
        const struct row *detail = details->pdata[listing->detail];
        if (profile_frame_address(detail->frame) >= elf_address)
            return;
        struct listing_line *line =
            &g_array_index(listing->lines, struct listing_line, listing->instruction - 1);
        line->samples = line->samples ?: profile_table_new_row(listing->table);
        profile_table_add_row(listing->table, line->samples, detail);
    }
}

/* Returns whether `elf_address` is in a function that is wanted. */
static bool move_to(struct listing *listing, uint64_t elf_address)
{
    for (; listing->function < listing->end; listing->function++) {
        const struct profile_function *function = (*listing->function)->function;
        if (elf_address < function->elf_address + function->size)
            return elf_address >= function->elf_address;
        place_samples_below(listing, UINT64_MAX);
        listing->is_named = false;
        listing->detail = listing->instruction = 0;
    }
    return false;
}

static void add_instruction(struct listing *listing, const char *text, uint64_t elf_address)
{
    if (!move_to(listing, elf_address)) {
        g_array_set_size(listing->lines, listing->kept_count);
        listing->is_named = false;
        return;
    }

    const struct row *row = *listing->function;
    if (!listing->is_named) { /* objdump knows no symbol for it */
        g_autofree char *name = g_strdup_printf("%016" PRIx64 " <%s>:", elf_address, row_name(row));
        add_line(listing, name, row);
    }
    place_samples_below(listing, elf_address);
    if (listing->search != NULL)
        add_source(listing, profile_place_at(row->function, elf_address));
    add_line(listing, text, NULL);
    struct listing_line *line =
        &g_array_index(listing->lines, struct listing_line, listing->lines->len - 1);
    line->instruction = strchr(line->text, '\t') + 1;
    line->elf_address = elf_address;
    listing->is_named = true;
    listing->kept_count = listing->instruction = listing->lines->len;
}

static void take_line(struct listing *listing, const char *text)
{
    const char *digits = text + strspn(text, " "),
               *rest = digits + strspn(digits, "0123456789abcdef");
    uint64_t elf_address = g_ascii_strtoull(digits, NULL, 16);

    /* A label in the source, such as "bad:", can look like an instruction, but not like a near one.
     */
    const struct profile_function *last = listing->end[-1]->function;
    bool is_placed = rest > digits && elf_address < last->elf_address + last->size;
    bool is_name =
        is_placed && digits == text && g_str_has_prefix(rest, " <") && g_str_has_suffix(rest, ">:");
    if (is_name && !listing->is_past_banner)
        listing->kept_count = listing->lines->len;
    listing->is_past_banner |= is_name;

    if (is_placed && listing->is_past_banner && g_str_has_prefix(rest, ":\t")) {
        add_instruction(listing, text, elf_address);
    } else if (is_name && move_to(listing, elf_address) && !listing->is_named) {
        add_line(listing, text, *listing->function);
        listing->is_named = true;
    } else if (listing->temporary != NULL && g_str_has_prefix(text, listing->temporary)) {
        g_autofree char *banner =
            g_strconcat(last->image->recorded.path, text + strlen(listing->temporary), NULL);
        add_line(listing, banner, NULL);
    } else {
        add_line(listing, text, NULL);
    }
}

/* To objdump, every section of a module starts at 0. See relocation.h for where it is to us. */
static void choose_section(GStrvBuilder *words, const struct profile_function *function)
{
    if (function->image->recorded.kind != IMAGE_MODULE ||
        profile_image_is_from_oprofile(function->image))
        return;
    elf_file *file = binary_file(profile_image_binary(function->image));
    relocation_place_sections(file);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf_file_handle(file), at)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(at, &header) == NULL || (header.sh_flags & SHF_EXECINSTR) == 0 ||
            function->elf_address - header.sh_addr >= header.sh_size)
            continue;
        g_autofree char *section = g_strconcat("--section=", elf_file_section_name(file, at), NULL);
        g_autofree char *move = g_strdup_printf("--adjust-vma=%" PRIu64, header.sh_addr);
        g_strv_builder_add_many(words, section, move, NULL);
        return;
    }
}

static GStrv command_for(const struct listing *listing, const char *path, GStrv arguments)
{
    const struct profile_function *first = listing->function[0]->function,
                                  *last = listing->end[-1]->function;
    g_autofree char *start = g_strdup_printf("--start-address=%" PRIu64, first->elf_address);
    g_autofree char *stop =
        g_strdup_printf("--stop-address=%" PRIu64, last->elf_address + last->size);

    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "objdump", "-d", "--no-show-raw-insn", start, stop, NULL);
    choose_section(words, first);
    g_strv_builder_addv(words, (const char **)arguments);

    /* Even after "--", a word that starts with @ would name a file of options. */
    g_autofree char *file = g_strconcat(path[0] == '@' ? "./" : "", path, NULL);
    g_strv_builder_add_many(words, "--", file, NULL);
    return g_strv_builder_end(words);
}

static bool run(struct listing listing, const char *path, GStrv arguments, GError **error)
{
    g_auto(GStrv) command = command_for(&listing, path, arguments);
    /* Ours close on exec, and GLib need not fork a large process to see to that. */
    GSpawnFlags flags =
        G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN;
    GPid pid;
    int fd, status;
    if (!g_spawn_async_with_pipes(NULL, command, NULL, flags, NULL, NULL, &pid, NULL, &fd, NULL,
                                  error))
        return fail_with_remedy(error, "install binutils");

    FILE *output = fdopen(fd, "r");
    char *text = NULL;
    listing.kept_count = listing.lines->len;
    for (size_t room = 0; getline(&text, &room, output) > 0;) {
        text[strcspn(text, "\r\n")] = '\0';
        take_line(&listing, text_skip_mark(text));
    }
    move_to(&listing, UINT64_MAX);
    free(text);
    fclose(output);

    g_autofree char *line = text_shell_command(command);
    return (waitpid(pid, &status, 0) == pid && status == 0) ||
           fail(error, ERROR_SYSTEM, "this command failed: %s", line);
}

/* objdump needs a file, so one is made of each function: several may have run at one address. */
static bool run_on_bytes(struct listing listing, struct jit_target target, const uint8_t *bytes,
                         size_t size, GStrv arguments, GError **error)
{
    const struct profile_function *function = listing.function[0]->function;
    struct jit_code code = {
        .runtime_address = function->elf_address,
        .size = size,
        .name = profile_function_name(function),
        .bytes = bytes,
    };
    g_autoptr(GBytes) elf = jit_elf_write(target, &code, 1, error);
    g_autofree char *path = NULL;
    auto_fd fd = elf != NULL ? g_file_open_tmp("generated-XXXXXX", &path, error) : -1;
    if (fd < 0)
        return false;
    listing.temporary = path;
    bool is_done = (file_write_all(fd, g_bytes_get_data(elf, NULL), g_bytes_get_size(elf)) ||
                    fail_errno(error, "cannot write %s", path)) &&
                   run(listing, path, arguments, error);
    g_unlink(path);
    return is_done;
}

static bool run_on_generated(struct listing listing, GStrv arguments, GError **error)
{
    const struct profile_function *function = listing.function[0]->function;
    const struct profile_image *image = function->image;
    g_autoptr(GBytes) bytes =
        generated_code_bytes(image->generated, function->file_offset, function->size);
    if (g_bytes_get_size(bytes) == 0) {
        profile_warn(image->profile, "the session has no bytes for some functions of %s",
                     image->recorded.path);
        return true;
    }
    return run_on_bytes(listing, jit_target_named(image->profile->run.architecture),
                        g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), arguments, error);
}

/* objdump finds code by the section headers of a file of its own. */
static bool suits_objdump(elf_file *file)
{
    return elf_file_facts(file)->member_offset == 0 && elf_file_has_sections(file);
}

static bool run_on_file(struct listing listing, GStrv arguments, GError **error)
{
    const struct profile_function *function = listing.function[0]->function;
    const struct profile_image *image = function->image;
    elf_file *file = binary_file(profile_image_binary(image));
    if (suits_objdump(file))
        return run(listing, profile_image_location(image), arguments, error);

    g_autofree uint8_t *bytes = profile_function_bytes(function);
    if (bytes == NULL) {
        profile_warn(image->profile, "the bytes of some functions of %s cannot be read",
                     image->recorded.path);
        return true;
    }
    const GElf_Ehdr *header = &elf_file_facts(file)->header;
    struct jit_target target = {
        .machine = header->e_machine,
        .word_size = header->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
        .big_endian = header->e_ident[EI_DATA] == ELFDATA2MSB,
    };
    return run_on_bytes(listing, target, bytes, (size_t)function->size, arguments, error);
}

uint8_t *profile_function_bytes(const struct profile_function *function)
{
    binary *code = profile_image_binary(function->image);
    if (code == NULL || function->size == 0 || function->size > CODE_SIZE_MAX)
        return NULL;
    g_autofree uint8_t *bytes = g_malloc(function->size);
    if (!elf_file_read_code(binary_file(code), function->elf_address, bytes, function->size))
        return NULL;
    return g_steal_pointer(&bytes);
}

const char *profile_disassembly_obstacle(const struct profile_image *image)
{
    if (profile_image_is_generated(image))
        return image->generated != NULL
                   ? NULL
                   : "a perf map has no code; have the runtime write a jitdump";
    return profile_image_binary(image) != NULL ? NULL : profile_image_absence(image);
}

static int compare_addresses(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return COMPARE(a->function->elf_address, b->function->elf_address);
}

GArray *profile_disassemble(const profile_table *table, const GPtrArray *functions, GStrv arguments,
                            const struct source_search *search, GError **error)
{
    g_autoptr(GArray) lines = ARRAY_NEW(struct listing_line);
    g_array_set_clear_func(lines, clear_line);
    g_autoptr(GPtrArray) rows = profile_table_filter(table, functions, NULL, 0);
    g_autoptr(GHashTable) files = g_hash_table_new_full(NULL, NULL, NULL, free_quoted_file);
    const struct profile_image *image = ((struct row *)rows->pdata[0])->function->image;
    bool is_generated = profile_image_is_generated(image);
    bool is_in_one_piece =
        !is_generated && suits_objdump(binary_file(profile_image_binary(image))) &&
        (image->recorded.kind != IMAGE_MODULE || profile_image_is_from_oprofile(image));
    unsigned per_run = rows->len > SEPARATE_RUNS_MAX && is_in_one_piece ? rows->len : 1;
    if (per_run > 1)
        g_ptr_array_sort(rows, compare_addresses);

    for (unsigned i = 0; i < rows->len; i += per_run) {
        struct row *const *first = (struct row *const *)&rows->pdata[i];
        struct listing listing = {
            .table = table,
            .lines = lines,
            .search = search,
            .files = files,
            .function = first,
            .end = first + per_run,
        };
        table->profile->progress("disassembling", image->recorded.path);
        g_hash_table_foreach(files, rewind_file, NULL);
        if (is_generated ? !run_on_generated(listing, arguments, error)
                         : !run_on_file(listing, arguments, error))
            return NULL;
    }
    return g_steal_pointer(&lines);
}
