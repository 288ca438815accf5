/* A timeline changes nothing that a program sees, and puts time where it was spent. */
#include <lfx/lfx.h>

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include <cmocka.h>

enum { MS = 1000000, TASKS = 600 };

/* With a sample each nanosecond, every task is one. */
static lfx_timeline *new_timeline(size_t max_bytes)
{
    lfx_timeline_config config = {sizeof config, max_bytes, 1};
    lfx_timeline *timeline;
    assert_int_equal(lfx_timeline_create(&config, &timeline, NULL), LFX_OK);
    return timeline;
}

static lfx_timeline *started_timeline(size_t max_bytes)
{
    lfx_timeline *timeline = new_timeline(max_bytes);
    assert_int_equal(lfx_timeline_start(timeline), LFX_OK);
    return timeline;
}

static lfx_pool *traced_pool(lfx_pool_config *config)
{
    config->timeline = started_timeline(1 << 20);
    lfx_pool *pool;
    assert_int_equal(lfx_pool_create(config, &pool), LFX_OK);
    return pool;
}

static lfx_timeline_summary summary_of(const lfx_timeline *timeline)
{
    lfx_timeline_summary summary = {.struct_size = sizeof summary};
    assert_int_equal(lfx_timeline_summarize(timeline, &summary), LFX_OK);
    return summary;
}

static lfx_timeline_summary finish(lfx_pool *pool, lfx_timeline *timeline)
{
    assert_int_equal(lfx_pool_destroy(pool), LFX_OK);
    assert_int_equal(lfx_timeline_stop(timeline), LFX_OK);
    return summary_of(timeline);
}

static void nap(void *ns)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)(uintptr_t)ns}, NULL);
}

static atomic_int fates[TASKS], strangers;

static void count(void *fate)
{
    atomic_fetch_add((atomic_int *)fate, 1);
}

static void inspect(lfx_task task, void *context)
{
    (void)context;
    strangers += task.fn != count;
}

static int64_t inspect_key(lfx_task task, void *context)
{
    inspect(task, context);
    return 0;
}

static void inspect_and_count(lfx_task task, void *context)
{
    inspect(task, context);
    count(task.arg);
}

static void submit_in_every_way(lfx_pool *pool)
{
    for (int i = 0; i < TASKS; i += 4) {
        lfx_item pair[] = {{count, &fates[i]}, {count, &fates[i + 1]}};
        assert_int_equal(lfx_execute_bulk(pool, pair, 2, NULL), LFX_OK);
        assert_int_equal(lfx_execute(pool, count, &fates[i + 2]), LFX_OK);
        assert_int_equal(lfx_try_execute(pool, count, &fates[i + 3], LFX_FOREVER), LFX_OK);
    }
}

static void assert_one_fate_each(void)
{
    assert_int_equal(strangers, 0);
    for (int i = 0; i < TASKS; i++)
        assert_int_equal(atomic_exchange(&fates[i], 0), 1);
}

static void every_queue_gives_each_task_one_fate_and_callbacks_see_it_as_submitted(void **state)
{
    (void)state;
    const lfx_policy policies[] = {LFX_BLOCK, LFX_CALLER_RUNS, LFX_DISCARD_OLDEST};
    const lfx_queue *queue;
    for (size_t index = 0; (queue = lfx_queue_at(index)); index++) {
        bool handoff = queue->order == LFX_ORDER_HANDOFF;
        for (int policy = 0; policy < (handoff ? 2 : 3); policy++) {
            lfx_pool_config config = lfx_fixed(2);
            config.queue = queue;
            config.capacity = handoff ? 0 : queue->flags & LFX_QUEUE_BOUNDED ? 7 : LFX_UNBOUNDED;
            config.policy = policies[policy];
            config.before_task = policy ? inspect : NULL;
            config.on_drop = inspect_and_count;
            config.key = lfx_order_is_keyed(queue->order) ? inspect_key : NULL;
            lfx_pool *pool = traced_pool(&config);
            submit_in_every_way(pool);
            lfx_shutdown_now(pool, inspect_and_count, NULL);
            assert_true(finish(pool, config.timeline).sampled_tasks > 0);
            assert_one_fate_each();
            lfx_timeline_destroy(config.timeline);
        }
    }
}

