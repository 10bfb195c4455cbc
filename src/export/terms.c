#include "export/terms.h"

static enum code_kind kind_of(const struct profile_image *image)
{
    if (profile_image_is_kernel(image))
        return CODE_KERNEL;
    if (image->recorded.kind == IMAGE_JIT || image->recorded.kind == IMAGE_ANONYMOUS)
        return CODE_JIT;
    return image->recorded.kind == IMAGE_UNKNOWN ? CODE_OTHER : CODE_LIBRARY;
}

enum code_kind *profile_code_kinds(const struct profile *profile)
{
    enum code_kind *kinds = g_new(enum code_kind, profile->images->len);
    for (unsigned i = 0; i < profile->images->len; i++)
        kinds[i] = kind_of(profile->images->pdata[i]);

    for (unsigned i = 0; i < profile->processes->len; i++) {
        const struct profile_process *process = profile->processes->pdata[i];
        if (process->application != NULL && kinds[process->application->index] == CODE_LIBRARY)
            kinds[process->application->index] = CODE_USER;
    }
    return kinds;
}
