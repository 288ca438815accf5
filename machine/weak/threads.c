/* The birth and the end of threads, and what a scenario asks of them. */
#include "machine/x86_64.h"
#include "regions.h"

#include <errno.h>

VM_STATE vm_thread vm_threads[VM_MAX_THREADS];
VM_STATE unsigned vm_thread_count = 1;
VM_STATE vm_thread *vm_current = vm_threads;

static void enter_thread(void)
{
    errno = 0;
    vm_current->run(vm_current->argument);
    vm_end_thread();
}

static void prepare(vm_thread *thread, void (*run)(void *argument), void *argument)
{
    thread->run = run;
    thread->argument = argument;
    thread->stack_pointer = vm_prepare_stack(vm_stack_top(thread->id), enter_thread);
}

void vm_start_first_thread(void (*run)(void *argument), void *argument)
{
    prepare(vm_threads, run, argument);
}

vm_thread *vm_create_thread(void (*run)(void *argument), void *argument)
{
    if (vm_thread_count == VM_MAX_THREADS) {
        if (vm_rules_in_force()->threads_may_run_out && vm_has_departed())
            vm_succeed();
        return NULL;
    }
    vm_thread *thread = &vm_threads[vm_thread_count];
    thread->id = vm_thread_count++;
    vm_tick(vm_current);
    thread->clock = vm_current->clock;
    vm_tick(thread);
    thread->undisturbed = true; /* being chosen to start is choice enough */
    prepare(thread, run, argument);
    return thread;
}

unsigned vm_spawn(void (*run)(void *argument), void *argument)
{
    vm_thread *thread = vm_create_thread(run, argument);
    if (!thread)
        vm_fail(VM_CANNOT_EXPLORE, "more than %d threads", VM_MAX_THREADS);
    thread->of_scenario = true;
    return thread->id;
}

static uint32_t others_of_scenario(vm_thread_state state)
{
    uint32_t set = 0;
    for (const vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++)
        if (thread->of_scenario && thread != vm_current && thread->state == state)
            set |= 1U << thread->id;
    return set;
}

static bool scenario_is_busy(void)
{
    return others_of_scenario(VM_RUNNABLE) || others_of_scenario(VM_ASLEEP);
}

void vm_thread_left(void)
{
    if (!scenario_is_busy())
        vm_wake(&vm_thread_count, VM_ANY_TAG, VM_MAX_THREADS);
}

void vm_end_thread(void)
{
    vm_run_thread_destructors();
    vm_tick(vm_current);
    vm_current->state = VM_ENDED;
    vm_wake(vm_current, VM_ANY_TAG, VM_MAX_THREADS);
    vm_thread_left();
    vm_give_way();
    __builtin_unreachable();
}

void vm_join(vm_thread *thread, uintptr_t code)
{
    while (thread->state != VM_ENDED)
        vm_wait((vm_sleep){thread, VM_ANY_TAG, VM_NEVER, false, "a thread to end"}, code);
    vm_clock_join(&vm_current->clock, &thread->clock);
}

void vm_lend_clock(const void *key)
{
    for (vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++)
        if (thread->state == VM_ASLEEP && thread->sleep.key == key)
            vm_clock_join(&thread->clock, &vm_current->clock);
}

uint32_t vm_join_all(void)
{
    while (scenario_is_busy())
        vm_wait((vm_sleep){&vm_thread_count, VM_ANY_TAG, VM_NEVER, false, NULL}, 0);
    for (uint32_t ended = others_of_scenario(VM_ENDED); ended; ended &= ended - 1)
        vm_join(&vm_threads[__builtin_ctz(ended)], 0);
    return others_of_scenario(VM_STOPPED);
}

bool vm_any_stopped(void)
{
    return others_of_scenario(VM_STOPPED);
}

uint32_t vm_resume_stopped(void)
{
    uint32_t resumed = 0;
    for (vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++) {
        if (thread->state == VM_STOPPED) {
            thread->state = VM_RUNNABLE;
            resumed |= 1U << thread->id;
        }
    }
    return resumed;
}

void vm_await(const unsigned *count, unsigned least)
{
    /* The tag spares a thread the wakes that could not end its wait. */
    while (*count < least)
        vm_wait((vm_sleep){count, 1U << least % 32, VM_NEVER, false, NULL}, 0);
}

void vm_announce(unsigned *count)
{
    vm_wake(count, 1U << ++*count % 32, VM_MAX_THREADS);
}

unsigned vm_thread_id(void)
{
    return vm_current->id;
}

void vm_keep_calls_whole(void)
{
    vm_current->keeps_calls_whole = true;
}
