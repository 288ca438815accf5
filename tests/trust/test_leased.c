/*
 * `leased` with real threads: under leases, with tickets, and while it moves between them.
 * The argument --no-leases says that the system is known to have none.
 */
#include "leases.h"

#include <signal.h>

#define TICKETS "lease=off,backoff_ns=0,patience=0"

enum { MOST_CLIENTS = 4 };

typedef struct client {
    struct fixture *fixture;
    uintptr_t number;
    lfx_port port;
    pthread_t thread;
    uintptr_t offered;
    uintptr_t last_taken[MOST_CLIENTS], taken[MOST_CLIENTS],
        squares[MOST_CLIENTS]; /* by producer */
} client;

typedef struct fixture {
    lfx_channel *channel;
    atomic_bool over;
    client clients[MOST_CLIENTS];
} fixture;

static bool expects_no_leases;

static client *open_fixture(fixture *test, size_t capacity, const char *options)
{
    describe_case("leased(%s), capacity %zd", options, capacity);
    *test = (fixture){0};
    REQUIRE(lfx_channel_create(lfx_queue_find("leased"), capacity, options, &test->channel, NULL) ==
            LFX_OK);
    for (uintptr_t i = 0; i < MOST_CLIENTS; i++) {
        test->clients[i] = (client){.fixture = test, .number = i};
        REQUIRE(lfx_channel_attach(test->channel, &test->clients[i].port) == LFX_OK);
    }
    return test->clients;
}

static bool offer_next(client *self)
{
    lfx_item item = {count_up, lfx_word((self->offered + 1) * MOST_CLIENTS + self->number)};
    lfx_status status = lfx_port_offer(&self->port, item, 0);
    REQUIRE(status == LFX_OK || status == LFX_FULL);
    self->offered += status == LFX_OK;
    return status == LFX_OK;
}

/* Returns the item's producer, or NULL if the queue is empty. */
static client *take_next(client *self)
{
    lfx_item item;
    if (!lfx_port_poll(&self->port, &item))
        return NULL;
    uintptr_t producer = lfx_word_number(item.arg) % MOST_CLIENTS;
    uintptr_t serial = lfx_word_number(item.arg) / MOST_CLIENTS;
    REQUIRE(item.fn == count_up && serial > self->last_taken[producer]);
    self->last_taken[producer] = serial;
    self->taken[producer]++;
    self->squares[producer] += serial * serial;
    return &self->fixture->clients[producer];
}

static void require_size(const fixture *test, size_t size)
{
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        REQUIRE(lfx_port_size(&test->clients[i].port) == size);
}

static size_t items_inside(const fixture *test)
{
    size_t inside = 0;
    for (const client *each = test->clients; each < test->clients + MOST_CLIENTS; each++) {
        inside += each->offered;
        for (size_t producer = 0; producer < MOST_CLIENTS; producer++)
            inside -= each->taken[producer];
    }
    return inside;
}

/* The size is exact, and each item has come out once. */
static void close_fixture(fixture *test)
{
    client *clients = test->clients;
    require_size(test, items_inside(test));
    while (take_next(clients))
        continue;
    require_size(test, 0);
    for (size_t producer = 0; producer < MOST_CLIENTS; producer++) {
        uintptr_t missing = clients[producer].offered, squares = 0;
        for (uintptr_t serial = 1; serial <= clients[producer].offered; serial++)
            squares += serial * serial;
        for (size_t i = 0; i < MOST_CLIENTS; i++) {
            missing -= clients[i].taken[producer];
            squares -= clients[i].squares[producer];
        }
        REQUIRE(missing == 0 && squares == 0);
        lfx_channel_detach(test->channel, &clients[producer].port);
    }
    lfx_channel_destroy(test->channel);
}

TEST(the_options_in_effect_say_whether_there_are_leases)
{
    REQUIRE(!expects_no_leases || !lfx_can_lease());
    lfx_permit permit = {0};
    REQUIRE((lfx_permit_take(&permit) != 0) == lfx_can_lease());
    for (int wanted = 0; wanted < 2; wanted++) {
        fixture test;
        client *alone = open_fixture(&test, LFX_UNBOUNDED, wanted ? EAGER : EAGER ",lease=off");
        bool leases = wanted && lfx_can_lease();
        REQUIRE(strstr(lfx_channel_options(test.channel), leases ? "lease=on" : "lease=off"));
        for (int i = 0; i < 100; i++)
            REQUIRE(offer_next(alone) && take_next(alone));
        REQUIRE(channel_counter(test.channel, "leases") == (leases ? 2 : 0));
        close_fixture(&test);
    }
}

