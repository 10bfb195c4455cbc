/* C++'s operators new and delete, under their mangled names.
 *
 * An allocator that defines them does not pass through malloc(), so they are counted here. The
 * standard library's and a program's own do pass through it, and are only handed on. A program in C
 * may have none until it opens a library in C++, and then they are made of malloc() and free(). */
#include "malloc_hooks.h"

#include <stdlib.h>

/* How size_t is mangled. */
#ifdef __LP64__
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

enum provider {
    PROVIDER_UNKNOWN,
    PROVIDER_NONE,
    PROVIDER_ALLOCATOR,
    PROVIDER_STANDARD, /* the C++ library, over our malloc() */
    PROVIDER_OTHER,
};

/* The next definition of one operator. */
struct original {
    const char *name;
    void *function;
    enum provider provider;
};

/* Only the C++ library has this. It is NULL unless that was loaded with the program. */
#define STANDARD_FUNCTION "_ZSt15get_new_handlerv"
extern void standard_function(void) __asm__(STANDARD_FUNCTION) __attribute__((weak));

static enum provider classify(const void *function)
{
    if (function == NULL)
        return PROVIDER_NONE;
    if (next_is_in_allocator(function))
        return PROVIDER_ALLOCATOR;
    bool is_standard = next_are_in_one_library(function, next_symbol(STANDARD_FUNCTION));
    return is_standard && malloc_hooks_are_used() ? PROVIDER_STANDARD : PROVIDER_OTHER;
}

static __attribute__((noinline)) enum provider find_provider(struct original *original)
{
    next_find();
    void *function = next_symbol(original->name);
    enum provider provider = classify(function);
    __atomic_store_n(&original->function, function, __ATOMIC_RELAXED);
    __atomic_store_n(&original->provider, provider, __ATOMIC_RELEASE);
    return provider;
}

static inline enum provider provider_of(struct original *original)
{
    return __atomic_load_n(&original->provider, __ATOMIC_ACQUIRE) ?: find_provider(original);
}

static void *allocate_aligned(size_t size, size_t alignment)
{
    void *block;
    if (alignment <= _Alignof(max_align_t))
        return malloc(size ?: 1);
    return posix_memalign(&block, alignment, size ?: 1) == 0 ? block : NULL;
}

/* Returns the definition that deals with a failure, by the program's handler or an exception. */
static void *find_for_failure(const struct original *original, const void *caller)
{
    void *function = next_symbol_for(original->name, caller);
    if (function == NULL)
        abort();
    return function;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* The search takes the loader's lock, so it is made at the start if it will succeed. One that fails
 * would call the program's own allocator, which may not be ready. */
#define DEFINE_ORIGINAL(hook, mangled)                          \
    static struct original hook##_original = {.name = mangled}; \
    static __attribute__((constructor)) void hook##_find(void)  \
    {                                                           \
        if (standard_function != NULL)                          \
            provider_of(&hook##_original);                      \
    }

/* The standard library's plain operator is malloc() until that fails. To make that call here tells
 * its callers apart, for their strata. The other forms call the plain one, which the program may
 * have replaced. */
#define HOOK_NEW(hook, mangled, is_plain, alignment, parameters, arguments)                     \
    DEFINE_ORIGINAL(hook, mangled)                                                              \
    EXPORTED void *hook parameters __asm__(mangled);                                            \
    void *hook parameters                                                                       \
    {                                                                                           \
        struct original *original = &hook##_original;                                           \
        enum provider provider = provider_of(original);                                         \
        void *(*function)parameters = original->function;                                       \
        if (provider == PROVIDER_STANDARD && (is_plain))                                        \
            return malloc_hooks_allocate(size ?: 1, CALLER()) ?: function arguments;            \
        if (provider == PROVIDER_NONE)                                                          \
            return allocate_aligned(size, alignment)                                            \
                       ?: ((void *(*)parameters)find_for_failure(original, CALLER()))arguments; \
        if (provider != PROVIDER_ALLOCATOR || sampling_skips(size, CALLER()))                   \
            return function arguments;                                                          \
        return report_block(function arguments, size, CALLER());                                \
    }

#define HOOK_DELETE(hook, mangled, parameters, arguments)       \
    DEFINE_ORIGINAL(hook, mangled)                              \
    EXPORTED void hook parameters __asm__(mangled);             \
    void hook parameters                                        \
    {                                                           \
        struct original *original = &hook##_original;           \
        enum provider provider = provider_of(original);         \
        if (provider == PROVIDER_ALLOCATOR)                     \
            report_free(block);                                 \
        if (provider == PROVIDER_NONE)                          \
            free(block);                                        \
        else                                                    \
            ((void(*) parameters)original->function) arguments; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* `kind` is "w" or "l" for one object, and "a" for an array. */
#define HOOK_EVERY_NEW(hook, kind, is_plain)                                                    \
    HOOK_NEW(hook, "_Zn" kind SIZE, is_plain, 1, (size_t size), (size))                         \
    HOOK_NEW(hook##_nothrow, "_Zn" kind SIZE NOTHROW, false, 1, (size_t size, const void *tag), \
             (size, tag))                                                                       \
    HOOK_NEW(hook##_aligned, "_Zn" kind SIZE ALIGNED, false, alignment,                         \
             (size_t size, size_t alignment), (size, alignment))                                \
    HOOK_NEW(hook##_aligned_nothrow, "_Zn" kind SIZE ALIGNED NOTHROW, false, alignment,         \
             (size_t size, size_t alignment, const void *tag), (size, alignment, tag))

#define HOOK_EVERY_DELETE(hook, kind)                                                          \
    HOOK_DELETE(hook, "_Zd" kind "Pv", (void *block), (block))                                 \
    HOOK_DELETE(hook##_sized, "_Zd" kind "Pv" SIZE, (void *block, size_t size), (block, size)) \
    HOOK_DELETE(hook##_nothrow, "_Zd" kind "Pv" NOTHROW, (void *block, const void *tag),       \
                (block, tag))                                                                  \
    HOOK_DELETE(hook##_aligned, "_Zd" kind "Pv" ALIGNED, (void *block, size_t alignment),      \
                (block, alignment))                                                            \
    HOOK_DELETE(hook##_sized_aligned, "_Zd" kind "Pv" SIZE ALIGNED,                            \
                (void *block, size_t size, size_t alignment), (block, size, alignment))        \
    HOOK_DELETE(hook##_aligned_nothrow, "_Zd" kind "Pv" ALIGNED NOTHROW,                       \
                (void *block, size_t alignment, const void *tag), (block, alignment, tag))

HOOK_EVERY_NEW(new_object, "w", true)
HOOK_EVERY_NEW(new_array, "a", false)
HOOK_EVERY_DELETE(delete_object, "l")
HOOK_EVERY_DELETE(delete_array, "a")
