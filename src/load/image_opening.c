#include "load/image_opening.h"

#include "base/error.h"
#include "base/timespan.h"

/* A file that is deleted cannot be one that took over the inode number since. */
static bool changed_since(const struct stat *status, uint64_t unix_ns)
{
    uint64_t changed_ns = timespec_to_ns(status->st_nlink > 0 ? status->st_ctim : status->st_mtim);
    return changed_ns > unix_ns && changed_ns <= clock_now_ns(CLOCK_REALTIME);
}

/* The device is not compared, since stat disagrees with the kernel on overlayfs and btrfs. */
static bool fits(const elf_file *file, const struct file_claim *claim)
{
    const struct elf_facts *facts = elf_file_facts(file);
    if (claim->build_id.hex[0] != '\0')
        return g_str_has_prefix(facts->build_id, claim->build_id.hex);
    return (claim->inode == 0 || facts->status.st_ino == claim->inode) &&
           !changed_since(&facts->status, claim->mapped_unix_ns);
}

/* perf keeps a copy of each file that it had samples in. */
static GStrv ways_to_recorded_file(const struct file_claim *claim)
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

static void add_remedy(bool is_live, GError **error)
{
    if (!is_live)
        fail_with_remedy(error, "put the recorded build there, or unpack what 'perf archive' makes "
                                "in ~/.debug, and import again");
    else if (error_is(*error, ERROR_DENIED))
        fail_with_remedy(error, "record as a user who may read it");
    else if (error_is(*error, ERROR_NOT_FOUND))
        fail_with_remedy(error, "keep the file in place while recording");
}

/* The error is that of the last way, the plain path, which is the one that a user knows. */
elf_file *image_open(const struct file_claim *claim, bool is_live, GError **error)
{
    g_auto(GStrv) ways = is_live ? file_claim_ways(claim) : ways_to_recorded_file(claim);
    GError *failure = NULL;

    for (char **way = ways; *way != NULL; way++) {
        g_clear_error(&failure);
        g_autoptr(elf_file) file = elf_file_open(*way, &failure);
        if (file != NULL && fits(file, claim))
            return g_steal_pointer(&file);
        if (file != NULL)
            fail(&failure, ERROR_NOT_FOUND, "%s is no longer the file that ran", *way);
    }
    add_remedy(is_live, &failure);
    g_propagate_error(error, failure);
    return NULL;
}

elf_file *image_open_vdso(const struct file_claim *claim, GBytes *contents, GError **error)
{
    g_autoptr(elf_file) file = NULL;
    if (!file_claim_is_foreign_vdso(claim->start))
        file = elf_file_open_own_vdso();
    else if (contents != NULL)
        file = elf_file_from_memory(g_bytes_get_data(contents, NULL), g_bytes_get_size(contents));

    if (file != NULL && g_str_has_prefix(elf_file_facts(file)->build_id, claim->build_id.hex))
        return g_steal_pointer(&file);
    fail(error, ERROR_NOT_FOUND,
         "it is not the vDSO that Opsis itself has, and could not be read from a live process");
    return NULL;
}