static void run_in_order(void *number)
{
    static uintptr_t next;
    strangers += (uintptr_t)number != next++;
}

static void a_full_timeline_keeps_the_order_and_says_what_it_dropped(void **state)
{
    (void)state;
    enum { MANY = 20000 };
    lfx_pool_config config = lfx_single();
    config.timeline = started_timeline(64 << 10);
    lfx_pool *pool;
    assert_int_equal(lfx_pool_create(&config, &pool), LFX_OK);
    for (uintptr_t i = 0; i < MANY; i++)
        assert_int_equal(lfx_execute(pool, run_in_order, (void *)i), LFX_OK);
    lfx_timeline_summary summary = finish(pool, config.timeline);
    assert_int_equal(strangers, 0);
    assert_int_equal(summary.sampled_tasks + summary.dropped_tasks, MANY);
    assert_true(summary.dropped_tasks > 0 && summary.dropped_events > 0);
    lfx_timeline_destroy(config.timeline);
}

static lfx_latency_split median_of(lfx_timeline *timeline)
{
    lfx_latency_split split;
    assert_int_equal(lfx_timeline_latency(timeline, 0.5, &split), LFX_OK);
    assert_true(split.tasks > 0);
    return split;
}

/* Lower bounds only: a busy machine makes every part longer. */
static void a_wait_for_room_counts_as_submitting_and_a_backlog_as_queued(void **state)
{
    (void)state;
    for (int bounded = 0; bounded < 2; bounded++) {
        lfx_pool_config config = lfx_single();
        config.capacity = bounded ? 1 : LFX_UNBOUNDED;
        config.policy = LFX_BLOCK;
        lfx_pool *pool = traced_pool(&config);
        for (int i = 0; i < 30; i++)
            assert_int_equal(lfx_execute(pool, nap, (void *)(4 * MS)), LFX_OK);
        while (lfx_pool_stats(pool).completed < 30)
            nap((void *)MS);
        lfx_timeline_stop(config.timeline); /* first, since the destroy parks this thread too */
        lfx_pool_destroy(pool);
        lfx_timeline_summary summary = summary_of(config.timeline);
        lfx_latency_split median = median_of(config.timeline);
        assert_true(median.running_ns > 3.9 * MS && summary.workers.running_ns > 100 * MS);
        if (bounded)
            assert_true(median.submitting_ns > 0 && summary.submitters.parked_ns > 0);
        else
            assert_true(median.queued_ns > median.submitting_ns &&
                        summary.submitters.parked_ns == 0);
        lfx_timeline_destroy(config.timeline);
    }
}

static int nap_as_child(void *ns)
{
    nap(ns);
    return 0;
}

static void a_wait_for_a_group_is_seen(void **state)
{
    (void)state;
    lfx_pool_config config = lfx_single();
    lfx_pool *pool = traced_pool(&config);
    lfx_group group = LFX_GROUP_INIT(pool);
    for (int i = 0; i < 10; i++)
        lfx_group_run(&group, nap_as_child, (void *)(5 * MS));
    assert_int_equal(lfx_group_wait(&group), LFX_OK);
    lfx_time_split owner = finish(pool, config.timeline).submitters;
    assert_true(owner.spinning_ns > 0 && owner.parked_ns > 0);
    lfx_timeline_destroy(config.timeline);
}

static void an_idle_worker_is_parked_and_its_tasks_wait_for_a_wake_up(void **state)
{
    (void)state;
    for (int handoff = 0; handoff < 2; handoff++) {
        lfx_pool_config config = handoff ? lfx_cached() : lfx_single();
        config.max_workers = 1;
        config.policy = LFX_BLOCK;
        config.wait = LFX_WAIT_PARK;
        lfx_pool *pool = traced_pool(&config);
        for (int i = 0; i < 40; i++) {
            assert_int_equal(lfx_execute(pool, nap, NULL), LFX_OK);
            while (lfx_pool_stats(pool).completed <= (uint64_t)i)
                sched_yield();
            nap((void *)MS);
        }
        lfx_counters counters;
        assert_int_equal(lfx_pool_read_counters(pool, &counters), LFX_OK);
        lfx_timeline_summary summary = finish(pool, config.timeline);
        assert_true(counters.parks > 0 && counters.wakeups > 0);
        assert_true(summary.workers.parked_ns > 0 && summary.workers.waking_ns > 0);
        assert_true(summary.submitters.signalling_ns > 0);
        assert_true(median_of(config.timeline).waking_ns > 0);
        lfx_timeline_destroy(config.timeline);
    }
}

