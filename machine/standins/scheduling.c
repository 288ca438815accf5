/*
 * What the kernel keeps for each thread: its signal mask, name and priority. No signal ever arrives
 * here and all threads are equal, so every thread reads the defaults, and a change succeeds and is
 * forgotten. None of these is a step.
 */
#include "machine/runtime.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

enum { NAME_BYTES = 16, DEFAULT_TIMER_SLACK_NS = 50000 };

static void clear(void *memory, size_t size, uintptr_t code)
{
    vm_access((uintptr_t)memory, size, VM_WRITES, code);
    memset(memory, 0, size);
}

static pid_t stand_in_getpid(void)
{
    return VM_PROCESS_ID;
}
VM_STAND_IN(getpid, stand_in_getpid);

static pid_t stand_in_gettid(void)
{
    return VM_PROCESS_ID + (pid_t)vm_current->id;
}
VM_STAND_IN(gettid, stand_in_gettid);

static int succeed(void)
{
    return 0;
}
VM_STAND_IN(pthread_setname_np, succeed);
VM_STAND_IN(pthread_setschedparam, succeed);
VM_STAND_IN(setpriority, succeed);
VM_STAND_IN(getpriority, succeed);        /* a niceness of 0 */
VM_STAND_IN(sched_getscheduler, succeed); /* SCHED_OTHER */

static int stand_in_sched_getparam(pid_t thread, struct sched_param *parameters)
{
    (void)thread;
    clear(parameters, sizeof *parameters, VM_CALLER());
    return 0;
}
VM_STAND_IN(sched_getparam, stand_in_sched_getparam);

static int stand_in_sigmask(int how, const sigset_t *wanted, sigset_t *before)
{
    (void)how, (void)wanted;
    if (before)
        clear(before, sizeof *before, VM_CALLER());
    return 0;
}
VM_STAND_IN(pthread_sigmask, stand_in_sigmask);
VM_STAND_IN(sigprocmask, stand_in_sigmask);
VM_HARMLESS(sigaddset);
VM_HARMLESS(sigdelset);
VM_HARMLESS(sigemptyset);
VM_HARMLESS(sigfillset);
VM_HARMLESS(sigismember);

VM_HARMLESS(__sched_cpucount);

/* On x86-64 a variadic function's integers come in the same registers as these. */
static int stand_in_prctl(int option, void *argument)
{
    switch (option) {
    case PR_GET_NAME: clear(argument, NAME_BYTES, VM_CALLER()); return 0;
    case PR_GET_TIMERSLACK: return DEFAULT_TIMER_SLACK_NS;
    case PR_SET_NAME:
    case PR_SET_TIMERSLACK: return 0;
    default: vm_refuse(VM_CALLER(), "a prctl of other than a thread's name or timer slack"); break;
    }
    errno = EINVAL;
    return -1;
}
VM_STAND_IN(prctl, stand_in_prctl);
