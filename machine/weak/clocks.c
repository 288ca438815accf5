/* Time for vector clocks, and the clocks that locks and other tokens carry between threads. */
#include "shadow.h"

typedef struct vm_token {
    struct vm_token *next;
    const void *address;
    vm_clock released;
} vm_token;

static VM_STATE int32_t now;

int32_t vm_tick(vm_thread *thread)
{
    if (now > INT32_MAX - 4)
        vm_fail("livelock", "the execution did not end in a billion steps");
    return thread->clock.of[thread->id] = now += 2;
}

static vm_token *token_at(const void *address)
{
    vm_granule *granule = vm_granule_of((uintptr_t)address, true);
    vm_token *token = granule->tokens;
    while (token && token->address != address)
        token = token->next;
    if (!token) {
        token = vm_arena_take(sizeof *token);
        token->next = granule->tokens;
        token->address = address;
        granule->tokens = token;
    }
    return token;
}

void vm_release(const void *token)
{
    if (vm_is_alone())
        return;
    vm_tick(vm_current);
    vm_clock_join(&token_at(token)->released, &vm_current->clock);
}

void vm_acquire(const void *token)
{
    if (!vm_is_alone())
        vm_clock_join(&vm_current->clock, &token_at(token)->released);
}
