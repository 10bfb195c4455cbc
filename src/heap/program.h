/* What a program's file shows of allocations that the library cannot see. */
#pragma once

#include <stdbool.h>

struct heap_program {
    bool is_static, is_go;
    bool has_sanitizer;
    bool has_other_word_size; /* than the library's, which it therefore cannot load */
    bool is_privileged;       /* it is setuid or setgid, or has capabilities */
    bool has_allocator;       /* one that it may call by other names than malloc's */
};

/* Reads the file, which is untrusted and may not answer. What cannot be read counts as false. */
struct heap_program heap_program_read(const char *path);
