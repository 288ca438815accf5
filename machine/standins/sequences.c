/*
 * Restartable sequences, for src/sync/sequence_modelled.h. Only membarrier restarts one here. On a
 * real machine so does a preemption, which to its caller looks the same.
 */
#include "machine/runtime.h"

#define EXPORTED(result, name, ...)                                                                \
    __attribute__((visibility("default"))) result name(__VA_ARGS__);                               \
    result name(__VA_ARGS__)

EXPORTED(void, lfx_vm_begin_sequence, void)
{
    vm_current->restarted = false;
}

EXPORTED(bool, lfx_vm_commit_store, void *at, size_t size, vm_value value)
{
    vm_atomic access = {(uintptr_t)at, size, VM_RELEASE, VM_CALLER()};
    if (!vm_reach_commit(access))
        return false;
    vm_atomic_store(access, value);
    return true;
}

EXPORTED(bool, lfx_vm_commit_cas, void *at, size_t size, vm_value expected, vm_value desired)
{
    vm_atomic access = {(uintptr_t)at, size, VM_SEQ_CST, VM_CALLER()};
    return vm_reach_commit(access) && vm_atomic_cas(access, VM_SEQ_CST, false, &expected, desired);
}

EXPORTED(void *, lfx_vm_commit_add, void *at, size_t amount)
{
    vm_atomic access = {(uintptr_t)at, sizeof(void *), VM_SEQ_CST, VM_CALLER()};
    return vm_reach_commit(access) ? (void *)(uintptr_t)vm_atomic_update(access, VM_ADD, amount)
                                   : NULL;
}
