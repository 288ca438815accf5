/* What every queue promises when its calls do not overlap. The arguments are further plug-ins. */
#include "support.h"

#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_ITEMS = 300000 };

static bool has_bulk(const subject *tested)
{
    return tested->queue->offer_bulk;
}

static void holds_exactly_its_capacity(void **state)
{
    const subject *tested = *state;
    const size_t capacities[] = {1, 2, 3, 4, 5, 7, 8, 10, 63, 64, 65, 1000, 1023, 1024};
    for (size_t i = 0; i < LENGTH(capacities); i++) {
        fixture open = open_queue(tested->queue, capacities[i], tested->options);
        uint64_t offered = 0, polled = 0;
        for (int lap = 0; lap < 5; lap++) {
            while (offered - polled < capacities[i])
                offer_number(&open.port, offered++, 0);
            for (int attempt = 0; attempt < 10; attempt++)
                assert_int_equal(lfx_port_offer(&open.port, item_for(0), 0), LFX_FULL);
            assert_int_equal(lfx_port_size(&open.port), capacities[i]);
            /* Odd laps leave items behind, so that the ends meet at another slot. */
            for (size_t left = lap % 2 ? capacities[i] / 3 : 0; offered - polled > left; polled++)
                assert_int_equal(poll_number(&open.port), polled);
        }
        assert_empty(&open.port);
        close_queue(&open);
    }
}

/*
 * Polls one of the items 0 to `offered` - 1, of which `polled` are gone. They come from one
 * producer, whose order only a relaxed priority queue, or one that may starve, may change.
 */
static void poll_next(const lfx_port *port, uint64_t polled, uint64_t offered)
{
    static bool gone[MOST_ITEMS];
    if (polled == 0)
        memset(gone, 0, sizeof gone);
    uint64_t number = poll_number(port);
    if (port->calls->order != LFX_ORDER_RELAXED_PRIORITY &&
        !(port->calls->flags & LFX_QUEUE_MAY_STARVE))
        assert_int_equal(number, polled);
    assert_true(number < offered && number < MOST_ITEMS && !gone[number]);
    gone[number] = true;
}

/* Random runs of offers and polls, against two counters. */
static void walk_randomly(const subject *tested, size_t capacity, const char *options, int runs)
{
    fixture open = open_queue(tested->queue, capacity, options);
    lfx_port other = attach_port(&open);
    uint64_t seed = 1, offered = 0, polled = 0;
    for (int run = 0; run < runs; run++) {
        bool offering = next_random(&seed) % 2;
        const lfx_port *consumer = next_random(&seed) % 2 ? &other : &open.port;
        for (uint64_t left = next_random(&seed) % (run % 50 ? 20 : 1500); left > 0; left--) {
            if (offering && offered - polled == capacity)
                assert_int_equal(lfx_port_offer(&open.port, item_for(0), 0), LFX_FULL);
            else if (offering)
                offer_number(&open.port, offered++, 0);
            else if (offered == polled)
                assert_empty(consumer);
            else
                poll_next(consumer, polled++, offered);
            assert_int_equal(lfx_port_size(consumer), offered - polled);
        }
    }
    lfx_channel_detach(open.channel, &other);
    close_queue(&open);
}

static void keeps_order_and_size(void **state)
{
    const subject *tested = *state;
    walk_randomly(tested, tested->capacity, tested->options, 2000);
}

static void counters_wrap(void **state)
{
    const subject *tested = *state;
    const int64_t starts[] = {
        INT32_MAX - 20, UINT32_MAX - 20LL, UINT32_MAX, INT64_MAX - 20, -20, -1};
    for (size_t i = 0; i < LENGTH(starts); i++) {
        char options[320];
        (void)snprintf(options, sizeof options, "cursor=%lld%s%s", (long long)starts[i],
                       tested->options[0] ? "," : "", tested->options);
        walk_randomly(tested, tested->capacity, options, 200);
        if (is_bounded(tested))
            walk_randomly(tested, 3, options, 200);
    }
}

