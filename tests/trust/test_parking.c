/* Wake-ups that come just as a thread goes to sleep, or that another thread must pass on. */
#include "directed.h"

/* Brings an idle worker round its loop once more, and stops it at `point`. */
static hold *hold_idle_worker_at(const char *point, lfx_pool *pool)
{
    hold *breakpoint = hold_at(point);
    /* A worker that has just passed the point can miss the first wake. */
    for (int64_t since = lfx_now_ns(); !is_held(breakpoint); nap(MILLISECOND)) {
        REQUIRE(lfx_set_keep_alive(pool, 0) == LFX_OK);
        give_up_if_overdue(breakpoint, since);
    }
    return breakpoint;
}

TEST(an_offer_reaches_a_worker_at_each_step_towards_sleep)
{
    static const char *const points[] = {"idle.polling", "idle.found_nothing", "eventcount.joining",
                                         "eventcount.sleeping"};
    FOR_EACH_QUEUE (queue) {
        for (size_t i = 0; i < (is_handoff(queue) ? 1 : LENGTH(points)); i++) {
            outcome seen = {0};
            lfx_pool_config config = watched_config(queue, 1, 4, &seen);
            lfx_pool *pool = create_idle_pool(&config);
            hold *worker =
                hold_idle_worker_at(is_handoff(queue) ? "parker.sleeping" : points[i], pool);
            REQUIRE(execute_one(pool) == LFX_OK);
            release(worker);
            AWAIT(seen.ran == 1);
            REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
        }
    }
}

TEST(the_seal_reaches_a_worker_about_to_sleep)
{
    FOR_EACH_QUEUE (queue) {
        outcome seen = {0};
        lfx_pool_config config = watched_config(queue, 1, 4, &seen);
        lfx_pool *pool = create_idle_pool(&config);
        hold *worker = hold_idle_worker_at(
            is_handoff(queue) ? "parker.sleeping" : "eventcount.sleeping", pool);
        REQUIRE(lfx_shutdown(pool) == LFX_OK);
        release(worker);
        REQUIRE(lfx_await_termination(pool, PATIENCE) == LFX_OK);
        REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
    }
}

static lfx_pool *create_sleeping_pool(const lfx_queue *queue, int workers, outcome *seen)
{
    lfx_pool_config config = watched_config(queue, workers, 4, seen);
    lfx_pool *pool = create_idle_pool(&config);
    AWAIT(lfx_pool_stats(pool).parks >= (uint64_t)workers);
    return pool;
}

/* No task here ends before all have started, so each needs a worker of its own. */
TEST(a_worker_that_finds_a_task_passes_on_the_wakes_that_it_spared)
{
    FOR_EACH_QUEUE (queue) {
        if (is_handoff(queue))
            continue;
        outcome seen = {0};
        gate meeting = {0};
        lfx_pool *pool = create_sleeping_pool(queue, 3, &seen);
        hold *finder = hold_at("eventcount.leaving");
        REQUIRE(lfx_execute(pool, wait_at_gate, &meeting) == LFX_OK);
        /* A worker that was not yet asleep may take the task without passing the point. */
        AWAIT(is_held(finder) || meeting.arrived == 1);
        REQUIRE(lfx_execute(pool, wait_at_gate, &meeting) == LFX_OK);
        REQUIRE(lfx_execute(pool, wait_at_gate, &meeting) == LFX_OK);
        release(finder);
        AWAIT(meeting.arrived == 3);
        meeting.open = true;
        REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
    }
}

TEST(a_frozen_waker_stops_no_submitter_and_loses_no_wake)
{
    FOR_EACH_QUEUE (queue) {
        if (is_handoff(queue))
            continue;
        outcome seen = {0};
        gate meeting = {0};
        lfx_pool *pool = create_sleeping_pool(queue, 2, &seen);
        hold *waker = hold_at("eventcount.waking");
        call submission;
        begin_call(&submission, execute_one, pool);
        AWAIT(is_held(waker) || has_returned(&submission));
        REQUIRE(lfx_execute(pool, wait_at_gate, &meeting) == LFX_OK);
        REQUIRE(lfx_execute(pool, wait_at_gate, &meeting) == LFX_OK);
        release(waker);
        AWAIT(meeting.arrived == 2);
        meeting.open = true;
        REQUIRE(end_call(&submission) == LFX_OK && lfx_pool_destroy(pool) == LFX_OK);
        REQUIRE(seen.ran == 1);
    }
}

static lfx_status execute_three_at_once(lfx_pool *pool)
{
    lfx_item item = {count_up, &((outcome *)lfx_pool_context(pool))->ran};
    return lfx_execute_bulk(pool, (lfx_item[]){item, item, item}, 3, NULL);
}

/* Each wake-up decision begins at "execute.offered". The statistics show a wake made elsewhere. */
TEST(a_bulk_submit_that_goes_straight_to_the_queue_makes_one_wake_up_decision)
{
    FOR_EACH_QUEUE (queue) {
        if (is_handoff(queue) || is_keyed(queue))
            continue;
        outcome seen = {0};
        lfx_pool *pool = create_sleeping_pool(queue, 1, &seen);
        uint64_t wakeups = lfx_pool_stats(pool).wakeups;
        hold *first = hold_at("execute.offered");
        call submission;
        begin_call(&submission, execute_three_at_once, pool);
        await_held(first);
        REQUIRE(lfx_pool_stats(pool).wakeups == wakeups);

        hold *second = hold_at("execute.offered");
        release(first);
        AWAIT(is_held(second) || has_returned(&submission));
        REQUIRE(!is_held(second));
        release(second);
        REQUIRE(end_call(&submission) == LFX_OK);
        AWAIT(seen.ran == 3);
        REQUIRE(lfx_pool_stats(pool).wakeups <= wakeups + 1);
        REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
    }
}

