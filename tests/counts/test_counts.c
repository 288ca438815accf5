/* Exact counts without contention. This file and its copy of the library both have counting.h. */
#include "../testing.h"
#include "sync/counters.h"
#include "sync/cpu.h"
#include "sync/futex.h"
#include "sync/rcu.h"

#include <lfx/catalog.h>
#include <lfx/channel.h>
#include <lfx/lease.h>
#include <lfx/lfx.h>

#include <pthread.h>
#include <sched.h>

static uint64_t before[LFX_EVENT_KINDS];

/* Checks the events since the last check, or since `before` was read. */
#define assert_counted(locked, failed_cas, syscalls)                                               \
    do {                                                                                           \
        uint64_t now[LFX_EVENT_KINDS];                                                             \
        lfx_read_counts(now);                                                                      \
        assert_int_equal(now[LFX_EVENT_LOCKED] - before[LFX_EVENT_LOCKED], locked);                \
        assert_int_equal(now[LFX_EVENT_FAILED_CAS] - before[LFX_EVENT_FAILED_CAS], failed_cas);    \
        assert_int_equal(now[LFX_EVENT_SYSCALL] - before[LFX_EVENT_SYSCALL], syscalls);            \
        lfx_read_counts(before);                                                                   \
    } while (0)

TEST(each_kind_of_operation_is_counted_once)
{
    static _Atomic uint32_t word;
    lfx_read_counts(before);
    atomic_store_explicit(&word, atomic_load(&word), memory_order_release);
    assert_counted(0, 0, 0);
    atomic_store(&word, 1);
    lfx_full_fence();
    atomic_thread_fence(memory_order_seq_cst);
    assert_counted(3, 0, 0);
    atomic_fetch_add(&word, 2);
    atomic_fetch_sub(&word, 1);
    atomic_fetch_or(&word, 4);
    atomic_fetch_and_explicit(&word, 5, memory_order_relaxed);
    assert_int_equal(atomic_exchange(&word, 7), 4);
    assert_counted(5, 0, 0);
    uint32_t expected = 0;
    assert_false(atomic_compare_exchange_weak(&word, &expected, 8));
    assert_true(atomic_compare_exchange_strong(&word, &expected, 8));
    assert_counted(2, 1, 0);
    sched_yield();
    lfx_futex_wake(&word, 1, LFX_FUTEX_ANY);
    assert_counted(0, 0, 2);
}

static void do_nothing(void *argument)
{
    (void)argument;
}

TEST(an_offer_and_a_poll_cost_what_the_algorithm_says)
{
    static const struct {
        const char *name;
        size_t capacity;
        uint64_t offer, poll;
    } costs[] = {
        {"default", LFX_UNBOUNDED, 1, 1},
        {"segmented", LFX_UNBOUNDED, 1, 1},
        {"vyukov", 64, 1, 1},
        {"lcrq", LFX_UNBOUNDED, 2, 2},
        {"lprq", LFX_UNBOUNDED, 4, 1},
        {"deque", LFX_UNBOUNDED, 0, 1},
        {"multiqueue", LFX_UNBOUNDED, 2, 2},
#ifdef LFX_HAVE_CK
        {"ck", 63, 1, 1},
        {"ck", 64, 2, 2}, /* this capacity needs a count beside the ring */
#endif
    };
    for (size_t index = 0; index < LENGTH(costs); index++) {
        print_message("%s\n", costs[index].name);
        lfx_channel *channel = NULL;
        lfx_port port;
        lfx_item item = {do_nothing, NULL};
        assert_ok(lfx_channel_create(lfx_queue_find(costs[index].name), costs[index].capacity, NULL,
                                     &channel, NULL));
        assert_ok(lfx_channel_attach(channel, &port));
        /* A handle's first calls, and taking the last item, may cost more. */
        for (int offers = 0; offers < 3; offers++)
            assert_ok(lfx_port_offer(&port, item, 0));
        assert_true(lfx_port_poll(&port, &item));

        lfx_read_counts(before);
        assert_ok(lfx_port_offer(&port, item, 0));
        assert_counted(costs[index].offer, 0, 0);
        assert_true(lfx_port_poll(&port, &item));
        assert_counted(costs[index].poll, 0, 0);
        lfx_channel_detach(channel, &port);
        lfx_channel_destroy(channel);
    }
}

static uint64_t locked_since_last_asked(void)
{
    uint64_t earlier = before[LFX_EVENT_LOCKED];
    lfx_read_counts(before);
    return before[LFX_EVENT_LOCKED] - earlier;
}

/* Of an offer and a poll by a thread that shares its counts, so that counting is locked too. */
static uint64_t locked_in_a_later_thread(const lfx_queue *queue, uint32_t flags)
{
    lfx_channel_config config = {.struct_size = sizeof config,
                                 .queue = queue,
                                 .capacity = nearest_capacity(queue, 64),
                                 .options = "private_threads=1",
                                 .flags = flags};
    lfx_channel *channel = NULL;
    lfx_port ports[2];
    lfx_item item = {do_nothing, NULL};
    assert_ok(lfx_channel_open(&config, &channel, NULL));
    for (size_t index = 0; index < LENGTH(ports); index++)
        assert_ok(lfx_channel_attach(channel, &ports[index]));
    lfx_read_counts(before);
    assert_ok(lfx_port_offer(&ports[1], item, 0));
    assert_true(lfx_port_poll(&ports[1], &item));
    uint64_t locked = locked_since_last_asked();
    for (size_t index = 0; index < LENGTH(ports); index++)
        lfx_channel_detach(channel, &ports[index]);
    lfx_channel_destroy(channel);
    return locked;
}

