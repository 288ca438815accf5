/* Clocks and sleeps, in the machine's own time. */
#include "machine/standins/clock.h"

#include <errno.h>
#include <sys/time.h>

enum { NS_PER_US = 1000 };

int64_t vm_ns_of(const struct timespec *time)
{
    if (time->tv_sec < 0)
        return 0;
    return time->tv_sec >= VM_NEVER / VM_NS_PER_S - 1 ? VM_NEVER - 1
                                                      : time->tv_sec * VM_NS_PER_S + time->tv_nsec;
}

int64_t vm_read_time(const struct timespec *time, uintptr_t code)
{
    vm_access((uintptr_t)time, sizeof *time, VM_READS, code);
    return time->tv_nsec < 0 || time->tv_nsec >= VM_NS_PER_S ? -1 : vm_ns_of(time);
}

static void give_time(struct timespec *to, int64_t ns, uintptr_t code)
{
    vm_access((uintptr_t)to, sizeof *to, VM_WRITES, code);
    *to = (struct timespec){ns / VM_NS_PER_S, ns % VM_NS_PER_S};
}

static int stand_in_clock_gettime(clockid_t clock, struct timespec *now)
{
    give_time(now, vm_read_clock(clock, VM_CALLER()), VM_CALLER());
    return 0;
}
VM_STAND_IN(clock_gettime, stand_in_clock_gettime);

static int stand_in_clock_getres(clockid_t clock, struct timespec *resolution)
{
    (void)clock;
    if (resolution)
        give_time(resolution, 1, VM_CALLER());
    return 0;
}
VM_STAND_IN(clock_getres, stand_in_clock_getres);

static int stand_in_timespec_get(struct timespec *now, int base)
{
    give_time(now, vm_read_clock(CLOCK_MONOTONIC, VM_CALLER()), VM_CALLER());
    return base;
}
VM_STAND_IN(timespec_get, stand_in_timespec_get);

static int stand_in_gettimeofday(struct timeval *now, void *zone)
{
    if (zone)
        vm_refuse(VM_CALLER(), "gettimeofday's time zone");
    int64_t ns = vm_read_clock(CLOCK_MONOTONIC, VM_CALLER());
    vm_access((uintptr_t)now, sizeof *now, VM_WRITES, VM_CALLER());
    *now = (struct timeval){ns / VM_NS_PER_S, ns % VM_NS_PER_S / NS_PER_US};
    return 0;
}
VM_STAND_IN(gettimeofday, stand_in_gettimeofday);

static time_t stand_in_time(time_t *copy)
{
    time_t now = vm_read_clock(CLOCK_MONOTONIC, VM_CALLER()) / VM_NS_PER_S;
    if (copy) {
        vm_access((uintptr_t)copy, sizeof *copy, VM_WRITES, VM_CALLER());
        *copy = now;
    }
    return now;
}
VM_STAND_IN(time, stand_in_time);

static clock_t stand_in_clock(void)
{
    return vm_read_clock(CLOCK_PROCESS_CPUTIME_ID, VM_CALLER()) / (VM_NS_PER_S / CLOCKS_PER_SEC);
}
VM_STAND_IN(clock, stand_in_clock);

static int64_t stand_in_chrono_now(void)
{
    return vm_read_clock(CLOCK_MONOTONIC, VM_CALLER());
}
VM_STAND_IN(_ZNSt6chrono3_V212steady_clock3nowEv, stand_in_chrono_now);
VM_STAND_IN(_ZNSt6chrono3_V212system_clock3nowEv, stand_in_chrono_now);

static int stand_in_sched_yield(void)
{
    vm_yield_at(VM_CALLER());
    return 0;
}
VM_STAND_IN(sched_yield, stand_in_sched_yield);
VM_STAND_IN(pthread_yield, stand_in_sched_yield);

static int nap(int64_t duration_ns, uintptr_t code)
{
    vm_sleep_for(duration_ns > 0 ? duration_ns : 0, code);
    return 0;
}

int vm_nap(const struct timespec *time, bool absolute, uintptr_t code)
{
    int64_t ns = vm_read_time(time, code);
    return ns < 0 || time->tv_sec < 0 ? EINVAL : nap(absolute ? ns - vm_now_ns() : ns, code);
}

static int stand_in_nanosleep(const struct timespec *duration)
{
    int error = vm_nap(duration, false, VM_CALLER());
    if (error)
        errno = error;
    return error ? -1 : 0;
}
VM_STAND_IN(nanosleep, stand_in_nanosleep);

static int stand_in_clock_nanosleep(clockid_t clock, int flags, const struct timespec *time)
{
    (void)clock;
    return vm_nap(time, flags & TIMER_ABSTIME, VM_CALLER());
}
VM_STAND_IN(clock_nanosleep, stand_in_clock_nanosleep);

static int stand_in_usleep(unsigned microseconds)
{
    return nap((int64_t)microseconds * NS_PER_US, VM_CALLER());
}
VM_STAND_IN(usleep, stand_in_usleep);

static int stand_in_sleep(unsigned seconds)
{
    return nap(seconds * VM_NS_PER_S, VM_CALLER());
}
VM_STAND_IN(sleep, stand_in_sleep);
