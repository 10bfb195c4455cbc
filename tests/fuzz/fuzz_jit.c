/* What a runtime says of its code: a byte for the enum jit_log_kind, and then the map or dump. */
#include "fuzz.h"

#include "../unit/jit_runtime.h"
#include "jit/conversion.h"

/* Reads the file while it grows by `step` bytes at a time. */
static jit_log *read_log(enum jit_log_kind kind, struct cursor bytes, size_t step)
{
    g_autoptr(GError) error = NULL;
    auto_fd fd = memfd_create("log", 0);
    jit_log *log = jit_log_new(dup(fd), kind, "the file");
    while (cursor_left(&bytes) > 0) {
        size_t size = MIN(step, cursor_left(&bytes));
        g_assert_true(file_write_all(fd, cursor_bytes(&bytes, size), size));
        fuzz_succeeded(jit_log_poll(log, &error), &error);
    }
    fuzz_succeeded(jit_log_finish(log, &error), &error);
    return log;
}

static void check_code(const struct jit_code *code)
{
    g_assert_cmpuint(strlen(code->name), <=, SYMBOL_NAME_MAX);
    assert_sound_lines(code);
    cfi_index_free(cfi_index_new(&code->eh_frame, CFI_EH_FRAME));
}

static void check_conversion(jit_log *log, struct jit_conversion conversion)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) elf = jit_convert(log, &conversion, &error);
    if (!fuzz_succeeded(elf != NULL, &error))
        return;
    g_autoptr(elf_file) file =
        elf_file_from_memory(g_bytes_get_data(elf, NULL), g_bytes_get_size(elf));
    g_assert_nonnull(file);
    g_assert_cmpuint(conversion.kept + conversion.displaced, <=, jit_log_count(log));
}

void fuzz_jit(struct cursor input)
{
    enum jit_log_kind kind = cursor_u8(&input) % (JIT_STORED_DUMP + 1);
    g_autoptr(jit_log) log = read_log(kind, input, SIZE_MAX);
    g_autoptr(jit_log) grown = read_log(kind, input, 13 + cursor_left(&input) / 7);
    g_assert_cmpuint(jit_log_count(grown), ==, jit_log_count(log));

    for (uint32_t number = 1; number <= jit_log_count(log); number++) {
        /* The times of a live dump are relative to when it was read. */
        struct jit_load load = jit_log_load(log, number), same = jit_log_load(grown, number);
        if (kind != JIT_DUMP)
            g_assert_cmpmem(&load, sizeof load, &same, sizeof same);

        uint32_t holder = jit_log_find(log, load.runtime_address, load.loaded_ns);
        struct jit_load held = jit_log_load(log, holder ?: number);
        g_assert_cmpuint(load.runtime_address - held.runtime_address, <, held.size);

        const struct jit_code *code = jit_log_fetch(log, number, ALL_PARTS);
        if (code != NULL)
            check_code(code);
    }
    check_conversion(log, (struct jit_conversion){0});
    check_conversion(log, (struct jit_conversion){.is_for_session = true,
                                                  .start_ns = 150,
                                                  .end_ns = UINT64_C(1) << 41});
}
