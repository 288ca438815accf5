/*
 * A submitter that waits for room. While nobody is in line it polls, for as long as the wait
 * strategy says. Otherwise it gets in line, where only the one whose turn it is polls or sleeps on
 * `room`. Without that, whoever was running would take each slot before a sleeper could wake for
 * it.
 */
#include "pool/caller.h"
#include "sync/clock.h"

/*
 * Nothing announces that the system can start threads again, so while the pool lacks workers a
 * blocked submitter tries this often: rarely enough to cost no CPU to speak of. Set it with -D.
 */
#ifndef LFX_RETRY_START_NS
#define LFX_RETRY_START_NS 10000000
#endif

/*
 * The longest that a submitter in line is overtaken by those that have had less. 64 submitters can
 * each fill a queue of a thousand 1 us tasks in this time, and so draw level. Set it with -D.
 */
#ifndef LFX_OVERTAKEN_NS
#define LFX_OVERTAKEN_NS 100000000
#endif

typedef struct submission {
    lfx_pool *pool;
    lfx_caller *caller;
    lfx_item item;
    int64_t key, deadline;
    lfx_pacer pacer; /* a copy, because a thread factory may submit from inside this wait */
    lfx_status status;
} submission;

/* True if it found no room and has time left. */
static bool try_and_must_wait(submission *self)
{
    self->status = lfx_admit(self->pool, self->caller, self->item, self->key);
    return self->status == LFX_FULL && self->pacer.now < self->deadline;
}

/* A turn outlasts the submission that waited for it, or each task would cost a context switch. */
static bool may_stay_out_of_line(const submission *self)
{
    return lfx_turnstile_is_empty(&self->pool->blocked) ||
           !lfx_deadline_passed(self->caller->barging_ends);
}

/* True if it must wait on, in line. */
static bool poll_out_of_line(submission *self, uint64_t run_length)
{
    if (!may_stay_out_of_line(self))
        return true;
    lfx_pool *pool = self->pool;
    lfx_waiter waiter;
    lfx_waiter_begin(&waiter, &pool->room, &self->pacer);
    if (pool->order != LFX_ORDER_HANDOFF)
        lfx_caller_delay(self->caller, &self->pacer,
                         (lfx_wait_start){.run_length = run_length, .deadline = self->deadline});
    bool must_wait;
    do
        must_wait = try_and_must_wait(self);
    while (must_wait && may_stay_out_of_line(self) && lfx_pacer_spin(&self->pacer));
    lfx_waiter_end(&waiter);
    /* Polls woke no other submitter while we were searching, so pass the wake on. */
    lfx_eventcount_notify(&pool->room);
    return must_wait;
}

/* Returns when the turn has come or the time is up. */
static void await_turn(submission *self, lfx_parker *parker)
{
    for (uint32_t seen = lfx_parker_read(parker);
         !lfx_parker_delivered(seen) && self->pacer.now < self->deadline;
         seen = lfx_parker_read(parker)) {
        if (lfx_pacer_spin(&self->pacer))
            continue;
        lfx_pacer_before_sleep(&self->pacer);
        lfx_eventcount_count(&self->pool->room.parks);
        lfx_parker_park(parker, seen, self->deadline);
        lfx_pacer_after_sleep(&self->pacer, -1);
    }
}

static void await_room(submission *self)
{
    lfx_pool *pool = self->pool;
    lfx_waiter waiter = {{.events = &pool->room}, &self->pacer};
    while (try_and_must_wait(self)) {
        int64_t wake_by = self->deadline;
        /* Not the state word's count: that includes starts which may yet fail. */
        if (atomic_load(&pool->listed) < atomic_load(&pool->max_workers) &&
            self->deadline - self->pacer.now > LFX_RETRY_START_NS)
            wake_by = self->pacer.now + LFX_RETRY_START_NS;
        lfx_waiter_step(&waiter, wake_by, LFX_NEVER);
    }
    lfx_waiter_end(&waiter);
    lfx_eventcount_notify(&pool->room); /* one that has stepped out of line may sleep there too */
}

/* If the queue is still half full when a turn comes, taking turns keeps the workers fed. */
static bool outpaces_wakeups(const submission *self)
{
    return lfx_port_size(&self->caller->port) <= self->pool->config.capacity / 2;
}

void lfx_step_out_of_line(lfx_pool *pool)
{
    lfx_place *place = lfx_self.place;
    lfx_self.place = NULL;
    if (place && lfx_turnstile_leave(&pool->blocked, place))
        lfx_eventcount_count(&pool->room.wakeups);
}

static void wait_in_line(submission *self)
{
    lfx_caller *caller = self->caller;
    lfx_place place = {.share = caller->share, .overdue = lfx_deadline_after(LFX_OVERTAKEN_NS)};
    lfx_turnstile_join(&self->pool->blocked, &place);
    lfx_self.place = &place;
    await_turn(self, &place.parker);
    bool barges = self->pacer.barging_ns && outpaces_wakeups(self);
    await_room(self); /* if the time is up, this is one last try, out of turn */
    lfx_step_out_of_line(self->pool);
    caller->share = place.share;
    caller->barging_ends = barges ? lfx_deadline_after(self->pacer.barging_ns) : 0;
}

lfx_status lfx_admit_by(lfx_pool *pool, lfx_caller *caller, lfx_item item, int64_t key,
                        int64_t deadline)
{
    submission self = {pool, caller, item, key, deadline, caller->pacer, LFX_FULL};
    uint64_t run_length = caller->run_length;
    caller->run_length = 0;
    caller->share.served += run_length;
    lfx_pacer_begin(&self.pacer);
    lfx_trace(&caller->tracer, LFX_IS_SPINNING);
    if (poll_out_of_line(&self, run_length))
        wait_in_line(&self);
    lfx_trace(&caller->tracer, LFX_IS_RUNNING);
    caller->pacer = self.pacer;
    return self.status == LFX_FULL ? LFX_TIMEOUT : self.status;
}