static lfx_pool *create_blocking_pool(const lfx_queue *queue, outcome *seen)
{
    lfx_pool_config config = watched_config(queue, 1, 1, seen);
    config.policy = LFX_BLOCK;
    return create_pool(&config);
}

static bool can_be_full(const lfx_queue *queue)
{
    return is_handoff(queue) || (queue->flags & LFX_QUEUE_BOUNDED);
}

static void block_then_change(const lfx_queue *queue, const char *point, bool shuts_down)
{
    outcome seen = {0};
    gate busy = {0};
    lfx_pool *pool = create_blocking_pool(queue, &seen);
    REQUIRE(lfx_execute(pool, wait_at_gate, &busy) == LFX_OK);
    int queued = !is_handoff(queue);
    REQUIRE(!queued || execute_one(pool) == LFX_OK);
    hold *submitter = hold_at(point);
    call submission;
    begin_call(&submission, execute_one, pool);
    await_held(submitter);

    if (shuts_down) {
        REQUIRE(lfx_shutdown(pool) == LFX_OK);
    } else {
        busy.open = true;
        AWAIT(lfx_pool_stats(pool).waiting == 1);
    }
    release(submitter);
    REQUIRE(end_call(&submission) == (shuts_down ? LFX_REJECTED : LFX_OK));
    busy.open = true;
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
    REQUIRE(seen.ran == queued + !shuts_down);
}

TEST(room_and_shutdown_reach_a_submitter_about_to_sleep)
{
    FOR_EACH_QUEUE (queue) {
        for (int shuts_down = 0; shuts_down < 2 && can_be_full(queue); shuts_down++) {
            block_then_change(queue, "eventcount.joining", shuts_down);
            block_then_change(queue, "eventcount.sleeping", shuts_down);
        }
    }
}

TEST(taking_a_task_wakes_a_blocked_submitter_before_that_task_ends)
{
    FOR_EACH_QUEUE (queue) {
        if (!(queue->flags & LFX_QUEUE_BOUNDED))
            continue;
        outcome seen = {0};
        gate first = {0}, second = {0};
        lfx_pool *pool = create_blocking_pool(queue, &seen);
        REQUIRE(lfx_execute(pool, wait_at_gate, &first) == LFX_OK);
        REQUIRE(lfx_execute(pool, wait_at_gate, &second) == LFX_OK);
        call submission;
        begin_call(&submission, execute_one, pool);
        AWAIT(lfx_pool_stats(pool).parks > 0);
        first.open = true;
        REQUIRE(end_call(&submission) == LFX_OK);
        second.open = true;
        REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
        REQUIRE(seen.ran == 1);
    }
}

TEST(a_blocked_submitter_outlasts_the_failure_of_another_threads_start)
{
    FOR_EACH_QUEUE (queue) {
        if (!can_be_full(queue))
            continue;
        outcome seen = {0};
        lfx_pool *pool = create_blocking_pool(queue, &seen);
        hold *starting = hold_at("start.reserved");
        call start, submission;
        begin_call(&start, prestart_all, pool);
        await_held(starting);
        int queued = !is_handoff(queue);
        REQUIRE(!queued || execute_one(pool) == LFX_OK);
        begin_call(&submission, execute_one, pool);
        AWAIT(lfx_pool_stats(pool).parks > 0);

        fail_calls(FAULT_THREAD, 1, 1);
        release(starting);
        REQUIRE(end_call(&start) == LFX_NO_THREAD);
        REQUIRE(end_call(&submission) == LFX_OK);
        AWAIT(seen.ran == queued + 1);
        REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
    }
}

static int64_t only_counting_is_due(lfx_task task, void *context)
{
    (void)context;
    return lfx_now_ns() + (task.fn == count_up ? MILLISECOND : 10 * PATIENCE);
}

TEST(an_earlier_task_moves_the_alarm_of_a_worker_about_to_sleep)
{
    outcome seen = {0};
    gate never = {0};
    lfx_pool_config config = watched_config(lfx_queue_find("delay"), 1, LFX_UNBOUNDED, &seen);
    config.key = only_counting_is_due;
    lfx_pool *pool = create_idle_pool(&config);
    AWAIT(lfx_pool_stats(pool).parks > 0);
    hold *timekeeper = hold_at("eventcount.sleeping");
    REQUIRE(lfx_execute(pool, wait_at_gate, &never) == LFX_OK);
    await_held(timekeeper);
    REQUIRE(execute_one(pool) == LFX_OK);
    release(timekeeper);
    AWAIT(seen.ran == 1);
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
    REQUIRE(seen.dropped == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_offer_reaches_a_worker_at_each_step_towards_sleep),
        cmocka_unit_test(the_seal_reaches_a_worker_about_to_sleep),
        cmocka_unit_test(a_worker_that_finds_a_task_passes_on_the_wakes_that_it_spared),
        cmocka_unit_test(a_frozen_waker_stops_no_submitter_and_loses_no_wake),
        cmocka_unit_test(a_bulk_submit_that_goes_straight_to_the_queue_makes_one_wake_up_decision),
        cmocka_unit_test(room_and_shutdown_reach_a_submitter_about_to_sleep),
        cmocka_unit_test(taking_a_task_wakes_a_blocked_submitter_before_that_task_ends),
        cmocka_unit_test(a_blocked_submitter_outlasts_the_failure_of_another_threads_start),
        cmocka_unit_test(an_earlier_task_moves_the_alarm_of_a_worker_about_to_sleep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
