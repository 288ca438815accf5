/*
 * Cost follows the work, and not how many threads or pools there are or have been. Cost is the
 * number of the library's basic blocks that this thread runs, which no other thread or noisy host
 * can inflate. The time is measured by tests/scaling/crowds.c.
 */
#include "directed.h"
#include "queue/blocks.h"

#include <lfx/channel.h>
#include <stdio.h>
#include <stdlib.h>

enum { FEW = 100, MANY = FULL_SPEED ? 10000 : 300, CALLS = FULL_SPEED ? 2000 : 20 };
#define MOST_GROWTH 1.5
/* Private hazard pointers outlast their threads, and are read once for each segment. */
enum { MOST_GROWTH_WITH_SMALL_SEGMENTS = 3 };

static _Thread_local int64_t blocks_run;

/* The compiler puts a call to this in every basic block of the traced library. */
void count_basic_block(void) __asm__("__sanitizer_cov_trace_pc");
void count_basic_block(void)
{
    blocks_run++;
}

static int64_t cost_of(void (*work)(void *), void *arg)
{
    blocks_run = 0;
    for (int i = 0; i < CALLS; i++)
        work(arg);
    return blocks_run;
}

#define REQUIRE_GROWTH_BELOW(factor, before, after)                                                \
    REQUIRE(!FULL_SPEED || (double)(after) < (factor) * (double)(before))
#define REQUIRE_NO_GROWTH(before, after) REQUIRE_GROWTH_BELOW(MOST_GROWTH, before, after)

/* Every kind of call on the task path, a poll that finds nothing included. */
static void pass_an_item(void *port)
{
    lfx_item item = {count_up, NULL};
    size_t inside = lfx_port_offer(port, item, 0) == LFX_OK;
    REQUIRE(lfx_port_size(port) == inside);
    REQUIRE(lfx_port_poll(port, &item) == inside && !lfx_port_poll(port, &item));
}

static void attach_and_detach(void *channel)
{
    lfx_port port;
    REQUIRE(lfx_channel_attach(channel, &port) == LFX_OK);
    lfx_channel_detach(channel, &port);
}

static void attach_idle_ports(lfx_channel *channel, lfx_port *ports, int from, int to)
{
    for (int i = from; i < to; i++) {
        REQUIRE(lfx_channel_attach(channel, &ports[i]) == LFX_OK && ports[i].id == (unsigned)i);
        pass_an_item(&ports[i]);
    }
}

static lfx_channel *create_channel_with(const lfx_queue *queue, const char *options)
{
    lfx_channel *channel;
    REQUIRE(lfx_channel_create(queue, nearest_capacity(queue, LFX_UNBOUNDED), options, &channel,
                               NULL) == LFX_OK);
    return channel;
}

/* Small segments are retired often. A fixed `private_threads` makes FEW enough on any machine. */
static lfx_channel *create_channel(const lfx_queue *queue)
{
    char options[128];
    (void)snprintf(options, sizeof options, "%s%s%s",
                   has_option(queue, "segment") ? "segment=4," : "",
                   has_option(queue, "spare_kib") ? "spare_kib=0," : "",
                   has_option(queue, "private_threads") ? "private_threads=8" : "");
    return create_channel_with(queue, options);
}

TEST(threads_that_are_idle_or_have_gone_cost_no_time_and_leave_no_memory)
{
    static lfx_port ports[MANY];
    FOR_EACH_QUEUE (queue) {
        lfx_channel *channel = create_channel(queue);
        attach_idle_ports(channel, ports, 0, 1);
        int64_t alone = cost_of(pass_an_item, &ports[0]);
        int64_t bytes = resources_held().bytes;

        attach_idle_ports(channel, ports, 1, FEW);
        int64_t first = cost_of(pass_an_item, &ports[0]);
        int64_t last = cost_of(pass_an_item, &ports[FEW - 1]);
        int64_t attaching = cost_of(attach_and_detach, channel);
        attach_idle_ports(channel, ports, FEW, MANY);
        REQUIRE_NO_GROWTH(first, cost_of(pass_an_item, &ports[0]));
        REQUIRE_NO_GROWTH(last, cost_of(pass_an_item, &ports[MANY - 1]));
        REQUIRE_NO_GROWTH(attaching, cost_of(attach_and_detach, channel));

        for (int i = 1; i < MANY; i++)
            lfx_channel_detach(channel, &ports[i]);
        /* Boxing keeps a fixed number of empty blocks, and of partly filled ones. */
        int64_t for_boxes =
            lfx_channel_is_boxed(channel) ? (LFX_SPARE_BLOCKS + LFX_REMNANTS) * LFX_BLOCK_BYTES : 0;
        /* `rcu` frees on a thread of its own. */
        AWAIT(resources_held().bytes - bytes < 32768 + for_boxes);
        int64_t alone_again = cost_of(pass_an_item, &ports[0]);
        REQUIRE_NO_GROWTH(first, alone_again);
        REQUIRE_GROWTH_BELOW(MOST_GROWTH_WITH_SMALL_SEGMENTS, alone, alone_again);
        lfx_channel_detach(channel, &ports[0]);
        lfx_channel_destroy(channel);
    }
}

