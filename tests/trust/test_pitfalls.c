/* Faults that other pools have shipped. Limits are on CPU time, which load does not raise. */
#include "directed.h"

#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>

TEST(many_parked_workers_are_all_joined_promptly)
{
    FOR_EACH_QUEUE (queue) {
        resources before = resources_held();
        outcome seen = {0};
        lfx_pool_config config = watched_config(queue, FULL_SPEED ? 512 : 32, 4, &seen);
        config.wait = LFX_WAIT_ADAPTIVE;
        lfx_pool *pool = create_idle_pool(&config);
        AWAIT(lfx_pool_stats(pool).parks >= (uint64_t)config.core_workers);
        int64_t began = process_cpu_ns();
        REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
        REQUIRE(!FULL_SPEED || process_cpu_ns() - began < SECOND);
        REQUIRE(holds_only(before));
    }
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

static void post_from_a_second_task(void *pool)
{
    REQUIRE(lfx_try_execute(pool, post, lfx_pool_context(pool), PATIENCE) == LFX_OK);
}

TEST(a_pool_may_be_destroyed_the_instant_its_last_task_signals)
{
    FOR_EACH_QUEUE (queue) {
        for (int round = 0; round < 40; round++) {
            resources before = resources_held();
            sem_t done;
            sem_init(&done, 0, 0);
            lfx_pool_config config = config_on(queue, 2, 4);
            config.context = &done;
            lfx_pool *pool = round % 2 ? create_idle_pool(&config) : create_pool(&config);
            REQUIRE(lfx_execute(pool, post_from_a_second_task, pool) == LFX_OK);
            REQUIRE(sem_wait(&done) == 0);
            REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
            sem_destroy(&done);
            REQUIRE(holds_only(before));
        }
    }
}

static int wait_for_own_pool(void *pool, void **value)
{
    (void)value;
    return lfx_shutdown(pool) != LFX_OK ||
           lfx_await_termination(pool, LFX_FOREVER) != LFX_WOULD_DEADLOCK ||
           lfx_pool_destroy(pool) != LFX_WOULD_DEADLOCK;
}

TEST(a_task_that_awaits_or_destroys_its_own_pool_does_not_deadlock)
{
    FOR_EACH_QUEUE (queue) {
        lfx_pool_config config = config_on(queue, 1, 4);
        lfx_pool *pool = create_idle_pool(&config);
        lfx_future *future;
        REQUIRE(lfx_submit(pool, wait_for_own_pool, pool, &future) == LFX_OK);
        REQUIRE(lfx_future_get(future, PATIENCE, NULL) == LFX_OK);
        lfx_future_release(future);
        REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
    }
}

static bool rests_with(lfx_pool *pool, int workers)
{
    lfx_stats stats = lfx_pool_stats(pool);
    return stats.workers == workers && stats.waiting == workers;
}

/* Lowering the core count makes all six surplus at one instant, with their keep-alive over. */
static void time_out_together(const lfx_queue *queue, uint64_t round)
{
    outcome seen = {0};
    lfx_pool_config config = watched_config(queue, 6, 4, &seen);
    config.keep_alive_ns = 1;
    lfx_pool *pool = create_idle_pool(&config);
    /* On few CPUs the six would otherwise decide one after another. */
    delay_at_random(round, round % 4 == 0 ? 2 : 0);
    REQUIRE(lfx_set_core_workers(pool, 3) == LFX_OK);
    AWAIT(rests_with(pool, 3));
    delay_at_random(0, 0);
    REQUIRE(lfx_pool_stats(pool).workers == 3);
    /* A core worker that retired by mistake would have been replaced. */
    REQUIRE(lfx_pool_stats(pool).threads_started == 6);
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
}

TEST(when_six_workers_time_out_together_the_three_core_ones_remain)
{
    FOR_EACH_QUEUE (queue) {
        uint64_t rounds = FULL_SPEED ? 1000 : 12;
        for (uint64_t round = 1; round <= rounds; round++)
            time_out_together(queue, round);
    }
}

static lfx_status submit_until_shutdown(lfx_pool *pool)
{
    static atomic_int must_stay_zero;
    enum { MOST = 200 };
    atomic_int runs[MOST] = {0};
    bool accepted[MOST];
    for (int i = 0; i < MOST; i++) {
        if (i == MOST / 2)
            REQUIRE(lfx_shutdown(pool) == LFX_OK);
        accepted[i] = (i % 2 ? lfx_execute(pool, count_up, &runs[i])
                             : lfx_try_execute(pool, count_up, &runs[i], MICROSECOND)) == LFX_OK;
    }
    REQUIRE(lfx_execute(pool, count_up, &must_stay_zero) == LFX_REJECTED);
    lfx_status status = lfx_await_termination(pool, PATIENCE);
    for (int i = 0; i < MOST; i++)
        REQUIRE(runs[i] == accepted[i]);
    REQUIRE(must_stay_zero == 0);
    return status;
}

TEST(a_submission_that_fails_never_runs)
{
    FOR_EACH_QUEUE (queue) {
        for (uint64_t seed = 1; seed <= 4; seed++) {
            outcome seen = {0};
            lfx_pool_config config = watched_config(queue, 1, 2, &seen);
            config.max_workers = 3;
            lfx_pool *pool = create_pool(&config);
            delay_at_random(seed, 32);
            call submitters[3];
            for (size_t i = 0; i < LENGTH(submitters); i++)
                begin_call(&submitters[i], submit_until_shutdown, pool);
            for (size_t i = 0; i < LENGTH(submitters); i++)
                REQUIRE(end_call(&submitters[i]) == LFX_OK);
            delay_at_random(0, 0);
            REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
        }
    }
}

enum { MOST_TRICKLERS = 256, DRIPS = 8 };

static pthread_barrier_t tricklers;

static void *trickle(void *pool)
{
    pthread_barrier_wait(&tricklers);
    for (int i = 0; i < DRIPS; i++) {
        REQUIRE(execute_one(pool) == LFX_OK);
        nap(10 * MILLISECOND);
    }
    return NULL;
}

static void check_trickle(const lfx_queue *queue, int submitters, int64_t most_cpu_per_task)
{
    outcome seen = {0};
    lfx_pool_config config = watched_config(queue, 16, 1023, &seen);
    config.wait = LFX_WAIT_ADAPTIVE;
    config.policy = LFX_BLOCK;
    lfx_pool *pool = create_idle_pool(&config);
    AWAIT(lfx_pool_stats(pool).parks >= 16);
    pthread_t threads[MOST_TRICKLERS];
    pthread_barrier_init(&tricklers, NULL, (unsigned)submitters + 1);
    for (int i = 0; i < submitters; i++)
        threads[i] = start_thread(trickle, pool);

    int64_t began = process_cpu_ns();
    pthread_barrier_wait(&tricklers);
    for (int i = 0; i < submitters; i++)
        join_thread(threads[i]);
    int64_t used = process_cpu_ns() - began;
    int tasks = submitters * DRIPS;
    AWAIT(seen.ran == tasks);
    /* CK's producers spin, by design, behind one that has been preempted. */
    bool spins = strncmp(queue->name, "ck", 2) == 0;
    REQUIRE(!FULL_SPEED || spins || used < tasks * most_cpu_per_task);
    /* Waking all 16 workers for each task would make 16 times as many. */
    REQUIRE(lfx_pool_stats(pool).parks < 16 + 5 * (uint64_t)tasks);
    pthread_barrier_destroy(&tricklers);
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
}

TEST(cpu_use_follows_the_work_of_many_slow_submitters)
{
    FOR_EACH_QUEUE (queue) {
        /*
         * Once one of these is preempted inside an offer to `ck`, all the others spin in line
         * behind it, and each offer takes many time slices. `ck-yield` runs the same ring.
         */
        if (strcmp(queue->name, "ck") != 0)
            check_trickle(queue, FULL_SPEED ? MOST_TRICKLERS : 32, 100 * MICROSECOND);
        /* On a small machine only a thin trickle shows up a worker that never sleeps. */
        if (FULL_SPEED)
            check_trickle(queue, 2, 400 * MICROSECOND);
    }
}

static cpu_set_t few_cpus;

static void check_cpu_at_gate(void *meeting)
{
    cpu_set_t own;
    REQUIRE(sched_getaffinity(0, sizeof own, &own) == 0 && CPU_COUNT(&own) == 1);
    CPU_AND(&own, &own, &few_cpus);
    REQUIRE(CPU_COUNT(&own) == 1);
    wait_at_gate(meeting);
}

static void place_eight_workers(const lfx_queue *queue, const char *pin)
{
    gate meeting = {0};
    lfx_pool_config config = config_on(queue, 8, 4);
    config.pin = pin;
    lfx_pool *pool = create_pool(&config);
    for (int i = 0; i < 8; i++)
        REQUIRE(lfx_execute(pool, check_cpu_at_gate, &meeting) == LFX_OK);
    AWAIT(meeting.arrived == 8);
    meeting.open = true;
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
}

TEST(eight_workers_are_placed_on_a_few_cpus_of_one_package)
{
    enum { CPUS_IN_PACKAGE = 32 };
    cpu_set_t all;
    REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
    for (int cpu = 0; cpu < CPUS_IN_PACKAGE && CPU_COUNT(&few_cpus) < 3; cpu++)
        if (CPU_ISSET(cpu, &all))
            CPU_SET(cpu, &few_cpus);
    if (CPU_COUNT(&few_cpus) == 0)
        skip();
    REQUIRE(sched_setaffinity(0, sizeof few_cpus, &few_cpus) == 0);
    setenv("HWLOC_SYNTHETIC", "pack:2 l3:2 core:8 pu:2", 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    FOR_EACH_QUEUE (queue) {
        place_eight_workers(queue, "compact");
        place_eight_workers(queue, "spread");
        place_eight_workers(queue, "cores");
    }
    unsetenv("HWLOC_SYNTHETIC");
    unsetenv("HWLOC_THISSYSTEM");
    REQUIRE(sched_setaffinity(0, sizeof all, &all) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_parked_workers_are_all_joined_promptly),
        cmocka_unit_test(a_pool_may_be_destroyed_the_instant_its_last_task_signals),
        cmocka_unit_test(a_task_that_awaits_or_destroys_its_own_pool_does_not_deadlock),
        cmocka_unit_test(when_six_workers_time_out_together_the_three_core_ones_remain),
        cmocka_unit_test(a_submission_that_fails_never_runs),
        cmocka_unit_test(cpu_use_follows_the_work_of_many_slow_submitters),
        cmocka_unit_test(eight_workers_are_placed_on_a_few_cpus_of_one_package),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
