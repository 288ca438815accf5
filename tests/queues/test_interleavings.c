/*
 * Seeded interleavings of the published queues, built here with their pause points. Each
 * simulated thread is a coroutine, and a point may switch to any other. Some sleep for hundreds of
 * steps, which real threads rarely do at just these instructions.
 */
#include "builtin.h"
#include "support.h"
#include "sync/point.h"

#include <string.h>
#include <ucontext.h>

enum { MOST_THREADS = 12, CALLS_PER_THREAD = 24, STACK_BYTES = 1 << 17, SEEDS = 600 };
enum { TURNS = 5000, LONGEST_SLEEP = 600 };
enum { MOST_CALLS = MOST_THREADS * (CALLS_PER_THREAD + 1) * 2, NEVER = INT32_MAX };

/* The start and end of a call, on a clock that ticks at each. */
typedef struct span {
    int start, end;
} span;

static struct {
    ucontext_t scheduler, threads[MOST_THREADS];
    lfx_port ports[MOST_THREADS];
    bool finished[MOST_THREADS];
    int running; /* -1 outside the coroutines */
    uint64_t seed;
    const char *stop_only_at;
    int offer_tickets; /* taken in an open ring of `lcrq` or `lprq` */
    void (*script)(const lfx_port *port);

    int clock;
    span offers[MOST_CALLS], polls[MOST_CALLS]; /* by item; a refused offer never starts */
    span empties[MOST_CALLS];
    int items, empty_count, faults;
} world = {.running = -1};

static char stacks[MOST_THREADS][STACK_BYTES];

void lfx_point_reached(const char *name)
{
    world.offer_tickets += strcmp(name, "rings.offer_ticketed") == 0;
    if (world.running >= 0 && (!world.stop_only_at || strcmp(name, world.stop_only_at) == 0))
        swapcontext(&world.threads[world.running], &world.scheduler);
}

static void record_offer(const lfx_port *port)
{
    int item = world.items++, start = world.clock++;
    world.offers[item] = world.polls[item] = (span){NEVER, NEVER};
    if (lfx_port_offer(port, item_for((uint64_t)item), 0) == LFX_OK)
        world.offers[item] = (span){start, world.clock++};
}

static bool record_poll(const lfx_port *port)
{
    int start = world.clock++;
    lfx_item item;
    bool found = lfx_port_poll(port, &item);
    span call = {start, world.clock++};
    if (!found)
        world.empties[world.empty_count++] = call;
    else if (number_of(item) >= (uint64_t)world.items || !is_intact(item) ||
             world.polls[number_of(item)].start != NEVER)
        world.faults++;
    else
        world.polls[number_of(item)] = call;
    return found;
}

static void call_at_random(const lfx_port *port)
{
    for (int call = 0; call < CALLS_PER_THREAD; call++) {
        if (next_random(&world.seed) % 2)
            record_offer(port);
        else
            record_poll(port);
        lfx_point_reached("between calls");
    }
}

static void poll_once(const lfx_port *port)
{
    record_poll(port);
}

static void thread_main(void)
{
    world.script(&world.ports[world.running]);
    world.finished[world.running] = true;
}

static void prepare_thread(int index)
{
    ucontext_t *thread = &world.threads[index];
    getcontext(thread);
    thread->uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = STACK_BYTES};
    thread->uc_link = &world.scheduler;
    makecontext(thread, thread_main, 0);
}

static void begin(const fixture *open, int threads, void (*script)(const lfx_port *port))
{
    world.clock = world.items = world.empty_count = world.faults = world.offer_tickets = 0;
    world.script = script;
    world.stop_only_at = NULL;
    for (int i = 0; i < threads; i++) {
        world.ports[i] = attach_port(open);
        world.finished[i] = false;
        prepare_thread(i);
    }
}

/* Runs a thread to its next point, and says whether it has more to do. */
static bool step(int thread)
{
    world.running = thread;
    if (!world.finished[thread])
        swapcontext(&world.scheduler, &world.threads[thread]);
    world.running = -1;
    return !world.finished[thread];
}

static void check_history(bool fifo)
{
    assert_int_equal(world.faults, 0);
    for (int a = 0; a < world.items; a++) {
        assert_int_equal(world.offers[a].start == NEVER, world.polls[a].start == NEVER);
        for (int e = 0; e < world.empty_count; e++)
            if (world.offers[a].end < world.empties[e].start &&
                world.empties[e].end < world.polls[a].start)
                fail_msg("a poll missed item %d", a);
        for (int b = 0; fifo && b < world.items; b++)
            if (world.offers[a].end < world.offers[b].start &&
                world.polls[b].end < world.polls[a].start)
                fail_msg("item %d overtook item %d", b, a);
    }
}

