/* On every built-in queue, a call that is made to lose a race backs off only if told to. */
#include "directed.h"

#include <stdio.h>

typedef struct race {
    lfx_port ports[3]; /* the two that race, and the victim of their steals */
    bool polls;
} race;

static const lfx_item some_item = {count_up, NULL};

static void make_call(race *shared, int side)
{
    const lfx_port *port = &shared->ports[side];
    lfx_item item;
    lfx_receiver receiver = {0};
    if (port->calls->enlist) {
        port->calls->enlist(port->queue, port->thread, &receiver);
        REQUIRE(port->calls->withdraw(port->queue, port->thread, &receiver));
    } else if (shared->polls) {
        lfx_port_poll(port, &item);
    } else {
        REQUIRE(lfx_port_offer(port, some_item, 0) == LFX_OK);
    }
}

static void *first_call(void *shared)
{
    make_call(shared, 0);
    return NULL;
}

static void *second_call(void *shared)
{
    make_call(shared, 1);
    return NULL;
}

/* The first call stops at `point`, and the second is made meanwhile. */
static const struct scenario {
    const char *queue, *point;
    enum { OFFERS, POLLS, STEALS, POLL_SPOILS_OFFER, LOCK } kind;
} scenarios[] = {
    {"default", "leased.filling", OFFERS},
    {"default", "leased.claiming", POLLS},
    {"leased", "leased.claiming", POLLS},
    {"segmented", "segmented.filling", OFFERS},
    {"segmented", "segmented.claiming", POLLS},
    {"vyukov", "vyukov.claiming", OFFERS},
    {"vyukov", "vyukov.claiming", POLLS},
    {"steal", "steal.claiming", POLLS},
    {"deque", "deque.claiming", STEALS},
    {"rcu", "rcu.cas", OFFERS},
    {"rcu", "rcu.cas", POLLS},
    {"ck", "ck.cas", OFFERS},
    {"ck", "ck.cas", POLLS},
    {"ck-yield", "ck.cas", OFFERS},
    {"scq", "scq.put_ticketed", POLL_SPOILS_OFFER},
    {"lprq", "rings.offer_ticketed", POLL_SPOILS_OFFER},
    {"lcrq", "rings.offer_ticketed", POLL_SPOILS_OFFER},
    {"wcq", "wcq.put_ticketed", POLL_SPOILS_OFFER},
    {"linked", "lock.held", LOCK},
    {"ring", "lock.held", LOCK},
    {"ring-fair", "lock.held", LOCK},
    {"handoff", "lock.held", LOCK},
    {"handoff-fair", "lock.held", LOCK},
    {"priority", "lock.held", LOCK},
    {"delay", "lock.held", LOCK},
    {"multiqueue", "multiqueue.locked", LOCK},
};

static uint64_t pauses_in(const struct scenario *tested, int backoff_ns)
{
    const lfx_queue *queue = lfx_queue_find(tested->queue);
    char options[64];
    /* With a second heap, the second call would go there. */
    (void)snprintf(options, sizeof options, "backoff_ns=%d%s", backoff_ns,
                   has_option(queue, "heaps") ? ",heaps=1" : "");
    describe_case("queue %s(%s) at %s", tested->queue, options, tested->point);
    lfx_channel *channel;
    REQUIRE(lfx_channel_create(queue, config_on(queue, 1, 7).capacity, options, &channel, NULL) ==
            LFX_OK);
    race shared = {.polls = tested->kind == POLLS || tested->kind == STEALS};
    for (size_t side = 0; side < LENGTH(shared.ports); side++)
        REQUIRE(lfx_channel_attach(channel, &shared.ports[side]) == LFX_OK);
    /* On `scq`, polls take no ticket until there has been an item. */
    for (int i = 0; i < (shared.polls ? 3 : tested->kind == POLL_SPOILS_OFFER); i++)
        REQUIRE(lfx_port_offer(&shared.ports[tested->kind == STEALS ? 2 : 0], some_item, 0) ==
                LFX_OK);

    count_hits_at("backoff.pausing");
    hold *first = hold_at(tested->point);
    pthread_t loser = start_thread(first_call, &shared);
    await_held(first);
    if (tested->kind == LOCK) {
        uint64_t futex_waits = calls_made(FAULT_FUTEX);
        pthread_t waiter = start_thread(second_call, &shared);
        AWAIT(calls_made(FAULT_FUTEX) > futex_waits);
        release(first);
        join_thread(waiter);
    } else {
        lfx_item item;
        if (tested->kind == POLL_SPOILS_OFFER)
            while (lfx_port_poll(&shared.ports[1], &item))
                continue;
        else
            make_call(&shared, 1);
        release(first);
    }
    join_thread(loser);

    for (size_t side = 0; side < LENGTH(shared.ports); side++)
        lfx_channel_detach(channel, &shared.ports[side]);
    lfx_channel_destroy(channel);
    return hits_counted();
}

TEST(backoff_ns_switches_the_backoff_of_every_queue)
{
    FOR_EACH_QUEUE (queue) {
        bool covered = false;
        for (size_t i = 0; i < LENGTH(scenarios); i++) {
            if (strcmp(scenarios[i].queue, queue->name) != 0)
                continue;
            covered = true;
            REQUIRE(pauses_in(&scenarios[i], 5000) > 0);
            REQUIRE(pauses_in(&scenarios[i], 0) == 0);
        }
        REQUIRE(covered);
    }
}

typedef struct rival {
    uint64_t count, calls_per_reading;
    int readings;
} rival;

static uint64_t read_rival(void *context)
{
    rival *self = context;
    self->readings++;
    return self->count += self->calls_per_reading;
}

static int readings_of(lfx_backoff_policy policy, uint64_t calls_per_reading)
{
    rival other = {UINT64_MAX - 5, calls_per_reading, 0};
    lfx_backoff(&policy, other.count, read_rival, &other);
    return other.readings;
}

TEST(a_backoff_lasts_while_the_rival_is_fast_and_no_longer_than_its_limit)
{
    const uint64_t fast = UINT64_C(1) << 40;
    /* Pauses double, so eleven of them make two milliseconds. A preemption only makes them fewer.
     */
    assert_in_range(readings_of((lfx_backoff_policy){2000000, 1000, 120}, fast), 1, 11);
    assert_int_equal(readings_of((lfx_backoff_policy){2000000, 1000, 120}, 1), 1);
    assert_int_equal(readings_of((lfx_backoff_policy){2000000, 1000, 1000000}, 0), 1);
    assert_int_equal(readings_of((lfx_backoff_policy){0, 1000, 120}, fast), 0);
}

static uint64_t fast_for_three_readings(void *context)
{
    rival *self = context;
    self->calls_per_reading = self->readings < 3 ? UINT64_C(1) << 40 : 0;
    return read_rival(self);
}

TEST(a_backoff_ends_at_the_first_pause_in_which_the_rival_is_slow)
{
    rival other = {0};
    lfx_backoff(&(lfx_backoff_policy){PATIENCE, 1000, 120}, 0, fast_for_three_readings, &other);
    assert_int_equal(other.readings, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backoff_ns_switches_the_backoff_of_every_queue),
        cmocka_unit_test(a_backoff_lasts_while_the_rival_is_fast_and_no_longer_than_its_limit),
        cmocka_unit_test(a_backoff_ends_at_the_first_pause_in_which_the_rival_is_slow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
