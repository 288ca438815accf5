/* The leases of `steal`. One thread plays every handle, and any run of calls counts as quick. */
#include "support.h"

#include <lfx/lease.h>

#define EAGER "segment=8,lease_calls=4,lease_call_ns=1000000000"

enum { LEASES, REVOCATIONS };

static fixture open_steal(const char *options)
{
    if (!lfx_can_lease())
        skip();
    return open_queue(lfx_queue_find("steal"), LFX_UNBOUNDED, options);
}

static uint64_t counted(const fixture *open, int counter)
{
    uint64_t totals[LFX_MAX_QUEUE_COUNTERS];
    lfx_channel_read_counters(open->channel, totals);
    return totals[counter];
}

/* One producer's items, which must leave in order whoever takes them. */
typedef struct stream {
    uint64_t offered, taken;
} stream;

static void offer_some(const lfx_port *port, stream *items, int count)
{
    for (int i = 0; i < count; i++)
        offer_number(port, items->offered++, 0);
}

static void take_some(const lfx_port *port, stream *items, int count)
{
    for (int i = 0; i < count; i++)
        assert_int_equal(poll_number(port), items->taken++);
}

TEST(a_lease_hides_no_item_from_another_consumer)
{
    for (int owner_holds = 0; owner_holds < 2; owner_holds++) {
        fixture open = open_steal(EAGER);
        lfx_port thief = attach_port(&open);
        const lfx_port *holder = owner_holds ? &open.port : &thief;
        const lfx_port *rival = owner_holds ? &thief : &open.port;
        stream items = {0};
        offer_some(&open.port, &items, 45);
        take_some(holder, &items, 21);
        assert_int_equal(counted(&open, LEASES), 1);
        assert_int_equal(lfx_port_size(rival), 24);
        assert_int_equal(counted(&open, REVOCATIONS), 0);
        take_some(rival, &items, 1);
        assert_int_equal(counted(&open, REVOCATIONS), 1);
        take_some(holder, &items, 23);
        assert_empty(holder);
        assert_empty(rival);
        lfx_channel_detach(open.channel, &thief);
        close_queue(&open);
    }
}

TEST(an_empty_shard_keeps_its_lease)
{
    fixture open = open_steal(EAGER);
    lfx_port thief = attach_port(&open);
    stream items = {0};
    for (int step = 0; step < 100; step++) {
        offer_some(&open.port, &items, 1);
        assert_int_equal(lfx_port_size(&thief), 1);
        take_some(&open.port, &items, 1);
        assert_empty(&thief);
    }
    assert_int_equal(counted(&open, LEASES), 1);
    assert_int_equal(counted(&open, REVOCATIONS), 0);
    lfx_channel_detach(open.channel, &thief);
    close_queue(&open);
}

TEST(a_thread_that_leaves_gives_its_leases_back)
{
    fixture open = open_steal(EAGER);
    stream items = {0};
    for (int owners = 0; owners < 3; owners++) {
        lfx_port owner = attach_port(&open);
        offer_some(&owner, &items, 27);
        take_some(&owner, &items, 21);
        lfx_channel_detach(open.channel, &owner);
    }
    take_some(&open.port, &items, 1);
    assert_int_equal(lfx_port_size(&open.port), 17);
    assert_int_equal(counted(&open, LEASES), 3);
    assert_int_equal(counted(&open, REVOCATIONS), 0);
    close_queue(&open);
}

TEST(a_thief_gives_its_lease_back_as_it_leaves_a_victim)
{
    fixture open = open_steal(EAGER);
    lfx_port other = attach_port(&open), thief = attach_port(&open);
    stream first = {0}, second = {0};
    offer_some(&open.port, &first, 21);
    take_some(&thief, &first, 21);
    offer_some(&other, &second, 1);
    take_some(&thief, &second, 1);
    offer_some(&open.port, &first, 1);
    take_some(&open.port, &first, 1);
    assert_int_equal(counted(&open, LEASES), 1);
    assert_int_equal(counted(&open, REVOCATIONS), 0);
    lfx_channel_detach(open.channel, &thief);

    thief = attach_port(&open);
    offer_some(&other, &second, 22);
    take_some(&thief, &second, 21);
    lfx_channel_detach(open.channel, &thief);
    take_some(&other, &second, 1);
    assert_int_equal(counted(&open, LEASES), 2);
    assert_int_equal(counted(&open, REVOCATIONS), 0);
    lfx_channel_detach(open.channel, &other);
    close_queue(&open);
}

/* The lease through which a pool would offer. */
static lfx_lease *offer_lease(const lfx_port *port)
{
    return &((lfx_leases *)((char *)port->thread + port->calls->leasing->offset))->offers;
}

