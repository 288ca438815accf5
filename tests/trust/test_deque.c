/* What is particular to `deque`: its two ends, the races where they meet, and its arrays. */
#include "directed.h"

#include <lfx/channel.h>

enum { OWNER, THIEF, OTHER, PORTS };
enum { NOTHING = 0, BURST = 20000, BURST_BYTES = BURST * sizeof(lfx_item), SMALL_BYTES = 4096 };

static lfx_channel *channel;
static lfx_port ports[PORTS];
static resources before_opening;

static void attach(int who)
{
    REQUIRE(lfx_channel_attach(channel, &ports[who]) == LFX_OK && ports[who].id == (unsigned)who);
}

static void detach(int who)
{
    lfx_channel_detach(channel, &ports[who]);
}

static void open_deque(const char *options)
{
    describe_case("deque(%s)", options);
    before_opening = resources_held();
    REQUIRE(lfx_channel_create(lfx_queue_find("deque"), LFX_UNBOUNDED, options, &channel, NULL) ==
            LFX_OK);
    for (int who = 0; who < PORTS; who++)
        attach(who);
}

static lfx_status offer(int who, uintptr_t number)
{
    return lfx_port_offer(&ports[who], (lfx_item){count_up, lfx_word(number)}, 0);
}

static void offer_range(int who, uintptr_t first, uintptr_t last)
{
    for (uintptr_t number = first; number <= last; number++)
        REQUIRE(offer(who, number) == LFX_OK);
}

static uintptr_t take(int who)
{
    lfx_item item;
    if (!lfx_port_poll(&ports[who], &item))
        return NOTHING;
    REQUIRE(item.fn == count_up);
    return lfx_word_number(item.arg);
}

/* In either direction. */
static void take_range(int who, uintptr_t first, uintptr_t last)
{
    for (uintptr_t number = first; number != last; first < last ? number++ : number--)
        REQUIRE(take(who) == number);
    REQUIRE(take(who) == last);
}

/* Also checks that the queue is empty, and leaks nothing. */
static void close_deque(void)
{
    for (int who = 0; who < PORTS; who++) {
        REQUIRE(take(who) == NOTHING && lfx_port_size(&ports[who]) == 0);
        detach(who);
    }
    lfx_channel_destroy(channel);
    REQUIRE(holds_only(before_opening));
}

/* A call on another thread, held at a point. */
typedef struct held_call {
    int who;
    uintptr_t number;
    hold *breakpoint;
    pthread_t thread;
} held_call;

static void *polling(void *arg)
{
    held_call *made = arg;
    made->number = take(made->who);
    return NULL;
}

static void *offering(void *arg)
{
    held_call *made = arg;
    REQUIRE(offer(made->who, made->number) == LFX_OK);
    return NULL;
}

static void hold_call(held_call *made, void *(*body)(void *), const char *point)
{
    made->breakpoint = hold_at(point);
    made->thread = start_thread(body, made);
    await_held(made->breakpoint);
}

static uintptr_t finish(held_call *made)
{
    release(made->breakpoint);
    join_thread(made->thread);
    return made->number;
}

TEST(the_owner_takes_its_newest_item_and_a_thief_the_oldest)
{
    const char *option_sets[] = {"", "segment=1,run=1", "segment=4,cursor=-1500"};
    for (size_t i = 0; i < LENGTH(option_sets); i++) {
        open_deque(option_sets[i]);
        offer_range(OWNER, 1, 3000);
        for (uintptr_t done = 0; done < 3000 / 2; done += 100) {
            take_range(THIEF, done + 1, done + 100);
            take_range(OWNER, 3000 - done, 3000 - done - 99);
        }
        close_deque();
    }
}

TEST(a_thread_steals_only_when_its_own_deque_is_empty)
{
    open_deque("run=1");
    offer_range(OWNER, 1, 2);
    for (uintptr_t number = 3; number < 1000; number++)
        REQUIRE(offer(THIEF, number) == LFX_OK && take(THIEF) == number);
    take_range(THIEF, 1, 2);
    close_deque();
}

/* The second backlog is in a deque, and then in the queue of later threads. */
TEST(a_thief_leaves_no_victim_with_a_backlog_to_wait_for_another)
{
    enum { EACH = 1000, RUN = 4 };
    const char *option_sets[] = {"run=4", "run=4,private_threads=2"};
    for (size_t i = 0; i < LENGTH(option_sets); i++) {
        open_deque(option_sets[i]);
        offer_range(OWNER, 1, EACH);
        offer_range(OTHER, EACH + 1, EACH + EACH);
        int from_owner = 0, streak = 0;
        for (int taken = 0; taken < EACH; taken++) {
            bool is_owners = take(THIEF) <= EACH;
            REQUIRE(is_owners || streak % RUN == 0);
            streak = is_owners ? streak + 1 : 0;
            from_owner += is_owners;
        }
        assert_in_range(from_owner, EACH / 20, EACH - EACH / 20);
        for (int taken = 0; taken < EACH; taken++)
            REQUIRE(take(THIEF) != NOTHING);
        close_deque();
    }
}

