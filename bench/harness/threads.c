/*
 * A trial's threads. The harness starts the producers. The workers are the executor's, so it meets
 * them at a rendezvous: one task for each, which holds its worker until all have come. That proves
 * that the executor has so many, and lets each be pinned and given its place in the ledger.
 */
#include "harness/trial.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { RETRY_NS = 200000 };

__thread lfx_trial_thread lfx_this_thread;

static void wait_until(struct trial *trial, bool (*condition)(const struct trial *trial))
{
    pthread_mutex_lock(&trial->lock);
    while (!condition(trial))
        pthread_cond_wait(&trial->changed, &trial->lock);
    pthread_mutex_unlock(&trial->lock);
}

static void announce_change(struct trial *trial)
{
    pthread_mutex_lock(&trial->lock);
    pthread_cond_broadcast(&trial->changed);
    pthread_mutex_unlock(&trial->lock);
}

/* Acquire pairs with trial_set_phase: a producer that sees the trial begin sees `start_ns`. */
static lfx_phase phase_of(const struct trial *trial)
{
    return (lfx_phase)__atomic_load_n(&trial->shared.phase, __ATOMIC_ACQUIRE);
}

static bool has_begun(const struct trial *trial)
{
    return phase_of(trial) != LFX_PHASE_PREPARING;
}

static bool is_stopping(const struct trial *trial)
{
    return phase_of(trial) == LFX_PHASE_STOPPING;
}

/* Only once the trial is stopping, when no more are started. */
static bool producers_have_returned(const struct trial *trial)
{
    return trial->producers_returned == trial->producers_started;
}

static bool rendezvous_is_over(const struct trial *trial)
{
    return trial->workers_enrolled == trial->shared.workers || is_stopping(trial);
}

static bool has_rendezvous(const struct trial *trial)
{
    return trial->cell->executor && !cell_is_elastic(trial->cell);
}

void threads_set_timer_slack(struct trial *trial)
{
    /* A real-time thread has no slack, and the kernel then ignores this. */
    unsigned long slack_ns = (unsigned long)trial->cell->request->technique.timer_slack_ns;
    if (prctl(PR_SET_TIMERSLACK, slack_ns) != 0)
        lfx_trial_fail(&trial->shared, "cannot set the timer slack: %s", strerror(errno));
}

static void pin(struct member *self, bool is_worker)
{
    const struct cell *cell = self->trial->cell;
    size_t before = is_worker ? 0 : cell_pinned_as_producers(cell);
    bool as_producer = self->index < before;
    const struct cpu_list *cpus = as_producer ? &cell->layout.producers : &cell->layout.workers;
    bool by_its_pool = is_worker && cell->queue;
    if (!by_its_pool && !layout_bind(&cell->layout, cpus, self->index - (as_producer ? 0 : before)))
        lfx_trial_fail(&self->trial->shared, "a thread could not be bound to its CPU");
    if (cpus->count == 0)
        self->roaming_id = gettid();
}

