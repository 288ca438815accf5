/*
 * No thread wakes to look, since that would show in the tails. Instead, each way of standing still
 * leaves a trace:
 *
 * - SIGSTOP and Ctrl-Z end with a SIGCONT, which every thread blocks, so that it stays pending.
 * - A control group's freezer, which pauses containers, sends no signal. But like a stop it makes
 *   epoll_wait fail with EINTR (see signal(7)), so the timing thread sleeps in that call.
 * - CLOCK_BOOTTIME runs while the machine is suspended, and CLOCK_MONOTONIC does not.
 */
#include "harness/watch.h"

#include "harness/support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* The two clocks are the same but for suspensions; this allows for their rounding. */
enum { ROUNDING_NS = 1000000 };

static int timer = -1, poller = -1, scheduler_statistics = -1;
static int wakes = -1, wake_poller = -1;

static _Thread_local bool watching;
static bool interrupted;
static int64_t most_asleep_ns, starved_before_ns;

static sigset_t only_sigcont(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCONT);
    return set;
}

void watch_prepare(void)
{
    sigset_t set = only_sigcont();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    scheduler_statistics = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    poller = epoll_create1(EPOLL_CLOEXEC);
    timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (epoll_ctl(poller, EPOLL_CTL_ADD, timer, &(struct epoll_event){.events = EPOLLIN}) != 0)
        timer = -1;
    wake_poller = epoll_create1(EPOLL_CLOEXEC);
    wakes = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    epoll_ctl(wake_poller, EPOLL_CTL_ADD, wakes, &(struct epoll_event){.events = EPOLLIN});
}

static bool take_sigcont(void)
{
    sigset_t set = only_sigcont();
    return sigtimedwait(&set, NULL, &(struct timespec){0}) == SIGCONT;
}

/* The file holds the time on a CPU, and then the time spent waiting for one. */
static int64_t read_starved_ns(void)
{
    char text[80] = "", *rest;
    if (pread(scheduler_statistics, text, sizeof text - 1, 0) <= 0)
        return -1;
    return strtoll(text, &rest, 10) > 0 ? strtoll(rest, NULL, 10) : -1;
}

int64_t watch_starved_ns(void)
{
    int64_t total_ns = read_starved_ns();
    return total_ns < 0 ? -1 : total_ns - starved_before_ns;
}

/* The order of the two clocks makes this an upper bound, and that in watch_end a lower one. */
void watch_begin(void)
{
    take_sigcont();
    int64_t awake_ns = now_ns();
    most_asleep_ns = clock_ns(CLOCK_BOOTTIME) - awake_ns;
    starved_before_ns = read_starved_ns();
    interrupted = false;
    watching = true;
}

const char *watch_end(void)
{
    watching = false;
    int64_t since_boot_ns = clock_ns(CLOCK_BOOTTIME);
    if (since_boot_ns - now_ns() > most_asleep_ns + ROUNDING_NS)
        return "the machine was suspended during the trial";
    if (take_sigcont())
        return "the trial was suspended: its process was stopped and continued";
    return interrupted ? "the trial was suspended: its process was frozen, as in a paused container"
                       : NULL;
}

bool watch_sleep_until(int64_t deadline_ns)
{
    struct itimerspec alarm = {.it_value = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S}};
    /* A time of 0 would switch the timer off. */
    if (!watching || deadline_ns <= 0 ||
        timerfd_settime(timer, TFD_TIMER_ABSTIME, &alarm, NULL) != 0)
        return false;
    sigset_t all; /* so that no handler can be what interrupts the call */
    sigfillset(&all);
    while (epoll_pwait(poller, &(struct epoll_event){0}, 1, -1, &all) < 0) {
        if (errno != EINTR)
            return false;
        interrupted = true;
    }
    return true;
}

void watch_doze(int64_t longest_ns)
{
    sigset_t all;
    sigfillset(&all);
    int longest_ms = (int)(longest_ns / 1000000);
    if (epoll_pwait(wake_poller, &(struct epoll_event){0}, 1, longest_ms, &all) < 0)
        interrupted |= errno == EINTR;
    eventfd_read(wakes, &(eventfd_t){0});
}

void watch_wake(void)
{
    eventfd_write(wakes, 1);
}
