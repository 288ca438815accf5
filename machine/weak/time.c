/* Time passes when it is read or waited for. Every clock is the same one. */
#include "machine/runtime.h"

enum {
    READING_NS = 1000,
    /*
     * A thread that keeps reading the clock is waiting for it, so its readings take ever longer.
     * One weighs more if the thread has changed nothing since the last.
     */
    IDLE_READING = 4,
    BUSY_READING = 1,
    WAITING_WEIGHT = 64,
    WEIGHT_TO_DOUBLE = 8,
    /* 18 minutes: a year passes in 30,000 readings, and a livelock's million do not overflow. */
    MOST_DOUBLINGS = 30,
};

static VM_STATE uint16_t changes_at_reading[VM_MAX_THREADS];

/* A step, since the order of two threads' readings shows in their values. */
int64_t vm_read_clock(clockid_t clock, uintptr_t code)
{
    (void)clock;
    vm_thread *self = vm_current;
    bool idle = changes_at_reading[self->id] == self->changes;
    changes_at_reading[self->id] = self->changes;
    self->clock_watching += idle ? IDLE_READING : BUSY_READING;
    unsigned doublings = 0;
    if (self->clock_watching > WAITING_WEIGHT) {
        doublings = (self->clock_watching - WAITING_WEIGHT) / WEIGHT_TO_DOUBLE;
        self->yielding |= idle;
    }
    vm_step(code);
    vm_pass_time((int64_t)READING_NS << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS));
    return vm_now_ns();
}

/* Code takes the low bits for random, so they vary, by less than a reading takes. */
uint64_t vm_read_ticks(uintptr_t code)
{
    uint64_t ns = (uint64_t)vm_read_clock(CLOCK_MONOTONIC, code);
    return ns + (ns * UINT64_C(0x9e3779b97f4a7c15) >> 32) % READING_NS;
}

static void let_others_run(uintptr_t code)
{
    vm_current->yielding = true;
    vm_step(code);
}

void vm_yield_at(uintptr_t code)
{
    vm_record_system(code, NULL, "yields");
    let_others_run(code);
}

/* No length of sleep makes another thread finish, so a sleep is only a yield that takes time. */
void vm_sleep_for(int64_t duration_ns, uintptr_t code)
{
    vm_record_system(code, NULL, "naps");
    vm_pass_time(duration_ns);
    let_others_run(code);
}
