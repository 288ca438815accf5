/* Each way in which an execution can end, and how that gets back to the host. */
#include "runtime.h"
#include "x86_64.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool vm_running;
void *vm_host_stack;
vm_outcome vm_last_outcome;
static char refusal[sizeof vm_last_outcome.detail]; /* from outside any execution */

bool vm_begin_outcome(void)
{
    vm_outcome *outcome = &vm_last_outcome;
    outcome->finding = refusal[0] ? VM_CANNOT_EXPLORE : NULL;
    memcpy(outcome->detail, refusal, strlen(refusal) + 1);
    outcome->address = outcome->steps = 0;
    outcome->declined = outcome->outran_choices = false;
    return !outcome->finding;
}

void vm_succeed(void)
{
    void *abandoned;
    vm_switch_stack(&abandoned, vm_host_stack);
    __builtin_unreachable();
}

static _Noreturn void fail(uintptr_t address, const char *finding, const char *format,
                           va_list arguments)
{
    (void)vsnprintf(vm_last_outcome.detail, sizeof vm_last_outcome.detail, format, arguments);
    if (!vm_running) {
        (void)fprintf(stderr, VM_TOOL ": %s before any scenario began: %s\n", finding,
                      vm_last_outcome.detail);
        _Exit(2);
    }
    vm_last_outcome.finding = finding;
    vm_last_outcome.address = address;
    vm_succeed();
}

void vm_fail(const char *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(0, finding, format, arguments);
}

void vm_fail_at(uintptr_t address, const char *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(address, finding, format, arguments);
}

void vm_refuse(uintptr_t code, const char *what)
{
    char text[sizeof refusal];
    (void)snprintf(text, sizeof text, "%s%s%s", what, code ? " at " : "",
                   code ? vm_name_code(code).text : "");
    if (vm_running)
        vm_fail(VM_CANNOT_EXPLORE, "%s", text);
    if (!refusal[0])
        memcpy(refusal, text, sizeof refusal);
}

/* It leaves by a change of stacks, which SA_NODEFER makes safe. */
static void on_fault(int number, siginfo_t *facts, void *context)
{
    if (number == SIGSEGV && vm_mend_fault(facts->si_addr))
        return;
    if (!vm_running) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
    /* A bad pointer that was handed to an atomic or to memcpy faults inside the machine. */
    uintptr_t code = vm_faulting_code(context), offset;
    unsigned module;
    bool inside = vm_module_of(code, &module, &offset);
    if (number == SIGSEGV && vm_is_below_stack(vm_current->id, facts->si_addr))
        vm_fail("crash", "thread %u overflowed its stack of %zu KiB %s %s", vm_current->id,
                VM_STACK_BYTES / 1024, inside ? "at" : "at or after",
                vm_name_code(inside ? code : vm_current->code).text);
    vm_text address = vm_name_address((uintptr_t)facts->si_addr);
    bool has_address = number == SIGSEGV && facts->si_code != SI_KERNEL;
    vm_fail("crash", "thread %u got SIG%s%s%s %s %s", vm_current->id, sigabbrev_np(number),
            has_address ? " for " : "", has_address ? address.text : "",
            inside ? "at" : "at or after", vm_name_code(inside ? code : vm_current->code).text);
}

void vm_initialize(void)
{
    static bool mapped;
    if (!mapped)
        vm_map_regions();
    mapped = true;
    /* Each time, since a constructor or the host may have put in handlers of its own. */
    static char signal_stack[1 << 18];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
    for (size_t index = 0; index < sizeof faults / sizeof *faults; index++)
        sigaction(faults[index], &action, NULL);
}