static bool has_slots(const lfx_lease *lease)
{
    return lease->end && lease->next < lease->end;
}

TEST(an_offer_through_the_lease_is_counted_and_taken)
{
    fixture open = open_steal(EAGER);
    lfx_port thief = attach_port(&open);
    stream items = {0};
    offer_some(&open.port, &items, 21);
    take_some(&thief, &items, 21);
    assert_empty(&thief);
    while (!lfx_lease_offer(offer_lease(&open.port), item_for(items.offered)))
        assert_true(has_slots(offer_lease(&open.port))); /* it was only preempted */
    assert_int_equal(lfx_port_size(&thief), 1);
    take_some(&thief, &items, 1);
    lfx_channel_detach(open.channel, &thief);
    close_queue(&open);
}

TEST(an_owner_that_found_nothing_finds_its_next_item)
{
    fixture open = open_steal(EAGER);
    lfx_port other = attach_port(&open);
    stream own = {0}, stolen = {0};
    for (int in_bulk = 0; in_bulk < 2; in_bulk++) {
        offer_some(&open.port, &own, 21);
        take_some(&open.port, &own, 21);
        offer_some(&other, &stolen, 1);
        take_some(&open.port, &stolen, 1);
        assert_empty(&open.port);
        if (in_bulk) {
            lfx_item item = item_for(own.offered++);
            assert_int_equal(lfx_port_offer_bulk(&open.port, &item, 1), 1);
        } else {
            offer_some(&open.port, &own, 1);
        }
        take_some(&open.port, &own, 1);
    }
    lfx_channel_detach(open.channel, &other);
    close_queue(&open);
}

/* An owner is robbed after each `undisturbed` polls, 50 times. */
static uint64_t leases_among(int bystanders, int undisturbed, const char *options)
{
    fixture open = open_steal(options);
    lfx_port others[16];
    for (int i = 0; i <= bystanders; i++)
        others[i] = attach_port(&open);
    stream items = {0};
    for (int theft = 0; theft < 50; theft++) {
        offer_some(&open.port, &items, undisturbed + 1);
        take_some(&open.port, &items, undisturbed);
        take_some(&others[0], &items, 1);
    }
    uint64_t leases = counted(&open, LEASES);
    for (int i = 0; i <= bystanders; i++)
        lfx_channel_detach(open.channel, &others[i]);
    close_queue(&open);
    return leases;
}

TEST(leases_stop_where_they_do_not_pay)
{
    assert_int_equal(leases_among(0, 200, EAGER), 50);
    assert_int_equal(leases_among(0, 40, EAGER), 2);
    assert_int_equal(leases_among(14, 200, EAGER), 1);
    assert_int_equal(leases_among(0, 200, EAGER ",lease=off"), 0);
}

TEST(a_holder_makes_its_visits_on_time)
{
    enum { RUN = 20, WAITING = 10 };
    fixture open = open_steal(EAGER ",run=20,rest_ns=0");
    lfx_port idle = attach_port(&open);
    stream own = {0};
    for (int i = 0; i < WAITING; i++)
        offer_number(&idle, UINT32_MAX, 0);
    for (int poll = 1; poll <= RUN * WAITING; poll++) {
        offer_some(&open.port, &own, 1);
        assert_int_equal(poll_number(&open.port), poll % RUN ? own.taken++ : UINT32_MAX);
    }
    assert_true(counted(&open, LEASES) > 0);
    lfx_channel_detach(open.channel, &idle);
    close_queue(&open);
}

TEST(a_thief_with_a_lease_takes_its_own_item_first)
{
    fixture open = open_steal(EAGER);
    lfx_port thief = attach_port(&open);
    stream items = {0};
    offer_some(&open.port, &items, 45);
    take_some(&thief, &items, 21);
    assert_int_equal(counted(&open, LEASES), 1);
    offer_number(&thief, UINT32_MAX, 0);
    assert_int_equal(poll_number(&thief), UINT32_MAX);
    lfx_channel_detach(open.channel, &thief);
    close_queue(&open);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lease_hides_no_item_from_another_consumer),
        cmocka_unit_test(an_empty_shard_keeps_its_lease),
        cmocka_unit_test(a_thread_that_leaves_gives_its_leases_back),
        cmocka_unit_test(a_thief_gives_its_lease_back_as_it_leaves_a_victim),
        cmocka_unit_test(an_offer_through_the_lease_is_counted_and_taken),
        cmocka_unit_test(an_owner_that_found_nothing_finds_its_next_item),
        cmocka_unit_test(leases_stop_where_they_do_not_pay),
        cmocka_unit_test(a_holder_makes_its_visits_on_time),
        cmocka_unit_test(a_thief_with_a_lease_takes_its_own_item_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
