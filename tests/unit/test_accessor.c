/* Learning offsets from machine code. Both machines' decoders are tested on any. */
#include "runtime/accessor.h"

#include "made_up_target.h"
#include "unit.h"

enum { CODE = 0x1000, DATA = 0x2000, END = 0x3000 };

static const struct row {
    const char *path;
    const char *code; /* in hexadecimal */
    uint64_t data[2];

    /* Each access as ORIGIN+OFFSET:WIDTH@ADDRESS; then any thread-local variable, and result. */
    const char *expected;
} rows[] = {
    /* mov 16(%rdi),%rax; movslq 88(%rax),%rax; ret */
    {.path = "/x86/members", .code = "488b471048634058c3", .expected = "argument+16:8 #0+88:4"},
    /* ldr x0,[x0,#16]; ldrsw x0,[x0,#88]; ret */
    {.path = "/arm64/members",
     .code = "000840f9005880b9c0035fd6",
     .expected = "argument+16:8 #0+88:4"},
    /* mov 8(%rdi),%rsi; mov 40(%rdi),%eax; cltq; lea (%rax,%rax,2),%rdx; lea (%rax,%rdx,4),%rax;
       movzbl 1(%rsi,%rax,8),%eax; ret */
    {.path = "/x86/element-by-lea",
     .code = "488b77088b47284898488d1440488d04900fb644c601c3",
     .expected = "argument+8:8 argument+40:4 #0+105:1"},
    /* movslq 40(%rdi),%rax; imul $3,%rax,%rax; shl $5,%rax; add 8(%rdi),%rax; testb $3,1(%rax); ret
     */
    {.path = "/x86/element-by-shift",
     .code = "48634728486bc00348c1e00548034708f6400103c3",
     .expected = "argument+40:4 argument+8:8 #1+97:1"},
    /* ldr x5,[x0,#8]; ldr w1,[x0,#40]; mov w0,#104; smaddl x1,w1,w0,x5; ldrb w1,[x1,#1]; ret */
    {.path = "/arm64/element",
     .code = "050440f9012840b9000d80522114209b21044039c0035fd6",
     .expected = "argument+8:8 argument+40:4 #0+105:1 = 104"},
    /* ldr x5,[x0,#8]; ldr w1,[x0,#40]; sbfiz x1,x1,#5,#32; add x1,x1,x1,lsl #1; add x1,x5,x1; ldurb
       w1,[x1,#1]; ret */
    {.path = "/arm64/element-by-shift",
     .code = "050440f9012840b9217c7b932104018ba100018b21104038c0035fd6",
     .expected = "argument+8:8 argument+40:4 #0+97:1"},
    /* mov data(%rip),%rax; cmpq $0,488(%rax); ret */
    {.path = "/x86/through-table",
     .code = "488b05f90f00004883b8e801000000c3",
     .data = {0x2800},
     .expected = "zero+8192:8@2000 #0+488:8@29e8"},
    /* adrp x0,data; ldr x0,[x0]; ldr x0,[x0,#488]; ret */
    {.path = "/arm64/through-table",
     .code = "000000b0000040f900f440f9c0035fd6",
     .data = {0x2800},
     .expected = "zero+8192:8@2000 #0+488:8@29e8"},
    /* and $7,%rdi; mov 8(%rdi),%rax; pop %rdi; mov 8(%rdi),%rax; ret */
    {.path = "/x86/overwritten", .code = "4883e707488b47085f488b4708c3", .expected = ""},
    /* eor x0,x0,x1; ldr x1,[x0,#8]; ret */
    {.path = "/arm64/overwritten", .code = "000001ca010440f9c0035fd6", .expected = ""},
    /* mov %rdi,%rbx; mov 16(%rdi),%rdi; call f; mov (%rax),%eax; mov 8(%rdi),%rax; mov
       24(%rbx),%rax; ret; f: mov 112(%rdi),%rax; ret */
    {.path = "/x86/into-callee",
     .code = "4889fb488b7f10e80b0000008b00488b4708488b4318c3488b4770c3",
     .expected = "argument+16:8 #0+112:8 #1+0:4 argument+24:8"},
    /* test %rdi,%rdi; jne 1f; call *%rax; 1: mov 128(%rdi),%rax; ret */
    {.path = "/x86/after-call-that-never-returns",
     .code = "4885ff7502ffd0488b8780000000c3",
     .expected = "argument+128:8"},
    /* cbz x1,1f; ret; 1: tbz x1,#3,2f; b 1b; 2: ldr x0,[x0,#24]; ret */
    {.path = "/arm64/branches",
     .code = "410000b4c0035fd641001836ffffff17000c40f9c0035fd6",
     .expected = "argument+24:8"},
    /* mov $80400,%eax; ret */
    {.path = "/x86/constant", .code = "b8103a0100c3", .expected = "= 80400"},
    /* mov %fs:40,%rax; mov %rdi,%fs:-8; ret */
    {.path = "/x86/local-exec",
     .code = "64488b0425280000006448893c25f8ffffffc3",
     .expected = "thread+40:8 thread-8:8 static -8"},
    /* mrs x1,tpidr_el0; add x1,x1,#1,lsl #12; add x1,x1,#16; str x0,[x1]; ret */
    {.path = "/arm64/local-exec",
     .code = "41d03bd52104409121400091200000f9c0035fd6",
     .expected = "thread+4112:8 static 4112"},
    /* movz x2,#1,lsl #16; movk x2,#16; mrs x3,tpidr_el0; str x0,[x3,x2]; ret */
    {.path = "/arm64/local-exec-by-moves",
     .code = "2200a0d2020280f243d03bd5606822f8c0035fd6",
     .expected = "thread+65552:8 static 65552"},
    /* mov data(%rip),%rax; mov %fs:(%rax),%rax; ret */
    {.path = "/x86/initial-exec",
     .code = "488b05f90f000064488b00c3",
     .data = {(uint64_t)-48},
     .expected = "zero+8192:8@2000 thread-48:8 static -48"},
    /* lea data(%rip),%rdi; call *%rax; mov 8(%rax),%rax; ret */
    {.path = "/x86/module",
     .code = "488d3df90f0000ffd0488b4008c3",
     .data = {3, 16},
     .expected = "block+24:8 module 3 24"},
    /* lea data(%rip),%rdi; call *%rax; mov 8(%rax),%rax; ret */
    {.path = "/x86/module-not-relocated", .code = "488d3df90f0000ffd0488b4008c3", .expected = ""},
    /* lea data(%rip),%rax; call *(%rax); mov %fs:(%rax),%rax; ret */
    {.path = "/x86/descriptor",
     .code = "488d05f90f0000ff1064488b00c3",
     .data = {0x1800, (uint64_t)-64},
     .expected = "zero+8192:8@2000 thread-64:8 static -64"},
    /* mrs x1,tpidr_el0; adrp x0,data; ldr x2,[x0]; add x0,x0,#0; blr x2; ldr x0,[x1,x0]; ret */
    {.path = "/arm64/descriptor",
     .code = "41d03bd5000000b0020040f90000009140003fd6206860f8c0035fd6",
     .data = {0x1800, 64},
     .expected = "zero+8192:8@2000 thread+64:8 static 64"},
};

