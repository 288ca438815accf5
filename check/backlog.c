/*
 * A deep backlog under traffic. Threads that both offer and poll raise it, work at its crest, and
 * bring it down. Each stage is a fixed number of calls, so a queue that refuses them ends it too.
 * Blocking calls can fall into a convoy, so it has a time limit as well, and one thread does the
 * rest. On a busy machine the threads may run such a stage one after another, so they also hold
 * the crest until their calls have been seen to overlap there.
 */
#include "interrupt.h"

#include <inttypes.h>

#define CLIENTS 3
/* Three stages get this share each, and the rest is for that one thread and for the hold. */
#define STAGES_IN_TIME 8
#define UNDERTOW 16 /* one call in about this many goes against the tide */
#define INTERRUPT_HORIZON (50 * MICROSECOND)
#define ENOUGH_OVERLAPS 100 /* any one may catch a call before or after its racy part */

static fixture test;
static pthread_barrier_t start_barrier;
static struct {
    size_t offers, polls; /* for each thread that may make them */
    int64_t longest;
} stage;

/* Its atomics are relaxed: they only steer the threads, and must not order the queue's calls. */
static struct {
    int most_shortfall;
    atomic_int shortfall; /* items below the crest */
    atomic_uint overlaps;
} hold;

static void *work(void *argument)
{
    client *self = argument;
    size_t offers = client_may_offer(self) ? stage.offers : 0;
    size_t polls = client_may_poll(self) ? stage.polls : 0;
    pthread_barrier_wait(&start_barrier);
    int64_t end = lfx_now_ns() + stage.longest;
    for (unsigned calls = 1; offers + polls > 0; calls++) {
        if (calls % 8 == 0 && lfx_now_ns() > end)
            break;
        item_id received[MAX_BULK];
        if (random_below(&self->random, (unsigned)(offers + polls)) < offers) {
            client_produce_some(self);
            offers--;
        } else {
            client_consume_some(self, false, received);
            polls--;
        }
    }
    return NULL;
}

static uint64_t steps_of(const client *each)
{
    return atomic_load_explicit(&each->heartbeat->steps, memory_order_relaxed);
}

/* Sleeps inside a call, and counts that call if another was in progress or ended meanwhile. */
static void nap_and_count_overlap(client *self, uintptr_t site)
{
    static _Thread_local uint64_t counted_at = UINT64_MAX; /* a call that spins naps many times */
    if (client_inside(self) == CALL_NONE)
        return;
    uint64_t before[CLIENTS];
    unsigned clients = test.client_count;
    for (unsigned index = 0; index < clients; index++)
        before[index] = steps_of(&test.clients[index]);
    nap_in_crowd(self, site);
    for (unsigned index = 0; index < clients && counted_at != steps_of(self); index++) {
        const client *other = &test.clients[index];
        if (other != self &&
            (client_inside(other) != CALL_NONE || steps_of(other) != before[index])) {
            counted_at = steps_of(self);
            atomic_fetch_add_explicit(&hold.overlaps, 1, memory_order_relaxed);
        }
    }
}

/* Makes a call, unless that would lead away from the crest. True if any item moved. */
static bool call_near_crest(client *self)
{
    int shortfall = atomic_load_explicit(&hold.shortfall, memory_order_relaxed);
    bool wish = (int)random_below(&self->random, (unsigned)hold.most_shortfall) < shortfall;
    uint64_t accepted = self->accepted;
    int fall = 0;
    item_id received[MAX_BULK];
    if (client_offers_next(self, wish)) {
        if (shortfall >= 0 && client_produce_some(self))
            fall = -(int)(self->accepted - accepted);
    } else if (shortfall < hold.most_shortfall) {
        fall = (int)client_consume_some(self, false, received);
    }
    atomic_fetch_add_explicit(&hold.shortfall, fall, memory_order_relaxed);
    return fall != 0;
}

static bool overlapped_enough(void)
{
    return atomic_load_explicit(&hold.overlaps, memory_order_relaxed) >= ENOUGH_OVERLAPS;
}

static void *hold_crest(void *argument)
{
    client *self = argument;
    interrupts_begin(self, nap_and_count_overlap);
    pthread_barrier_wait(&start_barrier);
    while (!overlapped_enough() && lfx_now_ns() < test.spec->extended_deadline) {
        interrupts_schedule(INTERRUPT_HORIZON);
        client_nap_if_futile(self, call_near_crest(self));
    }
    interrupts_end();
    return NULL;
}

static void run_clients(void *(*body)(void *))
{
    for (unsigned index = 0; index < test.client_count; index++)
        start_thread(&test.clients[index].thread, body, &test.clients[index]);
    for (unsigned index = 0; index < test.client_count; index++)
        pthread_join(test.clients[index].thread, NULL);
}

static size_t count_inside(void)
{
    uint64_t accepted = 0;
    for (unsigned index = 0; index < test.client_count; index++)
        accepted += test.clients[index].accepted;
    return accepted - fixture_items_received(&test);
}

static size_t share_of(size_t calls, uint32_t single)
{
    return test.queue->flags & single ? calls : calls / test.client_count;
}

static void run_stage(size_t offers, size_t polls)
{
    stage.offers = share_of(offers, LFX_QUEUE_SINGLE_PRODUCER);
    stage.polls = share_of(polls, LFX_QUEUE_SINGLE_CONSUMER);
    run_clients(work);
}

/* At rest, so no refusal has an excuse. */
static void top_up(size_t crest)
{
    size_t inside = count_inside();
    for (; inside < crest; inside++) {
        if (inside % 32 == 0 && lfx_now_ns() > test.spec->extended_deadline)
            fixture_abandon_backlog(&test, inside, crest);
        if (!client_offer(test.producer, client_issue(test.producer), 0))
            fail("capacity", "an offer was refused with %zu inside and no call in progress",
                 inside);
    }
    size_t claimed = client_size(test.consumer);
    if (inside > test.capacity || claimed != inside)
        fixture_drain(&test); /* fails first, with the real cause, if an item was lost */
    if (inside > test.capacity)
        fail("capacity", "%zu items were inside at once%s", inside,
             suggest_for_excess(test.queue->flags));
    if (claimed != inside)
        fail("size", "at rest, size said %zu with %zu inside", claimed, inside);
}

void run_backlog(const check_case *self)
{
    fixture_open(&test, self, CLIENTS, window_above(self->backlog));
    test.check_producer_order = test.queue->order == LFX_ORDER_FIFO;
    pthread_barrier_init(&start_barrier, NULL, test.client_count);
    size_t crest = fixture_is_fillable(&test) ? test.capacity : self->backlog;
    size_t against = crest / UNDERTOW;
    stage.longest = (self->extended_deadline - lfx_now_ns()) / STAGES_IN_TIME;

    case_counts *counts = &shared->outcome.counts;
    run_stage(crest + against, against);
    top_up(crest);
    run_stage(against, against);
    top_up(crest);
    hold.most_shortfall = (int)against;
    run_clients(hold_crest);
    counts->overlapping_calls = atomic_load_explicit(&hold.overlaps, memory_order_relaxed);
    run_stage(against, crest + against);
    fixture_drain(&test);
    counts->backlog = crest;
    counts->items = fixture_items_received(&test);
    fixture_close(&test);
    if (!overlapped_enough())
        give_up("time ran out at the crest of %zu, when only %" PRIu64
                " of the %d calls needed had been seen to overlap another",
                crest, counts->overlapping_calls, ENOUGH_OVERLAPS);
    pass("%" PRIu64 " items, each exactly once, with %zu inside at the crest", counts->items,
         crest);
}
