/* For a build without the driver. driver_new() always fails, so the other functions are never
 * called with a driver. */
#include "driver/driver.h"

#include "base/error.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

driver *driver_new(struct driver_options options, GError **error)
{
    fail(error, ERROR_UNSUPPORTED,
         "this Opsis was built without it; it needs libbpf and clang, on x86-64 or arm64");
    return NULL;
}

driver *driver_new_for_names(void)
{
    return NULL;
}

void driver_free(driver *self)
{
}

struct driver_arena *driver_arena(const driver *self)
{
    return NULL;
}

struct kernel_lookup driver_kernel_lookup(driver *self)
{
    return (struct kernel_lookup){0};
}

bool driver_attach(const driver *self, int event_fd)
{
    return false;
}

bool driver_set_output(const driver *self, int cpu, unsigned output, int event_fd)
{
    return false;
}

void driver_set_runtime(const driver *self, const struct driver_key *key,
                        const struct runtime_layout *layout)
{
}

void driver_set_process(const driver *self, const struct driver_key *key,
                        const struct driver_process *process)
{
}

int driver_watch(const driver *self, uint32_t pid, uint32_t tid)
{
    return -1;
}

int driver_look(int watch_fd)
{
    return -1;
}

void driver_watch_exits(driver *self)
{
}

bool driver_find_exit(const driver *self, uint32_t tid, struct driver_sighting *sighting)
{
    return false;
}

bool driver_watch_wakes(driver *self)
{
    return false;
}

void driver_take_wakes(driver *self, GByteArray *records)
{
}
/* NOLINTEND(misc-unused-parameters) */
