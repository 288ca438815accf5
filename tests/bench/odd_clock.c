/* Preloaded, it makes one of the process's clocks go wrong in the way that $CLOCK names. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LEAP_S = 100000 };

static _Atomic long readings;

static bool is(const char *fault)
{
    const char *chosen = getenv("CLOCK");
    return chosen && strcmp(chosen, fault) == 0;
}

int read_clock(clockid_t clock, struct timespec *time) __asm__("clock_gettime");
int read_clock(clockid_t clock, struct timespec *time)
{
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_BOOTTIME ? is("asleep") : clock == CLOCK_PROCESS_CPUTIME_ID && is("fast"))
        time->tv_sec += LEAP_S * ++readings;
    if (clock == CLOCK_PROCESS_CPUTIME_ID && is("backwards"))
        time->tv_sec += LEAP_S - ++readings * 100;
    return status;
}

/* The harness reads only the scheduler's statistics in this way. */
ssize_t read_at(int file, char *text, size_t size, off_t offset) __asm__("pread64");
ssize_t read_at(int file, char *text, size_t size, off_t offset)
{
    if (is("starved"))
        return snprintf(text, size, "1 %ld000000000 1\n", LEAP_S * ++readings);
    return syscall(SYS_pread64, file, text, size, offset);
}
