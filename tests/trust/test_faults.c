/* When the system refuses: the outcome is a status, no leak, and one fate for each task. */
#include "directed.h"

#include <inttypes.h>
#include <lfx/group.h>

enum { TASKS = 12 };

typedef struct counted_task {
    atomic_int fates;
    bool accepted;
    bool fatal;
} counted_task;

static void run_task(void *arg)
{
    counted_task *task = arg;
    count_up(&task->fates);
    if (task->fatal)
        pthread_exit(NULL);
}

static int call_task(void *arg, void **value)
{
    (void)value;
    run_task(arg);
    return 0;
}

static void drop_task(lfx_task task, void *context)
{
    if (task.arg != context)
        count_up(&((counted_task *)task.arg)->fates);
}

static bool accepted(lfx_status status)
{
    REQUIRE(status == LFX_OK || status == LFX_NO_MEMORY || status == LFX_NO_THREAD ||
            status == LFX_REJECTED || status == LFX_TIMEOUT);
    return status == LFX_OK;
}

static void submit_tasks(lfx_pool *pool, counted_task *tasks, lfx_future **future)
{
    tasks[0].accepted = accepted(lfx_submit(pool, call_task, &tasks[0], future));
    tasks[1].accepted = accepted(lfx_try_execute(pool, run_task, &tasks[1], 0));
    tasks[2].fatal = true;
    size_t count;
    accepted(lfx_execute_bulk(pool, (lfx_item[]){{run_task, &tasks[2]}, {run_task, &tasks[3]}}, 2,
                              &count));
    tasks[2].accepted = count > 0;
    tasks[3].accepted = count > 1;
    for (int i = 4; i < TASKS; i++)
        tasks[i].accepted = accepted(lfx_execute(pool, run_task, &tasks[i]));
}

/* A pool's whole life: a backlog over several segments, extra workers, a death and a resize. */
static void live_once(const lfx_queue *queue, size_t capacity)
{
    gate busy = {0};
    lfx_pool_config config = config_on(queue, 1, capacity);
    config.max_workers = 3;
    config.wait = LFX_WAIT_PARK;
    config.queue_options = has_option(queue, "segment") ? "segment=2" : NULL;
    config.context = &busy;
    config.on_drop = drop_task;
    lfx_pool *pool;
    if (!accepted(lfx_pool_create(&config, &pool))) {
        REQUIRE(!pool);
        return;
    }
    counted_task tasks[TASKS] = {0};
    lfx_future *future;
    accepted(lfx_execute(pool, wait_at_gate, &busy));
    submit_tasks(pool, tasks, &future);
    REQUIRE(lfx_set_core_workers(pool, 2) == LFX_OK);
    busy.open = true;
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);

    for (int i = 0; i < TASKS; i++)
        REQUIRE(tasks[i].fates == tasks[i].accepted);
    REQUIRE(tasks[0].accepted ? lfx_future_poll(future, NULL) != LFX_TIMEOUT : !future);
    lfx_future_release(future);
}

enum { CHILDREN = 3 };

static int run_child(void *arg)
{
    run_task(arg);
    return 0;
}

static int run_range(size_t begin, size_t end, void *arg)
{
    for (size_t i = begin; i < end; i++)
        run_task((counted_task *)arg + i);
    return 0;
}

/* For calls that may leave children out when they fail. */
static void check_children(lfx_status status, const counted_task *children)
{
    REQUIRE(status == LFX_OK || status == LFX_NO_MEMORY || status == LFX_CANCELLED);
    for (int i = 0; i < CHILDREN; i++)
        REQUIRE(children[i].fates == 1 || (children[i].fates == 0 && status != LFX_OK));
}

static void run_a_group(lfx_pool *pool)
{
    counted_task children[CHILDREN] = {0};
    lfx_group group = LFX_GROUP_INIT(pool);
    for (int i = 0; i < CHILDREN; i++)
        children[i].accepted = accepted(lfx_group_run(&group, run_child, &children[i]));
    check_children(lfx_group_wait(&group), children);
    for (int i = 0; i < CHILDREN; i++)
        REQUIRE(children[i].fates == children[i].accepted);
}