static struct accessor trace(const struct instruction_set *set, uint8_t *bytes)
{
    struct made_up_target target = made_up_open(&runtime_ruby, "/ruby", bytes, CODE, END);
    made_up_refresh(&target, 1);
    struct accessor accessor = accessor_trace(set, target.memory, CODE);
    made_up_close(&target);
    return accessor;
}

static char *describe(const struct accessor *accessor)
{
    static const char *const origins[] = {"zero", "argument", "thread", "block"};
    GString *text = g_string_new(NULL);
    for (const struct access *at = accessor->accesses; at < accessor->accesses + accessor->count;
         at++) {
        if (at->origin >= 0)
            g_string_append_printf(text, "#%d", at->origin);
        else
            g_string_append(text, origins[FROM_ZERO - at->origin]);
        g_string_append_printf(text, "%+d:%u", (int)at->offset, at->width);
        if (at->runtime_address != 0)
            g_string_append_printf(text, "@%x", (unsigned)at->runtime_address);
        g_string_append_c(text, ' ');
    }

    struct thread_local_variable variable;
    if (accessor_find_thread_local(accessor, &variable) && variable.kind == THREAD_LOCAL_STATIC)
        g_string_append_printf(text, "static %d", (int)variable.offset);
    else if (accessor_find_thread_local(accessor, &variable))
        g_string_append_printf(text, "module %u %d", variable.module, (int)variable.offset);
    if (accessor->result > 1)
        g_string_append_printf(text, "= %u", (unsigned)accessor->result);
    return g_strchomp(g_string_free(text, FALSE));
}

static void test_row(const void *data)
{
    const struct row *row = data;
    uint8_t bytes[END - CODE] = {0};
    for (size_t i = 0; row->code[2 * i] != '\0'; i++)
        bytes[i] = (uint8_t)(g_ascii_xdigit_value(row->code[2 * i]) << 4 |
                             g_ascii_xdigit_value(row->code[2 * i + 1]));
    memcpy(&bytes[DATA - CODE], row->data, sizeof row->data);
    bool is_x86 = g_str_has_prefix(row->path, "/x86/");
    struct accessor accessor =
        trace(is_x86 ? &instruction_set_x86_64 : &instruction_set_arm64, bytes);
    g_autofree char *found = describe(&accessor);
    g_assert_cmpstr(found, ==, row->expected);
}

/* Whatever the code is, the trace ends, and each access is from one before it. */
static void test_random_code(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    size_t total = 0;
    for (int round = 0; round < 2000; round++) {
        uint8_t bytes[END - CODE];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)g_rand_int(random);
        struct accessor accessor =
            trace(round % 2 ? &instruction_set_x86_64 : &instruction_set_arm64, bytes);
        g_assert_cmpuint(accessor.count, <=, ACCESSES_MAX);
        for (size_t i = 0; i < accessor.count; i++) {
            g_assert_cmpint(accessor.accesses[i].origin, <, (int)i);
            g_assert_cmpint(accessor.accesses[i].origin, >, FROM_UNKNOWN);
        }
        total += accessor.count;
    }
    g_assert_cmpuint(total, >, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        g_test_add_data_func(rows[i].path, &rows[i], test_row);
    g_test_add_func("/random-code", test_random_code);
    return g_test_run();
}