TEST(a_lease_holds_exactly_the_capacity_and_keeps_no_room_from_others)
{
    skip_without_leases();
    static const char *const options[] = {EAGER, EAGER ",segment=16",
                                          EAGER ",segment=7,cursor=-50"};
    enum { CAPACITY = 40 };
    for (size_t i = 0; i < LENGTH(options); i++) {
        fixture test;
        client *holder = open_fixture(&test, CAPACITY, options[i]);
        client *other = holder + 1, *consumer = holder + 2;
        for (size_t room = CAPACITY; room > 0; room--) {
            /* Every third time, the holder stops with a slot of its lease unused. */
            while (items_inside(&test) < CAPACITY - 1)
                REQUIRE(offer_next(holder));
            REQUIRE(offer_next(room % 3 ? holder : other));
            REQUIRE(!offer_next(holder) && !offer_next(other));
            require_size(&test, CAPACITY);
            for (size_t taken = 0; taken < room; taken++)
                REQUIRE(take_next(consumer));
        }
        REQUIRE(channel_counter(test.channel, "revocations") > 0);
        close_fixture(&test);
    }
}

/* ---- Tickets */

static void *offer_once(void *self)
{
    REQUIRE(offer_next(self));
    return NULL;
}

static void *take_once(void *self)
{
    return take_next(self);
}

/* Makes `loser` lose a race to `winner`, and returns once it has drawn a ticket and stopped. */
static hold *stop_with_ticket(client *loser, client *winner, bool offers)
{
    void *(*make_call)(void *) = offers ? offer_once : take_once;
    hold *racing = hold_at(offers ? "leased.filling" : "leased.claiming");
    hold *drawn = hold_at(offers ? "leased.drew_to_offer" : "leased.drew_to_poll");
    loser->thread = start_thread(make_call, loser);
    await_held(racing);
    make_call(winner);
    release(racing);
    await_held(drawn);
    return drawn;
}

TEST(the_slot_of_a_stopped_offer_is_skipped_and_hides_no_later_item)
{
    static const char *const options[] = {TICKETS, TICKETS ",segment=2", TICKETS ",segment=3"};
    for (size_t i = 0; i < LENGTH(options); i++) {
        fixture test;
        client *stopped = open_fixture(&test, LFX_UNBOUNDED, options[i]), *rival = stopped + 1;
        hold *drawn = stop_with_ticket(stopped, rival, true);
        for (int more = 0; more < 4; more++)
            REQUIRE(offer_next(rival));
        for (int taken = 0; taken < 5; taken++)
            REQUIRE(take_next(rival) == rival);
        REQUIRE(!take_next(rival) && channel_counter(test.channel, "spoiled_slots") == 1);
        REQUIRE(offer_next(rival));

        release(drawn);
        join_thread(stopped->thread);
        require_size(&test, 2);
        REQUIRE(take_next(rival) == rival && take_next(rival) == stopped);
        close_fixture(&test);
    }
}

TEST(a_stopped_poll_keeps_only_the_item_that_it_drew)
{
    fixture test;
    client *stopped = open_fixture(&test, LFX_UNBOUNDED, TICKETS ",segment=4,spare_kib=0");
    client *rival = stopped + 1;
    for (int i = 0; i < 3; i++)
        REQUIRE(offer_next(rival));
    hold *drawn = stop_with_ticket(stopped, rival, false);
    for (int i = 0; i < 100; i++)
        REQUIRE(take_next(rival) && !take_next(rival) && offer_next(rival));
    release(drawn);
    join_thread(stopped->thread);
    REQUIRE(stopped->last_taken[rival->number] == 2);
    close_fixture(&test);
}

/* A poll that has tickets draws without looking, and so may draw the next slot of a lease. */
TEST(a_slot_that_a_poll_skips_is_lost_to_neither_the_capacity_nor_a_lease)
{
    enum { CAPACITY = 8 };
    fixture test;
    client *drawer = open_fixture(&test, CAPACITY, EAGER ",backoff_ns=0,patience=0");
    client *rival = drawer + 1, *holder = drawer + 2;
    for (int i = 0; i < 4; i++)
        REQUIRE(offer_next(holder));
    REQUIRE(take_next(holder));
    release(stop_with_ticket(drawer, rival, false));
    join_thread(drawer->thread);
    REQUIRE(take_next(rival) && !take_next(drawer));
    REQUIRE(channel_counter(test.channel, "spoiled_slots") == 1);
    require_size(&test, 0);
    for (int i = 0; i < CAPACITY; i++)
        REQUIRE(offer_next(holder));
    REQUIRE(!offer_next(holder));
    close_fixture(&test);
}

