/* Spends its time in the kernel's module wp512. */
#include "burn.h"

#include <linux/if_alg.h>
#include <sys/socket.h>
#include <unistd.h>

int main(void)
{
    static char block[16 << 10];
    struct sockaddr_alg address = {AF_ALG, .salg_type = "hash", .salg_name = "wp512"};
    int listener = socket(AF_ALG, SOCK_SEQPACKET, 0);
    int fd = bind(listener, (struct sockaddr *)&address, sizeof address) == 0
                 ? accept(listener, NULL, NULL)
                 : -1;
    FOR_SECONDS (0.4) {
        if (write(fd, block, sizeof block) < 0)
            return 1;
    }
    return 0;
}
