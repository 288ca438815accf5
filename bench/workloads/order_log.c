/*
 * Each call takes a tick of one counter before it starts and after it returns. Clocks would disturb
 * the threads less, but those of two CPUs can disagree by more than a call takes, and a strict
 * queue would then seem to err.
 *
 * An item's number is its place in the log. The thread that offers it and the one that polls it
 * write different fields there, so the log has no lock, and needs no merging.
 */
#include "order_log.h"

#include "order_replay.h"
#include "order_run.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

/* The counter's low half is the ticks, and its high half the polls begun: one write takes both. */
#define ONE_POLL (UINT64_C(1) << 32)

struct order_log {
    lfx_channel *channel;
    struct runner *runners;
    struct logged_item *items; /* the prefill, and then one for each poll */
    size_t prefill, polls, threads;
    int summoned;

    _Alignas(LFX_ISOLATED) _Atomic uint64_t counter;

    _Alignas(LFX_ISOLATED) _Atomic size_t ready, finished;
    int64_t began_ns, ended_ns; /* by the last to be ready, and the last to finish */
    sem_t all_finished;
};

struct order_log *order_log_create(lfx_trial *trial)
{
    struct order_log *log = lfx_trial_allocate(trial, 1, sizeof *log);
    log->channel = lfx_trial_open_channel(trial);
    log->runners = lfx_trial_allocate(trial, trial->producers, sizeof *log->runners);
    log->prefill = (size_t)lfx_param_int(trial->params, "prefill");
    log->polls = (size_t)lfx_param_int(trial->params, "log_polls");
    log->threads = trial->producers;
    sem_init(&log->all_finished, 0, 0);
    return log;
}

void order_log_destroy(struct order_log *log)
{
    sem_destroy(&log->all_finished);
}

const int *order_log_summons(const struct order_log *log)
{
    return &log->summoned;
}

void order_log_arrive(lfx_trial_thread *self, struct order_log *log)
{
    runner_attach(self, &log->runners[self->index], log->channel);
}

void order_log_depart(lfx_trial_thread *self, struct order_log *log)
{
    runner_depart(self, log->runners, log->channel);
}

/* Each tick acquires all earlier ones, so a call that ended at a lower tick happened before. */
static uint64_t advance(struct order_log *log, uint64_t amount)
{
    return atomic_fetch_add_explicit(&log->counter, amount, memory_order_acq_rel) + amount;
}

static uint32_t tick(struct order_log *log)
{
    return (uint32_t)advance(log, 1);
}

static void prefill(lfx_trial_thread *self, struct order_log *log, struct runner *runner)
{
    for (size_t number = self->index + 1; number <= log->prefill; number += log->threads) {
        struct logged_item *item = &log->items[number - 1];
        item->key = (int64_t)next_key(&runner->keys, number);
        uint32_t began = tick(log);
        if (lfx_trial_stopping(self->trial) ||
            !runner_prefill(self, runner, number, (uint64_t)item->key))
            return;
        item->at[OFFER_ENDED] = tick(log);
        item->at[OFFER_BEGAN] = began;
    }
}

/* A call that fails and its retries count as one call. NULL if the run ended first. */
static const struct logged_item *poll_one(lfx_trial_thread *self, struct order_log *log,
                                          struct runner *runner, uint32_t began)
{
    lfx_item polled;
    while (!lfx_port_poll(&runner->port, &polled))
        if (lfx_trial_stopping(self->trial))
            return NULL;
    uint32_t ended = tick(log);
    lfx_checksum_add(&runner->polled, runner->checksum_key, (uintptr_t)polled.arg);
    uint64_t index = lfx_word_number(polled.arg) - 1;
    if (index >= log->prefill + log->polls) {
        lfx_trial_fail(self->trial, "the queue gave an item that nobody offered");
        return NULL;
    }
    /* A faulty queue may give one item to two threads. Relaxed: the log is read after they end. */
    __atomic_store_n(&log->items[index].at[POLL_BEGAN], began, __ATOMIC_RELAXED);
    __atomic_store_n(&log->items[index].at[POLL_ENDED], ended, __ATOMIC_RELAXED);
    count_call(self);
    return &log->items[index];
}

static void offer_one(lfx_trial_thread *self, struct order_log *log, struct runner *runner,
                      size_t number, uint64_t key)
{
    struct logged_item *item = &log->items[number - 1];
    item->key = (int64_t)key;
    uint32_t began = tick(log);
    while (!runner_offer(runner, number, key))
        if (lfx_trial_stopping(self->trial))
            return;
    item->at[OFFER_ENDED] = tick(log);
    item->at[OFFER_BEGAN] = began;
    lfx_checksum_add(&runner->offered, runner->checksum_key, (uintptr_t)lfx_word(number));
    count_call(self);
}

