/* The standard loops and their tasks. A hosted executor replaces each with its own. */
#include "harness/trial.h"

#include <sched.h>
#include <stdlib.h>

static void *argument_for(uint64_t id)
{
    return (void *)(uintptr_t)id;
}

static void fail_with(lfx_trial *trial, lfx_status status)
{
    lfx_trial_fail(trial, "a submit failed: %s", lfx_strerror(status));
}

/* Kept apart so that an empty task needs no stack frame. */
static __attribute__((noinline)) void work_and_count(uint64_t id)
{
    const struct trial *trial = trial_of(lfx_this_thread.trial);
    if (!lfx_trial_stopping(&trial->shared))
        work_perform(&trial->work, id);
    lfx_trial_task_end(id);
}

static void synthetic_task(void *arg)
{
    uint64_t id = (uintptr_t)arg;
    if (!lfx_trial_task_begin(id))
        return;
    /* Only beside an empty task does a taken branch show. */
    if (__builtin_expect(lfx_this_thread.has_work, false))
        work_and_count(id);
    else
        lfx_trial_task_end(id);
}

static void workload_task(void *arg)
{
    uint64_t id = (uintptr_t)arg;
    if (!lfx_trial_task_begin(id))
        return;
    lfx_trial *trial = lfx_this_thread.trial;
    if (!lfx_trial_stopping(trial))
        trial_of(trial)->task(trial, lfx_this_thread.index, id);
    lfx_trial_task_end(id);
}

static lfx_fn flood_task(const struct trial *trial)
{
    return trial->task ? workload_task : synthetic_task;
}

struct run_end {
    uint64_t id;
    lfx_status status;
};

/* Kept apart, so that all that the loop holds across a call fits in registers. */
static __attribute__((noinline)) struct run_end
submit_singly(const lfx_trial *trial, void *handle, lfx_fn task, uint64_t id, uint64_t end)
{
    lfx_status (*submit)(void *, lfx_fn, void *) = trial->submit;
    for (; id != end && !lfx_trial_stopping(trial); id += LFX_NEXT_ID) {
        lfx_status status = submit(handle, task, argument_for(id));
        if (status != LFX_OK)
            return (struct run_end){id, status};
    }
    return (struct run_end){id, LFX_OK};
}

uint64_t lfx_trial_submit_run(lfx_trial_thread *self, uint64_t first, uint64_t end)
{
    const struct trial *trial = trial_of(self->trial);
    if (trial->hosted)
        return trial->hosted->submit_run(self, first, end);
    struct run_end reached =
        submit_singly(self->trial, self->handle, flood_task(trial), first, end);
    if (reached.status != LFX_OK)
        fail_with(self->trial, reached.status);
    return reached.id;
}

static uint64_t submit_batches(lfx_trial_thread *self, lfx_item *items, size_t batch, uint64_t id,
                               uint64_t end)
{
    lfx_trial *trial = self->trial;
    for (; id != end && !lfx_trial_stopping(trial); id += batch * LFX_NEXT_ID) {
        for (size_t i = 0; i < batch; i++)
            items[i].arg = argument_for(id + i * LFX_NEXT_ID);
        lfx_status status =
            trial_of(trial)->cell->executor->submit_bulk(self->handle, items, batch);
        if (status != LFX_OK) {
            fail_with(trial, status);
            break;
        }
    }
    return id;
}

uint64_t lfx_trial_credit(lfx_trial_thread *self, uint64_t submitted)
{
    return throttle_credit(&trial_of(self->trial)->producers[self->index].throttle, submitted);
}

void lfx_trial_flood(lfx_trial_thread *self)
{
    struct trial *trial = trial_of(self->trial);
    const lfx_executor *executor = trial->cell->executor;
    struct throttle *throttle = &trial->producers[self->index].throttle;
    size_t batch = throttle->batch;
    bool in_bulk = batch > 1 && executor && executor->submit_bulk && !trial->hosted;
    lfx_item *items = allocate(batch, sizeof *items);
    for (size_t i = 0; i < batch; i++)
        items[i].fn = flood_task(trial);

    uint64_t id = lfx_id(self->index, 1);
    while (!lfx_trial_stopping(&trial->shared) && !trial->failure.claimed) {
        uint64_t end = id + throttle_credit(throttle, lfx_id_number(id) - 1) * LFX_NEXT_ID;
        if (end != id)
            id = in_bulk ? submit_batches(self, items, batch, id, end)
                         : lfx_trial_submit_run(self, id, end);
    }
    self->submitted = lfx_id_number(id) - 1;
    free(items);
}

