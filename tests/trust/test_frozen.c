/*
 * A thread is frozen at each step of each lock-free queue while another goes round many times. The
 * other must get on, and what the frozen one knew must not mislead it when it wakes (ABA).
 */
#include "leases.h"

enum { BURST = 7, CAPACITY = 16, RIVAL = 0, TARGET = 1 };

typedef struct client {
    struct fixture *fixture;
    uintptr_t number;
    lfx_port port;
    uintptr_t offered;
    uintptr_t last_taken[2], taken[2], taken_sum[2]; /* by producer */
} client;

typedef struct fixture {
    lfx_channel *channel;
    bool fifo;
    atomic_bool over;
    client clients[2];
} fixture;

static bool offer_next(client *self)
{
    lfx_item item = {count_up, lfx_word((self->offered + 1) * 2 + self->number)};
    lfx_status status = lfx_port_offer(&self->port, item, 0);
    REQUIRE(status == LFX_OK || status == LFX_FULL);
    self->offered += status == LFX_OK;
    return status == LFX_OK;
}

static bool take_next(client *self)
{
    lfx_item item;
    if (!lfx_port_poll(&self->port, &item))
        return false;
    uintptr_t producer = lfx_word_number(item.arg) % 2, serial = lfx_word_number(item.arg) / 2;
    REQUIRE((self->port.calls->flags & LFX_QUEUE_ONE_WORD) || item.fn == count_up);
    REQUIRE(!self->fixture->fifo || serial > self->last_taken[producer]);
    self->last_taken[producer] = serial;
    self->taken[producer]++;
    self->taken_sum[producer] += serial * serial;
    return true;
}

static void drain(client *self)
{
    while (take_next(self))
        continue;
}

static void *churn(void *arg)
{
    client *self = arg;
    while (!atomic_load(&self->fixture->over)) {
        for (int i = 0; i < BURST; i++)
            offer_next(self);
        drain(self);
    }
    return NULL;
}

static void open_fixture(fixture *made, const char *name, size_t capacity, const char *options)
{
    const lfx_queue *queue = lfx_queue_find(name);
    *made = (fixture){.fifo = queue->order == LFX_ORDER_FIFO};
    /* With no boxes, so that all the memory held is the queue's. */
    lfx_channel_config config = {.struct_size = sizeof config,
                                 .queue = queue,
                                 .capacity = capacity,
                                 .options = options,
                                 .flags = LFX_CHANNEL_WORDS};
    REQUIRE(lfx_channel_open(&config, &made->channel, NULL) == LFX_OK);
    for (uintptr_t i = 0; i < LENGTH(made->clients); i++) {
        made->clients[i] = (client){.fixture = made, .number = i};
        REQUIRE(lfx_channel_attach(made->channel, &made->clients[i].port) == LFX_OK);
    }
}

static void close_fixture(fixture *test)
{
    client *clients = test->clients;
    drain(&clients[RIVAL]);
    REQUIRE(lfx_port_size(&clients[RIVAL].port) == 0);
    for (size_t i = 0; i < LENGTH(test->clients); i++) {
        uintptr_t squares = 0;
        for (uintptr_t serial = 1; serial <= clients[i].offered; serial++)
            squares += serial * serial;
        REQUIRE(clients[TARGET].taken[i] + clients[RIVAL].taken[i] == clients[i].offered);
        REQUIRE(clients[TARGET].taken_sum[i] + clients[RIVAL].taken_sum[i] == squares);
        lfx_channel_detach(test->channel, &clients[i].port);
    }
    lfx_channel_destroy(test->channel);
}

typedef struct subject {
    const char *queue;
    size_t capacity;
    const char *options;
    bool holds_back_memory;
    const char *points[12];
} subject;

#define SEGMENTED_POINTS                                                                           \
    {                                                                                              \
        "segmented.filling", "segmented.filled", "segmented.linking", "segmented.linked",          \
            "segmented.unlinking", "segmented.claiming", "hazard.guarding", "hazard.handing_over"  \
    }

#define LEASED_POINTS                                                                              \
    {                                                                                              \
        "leased.filling", "leased.filled", "leased.linking", "leased.linked", "leased.unlinking",  \
            "leased.claiming", "hazard.guarding", "hazard.handing_over"                            \
    }

/* The rival attaches first, so with one private thread the target's guards are counts. */
#define COUNTED_POINTS                                                                             \
    {                                                                                              \
        "hazard.guarding", "hazard.counting_up", "hazard.counting_down"                            \
    }

