/* bpf_exists (prog | map) ID: succeeds if the kernel has that object. */
#include <linux/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.start_id = (unsigned)strtoul(argv[2], NULL, 10);
    return syscall(SYS_bpf,
                   strcmp(argv[1], "map") == 0 ? BPF_MAP_GET_FD_BY_ID : BPF_PROG_GET_FD_BY_ID,
                   &attr, sizeof attr) < 0;
}
