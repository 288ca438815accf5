/*
 * The thread whose clock is earliest runs. It may run a little ahead of the others while it touches
 * only lines that nobody else has wanted lately, since a change of thread costs the host more than
 * many such accesses. That can shift a time, and never a value: all happens in one order.
 */
#include "machine/runtime.h"
#include "machine/x86_64.h"

#include <errno.h>

enum {
    STEPS_AHEAD = 200,    /* about as long as the shortest miss */
    CALM_AFTER_NS = 5000, /* far longer than any miss */
    SWITCH_EFFORT = 16,   /* what a change of thread costs the host, in steps */
};

vm_hot_state vm_hot = {.steps_left = STEPS_AHEAD};
uint64_t vm_effort, vm_effort_limit = UINT64_MAX;

/* A binary heap from index 1, of every thread with a turn but the running one. */
static struct turn {
    vm_time at;
    vm_thread *thread;
} turns[VM_MAX_THREADS + 1];
static unsigned turn_count;

static void put(unsigned rank, struct turn turn)
{
    turns[rank] = turn;
    turn.thread->rank = rank;
}

static void sift_down(unsigned rank, struct turn turn)
{
    for (unsigned child; (child = 2 * rank) <= turn_count; rank = child) {
        child += child < turn_count && turns[child + 1].at < turns[child].at;
        if (turn.at < turns[child].at)
            break;
        put(rank, turns[child]);
    }
    put(rank, turn);
}

void vm_give_turn(vm_thread *thread)
{
    struct turn turn = {thread->now, thread};
    unsigned rank = thread->rank ? thread->rank : ++turn_count;
    for (; rank > 1 && turn.at < turns[rank / 2].at; rank /= 2)
        put(rank, turns[rank / 2]);
    sift_down(rank, turn);
}

void vm_resume(void)
{
    const vm_thread *self = vm_current;
    vm_hot.owner = self->cpu + 1;
    vm_hot.core_word = self->core / 64;
    vm_hot.core_bit = UINT64_C(1) << self->core % 64;
}

static void switch_to(vm_thread *next)
{
    vm_thread *self = vm_current;
    next->rank = 0;
    vm_effort += SWITCH_EFFORT;
    if (next != self) {
        self->saved_errno = errno;
        vm_current = next;
        vm_switch_stack(&self->stack_pointer, next->stack_pointer);
        errno = self->saved_errno;
    }
    vm_resume();
}

void vm_wait_for_turn(void)
{
    if (turn_count == 0 || turns[1].at >= vm_current->now)
        return;
    vm_thread *next = turns[1].thread;
    sift_down(1, (struct turn){vm_current->now, vm_current});
    switch_to(next);
}

void vm_block(void)
{
    if (turn_count == 0)
        vm_fail("deadlock", "no thread can run");
    vm_thread *next = turns[1].thread;
    if (--turn_count > 0)
        sift_down(1, turns[turn_count + 1]);
    switch_to(next);
}

void vm_spend(vm_time duration)
{
    vm_thread *self = vm_current;
    if (self->credit) {
        vm_time hidden = duration < self->credit ? duration : self->credit;
        self->credit -= hidden;
        duration -= hidden;
        vm_count_overlap(hidden);
    }
    self->now += duration;
}

void vm_settle(void)
{
    int64_t steps = STEPS_AHEAD - vm_hot.steps_left;
    vm_hot.steps_left = STEPS_AHEAD;
    if (!vm_running)
        return;
    vm_effort += (uint64_t)steps;
    vm_current->now += vm_current->interrupted;
    vm_current->interrupted = 0;
    /* The observer's steps take the least time that lets a loop of them see the others move. */
    vm_spend(steps * (vm_is_observer(vm_current)              ? 1
                      : vm_busy_in_core[vm_current->core] > 1 ? vm_takes.shared_step
                                                              : vm_takes.step));
}

void vm_catch_up(void)
{
    vm_settle();
    if (!vm_running)
        return;
    if (vm_effort > vm_effort_limit)
        vm_fail("livelock", "no end after many times the planned effort; thread %u is at %s",
                vm_current->id, vm_name_code(vm_current->code).text);
    vm_wait_for_turn();
    while (vm_current->now >= vm_current->preempt_at) {
        vm_offer_cpu(false);
        vm_wait_for_turn();
    }
    vm_hot.calm_before = vm_current->now - (vm_time)CALM_AFTER_NS * VM_PS_PER_NS;
}

void vm_step(uintptr_t code)
{
    enum { STEPS_OF_A_SHORT_CALL = 6 };
    (void)code;
    vm_hot.steps_left -= STEPS_OF_A_SHORT_CALL;
}
