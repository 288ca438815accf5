/* Running a round, and auditing its tasks, hooks, threads and memory. */
#include "round.h"

#include "../faults.h"
#include "../points.h"

#include <stdlib.h>

enum { MOST_WORKERS = 6 };

typedef struct helper {
    soak_round *round;
    int number;
    pthread_barrier_t *start;
    pthread_t thread;
} helper;

static void *submit(void *arg)
{
    helper *self = arg;
    pthread_barrier_wait(self->start);
    submit_share(self->round, self->number);
    atomic_fetch_add(&self->round->submitters_done, 1);
    return NULL;
}

static void change_a_setting(lfx_pool *pool, uint64_t *random)
{
    int workers = (int)random_below(random, MOST_WORKERS + 1);
    lfx_status status;
    switch (random_below(random, 6)) {
    case 0: status = lfx_set_core_workers(pool, workers); break;
    case 1: status = lfx_set_max_workers(pool, workers); break;
    case 2: status = lfx_set_keep_alive(pool, MICROSECOND * 50 * workers); break;
    case 3: status = lfx_set_core_timeout(pool, workers % 2); break;
    case 4: status = lfx_set_policy(pool, random_policy(random)); break;
    default: status = lfx_prestart(pool, workers, NULL); break;
    }
    REQUIRE(status == LFX_OK || status == LFX_INVALID || status == LFX_NO_THREAD ||
            status == LFX_NO_MEMORY);
    lfx_stats stats = lfx_pool_stats(pool);
    REQUIRE(stats.core_workers <= stats.max_workers && stats.active <= stats.workers);
}

static void *resize(void *arg)
{
    helper *self = arg;
    soak_round *round = self->round;
    uint64_t random = ~round->seed;
    pthread_barrier_wait(self->start);
    /* Each change wakes every worker, so they must stop in time for a lost wake-up to show. */
    for (int left = 40; left && atomic_load(&round->submitters_done) < round->submitters; left--) {
        change_a_setting(round->pool, &random);
        nap((int64_t)random_below(&random, 200 * MICROSECOND));
    }
    return NULL;
}

static void *shut_down(void *arg)
{
    helper *self = arg;
    soak_round *round = self->round;
    uint64_t random = round->seed + (uint64_t)self->number;
    int moment = (int)random_below(&random, round->entries / 2 + 1);
    bool now =
        round->ending == SHUTDOWN_NOW || (round->ending == BOTH_SHUTDOWNS && self->number % 2);
    pthread_barrier_wait(self->start);
    AWAIT(atomic_load_explicit(&round->submitted, memory_order_relaxed) >= moment);
    atomic_store_explicit(&round->shutdown_began, true, memory_order_relaxed);
    if (now)
        atomic_store_explicit(&round->stop_began, true, memory_order_relaxed);
    REQUIRE(
        (now ? lfx_shutdown_now(round->pool, ONE_IN(&random, 3) ? NULL : receive_returned, &random)
             : lfx_shutdown(round->pool)) == LFX_OK);
    if (now)
        record_cancellation(round, &round->stopped_at);
    if (!round->injects_faults && ONE_IN(&random, 2)) {
        REQUIRE(lfx_await_termination(round->pool, PATIENCE) == LFX_OK);
        REQUIRE(atomic_load(&round->termination_hooks) == 1);
    }
    return NULL;
}

static void inject_faults(const soak_round *round, uint64_t *random)
{
    if (round->injects_faults) {
        fail_at_random(FAULT_ALLOCATION, round->seed, 3 + (unsigned)random_below(random, 40));
        fail_at_random(FAULT_THREAD, round->seed, 2 + (unsigned)random_below(random, 6));
    }
    if (ONE_IN(random, 5))
        fail_at_random(FAULT_FUTEX, round->seed, 3);
}

