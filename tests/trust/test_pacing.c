/* What a wait strategy does after a run of work. No test depends on the time that it takes. */
#include "wait/waiter.h"

#include "directed.h"

/* A second copy, for the definition of what it remembers. */
#define lfx_adaptive_strategy adaptive_copy
#include "wait/adaptive.c" /* NOLINT(bugprone-suspicious-include) */

#define LONG_RUN 100000
#define SEVERAL_CPUS 2

static lfx_pacing *make_pacing(lfx_wait wait, const char *text)
{
    lfx_pacing *pacing;
    assert_int_equal(lfx_pacing_create(wait, text, SEVERAL_CPUS, &pacing, NULL), LFX_OK);
    return pacing;
}

/* A backlog that changes by `step` whenever its size is read. */
typedef struct stream {
    int64_t size, step;
} stream;

static size_t read_stream(void *queue, void *thread)
{
    (void)thread;
    stream *self = queue;
    self->size += self->step;
    return (size_t)self->size;
}

static void finish_runs(lfx_pacer *pacer, int runs, uint64_t run_length, int64_t step)
{
    stream other_side = {INT64_MAX / 2, step};
    lfx_wait_start start = {true, run_length, LFX_NEVER, read_stream, &other_side, NULL};
    for (int i = 0; i < runs; i++)
        lfx_pacer_delay(pacer, &start);
}

TEST(the_batching_delay_grows_with_a_stream_to_its_limit_and_shrinks_when_that_stops)
{
    static const struct {
        const char *options;
        int64_t step, least, most; /* a worker sees the queue fill, and a submitter sees it drain */
    } cases[] = {
        {NULL, INT32_MAX, 2000, 64000},
        {NULL, -INT32_MAX, 2000, 64000},
        {"batch_delay_ns=9000,min_batch_delay_ns=500", INT32_MAX, 500, 9000},
        {"batch_delay_ns=700", INT32_MAX, 700, 700},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        lfx_pacer pacer;
        lfx_pacer_init(&pacer, make_pacing(LFX_WAIT_ADAPTIVE, cases[i].options));
        finish_runs(&pacer, 40, LONG_RUN, cases[i].step);
        assert_int_equal(history_of(&pacer)->delay_limit_ns, cases[i].most);
        /* These runs are too short to reach the limit, and must lower it all the same. */
        finish_runs(&pacer, 40, 100, 0);
        assert_int_equal(history_of(&pacer)->delay_limit_ns, cases[i].least);
        lfx_pacing_destroy(pacer.pacing);
    }
}

/* The busy waits of a worker that runs a backlog of tasks and then finds its queue empty. */
static uint64_t pauses_after_a_run(lfx_wait wait, const char *wait_options, int run_length)
{
    gate closed = {0};
    outcome seen = {0};
    lfx_pool_config config = watched_config(lfx_queue_find("default"), 1, LFX_UNBOUNDED, &seen);
    config.queue_options = "backoff_ns=0";
    config.wait = wait;
    config.wait_options = wait_options;
    lfx_pool *pool = create_pool(&config);
    count_hits_at("clock.busy_wait");
    REQUIRE(lfx_execute(pool, wait_at_gate, &closed) == LFX_OK);
    for (int i = 1; i < run_length; i++)
        REQUIRE(execute_one(pool) == LFX_OK);
    closed.open = true;
    /* A worker of a pool that is shutting down takes another path, with runs of one task. */
    AWAIT(lfx_pool_stats(pool).completed == (uint64_t)run_length && lfx_pool_stats(pool).waiting);
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
    return hits_counted();
}

TEST(only_adaptive_delays_a_poll_and_only_after_a_run)
{
    assert_true(pauses_after_a_run(LFX_WAIT_ADAPTIVE, "batch_delay_ns=64000", 1000) > 0);
    assert_int_equal(pauses_after_a_run(LFX_WAIT_ADAPTIVE, "batch_delay_ns=64000", 1), 0);
    assert_int_equal(pauses_after_a_run(LFX_WAIT_ADAPTIVE, "batch_delay_ns=0", 1000), 0);
    assert_int_equal(pauses_after_a_run(LFX_WAIT_PARK, NULL, 1000), 0);
    assert_int_equal(pauses_after_a_run(LFX_WAIT_SPIN, NULL, 1000), 0);
    assert_int_equal(pauses_after_a_run(LFX_WAIT_YIELD, NULL, 1000), 0);
}

/* The steps of one wait before it would sleep, up to `most`. */
static int steps_before_sleep(lfx_wait wait, const char *text, int most)
{
    lfx_pacer pacer;
    lfx_pacer_init(&pacer, make_pacing(wait, text));
    lfx_pacer_begin(&pacer);
    int steps = 0;
    while (steps < most && lfx_pacer_spin(&pacer))
        steps++;
    assert_int_not_equal(pacer.now, 0); /* or no timeout would ever end the wait */
    lfx_pacing_destroy(pacer.pacing);
    return steps;
}

