/* What is built on groups: the parallel for, invokeAll and invokeAny. */
#include "group_support.h"

#include <errno.h>

static lfx_pool *pool;

struct coverage {
    struct job job; /* for a keyed pool */
    size_t first, longest, failing;
    atomic_int ranges;
    unsigned char visits[1000];
};

static int visit(size_t begin, size_t end, void *arg)
{
    struct coverage *coverage = arg;
    expect(begin < end && end - begin <= coverage->longest);
    coverage->ranges++;
    for (size_t i = begin; i < end; i++)
        coverage->visits[i - coverage->first]++;
    return begin <= coverage->failing && coverage->failing < end ? ERANGE : 0;
}

static int assert_covers(size_t first, size_t count, size_t grain)
{
    struct coverage coverage = {
        .first = first, .longest = grain ? grain : count, .failing = SIZE_MAX};
    assert_ok(lfx_parallel_for(pool, first, first + count, grain, visit, &coverage, NULL));
    for (size_t i = 0; i < LENGTH(coverage.visits); i++)
        assert_int_equal(coverage.visits[i], i < count);
    return coverage.ranges;
}

TEST(a_loop_visits_each_index_once_on_every_queue)
{
    const lfx_queue *queue;
    FOR_EACH_QUEUE (queue) {
        lfx_pool_config config = group_config(queue, 3, 2);
        pool = create(&config);
        assert_int_equal(assert_covers(5, 0, 1), 0);
        assert_int_equal(assert_covers(5, 1, 0), 1);
        assert_int_equal(assert_covers(0, 1000, 1), 1000);
        assert_in_range(assert_covers(SIZE_MAX - 997, 997, 7), 143, 285);
        assert_in_range(assert_covers(3, 1000, 0), 3 * 8, 3 * 16);
        assert_ok(lfx_pool_destroy(pool));
    }
    assert_expectations();
}

static void refuse_drop(lfx_task task, void *context)
{
    (void)task, (void)context;
    expect(false);
}

TEST(an_error_ends_a_loop_early_and_drops_nothing_of_the_users)
{
    lfx_pool_config config = lfx_single();
    config.on_drop = refuse_drop;
    pool = create(&config);
    struct coverage coverage = {.longest = 1, .failing = 300};
    int error;
    assert_int_equal(lfx_parallel_for(pool, 0, 1000, 1, visit, &coverage, &error), LFX_FAILED);
    assert_int_equal(error, ERANGE);
    assert_int_equal(coverage.ranges, 301); /* one worker goes in order */
    assert_int_equal(lfx_parallel_for(pool, 2, 1, 1, visit, &coverage, &error), LFX_INVALID);
    assert_int_equal(error, 0);
    assert_int_equal(lfx_parallel_for(pool, 1, 2, 1, NULL, NULL, NULL), LFX_INVALID);
    assert_int_equal(lfx_parallel_for(NULL, 1, 2, 1, visit, NULL, NULL), LFX_INVALID);
    assert_ok(lfx_shutdown(pool));
    assert_int_equal(lfx_parallel_for(pool, 1, 2, 1, visit, NULL, NULL), LFX_REJECTED);
    assert_ok(lfx_pool_destroy(pool));
    assert_expectations();
}

static int count_cells(size_t begin, size_t end, void *cells)
{
    *(atomic_int *)cells += (int)(end - begin);
    return 0;
}

static int count_rows(size_t begin, size_t end, void *cells)
{
    return lfx_parallel_for(pool, 0, 100 * (end - begin), 3, count_cells, cells, NULL);
}

