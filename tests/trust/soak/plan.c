/* From a seed to a configuration and a list of tasks. */
#include "round.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_CONTENDED_CK_TASKS = 100, MOST_FORKING_TASKS = 60 };

#define PICK(random, array) (array)[random_below(random, LENGTH(array))]

static const lfx_policy policies[] = {LFX_ABORT,       LFX_DISCARD, LFX_DISCARD_OLDEST,
                                      LFX_CALLER_RUNS, LFX_BLOCK,   LFX_BLOCK};

lfx_policy random_policy(uint64_t *random)
{
    return PICK(random, policies);
}

static const lfx_queue *random_queue(uint64_t *random)
{
    size_t count = 1;
    while (lfx_queue_at(count))
        count++;
    return ONE_IN(random, 5) ? lfx_queue_find("default")
                             : lfx_queue_at(random_below(random, count));
}

/* Tiny segments and counters about to wrap make a queue's rare paths common. */
static void choose_options(soak_round *round, uint64_t *random)
{
    const struct {
        const char *name;
        int64_t values[4];
    } choices[] = {
        {"segment", {2, 2, 4, 16}},
        {"spare_kib", {0, 0, 1, 8}},
        {"spare", {0, 1, 2, 8}},
        {"batch", {1, 1, 2, 8}},
        {"run", {2, 2, 3, 8}},
        {"patience", {0, 0, 1, 8}},
        {"put_tries", {0, 0, 1, 2}},
        {"take_tries", {0, 0, 1, 2}},
        {"help_delay", {1, 1, 2, 5}},
        {"rereads", {0, 0, 1, 300}},
        {"backoff_ns", {0, 0, 2000, 32000}},
        {"lock_tries", {0, 0, 1, 8}},
        {"cursor", {-40, UINT32_MAX - 40, INT64_MAX - 40, 0}},
        {"private_threads", {1, 2, 3, 0}},
        {"heaps", {1, 2, 3, 16}},
        {"redraws", {0, 0, 1, 4}},
        {"lease_calls", {1, 1, 2, 8}},
        {"lease_call_ns", {SECOND, SECOND, SECOND, 10 * MICROSECOND}},
        {"tenure_ns", {0, 0, 4000, 100000}},
    };
    size_t length = 0;
    for (size_t i = 0; i < LENGTH(choices); i++)
        if (has_option(round->config.queue, choices[i].name) && !ONE_IN(random, 4))
            length += (size_t)snprintf(round->options + length, sizeof round->options - length,
                                       "%s%s=%" PRId64, length ? "," : "", choices[i].name,
                                       PICK(random, choices[i].values));
    if (!is_handoff(round->config.queue) && ONE_IN(random, 6))
        length += (size_t)snprintf(round->options + length, sizeof round->options - length,
                                   "%sboxed=on", length ? "," : "");
    round->config.queue_options = length ? round->options : NULL;
}

static void choose_config(soak_round *round, const lfx_queue *queue, uint64_t *random)
{
    static const size_t capacities[] = {1, 2, 3, 7, 64, LFX_UNBOUNDED, LFX_UNBOUNDED};
    static const int64_t keep_alives[] = {0, 1, 20 * MICROSECOND, MILLISECOND, LFX_FOREVER};
    /* Only the first two can lose a wake-up, and the others take a small machine's every CPU. */
    static const lfx_wait sleeping[] = {LFX_WAIT_ADAPTIVE, LFX_WAIT_PARK};
    static const lfx_wait busy[] = {LFX_WAIT_YIELD, LFX_WAIT_YIELD, LFX_WAIT_SPIN};
    static const char *const pacings[] = {
        NULL,
        NULL,
        "spin_ns=0",
        "spin_ns=1,clock_polls=1,batch_delay_ns=0",
        /* Makes crowded sleeps common. */
        ("spin_ns=0,min_batch_delay_ns=4,batch_item_ns=100000,steady_delay_ns=0,"
         "crowded_wake_ns=100000000"),
    };

    lfx_pool_config *config = &round->config;
    *config = config_on(queue, 1, PICK(random, capacities));
    config->wait = ONE_IN(random, 12) ? PICK(random, busy) : PICK(random, sleeping);
    if (config->wait == LFX_WAIT_ADAPTIVE)
        config->wait_options = PICK(random, pacings);
    config->max_workers = 1 + (int)random_below(random, config->wait == LFX_WAIT_SPIN ? 2 : 6);
    config->core_workers = (int)random_below(random, (uint64_t)config->max_workers + 1);
    config->keep_alive_ns = PICK(random, keep_alives);
    config->core_timeout = config->keep_alive_ns > 0 && ONE_IN(random, 3);
    config->policy = random_policy(random);
    config->context = round;
    install_callbacks(config);
    if (ONE_IN(random, 2)) {
        config->before_task = NULL;
        config->after_task = NULL;
    }
    choose_options(round, random);
    if (ONE_IN(random, 6)) {
        round->without_size = *queue;
        round->without_size.size = NULL;
        config->queue = &round->without_size;
    }
}