TEST(each_strategy_sleeps_when_it_says_that_it_does)
{
    enum { MANY = 100000 }; /* each takes several nanoseconds, so these outlast any default spin */
    assert_int_equal(steps_before_sleep(LFX_WAIT_PARK, NULL, MANY), 0);
    assert_int_equal(steps_before_sleep(LFX_WAIT_SPIN, NULL, MANY), MANY);
    assert_int_equal(steps_before_sleep(LFX_WAIT_YIELD, NULL, 100), 100);
    assert_in_range(steps_before_sleep(LFX_WAIT_ADAPTIVE, NULL, MANY), 32, MANY - 1);
    assert_int_equal(steps_before_sleep(LFX_WAIT_ADAPTIVE, "spin_ns=0", MANY), 0);
    /* The first reading of the clock starts the spin's time, and the second finds it over. */
    assert_int_equal(steps_before_sleep(LFX_WAIT_ADAPTIVE, "spin_ns=1,clock_polls=50", MANY), 100);
}

TEST(nobody_is_woken_in_place_of_a_worker_that_delays_or_spins)
{
    static const struct {
        lfx_wait wait;
        const char *options;
        bool wakes;
    } cases[] = {
        {LFX_WAIT_ADAPTIVE, "spin_ns=0", false},
        {LFX_WAIT_ADAPTIVE, "batch_delay_ns=0", false},
        {LFX_WAIT_ADAPTIVE, "spin_ns=0,batch_delay_ns=0", true},
        {LFX_WAIT_PARK, NULL, true},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        lfx_pacer pacer;
        lfx_pacer_init(&pacer, make_pacing(cases[i].wait, cases[i].options));
        lfx_eventcount events;
        lfx_eventcount_init(&events);
        lfx_eventcount_entry sleeper = {.events = &events};
        lfx_eventcount_prepare_wait(&sleeper);
        lfx_waiter waiter;
        lfx_waiter_begin(&waiter, &events, &pacer);
        assert_int_equal(lfx_eventcount_needs_wake(&events), cases[i].wakes);
        lfx_waiter_end(&waiter);
        lfx_pacing_destroy(pacer.pacing);
    }
}

static void wake_from(lfx_pacer *pacer, int waker_cpu)
{
    lfx_pacer_begin(pacer);
    lfx_pacer_after_sleep(pacer, waker_cpu);
}

TEST(a_spin_that_does_not_help_is_halved_down_to_its_minimum)
{
    static const struct {
        const char *options;
        int64_t after_one, after_many, restored;
    } cases[] = {
        {NULL, 16000, 1000, 32000},
        {"spin_ns=9000,min_spin_ns=3000", 4500, 3000, 9000},
        {"min_spin_ns=99000", 32000, 32000, 32000},
        {"min_spin_ns=0", 16000, 0, 32000},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        lfx_pacer pacer;
        lfx_pacer_init(&pacer, make_pacing(LFX_WAIT_ADAPTIVE, cases[i].options));
        wake_from(&pacer, sched_getcpu());
        assert_int_equal(history_of(&pacer)->spin_ns, cases[i].after_one);
        for (int wakes = 0; wakes < 20; wakes++)
            wake_from(&pacer, sched_getcpu());
        assert_int_equal(history_of(&pacer)->spin_ns, cases[i].after_many);
        assert_int_equal(pacer.spins, cases[i].after_many > 0);
        wake_from(&pacer, sched_getcpu() + 1);
        assert_int_equal(history_of(&pacer)->spin_ns, cases[i].restored);
        assert_true(pacer.spins);
        lfx_pacing_destroy(pacer.pacing);
    }
}

typedef struct pair {
    lfx_pacer crowded, other;
} pair;

static pair make_pair(lfx_wait wait, const char *text, int wakes_from_own_cpu)
{
    pair both;
    lfx_pacer_init(&both.crowded, make_pacing(wait, text));
    lfx_pacer_init(&both.other, both.crowded.pacing);
    for (int i = 0; i < wakes_from_own_cpu; i++)
        wake_from(&both.crowded, sched_getcpu());
    return both;
}

static void other_follows_a_stream(pair *both)
{
    finish_runs(&both->other, 20, LONG_RUN, INT32_MAX);
}

static bool takes_a_crowded_sleep(pair *both)
{
    uint64_t futex_waits = calls_made(FAULT_FUTEX);
    finish_runs(&both->crowded, 1, 1, 0);
    return calls_made(FAULT_FUTEX) > futex_waits;
}

