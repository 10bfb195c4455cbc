#include "track/image_pool.h"

#include "base/error.h"
#include "base/file.h"
#include "base/timespan.h"

#include <fcntl.h>
#include <inttypes.h>

/* A compiler should outlast the pause between two runs of it. */
enum { UNMAPPED_ROUNDS_MAX = 2, UNSAMPLED_ROUNDS_MAX = 6 };

struct image_pool {
    bool is_live;
    GPtrArray *images;
    GHashTable *by_identity;    /* "BUILD-ID PATH" or "#DEVICE:INODE PATH" -> the newest such */
    struct code_image *vdso[2]; /* for this process's word size, and for the other */
};

/* A mapping's claim about its file. */
struct claim {
    const char *path;
    struct build_id build_id;
    uint64_t inode, mapped_unix_ns;
};

image_pool *image_pool_new(bool is_live)
{
    image_pool *pool = g_new0(image_pool, 1);
    pool->is_live = is_live;
    pool->images = g_ptr_array_new_with_free_func(code_image_free);
    pool->by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return pool;
}

void image_pool_free(image_pool *pool)
{
    if (pool == NULL)
        return;
    g_hash_table_unref(pool->by_identity);
    g_ptr_array_unref(pool->images);
    g_free(pool);
}

static struct code_image *keep(image_pool *pool, struct code_image *image)
{
    g_ptr_array_add(pool->images, image);
    return image;
}

static elf_file *read_vdso_of(const struct task_event *event)
{
    enum { VDSO_SIZE_MAX = 1 << 20 };
    size_t size = MIN(event->mapping.size, VDSO_SIZE_MAX);
    g_autofree char *path = g_strdup_printf("/proc/%u/mem", event->tid);
    g_autofree void *bytes = g_malloc(size);
    auto_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    return file_read_at(fd, bytes, size, event->mapping.runtime_address)
               ? elf_file_from_memory(bytes, size)
               : NULL;
}

/* Every process of one word size has the same vDSO, so ours serves for those like us. For the
 * others, the first that lives long enough is read. */
static struct code_image *find_vdso(image_pool *pool, const struct task_event *event)
{
    const struct task_mapping *mapping = &event->mapping;
    bool is_foreign = (mapping->runtime_address > UINT32_MAX) != (sizeof(void *) == 8);
    struct code_image **vdso = &pool->vdso[is_foreign];
    if (*vdso != NULL && ((*vdso)->binary != NULL || !pool->is_live))
        return *vdso;

    const char *name = is_foreign ? "[vdso32]" : "[vdso]";
    g_autoptr(elf_file) file =
        !is_foreign ? elf_file_open_own_vdso() : (pool->is_live ? read_vdso_of(event) : NULL);
    struct build_id claimed = build_id_from_bytes(mapping->build_id, mapping->build_id_size);
    if (file != NULL && g_str_has_prefix(elf_file_facts(file)->build_id, claimed.hex))
        return *vdso = keep(pool, code_image_new_elf(IMAGE_VDSO, name, g_steal_pointer(&file)));

    if (*vdso == NULL) {
        *vdso = keep(pool, code_image_new(IMAGE_VDSO, name));
        (*vdso)->problem = g_strdup(
            "it is not the vDSO that Opsis itself has, and could not be read from a live process");
    }
    return *vdso;
}

/* A file that is deleted cannot be one that took over the inode number since. */
static bool changed_since(const struct stat *status, uint64_t unix_ns)
{
    uint64_t changed_ns = timespec_to_ns(status->st_nlink > 0 ? status->st_ctim : status->st_mtim);
    return changed_ns > unix_ns && changed_ns <= clock_now_ns(CLOCK_REALTIME);
}

/* The device is not compared, since stat disagrees with the kernel on overlayfs and btrfs. */
static bool fits(const elf_file *file, const struct claim *claim)
{
    const struct elf_facts *facts = elf_file_facts(file);
    if (claim->build_id.hex[0] != '\0')
        return g_str_has_prefix(facts->build_id, claim->build_id.hex);
    return (claim->inode == 0 || facts->status.st_ino == claim->inode) &&
           !changed_since(&facts->status, claim->mapped_unix_ns);
}

/* perf keeps a copy of each file that it had samples in. */
static GStrv ways_to_recorded_file(const struct claim *claim)
{
    const char *id = claim->build_id.hex;
    g_autoptr(GStrvBuilder) ways = g_strv_builder_new();
    if (strlen(id) > 2) {
        g_autofree char *copy =
            g_strdup_printf("%s/.debug/.build-id/%.2s/%s/elf", g_get_home_dir(), id, id + 2);
        g_strv_builder_add(ways, copy);
    }
    g_strv_builder_add(ways, claim->path);
    return g_strv_builder_end(ways);
}

