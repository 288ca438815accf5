/* `segmented` at the edges of its segments, and its stack of spare ones. */
#include "protocols.h"

#include "segments.h"

#include <assert.h>
#include <lfx/catalog.h>
#include <lfx/channel.h>

enum { THREADS = 3 };

static lfx_segments segments;
static lfx_guard_set *guard_sets[2];

static void open_spares(size_t reserve)
{
    bool made = lfx_segments_init(&segments, (const int64_t[]){1, 0}, LFX_UNBOUNDED, 2);
    assert(made);
    segments.spare_limit = 2;
    for (size_t spare = 0; spare < reserve; spare++)
        lfx_hazards_retire(&segments.hazards, lfx_segments_take(&segments, NULL, 0));
    for (unsigned thread = 0; thread < 2; thread++)
        guard_sets[thread] = lfx_hazards_join(&segments.hazards);
}

static void close_spares(void)
{
    for (unsigned thread = 0; thread < 2; thread++)
        lfx_hazards_leave(&segments.hazards, guard_sets[thread]);
    lfx_segments_destroy(&segments, NULL);
}

/* As a thread does that loses the race to link a segment. */
static void take_and_give_back(unsigned thread)
{
    lfx_segment *taken = lfx_segments_take(&segments, guard_sets[thread]->guards, thread);
    assert(taken->base == thread);
    lfx_hazards_retire(&segments.hazards, taken);
}

static void first_taker(void)
{
    take_and_give_back(0);
}

static void second_taker(void)
{
    take_and_give_back(1);
}

static void set_up_no_spare(void)
{
    open_spares(0);
}

/* Two racing pushes can leave one spare too many. The next that is given back is then freed. */
static void set_up_spare_too_many(void)
{
    open_spares(2);
    segments.spare_limit = 1;
}

const protocol push_spare_protocol = {set_up_no_spare, {first_taker, second_taker}, close_spares};
const protocol pop_spare_protocol = {
    set_up_spare_too_many, {first_taker, second_taker}, close_spares};

static lfx_channel *channel;
static lfx_port ports[THREADS];

static void task(void *argument)
{
    (void)argument;
}

static void offer(unsigned thread)
{
    lfx_status status = lfx_port_offer(&ports[thread], (lfx_item){task, NULL}, 0);
    assert(status == LFX_OK);
}

static void poll(unsigned thread)
{
    lfx_item item;
    lfx_port_poll(&ports[thread], &item);
}

static void open_queue(size_t capacity, const char *options)
{
    lfx_status status =
        lfx_channel_create(lfx_queue_find("segmented"), capacity, options, &channel, NULL);
    for (unsigned thread = 0; thread < THREADS && status == LFX_OK; thread++)
        status = lfx_channel_attach(channel, &ports[thread]);
    assert(status == LFX_OK);
}

static void close_queue(void)
{
    for (unsigned thread = 0; thread < THREADS; thread++)
        lfx_channel_detach(channel, &ports[thread]);
    lfx_channel_destroy(channel);
}

#define SMALLEST "segment=1,spare_kib=0,backoff_ns=0"

static void set_up_empty(void)
{
    open_queue(LFX_UNBOUNDED, SMALLEST);
}

static void set_up_segment_used(void)
{
    set_up_empty();
    offer(0);
    poll(0);
    lfx_port_size(&ports[1]); /* which then holds the used segment, and must find the next */
}

/* LFX_QUEUE_SEQ_CST covers `size`: a worker that stops searching asks it whether to wake another.
 */
static atomic_bool has_left;
static bool offerer_saw_leave, leaver_saw_item;

static void offer_and_look(void)
{
    offer(0);
    offerer_saw_leave = atomic_load(&has_left);
}

static void leave_and_count(void)
{
    atomic_store(&has_left, true);
    leaver_saw_item = lfx_port_size(&ports[1]) > 0;
}

static void leave_and_poll(void)
{
    lfx_item item;
    atomic_store(&has_left, true);
    leaver_saw_item = lfx_port_poll(&ports[1], &item);
}

static void expect_one_to_see(void)
{
    assert(offerer_saw_leave || leaver_saw_item);
    close_queue();
}

const protocol size_in_segment_protocol = {
    set_up_empty, {offer_and_look, leave_and_count}, expect_one_to_see};
const protocol size_past_segment_protocol = {
    set_up_segment_used, {offer_and_look, leave_and_count}, expect_one_to_see};
const protocol poll_past_segment_protocol = {
    set_up_segment_used, {offer_and_look, leave_and_poll}, expect_one_to_see};

/* The same with the roles changed: a submitter is about to sleep, as a poll makes room. */
static atomic_bool is_blocked;
static bool poller_saw_block, offer_saw_room;

static void set_up_full(void)
{
    open_queue(1, "segment=2,backoff_ns=0");
    offer(1);
}

static void poll_and_look(void)
{
    poll(0);
    poller_saw_block = atomic_load(&is_blocked);
}

static void block_and_offer(void)
{
    atomic_store(&is_blocked, true);
    offer_saw_room = lfx_port_offer(&ports[1], (lfx_item){task, NULL}, 0) == LFX_OK;
}

static void expect_room_or_wake(void)
{
    assert(poller_saw_block || offer_saw_room);
    close_queue();
}

const protocol offer_after_poll_protocol = {
    set_up_full, {poll_and_look, block_and_offer}, expect_room_or_wake};

/*
 * A segment is retired while the first port, which has hazard pointers, is about to guard it. The
 * others count, since a retirer with a hazard pointer of its own would look twice.
 */
static void set_up_counted(void)
{
    open_queue(LFX_UNBOUNDED, SMALLEST ",private_threads=1");
    offer(1);
    poll(2);
}

static void set_up_second_segment(void)
{
    set_up_counted();
    offer(1);
}

static void first_polls(void)
{
    poll(0);
}

static void first_counts(void)
{
    lfx_port_size(&ports[0]);
}

static void second_offers(void)
{
    offer(1);
}

static void third_polls(void)
{
    poll(2);
}

const protocol lagging_tail_protocol = {set_up_counted,
                                        .threads = {second_offers, third_polls, first_counts}};
const protocol unlink_head_protocol = {
    set_up_second_segment, {first_polls, third_polls}, close_queue};
