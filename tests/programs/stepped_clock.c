/* When preloaded, adds to the wall clock as many seconds as the link ./step names. */
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock_id, tp);
    char step[32] = {0};
    if (clock_id == CLOCK_REALTIME && readlink("step", step, sizeof step - 1) > 0)
        tp->tv_sec += strtol(step, NULL, 10);
    return result;
}