/* The error is that of the last way, the plain path, which is the one that a user knows. */
static elf_file *open_mapped_file(const image_pool *pool, const struct task_event *event,
                                  const struct claim *claim, GError **error)
{
    g_auto(GStrv) ways = pool->is_live ? task_mapped_ways(event) : ways_to_recorded_file(claim);

    for (char **way = ways; *way != NULL; way++) {
        g_clear_error(error);
        g_autoptr(elf_file) file = elf_file_open(*way, error);
        if (file != NULL && fits(file, claim))
            return g_steal_pointer(&file);
        if (file != NULL)
            fail(error, ERROR_NOT_FOUND, "%s is no longer the file that ran", *way);
    }
    return NULL;
}

static struct code_image *unreadable_image(const image_pool *pool, const struct claim *claim,
                                           const GError *error)
{
    struct code_image *image = code_image_new(IMAGE_FILE, claim->path);
    const char *remedy = "";
    g_assert(error != NULL);
    if (!pool->is_live)
        remedy = "; put the recorded build there, or unpack what 'perf archive' makes in ~/.debug, "
                 "and import again";
    else if (error_is(error, ERROR_DENIED))
        remedy = "; record as a user who may read it";
    else if (error_is(error, ERROR_NOT_FOUND))
        remedy = "; keep the file in place while recording";

    image->build_id = claim->build_id;
    image->problem = g_strconcat(error->message, remedy, NULL);
    return image;
}

static bool is_current(const struct code_image *image)
{
    return image != NULL && image->binary != NULL && !elf_file_changed(binary_file(image->binary));
}

static char *identity_of(const char *build_id, uint64_t device, uint64_t inode, const char *path)
{
    if (*build_id != '\0')
        return g_strdup_printf("%s %s", build_id, path);
    return g_strdup_printf("#%" PRIu64 ":%" PRIu64 " %s", device, inode, path);
}

/* /proc gives inodes and the kernel build IDs, so a file may be open under its other identity. */
static struct code_image *adopt(image_pool *pool, elf_file *file, const char *path)
{
    const struct elf_facts *facts = elf_file_facts(file);
    g_autofree char *identity =
        identity_of(facts->build_id, facts->status.st_dev, facts->status.st_ino, path);
    struct code_image *image = g_hash_table_lookup(pool->by_identity, identity);

    if (is_current(image)) {
        elf_file_free(file);
        return image;
    }
    image = keep(pool, code_image_new_elf(IMAGE_FILE, path, file));
    g_hash_table_insert(pool->by_identity, g_steal_pointer(&identity), image);
    return image;
}

static bool is_anonymous(const char *path)
{
    return path[0] != '/' || path[1] == '/' || g_str_equal(path, "/dev/zero") ||
           g_str_equal(path, "/anon_hugepage") || g_str_has_prefix(path, "/SYSV");
}

struct code_image *image_pool_find(image_pool *pool, const struct task_event *event,
                                   uint64_t mapped_unix_ns)
{
    const struct task_mapping *mapping = &event->mapping;
    g_autofree char *path = task_mapped_path(event);
    if (g_str_equal(path, "[vdso]"))
        return find_vdso(pool, event);
    if (is_anonymous(path))
        return NULL;

    struct claim claim = {path, build_id_from_bytes(mapping->build_id, mapping->build_id_size),
                          mapping->inode, mapped_unix_ns};
    g_autofree char *identity = identity_of(claim.build_id.hex, mapping->device, claim.inode, path);
    struct code_image *image = g_hash_table_lookup(pool->by_identity, identity);
    if (is_current(image))
        return image;

    /* A failure is not final: the next process to map the file may live long enough to be asked. */
    g_autoptr(GError) error = NULL;
    elf_file *file = open_mapped_file(pool, event, &claim, &error);
    if (file != NULL)
        image = adopt(pool, file, path);
    else if (g_str_has_prefix(path, "/memfd:") && mapping->build_id_size == 0)
        return NULL; /* some runtimes keep generated code there */
    else if (image == NULL || image->binary != NULL)
        image = keep(pool, unreadable_image(pool, &claim, error));

    g_hash_table_insert(pool->by_identity, g_steal_pointer(&identity), image);
    return image;
}

static bool is_abandoned(const struct code_image *image)
{
    return image->kind == IMAGE_FILE && image->unmapped_rounds > UNMAPPED_ROUNDS_MAX;
}

static gboolean leads_to_abandoned(G_GNUC_UNUSED void *identity, void *image,
                                   G_GNUC_UNUSED void *context)
{
    return is_abandoned(image);
}

void image_pool_tidy(image_pool *pool)
{
    for (unsigned i = 0; i < pool->images->len; i++) {
        struct code_image *image = pool->images->pdata[i];
        image->unmapped_rounds =
            image->is_mapped || image->is_sampled ? 0 : image->unmapped_rounds + 1;
        image->unsampled_rounds = image->is_sampled ? 0 : image->unsampled_rounds + 1;
        if (image->unsampled_rounds == UNSAMPLED_ROUNDS_MAX && image->serial != 0)
            code_image_forget(image);
        image->is_mapped = image->is_sampled = false;
    }

    g_hash_table_foreach_remove(pool->by_identity, leads_to_abandoned, NULL);
    for (unsigned i = pool->images->len; i-- > 0;) {
        if (is_abandoned(pool->images->pdata[i]))
            g_ptr_array_remove_index_fast(pool->images, i);
    }
}
