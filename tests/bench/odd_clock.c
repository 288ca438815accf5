/* Preloaded, it makes one of the process's clocks go wrong in the way that $CLOCK names. */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the library's are reserved
 */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    static _Atomic time_t readings;
    const char *fault = getenv("CLOCK");
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    if (!fault ||
        clock != (strcmp(fault, "asleep") == 0 ? CLOCK_BOOTTIME : CLOCK_PROCESS_CPUTIME_ID))
        return status;
    time_t leap = 100000 * ++readings;
    time->tv_sec += strcmp(fault, "backwards") == 0 ? 100000000 - leap : leap;
    return status;
}