static void invoke_calls(lfx_pool *pool)
{
    counted_task children[CHILDREN] = {0};
    lfx_call calls[CHILDREN];
    lfx_future *futures[CHILDREN];
    for (int i = 0; i < CHILDREN; i++)
        calls[i] = (lfx_call){call_task, &children[i]};
    check_children(lfx_invoke_all(pool, calls, CHILDREN, LFX_FOREVER, futures), children);
    for (int i = 0; i < CHILDREN; i++) {
        REQUIRE(children[i].fates == (futures[i] != NULL));
        REQUIRE(!futures[i] || lfx_future_poll(futures[i], NULL) != LFX_TIMEOUT);
        lfx_future_release(futures[i]);
    }
}

static int use_groups(void *pool, void **value)
{
    (void)value;
    counted_task forks[CHILDREN] = {0}, indices[CHILDREN] = {0};
    run_a_group(pool);
    check_children(lfx_fork_join(pool, run_child, forks, sizeof *forks, CHILDREN, NULL), forks);
    check_children(lfx_parallel_for(pool, 0, CHILDREN, 1, run_range, indices, NULL), indices);
    invoke_calls(pool);
    return 0;
}

/* The first groups of a worker, of one that takes its children, and of another thread. */
static void live_with_groups(const lfx_queue *queue, size_t capacity)
{
    lfx_pool_config config = config_on(queue, 2, capacity);
    config.wait = LFX_WAIT_PARK;
    config.on_drop = drop_task;
    lfx_pool *pool;
    if (!accepted(lfx_pool_create(&config, &pool)))
        return;
    /* Without any worker, another thread's wait would last for as long as the outage. */
    lfx_future *future;
    if (accepted(lfx_prestart(pool, 1, NULL)) &&
        accepted(lfx_submit(pool, use_groups, pool, &future))) {
        REQUIRE(lfx_future_get(future, PATIENCE, NULL) == LFX_OK);
        lfx_future_release(future);
        use_groups(pool, NULL);
    }
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
}

typedef void life(const lfx_queue *queue, size_t capacity);

static void fail_each_call(fault kind, life *live, const lfx_queue *queue, size_t capacity,
                           uint64_t outage)
{
    for (uint64_t nth = 1;; nth++) {
        describe_case("queue %s, capacity %zd, %" PRIu64 " calls fail from number %" PRIu64,
                      queue->name, capacity, outage, nth);
        resources before = resources_held();
        uint64_t faults = faults_made(kind);
        fail_calls(kind, nth, nth + outage - 1);
        live(queue, capacity);
        stop_failing();
        REQUIRE(holds_only(before));
        if (faults_made(kind) == faults) {
            REQUIRE(nth > 1);
            return;
        }
    }
}

static void fail_on_every_queue(fault kind)
{
    FOR_EACH_QUEUE (queue) {
        bool both = (queue->flags & LFX_QUEUE_BOUNDED) && (queue->flags & LFX_QUEUE_UNBOUNDED);
        for (int unbounded = 0; unbounded <= both; unbounded++) {
            size_t capacity = unbounded ? LFX_UNBOUNDED : 6;
            fail_each_call(kind, live_once, queue, capacity, 1);
            fail_each_call(kind, live_once, queue, capacity, UINT32_MAX);
        }
    }
}

TEST(each_allocation_may_fail)
{
    fail_on_every_queue(FAULT_ALLOCATION);
}

TEST(each_thread_creation_may_fail)
{
    fail_on_every_queue(FAULT_THREAD);
}