static void await_parks(lfx_pool *pool, uint64_t parks)
{
    lfx_counters counters;
    while (lfx_pool_read_counters(pool, &counters) == LFX_OK && counters.parks < parks)
        nap((void *)MS);
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void *shut_down(void *pool)
{
    lfx_shutdown(pool);
    return NULL;
}

/* Workers share a futex, and the wake that ends a sleep may be one that the timeline cannot see. */
static void a_worker_is_not_waking_since_the_call_that_woke_another(void **state)
{
    (void)state;
    for (int stops_first = 0; stops_first < 2; stops_first++) {
        lfx_pool_config config = lfx_fixed(2);
        config.wait = LFX_WAIT_PARK;
        config.timeline = new_timeline(1 << 20);
        lfx_pool *pool;
        assert_int_equal(lfx_pool_create(&config, &pool), LFX_OK);
        for (int i = 0; i < 2; i++)
            assert_int_equal(lfx_execute(pool, nap, NULL), LFX_OK);
        await_parks(pool, 2);
        int64_t began = now_ns();
        lfx_timeline_start(config.timeline);
        assert_int_equal(lfx_execute(pool, nap, NULL), LFX_OK);
        while (lfx_pool_stats(pool).completed < 3)
            nap((void *)MS);
        await_parks(pool, 3);
        int64_t quiet_from = now_ns();
        nap((void *)(40 * MS));
        int64_t quiet_ns = now_ns() - quiet_from;
        if (stops_first)
            lfx_timeline_stop(config.timeline);
        pthread_t stranger;
        pthread_create(&stranger, NULL, shut_down, pool);
        pthread_join(stranger, NULL);
        lfx_pool_destroy(pool);
        lfx_timeline_stop(config.timeline);
        double waking_ns = summary_of(config.timeline).workers.waking_ns;
        assert_true(waking_ns < 2.0 * (double)(now_ns() - began - quiet_ns));
        lfx_timeline_destroy(config.timeline);
    }
}

static int nap_as_future(void *ns, void **value)
{
    (void)value;
    return nap_as_child(ns);
}

static void a_submitter_is_parked_in_a_get(void **state)
{
    (void)state;
    lfx_pool_config config = lfx_single();
    lfx_pool *pool = traced_pool(&config);
    for (int i = 0; i < 10; i++) {
        lfx_future *future;
        assert_int_equal(lfx_submit(pool, nap_as_future, (void *)(3 * MS), &future), LFX_OK);
        assert_int_equal(lfx_future_get(future, LFX_FOREVER, NULL), LFX_OK);
        lfx_future_release(future);
    }
    lfx_timeline_stop(config.timeline);
    lfx_time_split getter = summary_of(config.timeline).submitters;
    assert_true(getter.parked_ns > 0 && getter.waking_ns > 0);
    lfx_pool_destroy(pool);
    lfx_timeline_destroy(config.timeline);
}

static atomic_bool has_submitted, pool_is_gone;

static void *submit_and_sleep(void *pool)
{
    lfx_execute(pool, nap, NULL);
    has_submitted = true;
    while (!pool_is_gone)
        lfx_sleep((int64_t)5 * MS);
    lfx_sleep(MS);
    return NULL;
}

/* A sanitizer finds the timeline freed too soon, or never. */
static void a_submitter_may_sleep_through_the_end_of_pool_and_timeline(void **state)
{
    (void)state;
    lfx_pool_config config = lfx_single();
    lfx_pool *pool = traced_pool(&config);
    pthread_t thread;
    pthread_create(&thread, NULL, submit_and_sleep, pool);
    while (!has_submitted)
        nap((void *)MS);
    assert_int_equal(finish(pool, config.timeline).submitters.threads, 1);
    lfx_timeline_destroy(config.timeline);
    pool_is_gone = true;
    pthread_join(thread, NULL);
}

static void *submit_once(void *pool)
{
    lfx_execute(pool, nap, NULL);
    return NULL;
}

static void only_threads_that_lived_in_the_recording_count(void **state)
{
    (void)state;
    lfx_pool_config config = lfx_single();
    config.timeline = new_timeline(64 << 10);
    lfx_pool *pool;
    assert_int_equal(lfx_pool_create(&config, &pool), LFX_OK);
    for (int i = 0; i < 30; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, submit_once, pool);
        pthread_join(thread, NULL);
        if (i < 2)
            assert_int_equal((i ? lfx_timeline_stop : lfx_timeline_start)(config.timeline), LFX_OK);
    }
    lfx_pool_destroy(pool);
    lfx_timeline_summary summary = summary_of(config.timeline);
    assert_int_equal(summary.submitters.threads, 1);
    assert_int_equal(summary.dropped_threads, 0);
    lfx_timeline_destroy(config.timeline);
}

