/* What clocks, pauses, work and system calls cost. */
#include "machine/standins/pthreads.h"

#include <errno.h>
#include <sys/resource.h>

enum {
    /* Work is charged in parts this long, between which the thread can lose its CPU. */
    WORK_PART_NS = 2000,
    /* Linux's clocks of a process's CPU time as the scheduler's ticks sample it, and its user part.
     */
    CLOCK_TICKED = -8,
    CLOCK_TICKED_IN_USER = -7,
    FIRST_THREAD_CLOCK = 1000,
};

int64_t vm_now_ns(void)
{
    return vm_current->now / VM_PS_PER_NS;
}

static void pass(vm_time duration)
{
    if (vm_running)
        vm_spend(duration);
    vm_catch_up();
}

void lfx_vm_pause(void)
{
    pass(vm_takes.pause);
}

/* Each step waits for the one before, so a sibling does not slow it. */
void lfx_vm_work(uint64_t steps)
{
    uint64_t most = 1 + (uint64_t)((vm_time)WORK_PART_NS * VM_PS_PER_NS / vm_takes.work_step);
    for (uint64_t part; steps > 0; steps -= part) {
        part = steps < most ? steps : most;
        vm_effort++;
        /* Only the last part varies, which leaves long work its length. The observer calibrates. */
        bool varies = part == steps && !vm_is_observer(vm_current);
        pass(vm_with_jitter((vm_time)part * vm_takes.work_step, varies * vm_the_costs()->jitter));
    }
}

static vm_time process_time(bool with_kernel)
{
    vm_time sum = 0;
    for (const vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++)
        sum += vm_cpu_time(thread) - (with_kernel ? 0 : thread->kernel_time);
    return sum > 0 ? sum : 0;
}

int64_t vm_read_clock(clockid_t clock, uintptr_t code)
{
    (void)code;
    unsigned thread = (unsigned)clock - FIRST_THREAD_CLOCK;
    if (clock == CLOCK_THREAD_CPUTIME_ID || thread < vm_thread_count)
        return vm_cpu_time(thread < vm_thread_count ? &vm_threads[thread] : vm_current) /
               VM_PS_PER_NS;
    if (clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_TICKED || clock == CLOCK_TICKED_IN_USER)
        return process_time(clock != CLOCK_TICKED_IN_USER) / VM_PS_PER_NS;
    pass(vm_takes.clock);
    return vm_now_ns();
}

uint64_t vm_read_ticks(uintptr_t code)
{
    (void)code;
    pass(vm_takes.clock / 2); /* the rest of clock_gettime is its arithmetic */
    return (uint64_t)((double)vm_current->now / VM_PS_PER_NS / vm_the_machine->costs.cycle_ns);
}

static int stand_in_getcpuclockid(pthread_t handle, clockid_t *clock)
{
    const vm_thread *thread = vm_thread_of(handle);
    if (thread)
        *clock = FIRST_THREAD_CLOCK + (clockid_t)thread->id;
    return thread ? 0 : ESRCH;
}
VM_STAND_IN(pthread_getcpuclockid, stand_in_getcpuclockid);

/* Only the context switches are given. */
static int stand_in_getrusage(int who, struct rusage *usage)
{
    *usage = (struct rusage){0};
    for (const vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++)
        if (who == RUSAGE_SELF || (who == RUSAGE_THREAD && thread == vm_current))
            usage->ru_nvcsw += (long)thread->switches;
    return 0;
}
VM_STAND_IN(getrusage, stand_in_getrusage);

void vm_enter_kernel(uintptr_t code)
{
    vm_current->code = code;
    if (vm_running) {
        vm_settle();
        vm_spend_in_kernel(vm_with_jitter(vm_takes.syscall, vm_the_costs()->jitter));
        vm_counted.syscalls += !vm_is_observer(vm_current);
    }
    vm_catch_up();
}

void vm_yield_at(uintptr_t code)
{
    vm_enter_kernel(code);
    if (vm_running)
        vm_offer_cpu(true);
}

/* The caller waits for an interrupt of every other running thread. */
void vm_fence_everyone(void)
{
    vm_interrupt_others();
    vm_spend_in_kernel(vm_takes.wake_call);
}

void vm_pay_for_membarrier(void)
{
    vm_enter_kernel(vm_current->code);
    vm_fence_everyone();
}
