/* The life of an execution: its start, its checkpoint, and its usual end. */
#include "heap.h"
#include "machine/x86_64.h"
#include "regions.h"

#include <errno.h>

vm_chooser *vm_chooser_in_use;

static struct {
    void (*body)(void *argument);
    void *argument;
    vm_snapshot at_open, at_checkpoint;
    bool has_checkpoint;
} program;

static bool wants_checkpoint;

void vm_decline(void)
{
    vm_last_outcome.declined = true;
    vm_succeed();
}

void vm_open(void (*body)(void *argument), void *argument)
{
    vm_initialize();
    program.body = body;
    program.argument = argument;
    program.has_checkpoint = false;
    vm_save(&program.at_open);
}

void vm_close(void)
{
    vm_restore(&program.at_open);
}

void vm_checkpoint(void)
{
    vm_trace_restart(true);
    vm_begin_choices();
    wants_checkpoint = !vm_tracing;
    vm_current->saved_errno = errno;
    if (wants_checkpoint)
        vm_switch_stack(&vm_current->stack_pointer, vm_host_stack);
    errno = vm_current->saved_errno;
}

static void run_program(void *unused)
{
    (void)unused;
    unsigned first_block = vm_block_count() + 1;
    program.body(program.argument);
    vm_run_thread_destructors();
    vm_check_for_leaks(first_block);
    vm_succeed();
}

const vm_outcome *vm_execute(vm_chooser *chooser, bool traced)
{
    vm_trace_restart(false);
    if (!vm_begin_outcome())
        return &vm_last_outcome;
    if (program.has_checkpoint && !traced) {
        vm_restore(&program.at_checkpoint);
    } else {
        vm_restore(&program.at_open);
        vm_start_first_thread(run_program, NULL);
    }
    vm_chooser_in_use = chooser;
    vm_tracing = traced;
    vm_running = true;
    vm_switch_stack(&vm_host_stack, vm_current->stack_pointer);
    while (wants_checkpoint) {
        wants_checkpoint = false;
        vm_save(&program.at_checkpoint);
        program.has_checkpoint = true;
        vm_switch_stack(&vm_host_stack, vm_current->stack_pointer);
    }
    vm_running = vm_tracing = false;
    vm_last_outcome.steps = vm_steps_explored();
    vm_last_outcome.outran_choices = vm_outran_choices();
    return &vm_last_outcome;
}