static void run_helpers(soak_round *round, uint64_t *random)
{
    int stoppers = round->ending == BOTH_SHUTDOWNS
                       ? 2
                       : round->ending == SHUTDOWN || round->ending == SHUTDOWN_NOW;
    int count = round->submitters + stoppers + round->resizes;
    helper helpers[MOST_SUBMITTERS + 3];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, (unsigned)count + 1);
    for (int i = 0; i < count; i++) {
        helpers[i] = (helper){.round = round, .number = i, .start = &start};
        helpers[i].thread = start_thread(i < round->submitters              ? submit
                                         : i < round->submitters + stoppers ? shut_down
                                                                            : resize,
                                         &helpers[i]);
    }
    inject_faults(round, random);
    pthread_barrier_wait(&start);
    for (int i = 0; i < count; i++)
        join_thread(helpers[i].thread);
    pthread_barrier_destroy(&start);
}

static bool at_rest(lfx_pool *pool)
{
    lfx_stats stats = lfx_pool_stats(pool);
    return stats.queued == 0 && stats.active == 0;
}

/* Nothing wakes the workers here, so a lost wake-up leaves its task queued and this times out. */
static void await_every_task(soak_round *round)
{
    for (entry *task = round->ledger; task < round->ledger + round->entries / 2; task++)
        if (task->accepted)
            AWAIT(fates_of(task) > 0);
    AWAIT(at_rest(round->pool));
}

static void audit_future(entry *task)
{
    lfx_status outcome = lfx_future_poll(task->future, NULL);
    REQUIRE(outcome != LFX_TIMEOUT);
    REQUIRE((outcome == LFX_CANCELLED) == (task->cancelled || atomic_load(&task->runs) == 0));
    lfx_future_release(task->future);
}

static void audit(soak_round *round, totals *sum)
{
    for (entry *task = round->ledger; task < round->ledger + round->entries; task++) {
        REQUIRE(fates_of(task) == task->accepted);
        if (task->future)
            audit_future(task);
        sum->ran += (uint64_t)atomic_load(&task->runs);
        sum->dropped += (uint64_t)atomic_load(&task->drops);
        sum->returned += (uint64_t)atomic_load(&task->returns);
        sum->refused += task->prepared && !task->accepted;
        sum->cancelled += task->cancelled;
    }
    REQUIRE(atomic_load(&round->hooks_before) == atomic_load(&round->hooks_after));
    REQUIRE(atomic_load(&round->shutdown_hooks) == 1);
    REQUIRE(atomic_load(&round->termination_hooks) == 1);
    sum->deaths += (uint64_t)atomic_load(&round->deaths);
    sum->children_ran += (uint64_t)atomic_load(&round->children_ran);
    sum->children_left_out += (uint64_t)atomic_load(&round->children_left_out);
    sum->rounds++;
}

static void add_queue_counters(soak_round *round, totals *sum)
{
    lfx_counters counters;
    REQUIRE(lfx_pool_read_counters(round->pool, &counters) == LFX_OK);
    const lfx_queue *queue = round->config.queue;
    sum->leases += counter_named(queue, counters.queue, "leases");
    sum->revocations += counter_named(queue, counters.queue, "revocations");
    sum->spoiled_slots += counter_named(queue, counters.queue, "spoiled_slots");
}

void run_round(uint64_t seed, const lfx_queue *queue, totals *sum)
{
    resources before = resources_held();
    soak_round round;
    plan_round(&round, seed, queue);
    uint64_t random = seed ^ UINT32_MAX;
    delay_at_random(seed, ONE_IN(&random, 4) ? 0 : 8 + (unsigned)random_below(&random, 200));
    round.pool = create_pool(&round.config);

    run_helpers(&round, &random);
    if (round.ending == CALM)
        await_every_task(&round);
    add_queue_counters(&round, sum);
    REQUIRE(lfx_pool_destroy(round.pool) == LFX_OK);
    stop_failing();

    audit(&round, sum);
    free(round.ledger);
    REQUIRE(holds_only(before));
}