static const subject subjects[] = {
    {"default", CAPACITY, "segment=2,private_threads=1", false, COUNTED_POINTS},
    {"default", LFX_UNBOUNDED, "segment=2,spare_kib=0,private_threads=1", false, COUNTED_POINTS},
    {"lprq", LFX_UNBOUNDED, "segment=2,private_threads=1", false, COUNTED_POINTS},
    {"steal", LFX_UNBOUNDED, "segment=2,private_threads=1", false, COUNTED_POINTS},
    {"deque", LFX_UNBOUNDED, "segment=2,private_threads=1", false, COUNTED_POINTS},
    {"segmented", CAPACITY, "segment=2,private_threads=1", false, COUNTED_POINTS},
    {"segmented", LFX_UNBOUNDED, "segment=2,spare_kib=0,private_threads=1", false, COUNTED_POINTS},
    {"segmented", CAPACITY, "segment=2", false, SEGMENTED_POINTS},
    {"segmented", CAPACITY, "segment=1", false, {"segmented.popping_spare"}},
    {"segmented", LFX_UNBOUNDED, "segment=2,spare_kib=0", false, SEGMENTED_POINTS},
    /* test_leased.c freezes it with a ticket. */
    {"default", CAPACITY, "segment=2,lease=off", false, LEASED_POINTS},
    {"default", CAPACITY, "segment=1,lease=off", false, {"segmented.popping_spare"}},
    {"default", LFX_UNBOUNDED, "segment=2,spare_kib=0,lease=off", false, LEASED_POINTS},
    {"scq",
     CAPACITY,
     "peek=off",
     false,
     {"scq.putting", "scq.put", "scq.taking", "scq.spoiling", "scq.take_ticketed",
      "scq.counting_failure"}},
    {"wcq",
     CAPACITY,
     "peek=off",
     false,
     {"wcq.putting", "wcq.put", "wcq.taking", "wcq.spoiling", "wcq.take_ticketed",
      "wcq.counting_failure"}},
    {"wcq",
     CAPACITY,
     "peek=off,put_tries=0,take_tries=0,help_delay=1",
     false,
     {"wcq.requested", "wcq.proposing", "wcq.drawing", "wcq.drawn", "wcq.confirming",
      "wcq.clearing_name", "wcq.filling", "wcq.filled", "wcq.finishing_take"}},
    {"lprq",
     LFX_UNBOUNDED,
     "segment=2,peek=off",
     false,
     {"lprq.reserving", "lprq.reserved", "lprq.publishing", "lprq.reading", "lprq.taking",
      "lprq.spoiling", "rings.linking", "rings.advancing_tail", "rings.ring_empty",
      "hazard.guarding"}},
    {"lcrq",
     LFX_UNBOUNDED,
     "segment=2,peek=off",
     false,
     {"lcrq.filling", "lcrq.taking", "lcrq.spoiling", "rings.offer_ticketed", "rings.poll_ticketed",
      "rings.catching_up", "rings.closing", "rings.linking", "rings.advancing_tail",
      "rings.ring_empty"}},
    {"steal",
     LFX_UNBOUNDED,
     "segment=2",
     false,
     {"steal.publishing", "steal.retiring", "steal.claiming", "steal.claimed", "hazard.guarding"}},
    {"deque",
     LFX_UNBOUNDED,
     "segment=2",
     false,
     {"deque.publishing", "deque.resizing", "deque.lowering", "deque.lowered", "deque.claiming",
      "deque.looking", "deque.confirming"}},
    {"rcu", LFX_UNBOUNDED, "batch=1", true, {"rcu.offering", "rcu.polling"}},
};

/* The target is frozen as it takes a lease, as it revokes the rival's, or while it holds one. */
#define LEASE_POINTS                                                                               \
    {                                                                                              \
        "permit.changing", "permit.restarted", "leased.linking", "leased.linked",                  \
            "leased.unlinking"                                                                     \
    }

static const subject lease_subjects[] = {
    {"default", CAPACITY, EAGER ",segment=32", false, LEASE_POINTS},
    {"default", LFX_UNBOUNDED, EAGER ",segment=32,spare_kib=0", false, LEASE_POINTS},
};

