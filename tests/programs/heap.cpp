// Leaves one block by each form of operator new, and frees one by each form of delete.
#include <cstdint>
#include <cstdio>
#include <new>

#ifdef __clang__
#define SITE extern "C" __attribute__((noinline))
#else
#define SITE extern "C" __attribute__((noipa))
#endif

static void *volatile last_used;

template <std::size_t size> struct Plain {
    char bytes[size];
};

template <std::size_t size> struct alignas(128) Aligned {
    char bytes[size];
};

template <class Type> static inline Type *use(Type *block)
{
    last_used = block;
    block = static_cast<Type *>(last_used);
    if (reinterpret_cast<std::uintptr_t>(block) % alignof(Type) != 0)
        std::puts("misaligned");
    return block;
}

SITE void by_new()
{
    use(new Plain<2001>);
}

SITE void by_new_array()
{
    use(new char[2002]);
}

SITE void by_nothrow()
{
    use(new (std::nothrow) Plain<2003>);
}

SITE void by_aligned()
{
    use(new Aligned<2048>);
}

SITE void by_aligned_array()
{
    use(new Aligned<128>[17]);
}

SITE void all_deleted()
{
    delete use(new Plain<3000>);
    delete[] use(new char[3000]);
    delete use(new Aligned<3072>);
    delete[] use(new Aligned<128>[24]);
    operator delete(use(static_cast<char *>(operator new(3000))));
}

SITE int run()
{
    by_new();
    by_new_array();
    by_nothrow();
    by_aligned();
    by_aligned_array();
    all_deleted();

    volatile std::size_t too_much = SIZE_MAX / 4;
    if (use(new (std::nothrow) char[too_much]) == nullptr)
        std::puts("null");
#ifndef WITHOUT_EXCEPTION
    try {
        use(new char[too_much]);
    } catch (const std::bad_alloc &) {
        std::puts("thrown");
    }
#endif
    return 0;
}

int main()
{
    return run();
}
