/*
 * What a wait promises of its children. Only a cancellation that has returned orders any memory
 * here, so that ThreadSanitizer checks that the pool orders the rest.
 */
#include "scope.h"

#define GET(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define SET(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)

static _Thread_local uint64_t heard;

uint64_t hear_of_cancellations(soak_round *round)
{
    /* Acquire pairs with record_cancellation. */
    return heard = atomic_load_explicit(&round->cancellations, memory_order_acquire);
}

uint64_t cancellations_heard(void)
{
    return heard;
}

void record_cancellation(soak_round *round, _Atomic uint64_t *number)
{
    SET(*number, atomic_fetch_add_explicit(&round->cancellations, 1, memory_order_release) + 1);
}

void doom(scope *doomed)
{
    SET(doomed->doomed, true);
}

static bool may_be_rejected(scope *open)
{
    return !open->on_worker && GET(open->line.round->shutdown_began);
}

static bool has_cause_to_cancel(scope *ended)
{
    soak_round *round = ended->line.round;
    for (scope *around = ended; around; around = around->outer)
        if (GET(around->doomed) || may_be_rejected(around))
            return true;
    bool may_evict = round->config.capacity != LFX_UNBOUNDED &&
                     (round->config.policy == LFX_DISCARD_OLDEST || round->resizes);
    return may_evict || GET(round->stop_began) || GET(round->deaths) || round->injects_faults;
}

void cancel_scope(scope *cancelled)
{
    doom(cancelled);
    lfx_group_cancel(&cancelled->group);
    record_cancellation(cancelled->line.round, &cancelled->cancelled_at);
    REQUIRE(lfx_group_cancelled(&cancelled->group));
    /* It does not spread outwards. Asking also marks the outer group as sound, for a first child.
     */
    scope *outer = cancelled->outer;
    if (outer && outer->shape == GROUP && lfx_group_cancelled(&outer->group))
        REQUIRE(has_cause_to_cancel(outer));
}

static bool is_among(uint64_t cancellation, uint64_t first_so_many)
{
    return cancellation != 0 && cancellation <= first_so_many;
}

void check_start(child *starting, uint64_t heard_here)
{
    REQUIRE(on_worker && !dying && starting->line.prepared);
    uint64_t before = starting->heard_when_added;
    before = before > heard_here ? before : heard_here;
    REQUIRE(!is_among(GET(starting->line.round->stopped_at), before));
    for (scope *around = starting->of; around; around = around->outer)
        REQUIRE(!is_among(GET(around->cancelled_at), before));
}

static void audit_future(child *call, lfx_future *future)
{
    REQUIRE(fates_of(&call->line) == (future != NULL));
    if (!future)
        return;
    void *value = NULL;
    lfx_status outcome = lfx_future_poll(future, &value);
    if (outcome == LFX_OK)
        REQUIRE(call->line.answered && !call->error && value == call);
    else if (outcome == LFX_FAILED)
        REQUIRE(call->line.answered && lfx_future_error(future) == call->error);
    else
        REQUIRE(outcome == LFX_CANCELLED);
}

void audit_fates(scope *ended)
{
    soak_round *round = ended->line.round;
    REQUIRE(fates_of(&ended->line) == 0);
    for (int i = 0; i < count_children(ended); i++) {
        entry *line = &ended->children[i].line;
        int runs = GET(line->runs), drops = GET(line->drops);
        REQUIRE(line->answered == runs && GET(line->returns) == 0);
        if (ended->shape == GROUP)
            REQUIRE(runs + drops == line->accepted);
        else if (ended->shape == FORK_JOIN || ended->shape == LOOP)
            REQUIRE(runs <= 1 && drops == 0);
        else
            audit_future(&ended->children[i], ended->futures[i]);
        atomic_fetch_add_explicit(runs ? &round->children_ran : &round->children_left_out, 1,
                                  memory_order_relaxed);
    }
}

static bool has_child_with(scope *ended, int error)
{
    for (int i = 0; i < count_children(ended); i++)
        if (ended->children[i].line.answered && ended->children[i].error == error)
            return true;
    return false;
}

static void audit_success(scope *ended)
{
    REQUIRE(GET(ended->cancelled_at) == 0);
    for (int i = 0; i < count_children(ended); i++) {
        const child *each = &ended->children[i];
        if (ended->shape == INVOKE_ALL)
            REQUIRE(each->line.answered);
        else if (ended->shape != INVOKE_ANY)
            REQUIRE(each->line.answered && !each->error);
    }
}

static void audit_failure(scope *ended, int error)
{
    bool died = GET(ended->line.round->deaths) > 0;
    if (ended->shape == INVOKE_ALL)
        REQUIRE(died);
    else if (ended->shape == INVOKE_ANY)
        REQUIRE(died || !has_child_with(ended, 0));
    else if (error == LFX_ERROR_THREAD_DIED)
        REQUIRE(died);
    else
        REQUIRE(error != 0 && has_child_with(ended, error));
}

void audit_status(scope *ended, lfx_status status, int error)
{
    const soak_round *round = ended->line.round;
    REQUIRE(status == LFX_FAILED || error == 0);
    switch (status) {
    case LFX_OK: audit_success(ended); break;
    case LFX_FAILED: audit_failure(ended, error); break;
    case LFX_CANCELLED: REQUIRE(has_cause_to_cancel(ended)); break;
    case LFX_REJECTED: REQUIRE(may_be_rejected(ended)); break;
    case LFX_NO_MEMORY: REQUIRE(round->injects_faults); break;
    default: REQUIRE(status == LFX_TIMEOUT && ended->shape >= INVOKE_ALL); break;
    }
}