static long tasks_stood_for(const lfx_timeline *timeline)
{
    static const char key[] = "\"stands_for\":";
    char *text;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    assert_int_equal(lfx_timeline_write(timeline, file), LFX_OK);
    (void)fclose(file);
    long tasks = 0;
    for (char *next = text; (next = strstr(next, key));)
        tasks += strtol(next + strlen(key), &next, 10);
    free(text);
    return tasks;
}

static void samples_of_a_bulk_stand_for_the_tasks_that_the_queue_took(void **state)
{
    (void)state;
    enum { BULK = 200 };
    lfx_item items[BULK];
    for (int i = 0; i < BULK; i++)
        items[i] = (lfx_item){nap, NULL};
    lfx_pool_config config = lfx_single();
    config.capacity = 4;
    config.policy = LFX_BLOCK;
    lfx_pool *pool = traced_pool(&config);
    assert_int_equal(lfx_execute_bulk(pool, items, BULK, NULL), LFX_OK);
    finish(pool, config.timeline);
    assert_int_equal(tasks_stood_for(config.timeline), BULK);
    lfx_timeline_destroy(config.timeline);
}

static int start_slowly(pthread_t *thread, pthread_attr_t *attributes, void *(*run)(void *),
                        void *arg, void *context)
{
    (void)context;
    int error = pthread_create(thread, attributes, run, arg);
    nap((void *)(3 * MS));
    return error;
}

static void the_start_of_a_worker_is_a_wake_up_for_its_first_task(void **state)
{
    (void)state;
    enum { WORKERS = 12 };
    lfx_pool_config config = lfx_fixed(WORKERS);
    config.thread_factory = start_slowly;
    lfx_pool *pool = traced_pool(&config);
    for (int i = 0; i < WORKERS; i++)
        assert_int_equal(lfx_execute(pool, nap, NULL), LFX_OK);
    finish(pool, config.timeline);
    assert_true(median_of(config.timeline).waking_ns > 2.9 * MS);
    lfx_timeline_destroy(config.timeline);
}

static atomic_bool flood_ends;

static void *flood(void *pool)
{
    pthread_setname_np(pthread_self(), "\"é\\\n\xe2\x82");
    do
        lfx_execute(pool, count, &fates[0]);
    while (!flood_ends);
    return NULL;
}