static void bulk_accepts_a_prefix(void **state)
{
    const subject *tested = *state;
    fixture open = open_queue(tested->queue, tested->capacity, tested->options);
    const lfx_port *port = &open.port;
    uint64_t seed = 2, offered = 0, polled = 0;
    for (int round = 0; round < 300; round++) {
        lfx_item items[70];
        size_t count = next_random(&seed) % (LENGTH(items) + 1);
        for (size_t i = 0; i < count; i++)
            items[i] = item_for(offered + i);
        size_t room = tested->capacity - (offered - polled);
        size_t accepted = port->calls->offer_bulk(port->queue, port->thread, items, count);
        assert_int_equal(accepted, count < room ? count : room);
        offered += accepted;
        assert_int_equal(lfx_port_size(port), offered - polled);
        for (uint64_t left = next_random(&seed) % 60; left > 0 && polled < offered; left--)
            assert_int_equal(poll_number(port), polled++);
    }
    close_queue(&open);
}

static void items_outlive_their_producers(void **state)
{
    const subject *tested = *state;
    fixture open = open_queue(tested->queue, tested->capacity, tested->options);
    lfx_port producers[8];
    for (uint64_t round = 0; round < 64; round += LENGTH(producers)) {
        for (size_t i = 0; i < LENGTH(producers); i++) {
            producers[i] = attach_port(&open);
            offer_number(&producers[i], round + i, 0);
        }
        for (size_t i = 0; i < LENGTH(producers); i++)
            lfx_channel_detach(open.channel, &producers[i]);
    }
    assert_int_equal(lfx_port_size(&open.port), 64);
    uint64_t seen = 0;
    for (uint64_t i = 0; i < 64; i++) {
        uint64_t number = poll_number(&open.port);
        assert_true(number == i || (number < 64 && is_relaxed(tested->queue)));
        seen |= UINT64_C(1) << number % 64;
    }
    assert_int_equal(seen, UINT64_MAX);
    assert_empty(&open.port);
    close_queue(&open);
}

/* As the bare workload opens it. */
static void carries_words_without_a_size(void **state)
{
    enum { WORDS = 50 };
    const subject *tested = *state;
    lfx_channel_config config = {.struct_size = sizeof config,
                                 .queue = tested->queue,
                                 .capacity = tested->capacity,
                                 .options = tested->options,
                                 .threads = 1,
                                 .flags = LFX_CHANNEL_WORDS | LFX_CHANNEL_NO_SIZE};
    fixture open;
    assert_ok(lfx_channel_open(&config, &open.channel, NULL));
    open.port = attach_port(&open);
    lfx_item item = item_for(0);
    for (uint64_t number = 1; number <= WORDS; number++)
        assert_ok(lfx_port_offer(&open.port, (lfx_item){item.fn, lfx_word(number)}, 0));
    uint64_t seen = 0;
    while (lfx_port_poll(&open.port, &item))
        seen += UINT64_C(1) << (lfx_word_number(item.arg) - 1) % 64;
    assert_int_equal(seen, (UINT64_C(1) << WORDS) - 1);
    close_queue(&open);
}

static size_t bytes_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void gives_memory_back(void **state)
{
    enum { BURST = MOST_ITEMS, MAY_KEEP = 2 << 20 };
    const subject *tested = *state;
    fixture open = open_queue(tested->queue, LFX_UNBOUNDED, tested->options);
    size_t before = bytes_in_use();
    for (uint64_t i = 0; i < BURST; i++)
        offer_number(&open.port, i, 0);
    assert_true(bytes_in_use() > before + BURST * sizeof(void *));
    for (uint64_t i = 0; i < BURST; i++)
        poll_next(&open.port, i, BURST);
    /* `rcu` frees in the background. */
    int64_t deadline = lfx_now_ns() + 20 * SECOND;
    while (bytes_in_use() > before + MAY_KEEP && lfx_now_ns() < deadline)
        usleep(1000);
    assert_in_range(bytes_in_use(), 0, before + MAY_KEEP);
    close_queue(&open);
}

static bool can_measure_a_burst(const subject *tested)
{
    return is_unbounded(tested) && !SANITIZED; /* sanitizers replace the allocator */
}

int main(int argc, char **argv)
{
    (void)argc;
    const table_test tests[] = {
        TABLE_TEST(holds_exactly_its_capacity, is_bounded),
        TABLE_TEST(keeps_order_and_size, NULL),
        TABLE_TEST(counters_wrap, has_cursor_option),
        TABLE_TEST(bulk_accepts_a_prefix, has_bulk),
        TABLE_TEST(items_outlive_their_producers, NULL),
        TABLE_TEST(carries_words_without_a_size, NULL),
        TABLE_TEST(gives_memory_back, can_measure_a_burst),
    };
    return run_on_every_queue(tests, LENGTH(tests), argv + 1);
}