TEST(with_default_options_a_crowd_that_has_gone_leaves_the_cost_as_it_was)
{
    static lfx_port ports[MANY];
    FOR_EACH_QUEUE (queue) {
        /* The default for 16 CPUs, so that the counts are the same on any machine. */
        const char *options = has_option(queue, "private_threads") ? "private_threads=64" : "";
        lfx_channel *channel = create_channel_with(queue, options);
        attach_idle_ports(channel, ports, 0, 1);
        int64_t alone = cost_of(pass_an_item, &ports[0]);
        attach_idle_ports(channel, ports, 1, MANY);
        for (int i = 1; i < MANY; i++)
            lfx_channel_detach(channel, &ports[i]);
        REQUIRE_NO_GROWTH(alone, cost_of(pass_an_item, &ports[0]));
        lfx_channel_detach(channel, &ports[0]);
        lfx_channel_destroy(channel);
    }
}

TEST(the_items_of_threads_that_have_gone_are_still_counted_and_taken)
{
    lfx_port ports[FEW];
    FOR_EACH_QUEUE (queue) {
        lfx_channel *channel = create_channel(queue);
        size_t inside = 0;
        for (int round = 0; round < 2; round++) {
            for (int i = round; i < FEW; i++) {
                REQUIRE(lfx_channel_attach(channel, &ports[i]) == LFX_OK);
                inside += lfx_port_offer(&ports[i], (lfx_item){count_up, NULL}, 0) == LFX_OK;
            }
            for (int i = FEW - 1; i > 0; i--) {
                lfx_channel_detach(channel, &ports[i]);
                REQUIRE(lfx_port_size(&ports[0]) == inside);
            }
        }
        for (lfx_item item; inside > 0; inside--)
            REQUIRE(lfx_port_poll(&ports[0], &item));
        pass_an_item(&ports[0]);
        lfx_channel_detach(channel, &ports[0]);
        lfx_channel_destroy(channel);
    }
}

static void offer_marked(const lfx_port *port, void *mark)
{
    REQUIRE(lfx_port_offer(port, (lfx_item){count_up, mark}, 0) == LFX_OK);
}

static bool polls_marked(const lfx_port *port)
{
    lfx_item item;
    return lfx_port_poll(port, &item) && item.arg;
}

/*
 * Two shards never run dry, so only a visit can find the marked item, in the shared queue or
 * in a shard. Meanwhile the consumer, or the owner of the last shard, keeps coming and going.
 */
static void check_visits(bool in_shared_queue, bool consumer_is_brief)
{
    lfx_channel *channel =
        create_channel_with(lfx_queue_find("steal"), "private_threads=3,run=2,rest_ns=0");
    lfx_port ports[4];
    for (size_t i = 0; i < LENGTH(ports); i++)
        REQUIRE(lfx_channel_attach(channel, &ports[i]) == LFX_OK);
    offer_marked(&ports[in_shared_queue ? 3 : 1], channel);
    lfx_channel_detach(channel, &ports[3]);
    lfx_channel_detach(channel, &ports[2]);
    bool found = false;
    for (int round = 0; round < FEW && !found; round++) {
        lfx_port *visitor = &ports[consumer_is_brief ? 0 : 2];
        if (consumer_is_brief)
            lfx_channel_detach(channel, visitor);
        REQUIRE(lfx_channel_attach(channel, visitor) == LFX_OK);
        if (!consumer_is_brief && round > 0)
            offer_marked(visitor, NULL);
        if (!consumer_is_brief)
            lfx_channel_detach(channel, visitor);
        /* From then on, one visit empties the last shard and the next finds the round shorter. */
        int polls = consumer_is_brief ? 1 : round == 0 ? 2 : 4;
        for (int poll = 0; poll < polls; poll++) {
            offer_marked(&ports[1], NULL);
            offer_marked(&ports[0], NULL);
            found |= polls_marked(&ports[0]);
        }
    }
    REQUIRE(found);
    lfx_channel_detach(channel, &ports[1]);
    lfx_channel_detach(channel, &ports[0]);
    lfx_channel_destroy(channel);
}