static void it_is_written_while_the_pool_runs_and_may_go_first(void **state)
{
    (void)state;
    lfx_pool_config config = lfx_fixed(2);
    config.capacity = 64;
    config.policy = LFX_BLOCK;
    lfx_pool *pool = traced_pool(&config);
    pthread_t thread;
    pthread_create(&thread, NULL, flood, pool);
    while (fates[0] < 1000)
        nap((void *)MS);
    char *text;
    FILE *file = open_memstream(&text, &(size_t){0}), *full = fopen("/dev/full", "w");
    assert_int_equal(lfx_timeline_write(config.timeline, file), LFX_INVALID);
    assert_int_equal(lfx_timeline_stop(config.timeline), LFX_OK);
    assert_int_equal(lfx_timeline_write(config.timeline, file), LFX_OK);
    assert_int_equal(lfx_timeline_write(config.timeline, full), LFX_FAILED);
    assert_non_null(strstr(text, "\"submitter \\u0022é\\u005c\\u000a\\ufffd\\ufffd\""));
    lfx_timeline_destroy(config.timeline);
    flood_ends = true;
    pthread_join(thread, NULL);
    lfx_pool_destroy(pool);
    (void)fclose(file), (void)fclose(full);
    free(text);
}

static void misuse_is_refused(void **state)
{
    (void)state;
    lfx_timeline *timeline;
    lfx_message cause;
    lfx_timeline_config small = {sizeof small, 1000, 0};
    assert_int_equal(lfx_timeline_create(&small, &timeline, &cause), LFX_INVALID);
    assert_non_null(strstr(cause.text, "max_bytes"));

    lfx_pool_config config = lfx_single();
    lfx_pool *pool = traced_pool(&config), *second;
    assert_int_equal(lfx_timeline_start(config.timeline), LFX_INVALID);
    assert_int_equal(lfx_pool_create(&config, &second), LFX_INVALID);
    assert_string_equal(lfx_config_error(&config), "timeline: another pool has had it");
    finish(pool, config.timeline);
    assert_int_equal(lfx_timeline_latency(config.timeline, 1, &(lfx_latency_split){0}),
                     LFX_INVALID);
    lfx_timeline_destroy(config.timeline);
}

static void a_queue_counts_its_slow_path(void **state)
{
    (void)state;
    lfx_channel *channel;
    lfx_port port;
    lfx_queue queue = *lfx_queue_find("wcq");
    assert_int_equal(lfx_channel_create(&queue, 8, "put_tries=0,take_tries=0", &channel, NULL),
                     LFX_OK);
    assert_int_equal(lfx_channel_attach(channel, &port), LFX_OK);
    for (int i = 0; i < 3; i++)
        assert_int_equal(lfx_port_offer(&port, (lfx_item){nap, NULL}, 0), LFX_OK);
    uint64_t totals[LFX_MAX_QUEUE_COUNTERS];
    lfx_channel_read_counters(channel, totals);
    assert_true(totals[0] == 3 && totals[1] == 3 && totals[2] == 0);
    lfx_channel_detach(channel, &port);
    lfx_channel_destroy(channel);

    lfx_message cause;
    queue.counters = (const lfx_queue_counter[]){{"Slow path", "help"}, {0}};
    assert_int_equal(lfx_channel_create(&queue, 8, NULL, &channel, &cause), LFX_INVALID);
    assert_non_null(strstr(cause.text, "'Slow path'"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_queue_gives_each_task_one_fate_and_callbacks_see_it_as_submitted),
        cmocka_unit_test(a_full_timeline_keeps_the_order_and_says_what_it_dropped),
        cmocka_unit_test(a_wait_for_room_counts_as_submitting_and_a_backlog_as_queued),
        cmocka_unit_test(a_wait_for_a_group_is_seen),
        cmocka_unit_test(an_idle_worker_is_parked_and_its_tasks_wait_for_a_wake_up),
        cmocka_unit_test(a_worker_is_not_waking_since_the_call_that_woke_another),
        cmocka_unit_test(a_submitter_is_parked_in_a_get),
        cmocka_unit_test(a_submitter_may_sleep_through_the_end_of_pool_and_timeline),
        cmocka_unit_test(only_threads_that_lived_in_the_recording_count),
        cmocka_unit_test(samples_of_a_bulk_stand_for_the_tasks_that_the_queue_took),
        cmocka_unit_test(the_start_of_a_worker_is_a_wake_up_for_its_first_task),
        cmocka_unit_test(it_is_written_while_the_pool_runs_and_may_go_first),
        cmocka_unit_test(misuse_is_refused),
        cmocka_unit_test(a_queue_counts_its_slow_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
