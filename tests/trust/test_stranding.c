/*
 * A task is queued just as the pool falls below its core size, and the one other worker stays busy.
 * In either order of the two events it would have had a worker, so it must get one in a race too.
 */
#include "directed.h"

typedef struct scene {
    outcome seen;
    gate busy;
    lfx_pool *pool;
} scene;

static void begin_with_one_busy(scene *test, const lfx_queue *queue, int workers)
{
    *test = (scene){0};
    lfx_pool_config config = watched_config(queue, workers, 4, &test->seen);
    config.max_workers = 3;
    config.keep_alive_ns = 1;
    test->pool = create_idle_pool(&config);
    REQUIRE(lfx_execute(test->pool, wait_at_gate, &test->busy) == LFX_OK);
    AWAIT(test->busy.arrived == 1);
}

static void finish(scene *test)
{
    test->busy.open = true;
    REQUIRE(lfx_pool_destroy(test->pool) == LFX_OK);
}

static void await_retirements(scene *test)
{
    uint64_t ends = hits_counted() + (uint64_t)lfx_pool_stats(test->pool).idle;
    REQUIRE(lfx_set_core_timeout(test->pool, true) == LFX_OK);
    AWAIT(hits_counted() == ends);
}

/* The last thing that an ending worker does. */
#define WORKER_HAS_LEFT "shutdown.trying_termination"

TEST(a_worker_that_retires_as_a_task_arrives_is_replaced)
{
    FOR_EACH_QUEUE (queue) {
        scene test;
        begin_with_one_busy(&test, queue, 2);
        hold *leaving = hold_at(is_handoff(queue) ? "idle.withdrawing" : "idle.retiring");
        REQUIRE(lfx_set_core_timeout(test.pool, true) == LFX_OK);
        await_held(leaving);
        REQUIRE(execute_one(test.pool) == LFX_OK);
        release(leaving);
        AWAIT(test.seen.ran == 1);
        finish(&test);
    }
}

/* Holds a submitter that has seen all the core workers, and has yet to offer. */
static hold *hold_before_offer(call *submission, lfx_status (*submit)(lfx_pool *), lfx_pool *pool)
{
    hold *late = hold_at("execute.state_read");
    begin_call(submission, submit, pool);
    await_held(late);
    return late;
}

TEST(a_submitter_that_counted_a_worker_which_has_since_left_starts_another)
{
    FOR_EACH_QUEUE (queue) {
        scene test;
        begin_with_one_busy(&test, queue, 2);
        call submission;
        hold *late = hold_before_offer(&submission, execute_one, test.pool);
        count_hits_at(WORKER_HAS_LEFT);
        await_retirements(&test);
        release(late);
        REQUIRE(end_call(&submission) == LFX_OK);
        AWAIT(test.seen.ran == 1);
        finish(&test);
    }
}

static lfx_status execute_two_that_stay(lfx_pool *pool)
{
    scene *test = lfx_pool_context(pool);
    lfx_item item = {wait_at_gate, &test->busy};
    return lfx_execute_bulk(pool, (lfx_item[]){item, item}, 2, NULL);
}

TEST(each_task_of_a_bulk_submission_gets_such_a_worker)
{
    FOR_EACH_QUEUE (queue) {
        if (is_keyed(queue)) /* it takes them one at a time */
            continue;
        scene test;
        begin_with_one_busy(&test, queue, 3);
        call submission;
        hold *late = hold_before_offer(&submission, execute_two_that_stay, test.pool);
        count_hits_at(WORKER_HAS_LEFT);
        await_retirements(&test);
        release(late);
        REQUIRE(end_call(&submission) == LFX_OK);
        AWAIT(test.busy.arrived == 3);
        finish(&test);
    }
}

static lfx_status raise_core_size(lfx_pool *pool)
{
    return lfx_set_core_workers(pool, 2);
}

TEST(a_task_that_races_a_rise_of_the_core_size_gets_the_new_worker)
{
    FOR_EACH_QUEUE (queue) {
        for (int submitter_is_late = 0; submitter_is_late < 2; submitter_is_late++) {
            scene test;
            begin_with_one_busy(&test, queue, 1);
            call late_call;
            hold *late = hold_at(submitter_is_late ? "execute.state_read" : "settings.committing");
            begin_call(&late_call, submitter_is_late ? execute_one : raise_core_size, test.pool);
            await_held(late);
            /* The setter holds the pool's lock, which a handoff's submitter needs to add a worker.
             */
            call early_call;
            begin_call(&early_call, submitter_is_late ? raise_core_size : execute_one, test.pool);
            if (submitter_is_late || !is_handoff(queue))
                AWAIT(has_returned(&early_call));
            release(late);
            REQUIRE(end_call(&early_call) == LFX_OK && end_call(&late_call) == LFX_OK);
            AWAIT(test.seen.ran == 1);
            finish(&test);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_that_retires_as_a_task_arrives_is_replaced),
        cmocka_unit_test(a_submitter_that_counted_a_worker_which_has_since_left_starts_another),
        cmocka_unit_test(each_task_of_a_bulk_submission_gets_such_a_worker),
        cmocka_unit_test(a_task_that_races_a_rise_of_the_core_size_gets_the_new_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
