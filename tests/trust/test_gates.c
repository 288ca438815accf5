/* The pool's short path (src/pool/leasing.h): whatever an open gate leaves out still happens. */
#include "pool/leasing.h"

#include "leases.h"

/* One segment holds every task of a test, so that no lease ends before the test means it to. */
#define ONE_SEGMENT EAGER ",segment=4096"

enum { STREAM = 3 * LFX_CALLS_TO_OPEN_GATE };

typedef struct scene {
    outcome seen;
    lfx_pool_config config;
    lfx_pool *pool;
    int accepted;
    gate first, last;
} scene;

static void plan_scene(scene *at, int workers, size_t capacity)
{
    *at = (scene){0};
    at->config = watched_config(lfx_queue_find("default"), workers, capacity, &at->seen);
    at->config.queue_options = ONE_SEGMENT;
}

static void submit(scene *at, int tasks)
{
    for (int i = 0; i < tasks; i++)
        REQUIRE(execute_one(at->pool) == LFX_OK);
    at->accepted += tasks;
}

static void occupy(scene *at, gate *until)
{
    REQUIRE(lfx_execute(at->pool, wait_at_gate, until) == LFX_OK);
}

static bool is_open(const lfx_eventcount *events)
{
    return lfx_permit_state(lfx_permit_read(&events->gate)) == LFX_HELD;
}

/* The one worker stays at `first`, behind which there is a stream of tasks. */
static void begin_scene(scene *at)
{
    at->pool = create_pool(&at->config);
    occupy(at, &at->first);
    AWAIT(at->first.arrived);
    submit(at, STREAM);
}

/* The worker goes on to `last` without ever finding the queue empty. */
static void run_up_to_last(scene *at)
{
    occupy(at, &at->last);
    at->first.open = true;
    AWAIT(at->last.arrived);
}

static void end_scene(scene *at)
{
    at->first.open = at->last.open = true;
    REQUIRE(lfx_pool_destroy(at->pool) == LFX_OK);
    REQUIRE(at->seen.ran == at->accepted);
}

/* Nothing else wakes or starts a worker meanwhile. */
static void require_served(scene *at)
{
    submit(at, 1);
    AWAIT(at->seen.ran == at->accepted);
}

TEST(a_task_that_comes_at_any_step_of_a_workers_way_to_sleep_is_run)
{
    skip_without_leases();
    static const char *const points[] = {"idle.found_nothing",  "eventcount.joining",
                                         "permit.changing",     "permit.restarted",
                                         "eventcount.sleeping", NULL};
    static const lfx_wait waits[] = {LFX_WAIT_PARK, LFX_WAIT_ADAPTIVE};
    for (size_t i = 0; i < LENGTH(points) * LENGTH(waits); i++) {
        const char *point = points[i / LENGTH(waits)];
        describe_case("at %s, strategy %zu", point ? point : "its sleep", i % LENGTH(waits));
        scene at;
        plan_scene(&at, 1, LFX_UNBOUNDED);
        at.config.wait = waits[i % LENGTH(waits)];
        begin_scene(&at);
        run_up_to_last(&at);
        REQUIRE(is_open(&at.pool->idle));
        hold *on_its_way = hold_at(point ? point : "none");
        uint64_t parks = lfx_pool_stats(at.pool).parks;
        at.last.open = true;
        if (point)
            await_held(on_its_way);
        else
            AWAIT(lfx_pool_stats(at.pool).parks > parks);
        submit(&at, 1);
        release(on_its_way);
        AWAIT(at.seen.ran == at.accepted);
        end_scene(&at);
    }
}

static lfx_status open_gate_for_offers(lfx_pool *pool)
{
    lfx_open_gate_for_offers(pool);
    return LFX_OK;
}

TEST(a_gate_does_not_open_on_what_was_true_before_the_worker_slept)
{
    skip_without_leases();
    scene at;
    plan_scene(&at, 1, LFX_UNBOUNDED);
    begin_scene(&at);
    run_up_to_last(&at);
    lfx_gate_close(&at.pool->idle.gate);
    hold *decided = hold_at("gate.opening");
    call opening;
    begin_call(&opening, open_gate_for_offers, at.pool);
    await_held(decided);
    uint64_t parks = lfx_pool_stats(at.pool).parks;
    at.last.open = true;
    AWAIT(lfx_pool_stats(at.pool).parks > parks);
    release(decided);
    end_call(&opening);
    REQUIRE(!is_open(&at.pool->idle));

    lfx_open_gate_for_offers(at.pool);
    require_served(&at);
    end_scene(&at);
}

