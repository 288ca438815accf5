/* invokeAll and invokeAny: a group whose children each run one future. */
#include "pool/group/child.h"
#include "pool/group/group.h"
#include "pool/group/offers.h"
#include "pool/group/state.h"
#include "pool/task.h"
#include "sync/clock.h"

typedef struct invocation {
    lfx_group group; /* first, so that a child finds the rest */
    lfx_future **futures;
    size_t count, accepted;
    int64_t deadline;
    bool wants_one;
    lfx_future *_Atomic winner; /* seq_cst; the wait for the group publishes it anyway */
} invocation;

static void cancel_all(invocation *calls)
{
    lfx_group_fail(&calls->group, LFX_CANCELLED, 0);
    for (size_t i = 0; i < calls->count; i++)
        lfx_future_cancel(calls->futures[i], true);
}

int lfx_run_call(void *future)
{
    invocation *calls = (invocation *)lfx_self.forker->current;
    if (lfx_deadline_passed(calls->deadline)) /* the owner may not have woken yet */
        lfx_future_cancel(future, false);
    /* A call may block, and its siblings should not wait behind it. */
    lfx_offer_all_held();
    lfx_task_run_or_discard(calls->group.pool, lfx_task_of_future(future));
    lfx_future *none = NULL;
    if (calls->wants_one && lfx_future_poll(future, NULL) == LFX_OK &&
        atomic_compare_exchange_strong(&calls->winner, &none, future))
        cancel_all(calls);
    return 0;
}

/* A future that was never accepted has both of its owners here. Also runs as a thread unwinds. */
static void release_unaccepted(invocation *calls)
{
    for (size_t i = calls->accepted; i < calls->count; i++) {
        lfx_future_release(calls->futures[i]);
        lfx_future_release(calls->futures[i]);
        calls->futures[i] = NULL;
    }
}

/* A call that sees the deadline cancels itself, so a group that has ended may still be late. */
static bool any_is_cancelled(const invocation *calls)
{
    for (size_t i = 0; i < calls->count; i++)
        if (lfx_future_poll(calls->futures[i], NULL) == LFX_CANCELLED)
            return true;
    return false;
}

static lfx_status run_calls(invocation *calls)
{
    int64_t deadline = calls->deadline;
    lfx_status status = LFX_OK;
    LFX_ABANDON_ON_UNWIND(&calls->group); /* `on_drop` may be called here */
    while (status == LFX_OK && calls->accepted < calls->count) {
        /* Counted first: one that runs in place may end the thread. */
        lfx_future *future = calls->futures[calls->accepted++];
        status = lfx_group_run_by(&calls->group, lfx_run_call, future, deadline);
        calls->accepted -= status != LFX_OK;
    }
    unwinding = NULL;
    if (status == LFX_OK)
        status = lfx_group_wait_by(&calls->group, deadline);
    if (status == LFX_OK)
        return lfx_deadline_passed(deadline) && any_is_cancelled(calls) ? LFX_TIMEOUT : LFX_OK;
    cancel_all(calls);
    lfx_group_wait(&calls->group);
    return status;
}

static bool are_valid(const lfx_call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!calls || !calls[i].fn)
            return false;
    return true;
}

/* `winner` is NULL if every call is wanted. */
static lfx_status invoke(lfx_pool *pool, const lfx_call *given, size_t count, int64_t timeout_ns,
                         lfx_future **futures, size_t *winner)
{
    if (!futures && count)
        return LFX_INVALID;
    for (size_t i = 0; i < count; i++)
        futures[i] = NULL;
    lfx_caller *caller;
    lfx_status status =
        timeout_ns >= 0 && are_valid(given, count) ? lfx_caller_find(pool, &caller) : LFX_INVALID;
    if (status != LFX_OK)
        return status;
    LFX_SUBMITTING(caller);
    int64_t deadline = lfx_deadline_after(timeout_ns);
    __attribute__((cleanup(release_unaccepted)))
    invocation calls = {LFX_GROUP_INIT(pool), futures, count, 0, deadline, winner != NULL, NULL};
    for (size_t i = 0; i < count; i++)
        if (!(futures[i] = lfx_future_create(given[i].fn, given[i].arg, deadline)))
            return LFX_NO_MEMORY;

    status = run_calls(&calls);
    for (size_t i = 0; winner && i < count; i++) {
        if (futures[i] == calls.winner) {
            *winner = i;
            return LFX_OK;
        }
    }
    return winner && status == LFX_OK ? LFX_FAILED : status;
}

lfx_status lfx_invoke_all(lfx_pool *pool, const lfx_call *calls, size_t count, int64_t timeout_ns,
                          lfx_future **futures)
{
    return invoke(pool, calls, count, timeout_ns, futures, NULL);
}

lfx_status lfx_invoke_any(lfx_pool *pool, const lfx_call *calls, size_t count, int64_t timeout_ns,
                          lfx_future **futures, size_t *winner)
{
    size_t ignored;
    return invoke(count ? pool : NULL, calls, count, timeout_ns, futures,
                  winner ? winner : &ignored);
}