/* One queue for each way that a pool has of holding one, and two that allocate as they grow. */
TEST(each_step_of_a_first_group_may_fail)
{
    static const char *const queues[] = {"default", "vyukov", "handoff",
                                         "delay",   "deque",  "linked"};
    for (size_t i = 0; i < LENGTH(queues); i++) {
        const lfx_queue *queue = lfx_queue_find(queues[i]);
        REQUIRE(queue);
        for (fault kind = FAULT_ALLOCATION; kind <= FAULT_THREAD; kind++) {
            fail_each_call(kind, live_with_groups, queue, 2, 1);
            fail_each_call(kind, live_with_groups, queue, 2, UINT32_MAX);
        }
    }
}

static int call_at_gate(void *arg, void **value)
{
    (void)value;
    wait_at_gate(arg);
    return 0;
}

#define REQUIRE_TO_LAST(duration, condition)                                                       \
    do {                                                                                           \
        int64_t began = lfx_now_ns();                                                              \
        REQUIRE(condition);                                                                        \
        REQUIRE(lfx_now_ns() - began >= (duration));                                               \
    } while (0)

TEST(no_wait_ends_early_when_every_futex_wait_does)
{
    const int64_t span = MILLISECOND;
    uint64_t faults = faults_made(FAULT_FUTEX);
    fail_calls(FAULT_FUTEX, 1, UINT64_MAX);
    FOR_EACH_QUEUE (queue) {
        outcome seen = {0};
        gate busy = {0};
        lfx_pool_config config = watched_config(queue, 1, 1, &seen);
        config.keep_alive_ns = PATIENCE;
        config.core_timeout = true;
        lfx_pool *pool = create_pool(&config);
        lfx_future *future;
        REQUIRE(lfx_submit(pool, call_at_gate, &busy, &future) == LFX_OK);
        int queued = execute_one(pool) == LFX_OK;

        REQUIRE_TO_LAST(span, lfx_sleep(span) == LFX_OK);
        REQUIRE_TO_LAST(span, lfx_future_get(future, span, NULL) == LFX_TIMEOUT);
        REQUIRE_TO_LAST(span, lfx_await_termination(pool, span) == LFX_TIMEOUT);
        if (config.capacity != LFX_UNBOUNDED)
            REQUIRE_TO_LAST(span, lfx_try_execute(pool, count_up, &seen.ran, span) == LFX_TIMEOUT);

        busy.open = true;
        REQUIRE(lfx_future_get(future, LFX_FOREVER, NULL) == LFX_OK);
        lfx_future_release(future);
        uint64_t parks = lfx_pool_stats(pool).parks;
        AWAIT(lfx_pool_stats(pool).parks > parks + 10);
        REQUIRE(lfx_pool_stats(pool).workers == 1);
        REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
        REQUIRE(seen.ran == queued);
    }
    stop_failing();
    REQUIRE(faults_made(FAULT_FUTEX) > faults);
}

TEST(a_pin_that_fails_is_reported_and_runs_nothing_unpinned)
{
    FOR_EACH_QUEUE (queue) {
        resources before = resources_held();
        outcome seen = {0};
        lfx_pool_config config = watched_config(queue, 1, 4, &seen);
        config.pin = "compact";
        lfx_pool *pool = create_pool(&config);
        fail_calls(FAULT_PIN, 1, 2);
        REQUIRE(execute_one(pool) == LFX_PIN_FAILED);
        REQUIRE(prestart_all(pool) == LFX_PIN_FAILED);
        lfx_stats stats = lfx_pool_stats(pool);
        REQUIRE(stats.workers == 0 && stats.queued == 0 && stats.start_failures == 2 &&
                stats.last_start_failure == LFX_PIN_FAILED);
        REQUIRE(execute_one(pool) == LFX_OK);
        REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
        REQUIRE(seen.ran == 1 && seen.dropped == 0 && holds_only(before));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(each_thread_creation_may_fail),
        cmocka_unit_test(each_step_of_a_first_group_may_fail),
        cmocka_unit_test(no_wait_ends_early_when_every_futex_wait_does),
        cmocka_unit_test(a_pin_that_fails_is_reported_and_runs_nothing_unpinned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
