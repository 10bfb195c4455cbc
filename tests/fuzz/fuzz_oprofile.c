/* A session of OProfile's: a byte that picks a report, the path of a sample file, an abi file, and
 * the sample file. The two texts end in NUL. */
#include "fuzz.h"

#include "import/oprofile_abi.h"
#include "import/oprofile_path.h"

/* As opimport converts a file. */
static void check_conversion(const char *path, const struct oprofile_layout *layout)
{
    g_autoptr(GError) error = NULL;
    g_auto(oprofile_file) file = {0}, again = {0};
    if (!fuzz_succeeded(oprofile_file_read(&file, path, layout, &error), &error))
        return;

    size_t size;
    g_autofree void *bytes = g_bytes_unref_to_data(oprofile_file_encode(&file), &size);
    g_autofree char *converted = fuzz_write("converted", cursor_over(bytes, size));
    g_assert_true(oprofile_file_read(&again, converted, NULL, NULL));
    g_assert_cmpmem(again.counts->data, again.counts->len * sizeof(struct oprofile_count),
                    file.counts->data, file.counts->len * sizeof(struct oprofile_count));
}

void fuzz_oprofile(struct cursor input)
{
    uint8_t choice = cursor_u8(&input);
    g_autofree char *name = fuzz_text(&input), *abi = fuzz_text(&input);
    g_auto(oprofile_path) parsed = {0};
    if (oprofile_path_parse(&parsed, name))
        g_assert_true(parsed.application.name && parsed.image.name && parsed.event[0] != '\0');

    fuzz_scratch();
    g_autofree char *abi_path = fuzz_write("abi", cursor_over(abi, strlen(abi)));
    g_autofree char *inside = g_strconcat("samples/current/", name, NULL);
    g_autofree char *path = strlen(name) < 1024 ? fuzz_write(inside, input) : NULL;
    if (path == NULL)
        return;

    g_autoptr(GError) error = NULL;
    struct oprofile_layout layout;
    bool has_layout = oprofile_abi_read(abi_path, &layout, &(bool){false}, &error);
    check_conversion(path, fuzz_succeeded(has_layout, &error) ? &layout : NULL);
    fuzz_report(choice);
}
