/* A JIT compiler for x86-64 that knows one function, and puts it at a fixed address. */
#pragma once

#include "burn.h"

#include <err.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define ARENA ((uint8_t *)0x20000000)
enum { ARENA_SIZE = 16 << 20, PAGE = 4096, SLOT = 32 };
enum { LOOP_OFFSET = 4, CALL_OFFSET = 13 }; /* where its second and third lines start */

static const uint8_t toy_code[] = {
    0x55,                   /*    push %rbp */
    0x48, 0x89, 0xe5,       /*    mov %rsp, %rbp */
    0x48, 0x0f, 0xaf, 0xc9, /* 1: imul %rcx, %rcx */
    0x48, 0xff, 0xcf,       /*    dec %rdi */
    0x75, 0xf7,             /*    jnz 1b */
    0xff, 0xd6,             /*    call *%rsi */
    0x5d,                   /*    pop %rbp */
    0xc3,                   /*    ret */
};

static inline void protect(uint8_t *start, size_t size, int access)
{
    if (mprotect(start, size, access) != 0)
        err(1, "mprotect");
}

static inline void reserve_arena(size_t usable_size)
{
    if (mmap(ARENA, ARENA_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
             0) != ARENA)
        err(1, "mmap");
    protect(ARENA, usable_size, PROT_READ | PROT_WRITE | PROT_EXEC);
}

static inline uint8_t *emit(size_t slot)
{
    return memcpy(ARENA + slot * SLOT, toy_code, sizeof toy_code);
}

static DISTINCT void native_leaf(void)
{
    spin(50000);
}

/* Spends that long in `code`, and in native_leaf() below it. */
static DISTINCT void enter(const uint8_t *code, double seconds)
{
    void (*function)(long turns, void (*callee)(void)) = (void *)code;
    FOR_SECONDS (seconds)
        function(200000, native_leaf);
}