/* ---- Traffic */

static void *make_bursts(void *arg)
{
    client *self = arg;
    uint64_t random = self->number;
    while (!atomic_load(&self->fixture->over)) {
        uint64_t length = 1 + random_below(&random, ONE_IN(&random, 4) ? 200 : 12);
        for (uint64_t i = 0; i < length && offer_next(self); i++)
            continue;
        for (uint64_t i = 0; i <= length && take_next(self); i++)
            continue;
    }
    return NULL;
}

static void give_up_the_cpu(int signal)
{
    (void)signal;
    nap(MICROSECOND);
}

/* Ends once the counter has got that far, so a loaded machine makes it slower and not weaker. */
static void run_traffic(size_t capacity, const char *options, const char *counter, uint64_t least)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = give_up_the_cpu}, NULL);
    for (unsigned rarity = 0; rarity <= 64; rarity += 64) {
        fixture test;
        client *clients = open_fixture(&test, capacity, options);
        delay_at_random(1, rarity);
        for (size_t i = 0; i < MOST_CLIENTS; i++)
            clients[i].thread = start_thread(make_bursts, &clients[i]);
        size_t turn = 0;
        AWAIT(pthread_kill(clients[turn++ % MOST_CLIENTS].thread, SIGUSR1) == 0 &&
              channel_counter(test.channel, counter) >= least);
        test.over = true;
        for (size_t i = 0; i < MOST_CLIENTS; i++)
            join_thread(clients[i].thread);
        delay_at_random(0, 0);
        close_fixture(&test);
    }
}

TEST(items_come_out_once_and_in_order_while_leases_change_hands)
{
    skip_without_leases();
    run_traffic(LFX_UNBOUNDED, EAGER ",backoff_ns=0,tickets=off", "revocations", 500);
    run_traffic(LFX_UNBOUNDED, EAGER ",backoff_ns=0,patience=0,segment=16", "revocations", 500);
    run_traffic(LFX_UNBOUNDED, EAGER ",backoff_ns=2000,tenure_ns=4000", "revocations", 500);
    run_traffic(50, EAGER ",backoff_ns=0,segment=32", "revocations", 500);
}

TEST(items_come_out_once_and_in_order_while_slots_are_skipped)
{
    run_traffic(LFX_UNBOUNDED, TICKETS ",segment=64", "spoiled_slots", 50);
    run_traffic(10, TICKETS ",segment=4", "spoiled_slots", 50);
}

static gate frozen;

static void freeze(int signal)
{
    (void)signal;
    wait_at_gate(&frozen);
    atomic_fetch_sub(&frozen.arrived, 1);
}

/* The segments of a bounded queue are made beforehand, so no freeze is inside malloc. */
TEST(a_holder_that_is_frozen_at_any_instruction_stops_nobody)
{
    skip_without_leases();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = freeze}, NULL);
    fixture test;
    client *holder = open_fixture(&test, 1000, EAGER), *rival = holder + 1;
    holder->thread = start_thread(make_bursts, holder);
    for (uint64_t freezes = 0, leases = 0; freezes < 50; freezes++) {
        AWAIT(channel_counter(test.channel, "leases") > leases);
        frozen.open = false;
        REQUIRE(pthread_kill(holder->thread, SIGUSR1) == 0);
        AWAIT(frozen.arrived);
        while (take_next(rival))
            continue;
        for (int i = 0; i < 20; i++)
            REQUIRE(offer_next(rival) && take_next(rival) == rival);
        leases = channel_counter(test.channel, "leases");
        frozen.open = true;
        AWAIT(!frozen.arrived);
    }
    test.over = true;
    join_thread(holder->thread);
    close_fixture(&test);
}

int main(int argc, char **argv)
{
    expects_no_leases = argc > 1 && strcmp(argv[1], "--no-leases") == 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_options_in_effect_say_whether_there_are_leases),
        cmocka_unit_test(a_lease_holds_exactly_the_capacity_and_keeps_no_room_from_others),
        cmocka_unit_test(the_slot_of_a_stopped_offer_is_skipped_and_hides_no_later_item),
        cmocka_unit_test(a_stopped_poll_keeps_only_the_item_that_it_drew),
        cmocka_unit_test(a_slot_that_a_poll_skips_is_lost_to_neither_the_capacity_nor_a_lease),
        cmocka_unit_test(items_come_out_once_and_in_order_while_leases_change_hands),
        cmocka_unit_test(items_come_out_once_and_in_order_while_slots_are_skipped),
        cmocka_unit_test(a_holder_that_is_frozen_at_any_instruction_stops_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
