/* filtered NAME...: for each in turn, loads a slow socket filter of that name and spends time in
 * it. */
#include "burn.h"

#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static int load(const char *name)
{
    enum { LENGTH = 4000 };
    static struct bpf_insn code[LENGTH] = {{BPF_LDX | BPF_MEM | BPF_W, .src_reg = 1}};
    for (int i = 1; i < LENGTH - 2; i++)
        code[i] = (struct bpf_insn){BPF_ALU64 | BPF_MUL | BPF_K, .imm = 12345};
    code[LENGTH - 2] = (struct bpf_insn){BPF_ALU64 | BPF_MOV | BPF_K, .imm = 0}; /* drop it */
    code[LENGTH - 1] = (struct bpf_insn){BPF_JMP | BPF_EXIT, .imm = 0};

    static union bpf_attr attr = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = LENGTH};
    attr.insns = (uintptr_t)code;
    attr.license = (uintptr_t) "GPL";
    snprintf(attr.prog_name, sizeof attr.prog_name, "%s", name);
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int pair[2], program = load(argv[i]);
        if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) != 0 ||
            setsockopt(pair[1], SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof program) != 0)
            return 1;
        FOR_SECONDS (0.25)
            send(pair[0], "", 1, MSG_DONTWAIT);
        close(pair[0]);
        close(pair[1]);
        close(program);
        usleep(100000); /* for its memory to be free for the next */
    }
    return 0;
}