static void choose_groups(soak_round *round, uint64_t *random)
{
    static const size_t offers[] = {0, 0, 1, 3, 1000};
    /* The usual depth, never, and under a few levels only. */
    static const size_t help_bytes[] = {0, 0, 1, 8 << 10};
    round->forks = ONE_IN(random, 2);
    round->troubles_groups = !ONE_IN(random, 3);
    round->config.group_offers = PICK(random, offers);
    round->config.group_help_bytes = PICK(random, help_bytes);
    if (round->forks && round->tasks_each > MOST_FORKING_TASKS)
        round->tasks_each = MOST_FORKING_TASKS;
}

static action choose_action(const soak_round *round, uint64_t *random)
{
    static const action actions[] = {NOTHING, NOTHING, NOTHING, WORKS, WORKS, SPAWNS, FAILS};
    if (round->kills_workers && ONE_IN(random, 24))
        return DIES;
    if (round->forks && ONE_IN(random, 5))
        return FORKS;
    if (round->ending != CALM && ONE_IN(random, 1500))
        return SHUTS_DOWN;
    return ONE_IN(random, 64) ? SLEEPS : PICK(random, actions);
}

static void write_ledger(soak_round *round, uint64_t *random)
{
    size_t parents = (size_t)round->submitters * (size_t)round->tasks_each;
    round->entries = 2 * parents;
    round->ledger = calloc(round->entries, sizeof *round->ledger);
    REQUIRE(round->ledger);
    for (size_t i = 0; i < round->entries; i++) {
        entry *task = &round->ledger[i];
        task->round = round;
        task->key = ONE_IN(random, 8) ? (int64_t)random_below(random, 300 * MICROSECOND) : 0;
        task->submitter = i < parents ? (int)(i / (size_t)round->tasks_each) : -1;
        if (i < parents) {
            task->action = choose_action(round, random);
            task->child = task + parents;
        }
    }
}

/* A task that starts a worker overtakes the queue, so the one worker must be there for good. */
static bool keeps_order(const soak_round *round)
{
    const lfx_pool_config *config = &round->config;
    return config->queue->order == LFX_ORDER_FIFO && config->core_workers == 1 &&
           config->max_workers == 1 && !config->core_timeout && !round->resizes &&
           !round->injects_faults && !round->kills_workers;
}

void plan_round(soak_round *round, uint64_t seed, const lfx_queue *queue)
{
    static const int task_counts[] = {1, 3, 10, 40, 40, 150, 400};
    uint64_t random = seed;
    *round = (struct soak_round){.seed = seed};
    const lfx_queue *drawn = random_queue(&random);
    choose_config(round, queue ? queue : drawn, &random);
    round->ending = ONE_IN(&random, 3) ? CALM : (ending)random_below(&random, ENDINGS);
    bool spins = round->config.wait == LFX_WAIT_SPIN;
    round->submitters = 1 + (int)random_below(&random, ONE_IN(&random, 8) ? MOST_SUBMITTERS : 3);
    round->tasks_each = spins ? 5 : PICK(&random, task_counts);
    /* With more producers than CPUs, each offer to CK's ring can take a whole time slice. */
    if (strcmp(round->config.queue->name, "ck") == 0 && round->submitters > 1 &&
        round->submitters * round->tasks_each > MOST_CONTENDED_CK_TASKS)
        round->tasks_each = MOST_CONTENDED_CK_TASKS / round->submitters;
    round->resizes = !spins && ONE_IN(&random, 3);
    round->injects_faults = round->ending != CALM && ONE_IN(&random, 3);
    round->kills_workers = ONE_IN(&random, 3);
    /* Then the queue has no handle to spare for a worker, and a new one must wait for an old. */
    if (!round->resizes && ONE_IN(&random, 3))
        round->config.max_submitters = (size_t)round->submitters + 1;
    choose_groups(round, &random);
    round->in_order = keeps_order(round);
    write_ledger(round, &random);

    const lfx_pool_config *config = &round->config;
    describe_case("round %" PRIu64
                  " (repeat it with --round): queue %s(%s), capacity %zd, core %d, "
                  "max %d, keep-alive %" PRId64 ", wait %d, ending %d, %d submitters of %d%s%s%s%s",
                  seed, config->queue->name, round->options, config->capacity, config->core_workers,
                  config->max_workers, config->keep_alive_ns, config->wait, round->ending,
                  round->submitters, round->tasks_each, round->resizes ? ", resizing" : "",
                  round->injects_faults ? ", faults" : "", round->kills_workers ? ", deaths" : "",
                  round->forks ? ", groups" : "");
}