TEST(a_thief_that_loses_a_race_tries_another_victim_first)
{
    open_deque("");
    offer_range(OWNER, 1, 3);
    REQUIRE(take(THIEF) == 1);
    held_call thief = {.who = THIEF};
    hold_call(&thief, polling, "deque.claiming");
    REQUIRE(take(OTHER) == 2);
    offer_range(OTHER, 4, 4);
    REQUIRE(finish(&thief) == 4 && take(THIEF) == 3);
    close_deque();
}

TEST(a_lone_item_goes_to_whoever_claims_it_first)
{
    for (int slow = OWNER; slow <= THIEF; slow++) {
        open_deque("");
        offer_range(OWNER, 1, 1);
        held_call loser = {.who = slow};
        hold_call(&loser, polling, "deque.claiming");
        REQUIRE(take(slow == OWNER ? THIEF : OWNER) == 1);
        REQUIRE(finish(&loser) == NOTHING);
        close_deque();
    }
}

/* The owner has seen two items, and thieves go on before it lowers `bottom`. */
TEST(an_item_that_becomes_the_last_during_a_poll_is_taken_once)
{
    enum { THIEF_HAS_IT, THIEF_CLAIMS_FIRST, OWNER_CLAIMS_FIRST, OUTCOMES };
    for (int race = 0; race < OUTCOMES; race++) {
        open_deque("");
        offer_range(OWNER, 1, 2);
        held_call owner = {.who = OWNER}, thief = {.who = THIEF};
        hold_call(&owner, polling, "deque.lowering");
        REQUIRE(take(OTHER) == 1);
        hold_call(&thief, polling, "deque.reading");
        if (race == THIEF_HAS_IT) {
            REQUIRE(finish(&thief) == 2 && finish(&owner) == NOTHING);
        } else {
            hold *lowering = owner.breakpoint;
            owner.breakpoint = hold_at("deque.claiming");
            release(lowering);
            await_held(owner.breakpoint);
            held_call *first = race == THIEF_CLAIMS_FIRST ? &thief : &owner;
            REQUIRE(finish(first) == 2 && finish(first == &thief ? &owner : &thief) == NOTHING);
        }
        offer_range(OWNER, 3, 3);
        REQUIRE(take(THIEF) == 3);
        close_deque();
    }
}

TEST(an_owner_that_stops_in_a_poll_keeps_back_only_its_own_item)
{
    open_deque("");
    offer_range(OWNER, 1, 5);
    held_call owner = {.who = OWNER};
    hold_call(&owner, polling, "deque.lowered");
    take_range(THIEF, 1, 4);
    REQUIRE(take(THIEF) == NOTHING && finish(&owner) == 5);
    close_deque();
}

TEST(a_steal_outlasts_the_array_that_it_began_in)
{
    const char *points[] = {"deque.looking", "hazard.guarding", "deque.reading", "deque.claiming"};
    for (size_t i = 0; i < LENGTH(points); i++) {
        for (int shrinks = 0; shrinks < 2; shrinks++) {
            open_deque("segment=2");
            offer_range(OWNER, 1, 2);
            held_call thief = {.who = THIEF};
            hold_call(&thief, polling, points[i]);
            offer_range(OWNER, 3, 100);
            if (shrinks)
                take_range(OWNER, 100, 3);
            REQUIRE(finish(&thief) == 1);
            take_range(THIEF, 2, shrinks ? 2 : 100);
            close_deque();
        }
    }
}

TEST(a_thief_whose_slot_is_written_again_does_not_keep_what_it_read)
{
    open_deque("segment=2");
    offer_range(OWNER, 1, 2);
    held_call thief = {.who = THIEF};
    hold_call(&thief, polling, "deque.reading");
    REQUIRE(take(OTHER) == 1);
    offer_range(OWNER, 3, 3);
    REQUIRE(finish(&thief) == 2 && take(THIEF) == 3);
    close_deque();
}

TEST(items_that_are_stolen_while_the_array_grows_do_not_come_back)
{
    open_deque("segment=4");
    offer_range(OWNER, 1, 4);
    held_call owner = {.who = OWNER, .number = 5};
    hold_call(&owner, offering, "deque.resizing");
    take_range(THIEF, 1, 3);
    finish(&owner);
    take_range(OWNER, 5, 4);
    close_deque();
}

/* One pass could miss every item, each being in a deque that it was not reading just then. */
TEST(a_poll_looks_again_if_an_owner_or_an_item_came_during_its_pass)
{
    open_deque("");
    detach(OTHER);
    held_call thief = {.who = THIEF};
    hold_call(&thief, polling, "deque.confirming");
    attach(OTHER);
    offer_range(OTHER, 1, 1);
    REQUIRE(finish(&thief) == 1);

    REQUIRE(take(THIEF) == NOTHING);
    hold_call(&thief, polling, "deque.confirming");
    offer_range(OWNER, 2, 2);
    REQUIRE(take(OWNER) == 2);
    count_hits_at("deque.confirming");
    REQUIRE(finish(&thief) == NOTHING && hits_counted() == 1); /* it began again */
    close_deque();
}