TEST(threads_that_come_and_go_starve_no_item_of_steal)
{
    for (int variant = 0; variant < 4; variant++)
        check_visits(variant & 1, variant & 2);
}

static lfx_port reader;

static lfx_status size_is_one(lfx_pool *unused)
{
    (void)unused;
    return lfx_port_size(&reader) == 1 ? LFX_OK : LFX_FAILED;
}

static lfx_status poll_finds_nothing(lfx_pool *unused)
{
    (void)unused;
    lfx_item item;
    return lfx_port_poll(&reader, &item) ? LFX_FAILED : LFX_OK;
}

/* A reader has decided how far to read, or to shorten that, when a thread attaches and offers. */
static void check_attach_during(const char *queue, const char *point,
                                lfx_status (*read)(lfx_pool *))
{
    describe_case("queue %s", queue);
    lfx_channel *channel = create_channel(lfx_queue_find(queue));
    lfx_port late;
    REQUIRE(lfx_channel_attach(channel, &reader) == LFX_OK);
    attach_and_detach(channel);
    call reading;
    hold *stale = hold_at(point);
    begin_call(&reading, read, NULL);
    await_held(stale);
    REQUIRE(lfx_channel_attach(channel, &late) == LFX_OK);
    if (read == size_is_one) {
        /* The poll is counted on a stripe beyond those that the reader means to read. */
        lfx_item item = {count_up, NULL};
        REQUIRE(lfx_port_offer(&late, item, 0) == LFX_OK &&
                lfx_port_offer(&late, item, 0) == LFX_OK);
        REQUIRE(lfx_port_poll(&late, &item));
    }
    release(stale);
    REQUIRE(end_call(&reading) == LFX_OK);
    size_t before = lfx_port_size(&reader);
    REQUIRE(lfx_port_offer(&late, (lfx_item){count_up, NULL}, 0) == LFX_OK);
    REQUIRE(lfx_port_size(&reader) == before + 1);
    lfx_channel_detach(channel, &late);
    lfx_channel_detach(channel, &reader);
    lfx_channel_destroy(channel);
}

TEST(a_thread_that_attaches_during_a_read_is_not_missed)
{
    check_attach_during("lprq", "op_counts.summing", size_is_one);
    check_attach_during("steal", "steal.shortening", poll_finds_nothing);
    check_attach_during("deque", "deque.shortening", poll_finds_nothing);
}

typedef struct pool_round {
    lfx_pool **pools;
    int count, next;
} pool_round;

/* Finds the thread's record for the pool, as every submission does, and submits nothing. */
static void use_next_pool(void *arg)
{
    pool_round *round = arg;
    /* The same ten, which a cache holds, spread over all that the thread has used. */
    int index = round->next++ % 10 * (round->count / 10);
    REQUIRE(lfx_execute_bulk(round->pools[index], NULL, 0, NULL) == LFX_OK);
}

static void add_pools(pool_round *round, int count)
{
    lfx_pool_config config = config_on(lfx_queue_find("linked"), 1, LFX_UNBOUNDED);
    for (; round->count < count; round->count++) {
        round->pools[round->count] = create_pool(&config);
        REQUIRE(lfx_execute_bulk(round->pools[round->count], NULL, 0, NULL) == LFX_OK);
    }
}

TEST(a_submission_costs_the_same_however_many_pools_its_thread_uses)
{
    static lfx_pool *pools[MANY / 5];
    resources before = resources_held();
    pool_round round = {.pools = pools};
    add_pools(&round, 10);
    int64_t with_few = cost_of(use_next_pool, &round);
    add_pools(&round, LENGTH(pools));
    REQUIRE_NO_GROWTH(with_few, cost_of(use_next_pool, &round));

    /* Every record is still found after others have gone, and none is made twice. */
    while (round.count > 0) {
        uint64_t allocations = calls_made(FAULT_ALLOCATION);
        REQUIRE(lfx_execute_bulk(pools[--round.count], NULL, 0, NULL) == LFX_OK);
        REQUIRE(calls_made(FAULT_ALLOCATION) == allocations);
        REQUIRE(lfx_pool_destroy(pools[round.count]) == LFX_OK);
    }
    REQUIRE(holds_only(before));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_are_idle_or_have_gone_cost_no_time_and_leave_no_memory),
        cmocka_unit_test(with_default_options_a_crowd_that_has_gone_leaves_the_cost_as_it_was),
        cmocka_unit_test(the_items_of_threads_that_have_gone_are_still_counted_and_taken),
        cmocka_unit_test(threads_that_come_and_go_starve_no_item_of_steal),
        cmocka_unit_test(a_thread_that_attaches_during_a_read_is_not_missed),
        cmocka_unit_test(a_submission_costs_the_same_however_many_pools_its_thread_uses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