static void enrol(struct member *self, bool is_worker)
{
    struct trial *trial = self->trial;
    const lfx_executor *executor = trial->cell->executor;
    pin(self, is_worker);
    /* A workload may signal a thread, as `stall` does, and an executor may have blocked that. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    threads_set_timer_slack(trial);
    self->binding = current_binding();
    pthread_getcpuclockid(pthread_self(), &self->cpu_clock);

    bool counts_tasks = is_worker || !has_rendezvous(trial);
    lfx_this_thread = (lfx_trial_thread){
        .trial = &trial->shared,
        .index = self->index,
        .handle =
            executor && executor->attach ? executor->attach(trial->pool, is_worker) : trial->pool,
        .ran = counts_tasks ? trial->ledger.ran[self->index] : NULL,
        .accepted = trial->ledger.submitted,
        .sources = counts_tasks ? trial->ledger.sources : 0,
        .key = trial->ledger.key,
        .has_work = trial->shared.has_work,
    };
}

static void attend_rendezvous(void *argument)
{
    struct trial *trial = argument;
    if (lfx_this_thread.trial == &trial->shared && lfx_this_thread.sources == 0) {
        lfx_trial_fail(&trial->shared, "the executor ran a task on the thread that submitted it");
        return;
    }
    size_t index = trial->workers_arrived++;
    if (index >= trial->shared.workers) {
        lfx_trial_fail(&trial->shared, "tasks were repeated during the workers' rendezvous");
        return;
    }
    struct member *self = &trial->workers[index];
    *self = (struct member){.trial = trial, .index = index, .thread = pthread_self()};
    enrol(self, true);
    if (++trial->workers_enrolled == trial->shared.workers)
        announce_change(trial);
    wait_until(trial, rendezvous_is_over);
    trial->workers_released++;
}

/* Left to a producer, so that the timing thread can give up on an executor that never returns. */
static void call_rendezvous(struct trial *trial)
{
    lfx_trial *shared = &trial->shared;
    for (size_t called = 0; called < shared->workers && !is_stopping(trial);) {
        lfx_status status = shared->submit(lfx_this_thread.handle, attend_rendezvous, trial);
        if (status == LFX_OK) {
            called++;
        } else if (status == LFX_REJECTED) {
            lfx_bench_sleep(RETRY_NS);
        } else {
            lfx_trial_fail(shared, "a submit failed: %s", lfx_strerror(status));
            return;
        }
    }
}

static bool footprint_is_resumed(const struct trial *trial)
{
    return trial->footprint_resumed || is_stopping(trial);
}

/* Starting a thread allocates. None may touch the queue until the last has done so. */
static void resume_footprint(struct trial *trial)
{
    if (++trial->producers_enrolled == trial->shared.producers) {
        footprint_resume(&trial->footprint);
        trial->footprint_resumed = true;
        announce_change(trial);
    }
    wait_until(trial, footprint_is_resumed);
}

static void *run_producer(void *argument)
{
    struct member *self = argument;
    struct trial *trial = self->trial;
    const struct cell *cell = trial->cell;
    enrol(self, false);
    if (self->index == 0 && has_rendezvous(trial))
        call_rendezvous(trial);
    if (cell->plan.counts_bytes)
        resume_footprint(trial);
    if (cell->workload->arrive)
        cell->workload->arrive(&lfx_this_thread);
    trial->producers_ready++;
    wait_until(trial, has_begun);
    void (*usual)(lfx_trial_thread *) = trial->runs ? runs_produce : lfx_trial_flood;
    if (!is_stopping(trial))
        (cell->workload->produce ? cell->workload->produce : usual)(&lfx_this_thread);
    self->submitted = lfx_this_thread.submitted;
    /* A thread's CPU clock dies with it, and the window may still be open. */
    wait_until(trial, is_stopping);
    if (cell->workload->depart) {
        if (++trial->producers_returned == trial->producers_started)
            announce_change(trial);
        wait_until(trial, producers_have_returned);
        cell->workload->depart(&lfx_this_thread);
    }
    return NULL;
}

static bool everyone_is_ready(lfx_trial *shared)
{
    const struct trial *trial = trial_of(shared);
    return lfx_trial_failed(shared) ||
           (trial->producers_ready == trial->producers_started &&
            (!has_rendezvous(trial) || trial->workers_released == shared->workers));
}

static struct throttle throttle_of(const struct trial *trial, size_t producer)
{
    const lfx_params *params = trial->shared.params;
    return (struct throttle){
        .ledger = &trial->ledger,
        .source = producer,
        .limit = (uint64_t)lfx_param_int(params, "in_flight") / trial->shared.producers,
        .batch = (uint64_t)lfx_param_int(params, "batch"),
        .crowded = trial->shared.crowded,
    };
}

static size_t most_workers(const struct trial *trial)
{
    return cell_most_workers(trial->cell);
}

void threads_start(struct trial *trial)
{
    lfx_trial *shared = &trial->shared;
    trial->workers = allocate(most_workers(trial), sizeof *trial->workers);
    trial->producers = allocate(shared->producers, sizeof *trial->producers);
    for (; trial->producers_started < shared->producers; trial->producers_started++) {
        size_t index = trial->producers_started;
        struct member *producer = &trial->producers[index];
        *producer =
            (struct member){.trial = trial, .index = index, .throttle = throttle_of(trial, index)};
        int failure = pthread_create(&producer->thread, NULL, run_producer, producer);
        if (failure) {
            lfx_trial_fail(shared, "cannot start a producer: %s", strerror(failure));
            return;
        }
    }
    if (lfx_trial_await(shared, everyone_is_ready))
        return;
    if (has_rendezvous(trial))
        lfx_trial_fail(shared, "only %zu of %zu workers took a task",
                       (size_t)trial->workers_enrolled, shared->workers);
    else
        lfx_trial_fail(shared, "only %zu of %zu threads became ready",
                       (size_t)trial->producers_ready, shared->producers);
}

void threads_release(struct trial *trial, lfx_phase phase)
{
    trial_set_phase(trial, phase);
    announce_change(trial);
}

static bool producers_have_ended(lfx_trial *shared)
{
    struct trial *trial = trial_of(shared);
    while (trial->producers_joined < trial->producers_started &&
           pthread_tryjoin_np(trial->producers[trial->producers_joined].thread, NULL) == 0)
        trial->producers_joined++;
    return trial->producers_joined == trial->producers_started;
}

void threads_stop(struct trial *trial)
{
    threads_release(trial, LFX_PHASE_STOPPING);
    if (!lfx_trial_await(&trial->shared, producers_have_ended))
        lfx_trial_fail(&trial->shared, "a producer waits in vain: a task was lost, the executor is "
                                       "stuck, or the workload did not stop");
}

pthread_t lfx_trial_pthread(lfx_trial *shared, bool is_worker, size_t index)
{
    const struct trial *trial = trial_of(shared);
    if (index < (is_worker ? trial->workers_enrolled : trial->producers_started))
        return (is_worker ? trial->workers : trial->producers)[index].thread;
    lfx_trial_fail(shared, "the workload asked for a thread that the trial does not have");
    return pthread_self();
}

/* Keeps the bindings of the first `max_workers` threads that run a task. */
void lfx_trial_note_worker(lfx_trial *shared)
{
    struct trial *trial = trial_of(shared);
    if (lfx_this_thread.trial == shared || !cell_is_elastic(trial->cell))
        return;
    lfx_this_thread = (lfx_trial_thread){.trial = shared};
    size_t index = trial->workers_arrived++;
    if (index < most_workers(trial))
        trial->workers[index].binding = current_binding();
}

static json_t *bindings_of(const struct member *members, size_t most)
{
    json_t *bindings = json_array();
    for (size_t i = 0; i < most && members[i].binding; i++)
        json_array_append_new(bindings, json_string(members[i].binding));
    return bindings;
}

void threads_report_bindings(struct trial *trial)
{
    size_t producers = cell_pinned_as_producers(trial->cell);
    /* Without a pool, the workers too are started as producers. */
    const struct member *workers =
        trial->cell->executor ? trial->workers : trial->producers + producers;
    json_object_set_new(trial->outcome->details, "cpus",
                        json_pack("{so so}", "producers", bindings_of(trial->producers, producers),
                                  "workers", bindings_of(workers, most_workers(trial))));
}

void threads_free(struct trial *trial)
{
    for (size_t i = 0; i < trial->producers_started; i++)
        free(trial->producers[i].binding);
    for (size_t i = 0; trial->workers && i < most_workers(trial); i++)
        free(trial->workers[i].binding);
    free(trial->producers);
    free(trial->workers);
}