TEST(the_last_searcher_leaves_no_gate_open_on_a_sleeper)
{
    skip_without_leases();
    scene at;
    plan_scene(&at, 2, LFX_UNBOUNDED);
    at.config.wait = LFX_WAIT_ADAPTIVE;
    at.config.wait_options = "spin_ns=1000";
    at.pool = create_idle_pool(&at.config);
    AWAIT(lfx_pool_stats(at.pool).parks >= 2);
    hold *searching = hold_at("idle.polling");
    submit(&at, 1);
    await_held(searching);

    /* With a searcher about, the sleeper needs no wake-up. Here the test takes what it submits. */
    submit(&at, STREAM);
    pthread_mutex_lock(&at.pool->lock);
    for (lfx_item item; lfx_port_poll(&at.pool->port, &item);)
        item.fn(item.arg);
    pthread_mutex_unlock(&at.pool->lock);
    REQUIRE(is_open(&at.pool->idle));

    occupy(&at, &at.last);
    release(searching);
    AWAIT(at.last.arrived);
    require_served(&at);
    end_scene(&at);
}

TEST(a_task_after_the_last_worker_has_retired_starts_another)
{
    skip_without_leases();
    scene at;
    plan_scene(&at, 1, LFX_UNBOUNDED);
    at.config.core_workers = 0;
    at.config.keep_alive_ns = 0;
    at.config.wait = LFX_WAIT_YIELD; /* or its way to sleep would close the gate first */
    begin_scene(&at);
    REQUIRE(is_open(&at.pool->idle));
    hold *retired = hold_at("worker.ending"); /* its last look at the queue is still to come */
    at.first.open = true;
    await_held(retired);
    require_served(&at);
    release(retired);
    end_scene(&at);
}

TEST(a_task_after_the_core_size_has_risen_starts_a_worker)
{
    skip_without_leases();
    scene at;
    plan_scene(&at, 1, LFX_UNBOUNDED);
    at.config.max_workers = 2;
    begin_scene(&at);
    run_up_to_last(&at);
    REQUIRE(is_open(&at.pool->idle));
    REQUIRE(lfx_set_core_workers(at.pool, 2) == LFX_OK && lfx_pool_stats(at.pool).workers == 1);
    require_served(&at);
    end_scene(&at);
}

TEST(a_leased_poll_wakes_a_blocked_submitter)
{
    skip_without_leases();
    enum { CAPACITY = STREAM + 2 };
    scene at;
    plan_scene(&at, 1, CAPACITY);
    at.config.policy = LFX_BLOCK;
    begin_scene(&at);
    run_up_to_last(&at);
    REQUIRE(is_open(&at.pool->room));
    gate next = {0};
    occupy(&at, &next);
    submit(&at, CAPACITY - 1);
    uint64_t parks = lfx_pool_stats(at.pool).parks;
    call blocked;
    begin_call(&blocked, execute_one, at.pool);
    AWAIT(lfx_pool_stats(at.pool).parks > parks);

    at.last.open = true; /* the worker makes one poll, and stays at `next` */
    REQUIRE(end_call(&blocked) == LFX_OK);
    at.accepted++;
    next.open = true;
    end_scene(&at);
}

TEST(no_task_passes_a_gate_after_shutdown)
{
    skip_without_leases();
    for (int now = 0; now < 2; now++) {
        scene at;
        plan_scene(&at, 1, LFX_UNBOUNDED);
        begin_scene(&at);
        run_up_to_last(&at);
        REQUIRE(is_open(&at.pool->idle));
        REQUIRE((now ? shutdown_now(at.pool) : lfx_shutdown(at.pool)) == LFX_OK);
        REQUIRE(execute_one(at.pool) == LFX_REJECTED);
        lfx_open_gate_for_offers(at.pool);
        REQUIRE(execute_one(at.pool) == LFX_REJECTED);
        end_scene(&at);
    }
}

static void *submit_until_refused(void *arg)
{
    scene *at = arg;
    lfx_status status;
    /* With pauses, or the lease would run out before a shutdown could end. */
    while ((status = execute_one(at->pool)) == LFX_OK)
        if (++at->accepted % 32 == 0)
            nap(MICROSECOND);
    REQUIRE(status == LFX_REJECTED);
    return NULL;
}

static void count_as_run(lfx_task task, void *ran)
{
    (void)task;
    count_up(ran);
}

TEST(a_shutdown_in_the_middle_of_a_leased_stream_loses_no_task)
{
    skip_without_leases();
    for (int round = 0; round < 20; round++) {
        scene at;
        plan_scene(&at, 1, LFX_UNBOUNDED);
        at.config.wait = LFX_WAIT_YIELD;
        at.pool = create_idle_pool(&at.config);
        pthread_t submitter = start_thread(submit_until_refused, &at);
        AWAIT(is_open(&at.pool->idle));
        REQUIRE((round % 2 ? lfx_shutdown_now(at.pool, count_as_run, &at.seen.ran)
                           : lfx_shutdown(at.pool)) == LFX_OK);
        join_thread(submitter);
        end_scene(&at);
    }
}