static void answer(void *arg)
{
    uint64_t id = (uintptr_t)arg;
    if (!lfx_trial_task_begin(id))
        return;
    struct trial *trial = trial_of(lfx_this_thread.trial);
    /* Also while stopping: a trip that began in the window is still being timed. */
    if (lfx_this_thread.has_work)
        work_perform(&trial->work, id);
    /* Relaxed, here and in await_reply: the id is the whole message. */
    atomic_store_explicit(&trial->producers[lfx_id_source(id)].reply, id, memory_order_relaxed);
    lfx_trial_task_end(id);
}

/* Harness.java waits in the same way. */
static void await_reply(const struct member *producer, uint64_t id, int64_t yield_at_ns)
{
    bool yielding = false;
    for (unsigned spins = 1; atomic_load_explicit(&producer->reply, memory_order_relaxed) < id;
         spins++) {
        if (yielding)
            sched_yield();
        else if (spins % 64 == 0)
            yielding = now_ns() > yield_at_ns;
        else
            lfx_bench_pause();
    }
}

static void make_round_trips(lfx_trial_thread *self, int64_t gap_ns, lfx_histogram *latencies)
{
    lfx_trial *trial = self->trial;
    const struct member *producer = &trial_of(trial)->producers[self->index];
    int64_t yield_after_ns = lfx_trial_yield_after_ns(trial);
    for (;;) {
        if (gap_ns)
            lfx_bench_sleep(gap_ns);
        lfx_phase phase = lfx_trial_trip_phase(self);
        if (phase == LFX_PHASE_STOPPING)
            return;
        uint64_t id = lfx_id(self->index, ++self->submitted);
        int64_t start = now_ns();
        lfx_status status = trial->submit(self->handle, answer, argument_for(id));
        if (status != LFX_OK) {
            fail_with(trial, status);
            return;
        }
        await_reply(producer, id, start + yield_after_ns);
        int64_t latency = now_ns() - start;
        if (phase == LFX_PHASE_MEASURING && lfx_trial_trip_counts(trial, start))
            lfx_histogram_add(latencies, latency);
    }
}

void lfx_trial_round_trips(lfx_trial_thread *self, int64_t gap_ns, lfx_histogram *latencies)
{
    lfx_trial *trial = self->trial;
    if (!latencies) {
        lfx_trial_fail(trial, "lfx_trial_round_trips needs a histogram");
        return;
    }
    struct member *producer = &trial_of(trial)->producers[self->index];
    producer->latencies = latencies;
    if (trial_of(trial)->hosted)
        trial_of(trial)->hosted->round_trips(self, gap_ns, latencies);
    else
        make_round_trips(self, gap_ns, latencies);
    producer->timing = false;
}

static void chain_step(void *arg)
{
    uint64_t id = (uintptr_t)arg;
    if (!lfx_trial_task_begin(id))
        return;
    lfx_trial *trial = lfx_this_thread.trial;
    if (lfx_this_thread.has_work && !lfx_trial_stopping(trial))
        work_perform(&trial_of(trial)->work, id);
    lfx_trial_task_end(id);
    /* A queue may say "full" early while another call is in progress. */
    lfx_status status = LFX_REJECTED;
    while (status == LFX_REJECTED && !lfx_trial_stopping(trial))
        status = trial->submit(lfx_this_thread.handle, chain_step, argument_for(id + LFX_NEXT_ID));
    if (status == LFX_OK)
        return;
    if (status != LFX_REJECTED)
        fail_with(trial, status);
    lfx_fn on_end = trial_of(trial)->on_chain_end;
    on_end(arg);
}

lfx_status lfx_trial_start_chain(lfx_trial_thread *self, uint64_t first, lfx_fn on_end)
{
    struct trial *trial = trial_of(self->trial);
    if (!on_end) {
        lfx_trial_fail(&trial->shared,
                       "lfx_trial_start_chain needs a function for the chain's end");
        return LFX_INVALID;
    }
    if (trial->hosted)
        return trial->hosted->start_chain(self, first, on_end);
    if (trial->on_chain_end != on_end) /* Running tasks read this cache line. */
        trial->on_chain_end = on_end;
    return trial->shared.submit(self->handle, chain_step, argument_for(first));
}

void lfx_trial_pump(lfx_trial_thread *self, lfx_arrivals next, void *context, lfx_fn task)
{
    lfx_trial *trial = self->trial;
    if (!next || !task) {
        lfx_trial_fail(trial, "lfx_trial_pump needs both of its functions");
        return;
    }
    if (trial_of(trial)->hosted) {
        trial_of(trial)->hosted->pump(self, next, context, task);
        return;
    }
    lfx_status status = LFX_OK;
    while (status == LFX_OK || status == LFX_REJECTED) {
        uint64_t id = next(context, status == LFX_OK);
        if (id == 0)
            return;
        status = trial->submit(self->handle, task, argument_for(id));
    }
    fail_with(trial, status);
}
