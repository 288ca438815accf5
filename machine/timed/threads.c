/* The birth and the end of threads, and of a simulation. */
#include "machine/runtime.h"
#include "machine/x86_64.h"

#include <errno.h>

/* Programs take a time of 0 for none, and a line that was never used must seem long at rest. */
#define START_TIME ((vm_time)1000000000 * VM_PS_PER_NS)

vm_thread vm_threads[VM_MAX_THREADS];
unsigned vm_thread_count = 1;
vm_thread *vm_current = vm_threads;

static void enter_thread(void)
{
    errno = 0;
    vm_resume();
    vm_take_cpu();
    vm_current->run(vm_current->argument);
    if (vm_is_observer(vm_current))
        vm_succeed();
    vm_end_thread();
}

static void prepare(vm_thread *thread, void (*run)(void *argument), void *argument)
{
    vm_guard_stack(thread->id);
    thread->run = run;
    thread->argument = argument;
    thread->stack_pointer = vm_prepare_stack(vm_stack_top(thread->id), enter_thread);
}

vm_thread *vm_create_thread(void (*run)(void *argument), void *argument)
{
    if (vm_thread_count == VM_MAX_THREADS)
        return NULL;
    vm_thread *thread = &vm_threads[vm_thread_count];
    vm_settle();
    vm_spend_in_kernel(vm_takes.thread);
    thread->id = vm_thread_count++;
    thread->now = vm_current->now;
    thread->cpu = vm_current->cpu;
    thread->allowed = vm_current->allowed;
    prepare(thread, run, argument);
    vm_give_turn(thread);
    return thread;
}

void vm_end_thread(void)
{
    vm_run_thread_destructors();
    vm_catch_up();
    vm_current->state = VM_ENDED;
    vm_wake(vm_current, VM_ANY_TAG, VM_MAX_THREADS);
    vm_leave_cpu();
    vm_block();
    __builtin_unreachable();
}

void vm_join(vm_thread *thread, uintptr_t code)
{
    while (thread->state != VM_ENDED)
        vm_wait((vm_sleep){thread, VM_ANY_TAG, VM_NEVER, false, "a thread to end"}, code);
}

const vm_outcome *vm_simulate(void (*body)(void *argument), void *argument, double most_effort)
{
    vm_initialize();
    if (!vm_begin_outcome())
        return &vm_last_outcome;
    vm_settle();
    vm_effort_limit = most_effort < 0x1p62 ? vm_effort + (uint64_t)most_effort : UINT64_MAX;
    vm_current = vm_threads;
    /* A run is chaotic, so it must not inherit even a picosecond from the reading of its flags. */
    vm_current->now = (vm_current->now / START_TIME + 1) * START_TIME;
    vm_renew_heap();
    prepare(vm_current, body, argument);
    vm_running = true;
    vm_switch_stack(&vm_host_stack, vm_current->stack_pointer);
    vm_running = false;
    return &vm_last_outcome;
}