TEST(only_an_adaptive_worker_that_keeps_preempting_its_waker_takes_a_crowded_sleep)
{
    static const struct {
        lfx_wait wait;
        const char *options;
        int wakes;
        bool then_from_elsewhere, sleeps;
    } cases[] = {
        {LFX_WAIT_ADAPTIVE, NULL, 2, false, true},
        {LFX_WAIT_ADAPTIVE, NULL, 1, false, false},
        {LFX_WAIT_ADAPTIVE, NULL, 2, true, false},
        {LFX_WAIT_ADAPTIVE, "crowded_sleep_ns=0", 2, false, false},
        {LFX_WAIT_ADAPTIVE, "crowded_wake_ns=0", 2, false, false},
        {LFX_WAIT_ADAPTIVE, "crowded_waits=0", 2, false, false},
        {LFX_WAIT_ADAPTIVE, "steady_delay_ns=64001", 2, false, false},
        {LFX_WAIT_PARK, NULL, 2, false, false},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        pair both = make_pair(cases[i].wait, cases[i].options, cases[i].wakes);
        if (cases[i].then_from_elsewhere)
            wake_from(&both.crowded, sched_getcpu() + 1);
        other_follows_a_stream(&both);
        assert_int_equal(takes_a_crowded_sleep(&both), cases[i].sleeps);
        lfx_pacing_destroy(both.other.pacing);
    }
}

/* As with requests and replies, or rounds of fork and join. */
TEST(a_worker_does_not_rely_on_another_that_is_merely_idle)
{
    pair both = make_pair(LFX_WAIT_ADAPTIVE, NULL, 2);
    finish_runs(&both.other, 20, LONG_RUN, 0);
    finish_runs(&both.other, 3, LONG_RUN, INT32_MAX);
    assert_false(takes_a_crowded_sleep(&both));
    lfx_pacing_destroy(both.other.pacing);
}

TEST(a_worker_relies_once_at_most_on_another_that_has_stopped_waiting)
{
    pair both = make_pair(LFX_WAIT_ADAPTIVE, NULL, 2);
    other_follows_a_stream(&both);
    assert_true(takes_a_crowded_sleep(&both));
    assert_false(takes_a_crowded_sleep(&both));
    lfx_pacing_destroy(both.other.pacing);
}

TEST(a_worker_does_not_rely_on_another_that_has_gone_to_sleep)
{
    pair both = make_pair(LFX_WAIT_ADAPTIVE, NULL, 2);
    other_follows_a_stream(&both);
    lfx_eventcount events;
    lfx_eventcount_init(&events);
    lfx_waiter other;
    lfx_waiter_begin(&other, &events, &both.other);
    while (atomic_load(&events.parks) == 0)
        lfx_waiter_step(&other, lfx_now_ns(), LFX_NEVER);
    lfx_waiter_end(&other);
    assert_false(takes_a_crowded_sleep(&both));
    lfx_pacing_destroy(both.other.pacing);
}

TEST(the_defaults_follow_the_number_of_cpus_and_yield_to_an_option)
{
    lfx_pacing *pacing;
    assert_int_equal(lfx_pacing_create(LFX_WAIT_ADAPTIVE, NULL, 1, &pacing, NULL), LFX_OK);
    assert_int_equal(pacing->options[MIN_SPIN_NS], 0);
    lfx_pacing_destroy(pacing);
    assert_int_equal(lfx_pacing_create(LFX_WAIT_ADAPTIVE, "min_spin_ns=7", 1, &pacing, NULL),
                     LFX_OK);
    assert_int_equal(pacing->options[MIN_SPIN_NS], 7);
    lfx_pacing_destroy(pacing);
}

static int stay_on_one_cpu(void **state)
{
    (void)state;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    return sched_setaffinity(0, sizeof here, &here);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            the_batching_delay_grows_with_a_stream_to_its_limit_and_shrinks_when_that_stops),
        cmocka_unit_test(only_adaptive_delays_a_poll_and_only_after_a_run),
        cmocka_unit_test(each_strategy_sleeps_when_it_says_that_it_does),
        cmocka_unit_test(nobody_is_woken_in_place_of_a_worker_that_delays_or_spins),
        cmocka_unit_test(a_spin_that_does_not_help_is_halved_down_to_its_minimum),
        cmocka_unit_test(
            only_an_adaptive_worker_that_keeps_preempting_its_waker_takes_a_crowded_sleep),
        cmocka_unit_test(a_worker_does_not_rely_on_another_that_is_merely_idle),
        cmocka_unit_test(a_worker_relies_once_at_most_on_another_that_has_stopped_waiting),
        cmocka_unit_test(a_worker_does_not_rely_on_another_that_has_gone_to_sleep),
        cmocka_unit_test(the_defaults_follow_the_number_of_cpus_and_yield_to_an_option),
    };
    return cmocka_run_group_tests(tests, stay_on_one_cpu, NULL);
}