TEST(the_next_owner_and_thieves_share_what_a_thread_leaves)
{
    open_deque("segment=2");
    offer_range(OWNER, 1, 10);
    detach(OWNER);
    take_range(THIEF, 1, 3);
    attach(OWNER);
    offer_range(OWNER, 11, 40);
    take_range(OWNER, 40, 4);
    close_deque();
}

TEST(a_new_owner_loses_nothing_to_a_thief_that_is_clearing_its_deque)
{
    const char *points[] = {"deque.clearing", "deque.cleared"};
    for (size_t i = 0; i < LENGTH(points); i++) {
        for (int leaves_again = 0; leaves_again < 2; leaves_again++) {
            open_deque("segment=2");
            offer_range(OWNER, 1, 1);
            detach(OWNER);
            held_call thief = {.who = THIEF};
            hold_call(&thief, polling, points[i]);
            attach(OWNER);
            offer_range(OWNER, 2, 3);
            if (leaves_again)
                detach(OWNER);
            REQUIRE(finish(&thief) == 1);
            take_range(OTHER, 2, 3);
            if (leaves_again)
                attach(OWNER);
            close_deque();
        }
    }
}

TEST(the_array_of_a_burst_is_given_back)
{
    enum { POPPED, OWNER_POLLS, OWNER_OFFERS, OWNER_LEAVES, OWNER_HAD_LEFT, WAYS };
    for (int way = 0; way < WAYS; way++) {
        open_deque("segment=16");
        int64_t empty = resources_held().bytes;
        offer_range(OWNER, 1, BURST);
        assert_in_range(resources_held().bytes - empty, BURST_BYTES, 2 * BURST_BYTES);
        if (way == OWNER_HAD_LEFT)
            detach(OWNER);
        if (way == POPPED)
            take_range(OWNER, BURST, 1);
        else
            take_range(THIEF, 1, BURST);
        for (int calls = 0; way == OWNER_OFFERS && calls <= 16; calls++)
            REQUIRE(offer(OWNER, 1) == LFX_OK && take(OTHER) == 1);
        if (way == OWNER_POLLS)
            REQUIRE(take(OWNER) == NOTHING);
        if (way == OWNER_LEAVES)
            detach(OWNER);
        REQUIRE(take(THIEF) == NOTHING); /* as a worker does before it sleeps */
        REQUIRE(resources_held().bytes - empty < SMALL_BYTES);
        if (way >= OWNER_LEAVES)
            attach(OWNER);
        close_deque();
    }
}

TEST(a_backlog_that_swings_about_a_power_of_two_is_not_copied)
{
    open_deque("segment=16");
    offer_range(OWNER, 1, 1025);
    uint64_t allocations = calls_made(FAULT_ALLOCATION);
    for (int swing = 0; swing < 10; swing++) {
        take_range(OWNER, 1025, 300);
        offer_range(OWNER, 300, 1025);
    }
    REQUIRE(calls_made(FAULT_ALLOCATION) == allocations);
    take_range(THIEF, 1, 1025);
    close_deque();
}

TEST(without_memory_only_an_offer_to_a_full_array_fails)
{
    open_deque("segment=2");
    offer_range(OWNER, 1, 64);
    fail_calls(FAULT_ALLOCATION, 1, UINT64_MAX);
    REQUIRE(offer(OWNER, 65) == LFX_NO_MEMORY && offer(THIEF, 65) == LFX_NO_MEMORY);
    take_range(OWNER, 64, 2);
    offer_range(OWNER, 2, 64);
    take_range(THIEF, 1, 64);
    offer_range(OWNER, 65, 66); /* which would shrink the array, if it could */
    take_range(OWNER, 66, 65);
    stop_failing();
    close_deque();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_owner_takes_its_newest_item_and_a_thief_the_oldest),
        cmocka_unit_test(a_thread_steals_only_when_its_own_deque_is_empty),
        cmocka_unit_test(a_thief_leaves_no_victim_with_a_backlog_to_wait_for_another),
        cmocka_unit_test(a_thief_that_loses_a_race_tries_another_victim_first),
        cmocka_unit_test(a_lone_item_goes_to_whoever_claims_it_first),
        cmocka_unit_test(an_item_that_becomes_the_last_during_a_poll_is_taken_once),
        cmocka_unit_test(an_owner_that_stops_in_a_poll_keeps_back_only_its_own_item),
        cmocka_unit_test(a_steal_outlasts_the_array_that_it_began_in),
        cmocka_unit_test(a_thief_whose_slot_is_written_again_does_not_keep_what_it_read),
        cmocka_unit_test(items_that_are_stolen_while_the_array_grows_do_not_come_back),
        cmocka_unit_test(a_poll_looks_again_if_an_owner_or_an_item_came_during_its_pass),
        cmocka_unit_test(the_next_owner_and_thieves_share_what_a_thread_leaves),
        cmocka_unit_test(a_new_owner_loses_nothing_to_a_thief_that_is_clearing_its_deque),
        cmocka_unit_test(the_array_of_a_burst_is_given_back),
        cmocka_unit_test(a_backlog_that_swings_about_a_power_of_two_is_not_copied),
        cmocka_unit_test(without_memory_only_an_offer_to_a_full_array_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