static void freeze_at(const subject *tested, const char *point, int calls_before, int laps,
                      int left_inside)
{
    describe_case("queue %s(%s), frozen at %s for %d laps", tested->queue, tested->options, point,
                  laps);
    resources before = resources_held();
    fixture test;
    open_fixture(&test, tested->queue, tested->capacity, tested->options);
    client *rival = &test.clients[RIVAL];
    /* The rival now guards the first segment, so that the target has to hand it over. */
    for (int i = 0; i < calls_before; i++)
        REQUIRE(offer_next(rival) && take_next(rival));
    hold *frozen = hold_at(point);
    pthread_t target = start_thread(churn, &test.clients[TARGET]);
    await_held(frozen);

    bool takes_newest = strcmp(tested->queue, "deque") == 0;
    int64_t bytes_at_freeze = resources_held().bytes;
    for (int lap = 0; lap < laps; lap++) {
        drain(rival);
        for (int i = 0; i < BURST; i++)
            REQUIRE(offer_next(rival));
        drain(rival);
        REQUIRE(rival->last_taken[RIVAL] == rival->offered - (takes_newest ? BURST - 1 : 0));
    }
    REQUIRE(tested->holds_back_memory || resources_held().bytes - bytes_at_freeze < 16384);
    for (int i = 0; i < left_inside; i++)
        offer_next(rival);

    release(frozen);
    for (int i = 0; i < 4 * BURST; i++)
        offer_next(rival);
    test.over = true;
    join_thread(target);
    close_fixture(&test);
    REQUIRE(holds_only(before));
}

static void freeze_at_each_point(const subject *tested, int calls_before)
{
    for (const char *const *point = tested->points; *point; point++) {
        freeze_at(tested, *point, calls_before, 1000, 0);
        for (int laps = 0; laps < 3; laps++)
            for (int left_inside = 1; left_inside < BURST; left_inside += 2)
                freeze_at(tested, *point, calls_before, laps, left_inside);
    }
}

TEST(a_frozen_thread_stops_nobody_and_is_not_misled_afterwards)
{
    for (size_t i = 0; i < LENGTH(subjects); i++)
        freeze_at_each_point(&subjects[i], 1);
}

TEST(nor_does_one_that_is_frozen_with_a_lease_or_while_it_changes_a_permit)
{
    skip_without_leases();
    for (size_t i = 0; i < LENGTH(lease_subjects); i++) {
        freeze_at_each_point(&lease_subjects[i], 1);
        freeze_at_each_point(&lease_subjects[i], 4); /* which earn the rival its leases */
    }
}

TEST(every_queue_that_claims_to_be_lock_free_is_frozen_above)
{
    FOR_EACH_QUEUE (queue) {
        bool covered =
            queue->offer_progress == LFX_BLOCKING || queue->poll_progress == LFX_BLOCKING;
        for (size_t i = 0; i < LENGTH(subjects); i++)
            covered |= lfx_queue_find(subjects[i].queue)->offer == queue->offer;
        REQUIRE(covered);
    }
}

static void *offer_once(void *self)
{
    offer_next(self);
    return NULL;
}

/* Frozen before its CAS, an offer has had no effect. Frozen after it, it has had all of it. */
TEST(a_frozen_offer_neither_withholds_a_slot_nor_exceeds_the_capacity)
{
    static const struct {
        const char *queue, *point;
        uintptr_t filled;
    } cases[] = {
        {"default", "leased.filling", 0},
        {"default", "leased.filled", 1},
        {"segmented", "segmented.filling", 0},
        {"segmented", "segmented.filled", 1},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        describe_case("frozen at %s", cases[i].point);
        uintptr_t filled = cases[i].filled;
        fixture test;
        open_fixture(&test, cases[i].queue, 3, NULL);
        hold *frozen = hold_at(cases[i].point);
        pthread_t target = start_thread(offer_once, &test.clients[TARGET]);
        await_held(frozen);
        client *rival = &test.clients[RIVAL];
        REQUIRE(lfx_port_size(&rival->port) == filled);
        while (offer_next(rival))
            continue;
        REQUIRE(rival->offered == 3 - filled);
        release(frozen);
        join_thread(target);
        REQUIRE(test.clients[TARGET].offered == filled);
        close_fixture(&test);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frozen_thread_stops_nobody_and_is_not_misled_afterwards),
        cmocka_unit_test(nor_does_one_that_is_frozen_with_a_lease_or_while_it_changes_a_permit),
        cmocka_unit_test(every_queue_that_claims_to_be_lock_free_is_frozen_above),
        cmocka_unit_test(a_frozen_offer_neither_withholds_a_slot_nor_exceeds_the_capacity),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