static void finish(fixture *open, int threads)
{
    /* In turns, since one may be trying a lock that another holds. */
    for (bool busy = true; busy;) {
        busy = false;
        for (int i = 0; i < threads; i++)
            busy |= step(i);
    }
    for (int i = 0; i < threads; i++)
        lfx_channel_detach(open->channel, &world.ports[i]);
    while (record_poll(&open->port))
        continue;
    assert_int_equal(lfx_port_size(&open->port), 0);
    check_history(open->port.calls->order == LFX_ORDER_FIFO);
    close_queue(open);
}

static void stays_correct_in_any_interleaving(void **state)
{
    const subject *tested = *state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        world.seed = seed;
        int threads = 2 + (int)(seed % 7);
        fixture open = open_queue(tested->queue, tested->capacity, tested->options);
        begin(&open, threads, call_at_random);
        uint64_t wakes_at[MOST_THREADS] = {0};
        for (uint64_t turn = 0; turn < TURNS; turn++) {
            int thread = (int)(next_random(&world.seed) % (uint64_t)threads);
            if (turn >= wakes_at[thread] && step(thread) && next_random(&world.seed) % 12 == 0)
                wakes_at[thread] = turn + next_random(&world.seed) % LONGEST_SLEEP;
        }
        finish(&open, threads);
    }
}

/* Polls that failed before an offer, and count that afterwards, exhaust the paper's threshold. */
TEST(scq_strands_nothing_when_threads_outnumber_slots)
{
    fixture open = open_queue(&lfx_scq_queue, 1, "peek=off");
    begin(&open, MOST_THREADS, poll_once);
    record_offer(&open.port);
    assert_true(record_poll(&open.port));
    world.stop_only_at = "scq.counting_failure";
    for (int i = 0; i < MOST_THREADS; i++)
        assert_true(step(i));
    record_offer(&open.port);
    finish(&open, MOST_THREADS);
}

/* Starts a thread's one call, and leaves it at `point`. */
static void start_and_stop(int thread, void (*call)(const lfx_port *port), const char *point)
{
    world.script = call;
    world.stop_only_at = point;
    assert_true(step(thread));
}

static void complete(int thread)
{
    world.stop_only_at = "no point";
    assert_false(step(thread));
}

/* Rings of two slots, where every poll takes a ticket and waits for nobody. */
static fixture open_rings(void **queue, int threads)
{
    fixture open = open_queue(*queue, LFX_UNBOUNDED, "segment=2,patience=0,peek=off");
    begin(&open, threads, NULL);
    return open;
}

static void a_full_ring_is_closed_at_once_and_gets_one_successor(void **state)
{
    fixture open = open_rings(state, 2);
    record_offer(&open.port);
    record_offer(&open.port);
    start_and_stop(0, record_offer, "rings.linking");
    assert_true(record_poll(&open.port)); /* the room that this makes is not to be used */
    start_and_stop(1, record_offer, "rings.linking");
    assert_int_equal(world.offer_tickets, 3);
    finish(&open, 2);
}

/* The erratum of Morrison and Afek's paper. */
static void a_ring_that_fills_and_closes_behind_a_poll_is_not_dropped(void **state)
{
    fixture open = open_rings(state, 1);
    start_and_stop(0, poll_once, "rings.ring_empty");
    for (int i = 0; i < 3; i++)
        record_offer(&open.port);
    finish(&open, 1);
}

static void an_offer_skips_an_unsafe_slot_only_if_its_poll_has_been(void **state)
{
    fixture open = open_rings(state, 2);
    record_offer(&open.port);
    start_and_stop(0, poll_once, "rings.poll_ticketed");
    assert_false(record_poll(&open.port));
    start_and_stop(1, record_offer, "rings.offer_ticketed");
    assert_false(
        record_poll(&open.port)); /* a lap after the first poll, whose item is still there */
    complete(0);
    complete(1);
    assert_int_equal(world.offer_tickets, 3);
    record_offer(&open.port); /* at the unsafe slot again, ahead of its poll */
    assert_int_equal(world.offer_tickets, 4);
    assert_true(record_poll(&open.port));
    assert_true(record_poll(&open.port));
    record_offer(&open.port);
    record_offer(&open.port);
    assert_int_equal(world.offer_tickets, 6);
    finish(&open, 2);
}

static void an_offer_that_polls_keep_spoiling_gets_a_ring_of_its_own(void **state)
{
    fixture open = open_rings(state, 1);
    start_and_stop(0, record_offer, "rings.offer_ticketed");
    do {
        assert_false(record_poll(&open.port));
        assert_in_range(world.offer_tickets, 1, 100);
    } while (step(0));
    finish(&open, 1);
}

