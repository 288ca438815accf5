/* Sleeping and waking, as on a futex: the longest sleeper wakes first. */
#include "machine/runtime.h"

enum { BUCKET_BITS = 10 };

static vm_thread *buckets[1 << BUCKET_BITS];

static vm_thread **bucket_of(const void *key)
{
    return &buckets[(uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static vm_thread **link_to(const vm_thread *thread, const void *key)
{
    vm_thread **link = bucket_of(key);
    while (*link != thread)
        link = &(*link)->next_asleep;
    return link;
}

vm_waking vm_wait(vm_sleep sleep, uintptr_t code)
{
    if (!vm_running)
        vm_fail("deadlock", "a constructor waits for %s", sleep.what);
    vm_thread *self = vm_current;
    vm_settle();
    if (sleep.deadline <= vm_now_ns())
        return VM_TIMED_OUT;
    self->code = code;
    self->sleep = sleep;
    self->state = VM_ASLEEP;
    self->next_asleep = NULL;
    *link_to(NULL, sleep.key) = self;
    self->asleep_since = self->now;
    vm_leave_cpu();
    /* One that no clock could hold is never reached. */
    if (sleep.deadline < VM_NEVER / 2 / VM_PS_PER_NS) {
        if (self->now < sleep.deadline * VM_PS_PER_NS)
            self->now = sleep.deadline * VM_PS_PER_NS;
        vm_give_turn(self);
    }
    vm_block();
    bool timed_out = self->state == VM_ASLEEP;
    if (timed_out)
        *link_to(self, sleep.key) = self->next_asleep;
    self->state = VM_RUNNABLE;
    vm_take_cpu();
    return timed_out ? VM_TIMED_OUT : VM_WOKEN;
}

unsigned vm_wake(const void *key, uint32_t tags, unsigned most)
{
    unsigned woken = 0;
    for (vm_thread **link = bucket_of(key), *thread; woken < most && (thread = *link);) {
        if (thread->sleep.key != key || !(thread->sleep.tags & tags)) {
            link = &thread->next_asleep;
            continue;
        }
        *link = thread->next_asleep;
        vm_settle();
        thread->state = VM_RUNNABLE;
        thread->now =
            vm_current->now > thread->asleep_since ? vm_current->now : thread->asleep_since;
        vm_give_turn(thread);
        vm_spend_in_kernel(vm_by_idleness(thread->cpu, vm_takes.wake_call));
        vm_counted.wakes++;
        woken++;
    }
    return woken;
}

void vm_sleep_for(int64_t duration_ns, uintptr_t code)
{
    int64_t now_ns = vm_now_ns();
    int64_t deadline = duration_ns < VM_NEVER - now_ns ? now_ns + duration_ns : VM_NEVER;
    vm_enter_kernel(code);
    if (vm_running)
        vm_wait((vm_sleep){&vm_current->sleep, VM_ANY_TAG, deadline, false, "its time"}, code);
}
