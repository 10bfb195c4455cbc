/* What the library does at the start of a process, at a fork and at the exit. An allocation may
 * come before any of these, and then connects for itself. */
#include "malloc_hooks.h"
#include "python.h"

/* This is what glibc's pthread_atfork() calls. It is weak, since musl lacks it. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *library) __attribute__((weak, visibility("default")));

/* AddressSanitizer would refuse to run, since its library is not the first. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* A child connects at once, since it may be about to forbid itself the system calls for that. */
static void start_child(void)
{
    struct pause pause = sampling_pause();
    if (pause.was_paused || report_is_releasing())
        channel_replace_parents();
    channel_open();
    sampling_resume(pause);
}

/* Python's frames cannot be captured until the recorder has read their layout. */
static __attribute__((constructor)) void start(void)
{
    next_find();
    struct pause pause = sampling_pause();
    struct heap_header *header = channel_open();
    if (header != NULL) {
        header->has_own_malloc = !malloc_hooks_are_used();
        if (__register_atfork != NULL)
            __register_atfork(NULL, NULL, start_child, NULL);
        if (channel_wants_waits() || python_is_linked())
            channel_await_recorder(header);
    }
    sampling_resume(pause);
}

/* Python's frames are named from the process's memory, which is about to go. */
static __attribute__((destructor)) void finish(void)
{
    struct pause pause = sampling_pause();
    struct heap_header *header = channel_if_open();
    if (header != NULL) {
        __atomic_store_n(&header->exit_ns, channel_now_ns(), __ATOMIC_RELAXED);
        if (report_has_any() && (channel_wants_waits() || python_is_known()))
            channel_await_recorder(header);
    }
    sampling_resume(pause);
}