TEST(calls_are_not_counted_for_a_size_that_nobody_asks_for)
{
    static const char *const names[] = {"scq", "lprq", "lcrq", "rcu"};
    for (size_t index = 0; index < LENGTH(names); index++) {
        const lfx_queue *queue = lfx_queue_find(names[index]);
        assert_int_equal(locked_in_a_later_thread(queue, LFX_CHANNEL_NO_SIZE) + 2,
                         locked_in_a_later_thread(queue, 0));
    }
}

/* System calls are left out, because the queue's own thread makes one as it starts. */
TEST(rcu_costs_the_same_with_every_version_of_liburcu)
{
    lfx_channel *channel = NULL;
    lfx_port port;
    lfx_item item = {do_nothing, NULL};
    assert_ok(lfx_channel_create(lfx_queue_find("rcu"), LFX_UNBOUNDED, NULL, &channel, NULL));
    assert_ok(lfx_channel_attach(channel, &port));

    lfx_read_counts(before);
    lfx_rcu_enter();
    lfx_rcu_leave();
    uint64_t read_section = locked_since_last_asked();
    assert_true(read_section == 0 || read_section == 2); /* with membarrier, or without */

    for (int offers = 0; offers < 3; offers++) {
        assert_ok(lfx_port_offer(&port, item, 0));
        assert_int_equal(locked_since_last_asked(), 2 + read_section);
    }
    /* The first poll also takes a dummy node, and the last links a new one. */
    static const uint64_t polls[] = {2, 1, 3};
    for (size_t index = 0; index < LENGTH(polls); index++) {
        assert_true(lfx_port_poll(&port, &item));
        assert_int_equal(locked_since_last_asked(), polls[index] + read_section);
    }
    lfx_channel_detach(channel, &port);
    lfx_channel_destroy(channel);
}

/* A task that keeps the worker, and runs nothing that is counted as locked, until it is let go. */
typedef struct stop {
    atomic_bool reached, over;
} stop;

static void stay(void *argument)
{
    stop *at = argument;
    atomic_store_explicit(&at->reached, true, memory_order_release);
    while (!atomic_load(&at->over))
        sched_yield();
}

static void move_worker(stop *from, const stop *to)
{
    if (from)
        atomic_store_explicit(&from->over, true, memory_order_release);
    while (!atomic_load(&to->reached))
        sched_yield();
}

static void submit_stream(lfx_pool *pool, int tasks, stop *last)
{
    for (int task = 1; task < tasks; task++)
        assert_ok(lfx_execute(pool, do_nothing, NULL));
    assert_ok(lfx_execute(pool, stay, last));
}

/* Locked instructions in a stream's submits, and then in its polls, once another has gone before.
 */
static void count_stream(const char *options, int tasks, uint64_t locked[2])
{
    lfx_pool_config config = lfx_fixed(1);
    config.queue_options = options;
    lfx_pool *pool = NULL;
    stop stops[3] = {0};
    assert_ok(lfx_pool_create(&config, &pool));
    submit_stream(pool, 1, &stops[0]);
    move_worker(NULL, &stops[0]);
    submit_stream(pool, tasks, &stops[1]);
    move_worker(&stops[0], &stops[1]);

    lfx_read_counts(before);
    submit_stream(pool, tasks, &stops[2]);
    locked[0] = locked_since_last_asked();
    move_worker(&stops[1], &stops[2]);
    locked[1] = locked_since_last_asked();
    stops[2].over = true;
    assert_ok(lfx_pool_destroy(pool));
}

/* What remains is a few for each segment, and for each preemption inside a sequence. */
TEST(a_leased_stream_runs_no_locked_instruction_for_a_task)
{
    enum { TASKS = 20000 };
    if (!lfx_can_lease())
        skip();
    uint64_t leased[2], unleased[2];
    count_stream("lease_call_ns=1000000000", TASKS, leased);
    count_stream("lease=off", TASKS, unleased);
    for (int end = 0; end < 2; end++) {
        assert_in_range(leased[end], 0, TASKS / 50);
        assert_in_range(unleased[end], TASKS, TASKS + TASKS / 50);
    }
}

static void *fence_once(void *argument)
{
    lfx_full_fence();
    return argument;
}

TEST(counts_outlive_any_number_of_threads)
{
    enum { AT_ONCE = 64, THREADS = LFX_PRIVATE_COUNTERS + AT_ONCE };
    lfx_read_counts(before);
    for (int started = 0; started < THREADS; started += AT_ONCE) {
        pthread_t threads[AT_ONCE];
        for (int index = 0; index < AT_ONCE; index++)
            assert_int_equal(pthread_create(&threads[index], NULL, fence_once, NULL), 0);
        for (int index = 0; index < AT_ONCE; index++)
            pthread_join(threads[index], NULL);
    }
    assert_counted(THREADS, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_operation_is_counted_once),
        cmocka_unit_test(an_offer_and_a_poll_cost_what_the_algorithm_says),
        cmocka_unit_test(calls_are_not_counted_for_a_size_that_nobody_asks_for),
        cmocka_unit_test(a_leased_stream_runs_no_locked_instruction_for_a_task),
        cmocka_unit_test(counts_outlive_any_number_of_threads),
        cmocka_unit_test(rcu_costs_the_same_with_every_version_of_liburcu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