TEST(loops_nest_and_a_cached_pool_starts_no_more_threads_than_cpus)
{
    lfx_pool_config config = lfx_cached();
    pool = create(&config);
    atomic_int cells = 0;
    assert_ok(lfx_parallel_for(pool, 0, 200, 1, count_rows, &cells, NULL));
    assert_int_equal(cells, 200 * 100);
    cpu_set_t cpus;
    assert_int_equal(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    assert_in_range(lfx_pool_stats(pool).largest, CPU_COUNT(&cpus) > 1 ? 2 : 1, CPU_COUNT(&cpus));
    assert_ok(lfx_pool_destroy(pool));
}

static atomic_int sleeping;

static int refuse(void *arg, void **value)
{
    (void)arg, (void)value;
    return EPERM;
}

static int sleep_until_interrupted(void *arg, void **value)
{
    (void)arg, (void)value;
    sleeping++;
    lfx_sleep(LFX_FOREVER);
    sleeping--;
    return EINTR;
}

static int succeed_beside_a_sleeper(void *arg, void **value)
{
    await_count(&sleeping, 1);
    *value = arg;
    return 0;
}

/* One letter for each future's end, and releases them. */
static const char *ends_of(lfx_future **futures, size_t count)
{
    static _Thread_local char text[16];
    for (size_t i = 0; i < count; i++) {
        lfx_status status = lfx_future_poll(futures[i], NULL);
        text[i] = (char)(!futures[i]               ? '-'
                         : status == LFX_OK        ? 'o'
                         : status == LFX_FAILED    ? 'f'
                         : status == LFX_CANCELLED ? 'c'
                                                   : '?');
        lfx_future_release(futures[i]);
    }
    text[count] = '\0';
    return text;
}

#define expect_ends(futures, text) expect(strcmp(ends_of(futures, strlen(text)), text) == 0)

static int invoke_all_and_any(void *unused)
{
    (void)unused;
    struct job job = {0};
    lfx_call calls[] = {{refuse, &job}, {call_job, &job}, {refuse, &job}};
    lfx_future *futures[3];
    void *value = NULL;
    size_t winner = 0;
    expect(lfx_invoke_all(pool, calls, 3, LFX_FOREVER, futures) == LFX_OK);
    expect(lfx_future_poll(futures[1], &value) == LFX_OK && value == &job);
    expect(lfx_future_error(futures[2]) == EPERM);
    expect_ends(futures, "fof");
    expect(lfx_invoke_any(pool, calls, 3, HOUR, futures, &winner) == LFX_OK && winner == 1);
    expect(ends_of(futures, 3)[1] == 'o' && job.runs == 2);
    calls[1].fn = refuse;
    expect(lfx_invoke_any(pool, calls, 3, LFX_FOREVER, futures, NULL) == LFX_FAILED);
    expect_ends(futures, "fff");
    return 0;
}

TEST(invocations_finish_on_every_queue_also_from_its_only_worker)
{
    const lfx_queue *queue;
    FOR_EACH_QUEUE (queue) {
        lfx_pool_config config = group_config(queue, 1, 1);
        pool = create(&config);
        invoke_all_and_any(NULL);
        assert_ok(run_root(pool, invoke_all_and_any, &(struct job){0}));
        assert_ok(lfx_pool_destroy(pool));
        assert_expectations();
    }
}

static int race_a_sleeper(void *unused)
{
    for (size_t first = 0; first < 2; first++) {
        lfx_call calls[2] = {{sleep_until_interrupted, NULL}, {sleep_until_interrupted, NULL}};
        calls[first].fn = succeed_beside_a_sleeper;
        lfx_future *futures[2];
        size_t winner = 2;
        expect(lfx_invoke_any(pool, calls, 2, LFX_FOREVER, futures, &winner) == LFX_OK);
        expect(winner == first && sleeping == 0);
        expect_ends(futures, first ? "co" : "oc");
    }
    return unused != NULL;
}

TEST(the_first_success_interrupts_the_others_and_waits_for_them)
{
    pool = default_pool(2);
    race_a_sleeper(NULL);
    assert_ok(run_root(pool, race_a_sleeper, NULL));
    assert_ok(lfx_pool_destroy(pool));
    assert_expectations();
}

static int succeed_beside_all(void *sleepers, void **value)
{
    await_count(&sleeping, *(int *)sleepers);
    *value = NULL;
    return 0;
}

static int race_more_sleepers_than_cpus(void *unused)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    int sleepers = CPU_COUNT(&cpus) < 14 ? CPU_COUNT(&cpus) + 1 : 14;
    lfx_call calls[15];
    lfx_future *futures[15];
    for (int i = 0; i <= sleepers; i++)
        calls[i] = (lfx_call){i == 1 ? succeed_beside_all : sleep_until_interrupted, &sleepers};
    expect(lfx_invoke_any(pool, calls, (size_t)sleepers + 1, PATIENCE, futures, NULL) == LFX_OK);
    ends_of(futures, (size_t)sleepers + 1);
    return unused != NULL;
}

static int end_thread(void *arg, void **value)
{
    (void)value;
    pthread_exit(arg);
}