static void *end_scene_after_last(void *arg)
{
    scene *at = arg;
    AWAIT(at->last.arrived);
    end_scene(at);
    return NULL;
}

/* The destroyer knows only that the last task has begun, and not that its submit has returned. */
TEST(a_lease_outlives_neither_its_pool_nor_a_turn_to_another)
{
    skip_without_leases();
    scene other;
    plan_scene(&other, 1, LFX_UNBOUNDED);
    begin_scene(&other);
    for (int round = 0; round < 20; round++) {
        scene at;
        plan_scene(&at, 1, LFX_UNBOUNDED);
        at.config.wait = LFX_WAIT_YIELD;
        begin_scene(&at);
        submit(&other, 1);
        submit(&at, 1);
        REQUIRE(is_open(&at.pool->idle) && lfx_pool_stats(at.pool).queued == STREAM + 1);
        pthread_t destroyer = start_thread(end_scene_after_last, &at);
        at.first.open = true;
        occupy(&at, &at.last);
        join_thread(destroyer);
    }
    end_scene(&other);
}

/* ---- Who is passed by */

static lfx_queue wrapped;
static atomic_int offers_seen, polls_seen;

static lfx_status counted_offer(void *queue, void *thread, lfx_item item, int64_t key)
{
    count_up(&offers_seen);
    return wrapped.offer(queue, thread, item, key);
}

static bool counted_poll(void *queue, void *thread, lfx_item *item)
{
    bool found = wrapped.poll(queue, thread, item);
    atomic_fetch_add(&polls_seen, found);
    return found;
}

enum { LONG_STREAM = 3000 };

/* The first task starts the worker, so LONG_STREAM go through the queue. */
static void run_long_stream(const lfx_queue *queue, const char *options)
{
    scene at;
    plan_scene(&at, 1, LONG_STREAM);
    at.config.queue = queue;
    at.config.queue_options = options;
    offers_seen = polls_seen = 0;
    count_hits_at("execute.offered");
    begin_scene(&at);
    submit(&at, LONG_STREAM - STREAM);
    at.first.open = true;
    AWAIT(at.seen.ran == at.accepted); /* after a shutdown, every poll goes the long way */
    end_scene(&at);
}

TEST(a_copy_that_replaces_offer_or_poll_sees_every_call)
{
    wrapped = *lfx_queue_find("default");
    lfx_queue copy = wrapped;
    copy.offer = counted_offer;
    run_long_stream(&copy, EAGER);
    assert_int_equal(offers_seen, LONG_STREAM);
    copy = wrapped;
    copy.poll = counted_poll;
    run_long_stream(&copy, EAGER);
    assert_int_equal(polls_seen, LONG_STREAM);
}

TEST(every_task_of_a_boxed_queue_goes_through_its_box)
{
    run_long_stream(lfx_queue_find("default"), EAGER ",boxed=on");
    assert_int_equal(hits_counted(), LONG_STREAM);
}

/* A preemption also sends a call the long way, so the limit is loose. */
static void require_few_calls(const lfx_queue *queue, const char *options)
{
    wrapped = *queue;
    lfx_leasing leasing = {wrapped.leasing->offset, counted_offer, counted_poll};
    lfx_queue copy = wrapped;
    copy.offer = counted_offer;
    copy.poll = counted_poll;
    copy.leasing = &leasing;
    run_long_stream(&copy, options);
    assert_in_range(offers_seen, 1, STREAM);
    assert_in_range(polls_seen, 1, STREAM);
}

TEST(a_pool_passes_by_the_calls_of_any_queue_that_grants_leases)
{
    skip_without_leases();
    require_few_calls(lfx_queue_find("default"), EAGER);
    require_few_calls(&lfx_queue_plugin, NULL); /* examples/leased_queue.c */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_that_comes_at_any_step_of_a_workers_way_to_sleep_is_run),
        cmocka_unit_test(a_gate_does_not_open_on_what_was_true_before_the_worker_slept),
        cmocka_unit_test(the_last_searcher_leaves_no_gate_open_on_a_sleeper),
        cmocka_unit_test(a_task_after_the_last_worker_has_retired_starts_another),
        cmocka_unit_test(a_task_after_the_core_size_has_risen_starts_a_worker),
        cmocka_unit_test(a_leased_poll_wakes_a_blocked_submitter),
        cmocka_unit_test(no_task_passes_a_gate_after_shutdown),
        cmocka_unit_test(a_shutdown_in_the_middle_of_a_leased_stream_loses_no_task),
        cmocka_unit_test(a_lease_outlives_neither_its_pool_nor_a_turn_to_another),
        cmocka_unit_test(a_copy_that_replaces_offer_or_poll_sees_every_call),
        cmocka_unit_test(every_task_of_a_boxed_queue_goes_through_its_box),
        cmocka_unit_test(a_pool_passes_by_the_calls_of_any_queue_that_grants_leases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
