#include "memory_image.h"

struct image_layer image_layer_new(const struct image_layer *below)
{
    return (struct image_layer){
        .pages = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .spans = ARRAY_NEW(struct image_span),
        .below = below,
    };
}

void image_layer_clear(struct image_layer *layer)
{
    g_clear_pointer(&layer->pages, g_hash_table_unref);
    g_clear_pointer(&layer->spans, g_array_unref);
}

static const struct image_page *find_page(const struct image_layer *layer, uint64_t address)
{
    const struct image_page *page = NULL;
    for (; layer != NULL && page == NULL; layer = layer->below)
        page = g_hash_table_lookup(layer->pages, &address);
    return page;
}

bool image_layer_read(const struct image_layer *layer, uint64_t address, void *buffer, size_t size)
{
    while (size > 0) {
        size_t skipped = address % IMAGE_PAGE_SIZE, part = MIN(size, IMAGE_PAGE_SIZE - skipped);
        const struct image_page *page = find_page(layer, address - skipped);
        if (page == NULL)
            return false;
        buffer = mempcpy(buffer, page->bytes + skipped, part);
        address += part;
        size -= part;
    }
    return true;
}

static struct image_page *own_page(struct image_layer *layer, uint64_t address)
{
    struct image_page *page = g_hash_table_lookup(layer->pages, &address);
    if (page != NULL)
        return page;
    const struct image_page *hidden = find_page(layer->below, address);
    page = hidden != NULL ? g_memdup2(hidden, sizeof *hidden) : g_new0(struct image_page, 1);
    page->address = address;
    g_hash_table_add(layer->pages, page);
    return page;
}

void image_layer_write(struct image_layer *layer, uint64_t address, const void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t skipped = (address + done) % IMAGE_PAGE_SIZE;
        part = MIN(size - done, IMAGE_PAGE_SIZE - skipped);
        memcpy(own_page(layer, address + done - skipped)->bytes + skipped,
               (const uint8_t *)bytes + done, part);
    }
}

void image_put(struct image_layer *layer, uint64_t address, const void *bytes, size_t size)
{
    struct image_span span = {.address = address, .size = size};
    image_layer_write(layer, address, bytes, size);
    g_array_append_val(layer->spans, span);
}

void image_put_uint(struct image_layer *layer, uint64_t address, uint64_t value, size_t size)
{
    image_put(layer, address, &(uint64_t){GUINT64_TO_LE(value)}, size);
}

static void free_sample(void *data)
{
    struct image_sample *sample = data;
    g_array_unref(sample->natives);
    image_layer_clear(&sample->memory);
    g_free(sample);
}

struct memory_image *memory_image_new(const struct runtime *runtime)
{
    struct memory_image *image = g_new(struct memory_image, 1);
    *image = (struct memory_image){
        .exports = runtime_exports_new(runtime),
        .files = ARRAY_NEW(struct image_span),
        .memory = image_layer_new(NULL),
        .samples = g_ptr_array_new_with_free_func(free_sample),
    };
    return image;
}

void memory_image_free(struct memory_image *image)
{
    runtime_exports_free(image->exports);
    g_array_unref(image->files);
    image_layer_clear(&image->memory);
    g_ptr_array_unref(image->samples);
    g_free(image);
}

void memory_image_export(struct memory_image *image, const char *name, uint64_t address,
                         uint64_t size)
{
    runtime_exports_add(image->exports, (struct runtime_export){
                                            .name = name, .elf_address = address, .size = size});
}

struct image_sample *memory_image_add_sample(struct memory_image *image)
{
    struct image_sample *sample = g_new(struct image_sample, 1);
    *sample = (struct image_sample){
        .natives = ARRAY_NEW(struct image_native),
        .memory = image_layer_new(&image->memory),
    };
    g_ptr_array_add(image->samples, sample);
    return sample;
}

/* A file has the structures as they are in memory, and a count before each list of them. */

static void save_word(GString *out, uint64_t word)
{
    g_string_append_len(out, (const char *)&word, sizeof word);
}

static void save_array(GString *out, GArray *array)
{
    save_word(out, array->len);
    g_string_append_len(out, array->data, (gssize)array->len * g_array_get_element_size(array));
}

static void save_layer(GString *out, const struct image_layer *layer)
{
    save_array(out, layer->spans);
    save_word(out, g_hash_table_size(layer->pages));
    g_autoptr(GList) pages = g_hash_table_get_keys(layer->pages);
    for (const GList *page = pages; page != NULL; page = page->next)
        g_string_append_len(out, page->data, sizeof(struct image_page));
}

void memory_image_save(const struct memory_image *image, const char *path)
{
    g_autoptr(GString) out = g_string_new(NULL);
    save_word(out, image->exports->symbols->len);
    ARRAY_FOR_EACH (struct runtime_export, symbol, image->exports->symbols) {
        g_string_append_len(out, symbol->name, (gssize)strlen(symbol->name) + 1);
        save_word(out, symbol->elf_address);
        save_word(out, symbol->size);
    }
    save_array(out, image->files);
    save_layer(out, &image->memory);
    for (unsigned i = 0; i < image->samples->len; i++) {
        const struct image_sample *sample = image->samples->pdata[i];
        g_string_append_len(out, (const char *)&sample->thread, sizeof sample->thread);
        save_array(out, sample->natives);
        save_layer(out, &sample->memory);
    }
    g_assert_true(g_file_set_contents(path, out->str, (gssize)out->len, NULL));
}

static const void *take(struct cursor *in, uint64_t size)
{
    const uint8_t *bytes = cursor_bytes(in, size);
    g_assert_nonnull(bytes);
    return bytes;
}

static void load_array(struct cursor *in, GArray *array)
{
    uint64_t count = cursor_u64(in);
    g_array_append_vals(array, take(in, count * g_array_get_element_size(array)), (unsigned)count);
}

static void load_layer(struct cursor *in, struct image_layer *layer)
{
    size_t size = sizeof(struct image_page);
    load_array(in, layer->spans);
    for (uint64_t count = cursor_u64(in); count > 0; count--)
        g_hash_table_add(layer->pages, g_memdup2(take(in, size), size));
}

struct memory_image *memory_image_load(const struct runtime *runtime, const char *path)
{
    g_autofree char *bytes = NULL;
    size_t size;
    g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    struct cursor in = cursor_over_native(bytes, size);

    struct memory_image *image = memory_image_new(runtime);
    for (uint64_t count = cursor_u64(&in); count > 0 && !in.failed; count--) {
        const char *name = cursor_string(&in);
        uint64_t address = cursor_u64(&in);
        memory_image_export(image, name, address, cursor_u64(&in));
    }
    load_array(&in, image->files);
    load_layer(&in, &image->memory);
    while (cursor_left(&in) > 0) {
        struct image_sample *sample = memory_image_add_sample(image);
        memcpy(&sample->thread, take(&in, sizeof sample->thread), sizeof sample->thread);
        load_array(&in, sample->natives);
        load_layer(&in, &sample->memory);
    }
    return image;
}