TEST(calls_get_threads_as_tasks_do_and_one_that_ends_its_thread_fails_alone)
{
    lfx_pool_config config = lfx_cached();
    pool = create(&config);
    assert_ok(run_root(pool, race_more_sleepers_than_cpus, NULL));
    assert_ok(lfx_pool_destroy(pool));
    pool = default_pool(1);
    lfx_call calls[] = {{end_thread, NULL}, {call_job, &(struct job){0}}};
    lfx_future *futures[2];
    assert_ok(lfx_invoke_all(pool, calls, 2, LFX_FOREVER, futures));
    assert_int_equal(lfx_future_error(futures[0]), LFX_ERROR_THREAD_DIED);
    assert_string_equal(ends_of(futures, 2), "fo");
    assert_ok(lfx_pool_destroy(pool));
    assert_expectations();
}

static int time_out(void *unused)
{
    struct job job = {0};
    lfx_call calls[] = {
        {sleep_until_interrupted, NULL}, {call_job, &job}, {sleep_until_interrupted, NULL}};
    lfx_future *futures[3];
    expect(lfx_invoke_all(pool, calls, 3, 2 * MILLISECOND, futures) == LFX_TIMEOUT);
    expect_ends(futures, "ccc");
    expect(lfx_invoke_any(pool, calls, 3, 2 * MILLISECOND, futures, NULL) == LFX_TIMEOUT);
    expect_ends(futures, "ccc");
    expect(lfx_invoke_all(pool, calls, 1, 2 * MILLISECOND, futures) == LFX_TIMEOUT);
    expect_ends(futures, "c");
    expect(sleeping == 0 && job.runs == 0 && job.drops == 2 && !lfx_interrupted());
    return unused != NULL;
}

TEST(a_timeout_interrupts_even_a_call_that_the_waiter_itself_runs)
{
    pool = default_pool(1);
    time_out(NULL);
    assert_ok(run_root(pool, time_out, NULL));
    assert_ok(lfx_pool_destroy(pool));
    assert_expectations();
}

TEST(a_call_that_is_never_accepted_has_no_future_and_no_fate)
{
    lfx_pool_config config = group_config(lfx_queue_find("default"), 1, 1);
    pool = create(&config);
    struct gate gate = {0};
    struct job jobs[3] = {0};
    occupy(pool, &jobs[2], &gate);
    lfx_call calls[] = {{call_job, &jobs[0]}, {call_job, &jobs[1]}, {NULL, NULL}};
    lfx_future *futures[3];
    assert_int_equal(lfx_invoke_all(pool, calls, 2, MILLISECOND, futures), LFX_TIMEOUT);
    assert_string_equal(ends_of(futures, 2), "c-");
    assert_int_equal(lfx_invoke_all(pool, calls, 3, HOUR, futures), LFX_INVALID);
    assert_string_equal(ends_of(futures, 3), "---");
    assert_int_equal(lfx_invoke_all(pool, calls, 2, -1, futures), LFX_INVALID);
    assert_int_equal(lfx_invoke_all(pool, NULL, 2, HOUR, futures), LFX_INVALID);
    assert_int_equal(lfx_invoke_all(pool, calls, 2, HOUR, NULL), LFX_INVALID);
    assert_int_equal(lfx_invoke_any(pool, calls, 0, HOUR, futures, NULL), LFX_INVALID);
    assert_ok(lfx_invoke_all(pool, NULL, 0, HOUR, NULL));
    assert_ok(lfx_shutdown(pool));
    assert_int_equal(lfx_invoke_any(pool, calls, 2, HOUR, futures, NULL), LFX_REJECTED);
    assert_string_equal(ends_of(futures, 2), "--");
    gate.open = true;
    assert_ok(lfx_pool_destroy(pool));
    assert_true(jobs[0].drops == 1 && jobs[0].runs + jobs[1].runs + jobs[1].drops == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_visits_each_index_once_on_every_queue),
        cmocka_unit_test(an_error_ends_a_loop_early_and_drops_nothing_of_the_users),
        cmocka_unit_test(loops_nest_and_a_cached_pool_starts_no_more_threads_than_cpus),
        cmocka_unit_test(invocations_finish_on_every_queue_also_from_its_only_worker),
        cmocka_unit_test(the_first_success_interrupts_the_others_and_waits_for_them),
        cmocka_unit_test(calls_get_threads_as_tasks_do_and_one_that_ends_its_thread_fails_alone),
        cmocka_unit_test(a_timeout_interrupts_even_a_call_that_the_waiter_itself_runs),
        cmocka_unit_test(a_call_that_is_never_accepted_has_no_future_and_no_fate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
