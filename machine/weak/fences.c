/* Fences. The total order of seq_cst ones, as of all seq_cst operations, is that of execution. */
#include "locations.h"
#include "regions.h"

static VM_STATE int32_t last_fence;

const vm_fence_record *vm_fence_record_at(int32_t fence)
{
    static const vm_fence_record none;
    return fence ? (const vm_fence_record *)(vm_regions[VM_ARENA].start + fence) - 1 : &none;
}

const vm_fence_record *vm_last_fence(void)
{
    return vm_fence_record_at(last_fence);
}

static void apply(vm_thread *thread, vm_order order)
{
    int32_t time = vm_tick(thread);
    if (order != VM_RELEASE)
        vm_clock_join(&thread->clock, &thread->acquirable);
    if (order == VM_SEQ_CST) {
        vm_fence_record *record = vm_arena_take(sizeof *record);
        *record = (vm_fence_record){vm_last_fence()->visible, time};
        vm_clock_join(&record->visible, &thread->clock);
        /* The arena only grows, so of two fences the later has the greater number. */
        thread->clock.fence = last_fence =
            (int32_t)((char *)(record + 1) - vm_regions[VM_ARENA].start);
    }
    if (order >= VM_RELEASE)
        thread->fence_released = thread->clock;
}

void vm_fence(vm_order order, uintptr_t code)
{
    vm_step(code);
    if (vm_reorder)
        order = vm_reorder(code, VM_EVENT_FENCE, order);
    if (order != VM_RELAXED && !vm_is_alone())
        apply(vm_current, order);
    vm_event *event = vm_record(VM_EVENT_FENCE, code, 0, 0);
    if (event)
        event->order = order;
}

void vm_thread_fence(vm_order order)
{
    vm_fence(order, 0);
}

/* An interrupt also orders the plain accesses around it, as a signal handler's would be. */
void vm_fence_everyone(void)
{
    vm_thread *self = vm_current;
    apply(self, VM_SEQ_CST);
    vm_clock before = self->clock;
    for (vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++) {
        if (thread != self && thread->state != VM_ENDED) {
            vm_clock_join(&thread->clock, &before);
            apply(thread, VM_SEQ_CST);
        }
        if (thread != self)
            vm_clock_join(&self->clock, &thread->clock);
    }
    apply(self, VM_SEQ_CST);
}
