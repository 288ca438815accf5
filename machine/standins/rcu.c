/*
 * liburcu, as its guarantee and not its code: for each read section and each grace period, either
 * the section's end happens before the period's end, or the period's start happens before the
 * section's start. Entering and leaving a section order nothing else. The flavours are independent.
 */
#include "machine/runtime.h"

typedef struct flavour {
    unsigned depth[VM_MAX_THREADS];
    unsigned sections_ended[VM_MAX_THREADS];
    bool registered[VM_MAX_THREADS];
    char period_began, section_ended; /* tokens */
} flavour;

static VM_STATE flavour bp, memb, mb, qsbr;

static void enter(flavour *rcu, uintptr_t code)
{
    if (rcu != &bp && !rcu->registered[vm_current->id])
        vm_fail("contract", "thread %u has not registered with liburcu, and reads at %s",
                vm_current->id, vm_name_code(code).text);
    if (rcu->depth[vm_current->id] == 0) {
        vm_step(code);
        vm_acquire(&rcu->period_began);
        vm_record_system(code, NULL, "enters a read section");
    }
    rcu->depth[vm_current->id]++;
}

/* No step: to end later than this would only make a grace period longer. */
static void leave(flavour *rcu, uintptr_t code)
{
    if (rcu->depth[vm_current->id] == 0)
        vm_fail("contract", "thread %u leaves a read section that it is not in, at %s",
                vm_current->id, vm_name_code(code).text);
    if (--rcu->depth[vm_current->id] > 0)
        return;
    vm_record_system(code, NULL, "leaves the read section");
    vm_release(&rcu->section_ended);
    rcu->sections_ended[vm_current->id]++;
    vm_wake(&rcu->depth[vm_current->id], VM_ANY_TAG, VM_MAX_THREADS);
}

static void synchronize(flavour *rcu, uintptr_t code)
{
    vm_fence(VM_SEQ_CST, code);
    vm_pay_for_membarrier();
    vm_record_system(code, NULL, "begins a grace period");
    vm_release(&rcu->period_began);
    unsigned awaited[VM_MAX_THREADS], threads = vm_thread_count;
    for (unsigned thread = 0; thread < threads; thread++)
        awaited[thread] = rcu->sections_ended[thread] + (rcu->depth[thread] > 0);
    for (unsigned thread = 0; thread < threads; thread++)
        while (rcu->sections_ended[thread] < awaited[thread])
            vm_wait((vm_sleep){&rcu->depth[thread], VM_ANY_TAG, VM_NEVER, false, "a grace period"},
                    code);
    vm_acquire(&rcu->section_ended);
    vm_pay_for_membarrier();
    vm_fence(VM_SEQ_CST, code);
}

#define FUNCTION(rcu, name, body)                                                                  \
    static void rcu##_##name(void)                                                                 \
    {                                                                                              \
        body;                                                                                      \
    }                                                                                              \
    VM_STAND_IN(urcu_##rcu##_##name, rcu##_##name)

#define READ_ONGOING(rcu)                                                                          \
    static int rcu##_read_ongoing(void)                                                            \
    {                                                                                              \
        return (int)(rcu).depth[vm_current->id];                                                   \
    }                                                                                              \
    VM_STAND_IN(urcu_##rcu##_read_ongoing, rcu##_read_ongoing)

#define WITH_SECTIONS(rcu)                                                                         \
    FUNCTION(rcu, register_thread, (rcu).registered[vm_current->id] = true);                       \
    FUNCTION(rcu, unregister_thread, (rcu).registered[vm_current->id] = false);                    \
    FUNCTION(rcu, read_lock, enter(&(rcu), VM_CALLER()));                                          \
    FUNCTION(rcu, read_unlock, leave(&(rcu), VM_CALLER()));                                        \
    FUNCTION(rcu, synchronize_rcu, synchronize(&(rcu), VM_CALLER()));                              \
    READ_ONGOING(rcu)

WITH_SECTIONS(bp);
WITH_SECTIONS(memb);
WITH_SECTIONS(mb);

/* In this flavour a thread is in a section whenever it is online. */
static void set_online(bool online, uintptr_t code)
{
    if (online && !qsbr.depth[vm_current->id])
        enter(&qsbr, code);
    else if (!online && qsbr.depth[vm_current->id])
        leave(&qsbr, code);
}

static void set_registered(bool registered, uintptr_t code)
{
    qsbr.registered[vm_current->id] = registered;
    set_online(registered, code);
}

static void be_quiescent(bool synchronizes, uintptr_t code)
{
    bool was_online = qsbr.depth[vm_current->id];
    set_online(false, code);
    if (synchronizes)
        synchronize(&qsbr, code);
    set_online(was_online || !synchronizes, code);
}

FUNCTION(qsbr, register_thread, set_registered(true, VM_CALLER()));
FUNCTION(qsbr, unregister_thread, set_registered(false, VM_CALLER()));
FUNCTION(qsbr, thread_online, set_online(true, VM_CALLER()));
FUNCTION(qsbr, thread_offline, set_online(false, VM_CALLER()));
FUNCTION(qsbr, quiescent_state, be_quiescent(false, VM_CALLER()));
FUNCTION(qsbr, synchronize_rcu, be_quiescent(true, VM_CALLER()));
READ_ONGOING(qsbr);
FUNCTION(qsbr, read_lock, (void)0);
FUNCTION(qsbr, read_unlock, (void)0);