static void failed_polls_cost_the_next_offer_no_tickets(void **state)
{
    fixture open = open_rings(state, 0);
    for (int i = 0; i < 10; i++)
        assert_false(record_poll(&open.port));
    record_offer(&open.port);
    assert_int_equal(world.offer_tickets, 1);
    finish(&open, 0);
}

/* A coroutine must not sleep on a lock, which would stop its holder too. */
#define NEVER_WAITS "redraws=2147483647"

TEST(multiqueue_goes_round_a_locked_heap)
{
    fixture open = open_queue(&lfx_multiqueue_queue, LFX_UNBOUNDED, "heaps=2," NEVER_WAITS);
    begin(&open, 1, NULL);
    start_and_stop(0, record_offer, "multiqueue.locked");
    for (int i = 0; i < 20; i++) {
        record_offer(&open.port);
        assert_true(record_poll(&open.port));
        assert_false(record_poll(&open.port));
    }
    finish(&open, 1);
}

/* clang-format off */
#define ON_RINGS(test) \
    {"lcrq " #test, test, NULL, NULL, (void *)&lfx_lcrq_queue}, \
    {"lprq " #test, test, NULL, NULL, (void *)&lfx_lprq_queue}
#define INTERLEAVE(queue, capacity, options) \
    {#queue " " #capacity " " options, stays_correct_in_any_interleaving, NULL, NULL, \
     &(subject){&lfx_##queue##_queue, capacity, options}}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scq_strands_nothing_when_threads_outnumber_slots),
        cmocka_unit_test(multiqueue_goes_round_a_locked_heap),
        ON_RINGS(a_full_ring_is_closed_at_once_and_gets_one_successor),
        ON_RINGS(a_ring_that_fills_and_closes_behind_a_poll_is_not_dropped),
        ON_RINGS(an_offer_skips_an_unsafe_slot_only_if_its_poll_has_been),
        ON_RINGS(an_offer_that_polls_keep_spoiling_gets_a_ring_of_its_own),
        ON_RINGS(failed_polls_cost_the_next_offer_no_tickets),
        INTERLEAVE(lcrq, LFX_UNBOUNDED, "segment=2,patience=0,peek=off"),
        INTERLEAVE(lcrq, LFX_UNBOUNDED,
                   "segment=4,patience=1,rereads=2,cursor=-6,private_threads=2"),
        INTERLEAVE(multiqueue, LFX_UNBOUNDED, "heaps=3," NEVER_WAITS),
        INTERLEAVE(scq, 1, "patience=0,peek=off"),
        INTERLEAVE(scq, 2, "patience=0,cursor=-9"),
        INTERLEAVE(scq, 3, "patience=1,peek=off"),
        INTERLEAVE(scq, 2, "patience=0,peek=off,rereads=3,backoff_ns=1"),
        INTERLEAVE(lprq, LFX_UNBOUNDED, "segment=4,patience=0,peek=off,rereads=3,backoff_ns=1"),
        INTERLEAVE(lprq, LFX_UNBOUNDED, "segment=2,patience=0,peek=off"),
        INTERLEAVE(lprq, LFX_UNBOUNDED, "segment=4,patience=0,cursor=-6"),
        INTERLEAVE(lprq, LFX_UNBOUNDED, "segment=8,patience=1,peek=off"),
        INTERLEAVE(steal, LFX_UNBOUNDED, "segment=1,run=2,rest_ns=0,backoff_ns=0"),
        INTERLEAVE(steal, LFX_UNBOUNDED, "segment=3,run=5,rest_ns=0,backoff_ns=0,cursor=-4"),
        INTERLEAVE(steal, LFX_UNBOUNDED,
                   "segment=1,run=2,rest_ns=0,backoff_ns=0,private_threads=3"),
        INTERLEAVE(steal, LFX_UNBOUNDED,
                   "segment=4,run=5,rest_ns=0,backoff_ns=0,lease_calls=1,lease_call_ns=1000000000"),
        INTERLEAVE(deque, LFX_UNBOUNDED, "segment=1,run=1,backoff_ns=0"),
        INTERLEAVE(deque, LFX_UNBOUNDED, "segment=4,run=3,backoff_ns=0,cursor=-4"),
        INTERLEAVE(deque, LFX_UNBOUNDED, "segment=1,run=2,backoff_ns=0,private_threads=3"),
        INTERLEAVE(lprq, LFX_UNBOUNDED, "segment=2,patience=0,private_threads=2"),
        INTERLEAVE(segmented, LFX_UNBOUNDED,
                   "segment=1,spare_kib=1,backoff_ns=0,private_threads=1"),
        INTERLEAVE(segmented, 5, "segment=2,backoff_ns=0,private_threads=3"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