static void circulate(lfx_trial_thread *self, struct order_log *log, struct runner *runner)
{
    while (!lfx_trial_stopping(self->trial)) {
        uint64_t counter = advance(log, ONE_POLL + 1), polls = counter / ONE_POLL;
        const struct logged_item *polled =
            polls <= log->polls ? poll_one(self, log, runner, (uint32_t)counter) : NULL;
        if (!polled)
            return;
        lfx_trial_task_work(lfx_id(self->index, 2 * polls));
        offer_one(self, log, runner, log->prefill + polls,
                  next_key(&runner->keys, (uint64_t)polled->key));
        lfx_trial_task_work(lfx_id(self->index, 2 * polls + 1));
    }
}

void order_log_take_part(lfx_trial_thread *self, struct order_log *log)
{
    /* Pairs with the release in order_log_conduct, which publishes `items`. */
    if (!__atomic_load_n(&log->summoned, __ATOMIC_ACQUIRE))
        return;
    struct runner *runner = &log->runners[self->index];
    prefill(self, log, runner);
    /* They spin, so that all that have a CPU start at once. Both counts are seq_cst. */
    if (++log->ready == log->threads)
        log->began_ns = lfx_now_ns();
    while (log->ready < log->threads && !lfx_trial_stopping(self->trial))
        sched_yield();
    circulate(self, log, runner);
    if (++log->finished == log->threads) {
        log->ended_ns = lfx_now_ns();
        sem_post(&log->all_finished);
    }
}

/* Without waking to look, since a thread that it displaced would hold items back. */
static void await_finish(struct order_log *log, int64_t limit_ns)
{
    int64_t deadline_ns = lfx_now_ns() + limit_ns;
    struct timespec deadline = {deadline_ns / 1000000000, deadline_ns % 1000000000};
    while (sem_clockwait(&log->all_finished, CLOCK_MONOTONIC, &deadline) != 0 && errno == EINTR)
        continue;
}

void order_log_conduct(lfx_trial *trial, struct order_log *log)
{
    if (!trial->channel_stores_items)
        return;
#ifdef LFX_SIMULATED
    /* This makes the logged run about as much work as the window, or two laps of the queue. */
    enum { ITEMS_FOR_A_LOGGED_ONE = 8, FEWEST_LAPS = 2 };
    size_t affordable = trial->progressed / ITEMS_FOR_A_LOGGED_ONE + FEWEST_LAPS * log->prefill;
    log->polls = affordable < log->polls ? affordable : log->polls;
#endif
    log->items = lfx_trial_allocate(trial, log->prefill + log->polls, sizeof *log->items);
    __atomic_store_n(&log->summoned, 1, __ATOMIC_RELEASE);
    /* The trial stops after this, which ends a run that is out of time. */
    await_finish(log, (int64_t)(lfx_param_float(trial->params, "log_seconds") * 1e9));
}

void order_log_report(lfx_trial *trial, const struct order_log *log)
{
    struct inversions found = {0};
    bool by_key = lfx_order_is_keyed(lfx_channel_queue(log->channel)->order);
    if (log->items && !count_inversions(log->items, log->prefill + log->polls, by_key, &found)) {
        lfx_trial_fail(trial, "there is too little memory to replay the log; lower log_polls");
        return;
    }
    const char *absence =
        log->items ? "no poll was logged within log_seconds" : "this executor stores no items";
    double polls = (double)found.polls, items = found.polls ? (double)found.items : 0;
    lfx_report_ratio(trial, "rank_error_mean", (double)found.certain, polls, absence);
    lfx_report_ratio(trial, "rank_error_mean_upper", (double)found.possible, polls, absence);
    lfx_report_ratio(trial, "delay_mean", (double)found.certain, items, absence);
    lfx_report_ratio(trial, "logged_items_per_s", polls * 1e9,
                     found.polls ? (double)(log->ended_ns - log->began_ns) : 0, absence);
    lfx_report_count(trial, "logged_polls", found.polls);
    lfx_report_flag(trial, "log_cut_short", log->items && found.polls < log->polls);
    if (found.polls) {
        lfx_report_count(trial, "rank_error_max", found.rank_error_max);
        lfx_report_count(trial, "delay_max", found.delay_max);
    } else {
        lfx_report_absent(trial, "rank_error_max", absence);
        lfx_report_absent(trial, "delay_max", absence);
    }
}
