/*
 * `steal`: work stealing (Blumofe and Leiserson, "Scheduling Multithreaded Computations by Work
 * Stealing", JACM 1999) over one shard per thread. A thread offers only to its own shard and polls
 * that first, so tasks that spawn tasks touch no shared cache line. See steal_shard.h.
 *
 * Departures from classic work stealing, so that nothing starves:
 * - A shard is first-in first-out for its owner too. Each producer's items keep their order.
 * - Every `run` polls, a thread visits the next shard in turn that has items, and takes one if
 *   nobody has since the last visit. So every shard moves, whether its owner is busy or gone.
 *   A visit costs both sides cache misses, so after a needless one it makes none for `rest_ns`.
 * - A thief does not pick its victims at random. It stays with one until that is empty or the run
 *   ends, and then tries the next.
 *
 * A poll that finds nothing has read every shard, so only the first `private_threads` threads get
 * one. Later ones share a `segmented` queue, which the others treat as one more shard.
 *
 * As in the paper, a thief takes one item. A thief that stalled with a batch would hide it all.
 *
 * "Empty" can come early: a poll reads one shard at a time, while others add and take.
 *
 * Leases. An owner whose offers come quickly leases its slots, under a permit that nobody revokes.
 * A consumer that is alone at a shard, owner or thief, takes that shard's permit (steal_tenure.h),
 * and leases its polls up to the next visit. Any other consumer revokes it to take an item. A poll
 * takes a permit only once it has its item, so permits cannot change hands for ever.
 *
 * Crowds. After a lost race, a thread times how long it stays away before its next poll. If that is
 * short it keeps to CAS and backoff, since one such thread alone outruns any number that share a
 * cache line. Otherwise it draws tickets wherever a shard has a backlog of full segments, and
 * turns to the next victim if this one is crowded.
 */
#include "shards.h"
#include "steal_shard.h"
#include "steal_tenure.h"
#include "sync/private_threads.h"

enum {
    OPTION_SEGMENT,
    OPTION_RUN,
    OPTION_REST,
    OPTION_CURSOR,
    OPTION_PRIVATE_THREADS,
    OPTION_BACKOFF,
    OPTION_LEASE = OPTION_BACKOFF + LFX_BACKOFF_OPTION_COUNT,
    OPTION_LEASE_CALLS,
    OPTION_LEASE_CALL_NS,
};

#ifndef LFX_STEAL_TICKETS_PER_TIMING
/* Enough that two readings of the clock cost each ticket under a nanosecond. Set it with -D. */
#define LFX_STEAL_TICKETS_PER_TIMING 64
#endif

/* A thread that takes its own items makes two calls for each, and leases speed up both. */
enum { CALLS_PER_OWN_ITEM = 2 };

/* What one consumer knows about one shard. */
typedef struct shard_view {
    lfx_shard_reader reader; /* its shard is NULL for the shared queue */
    lfx_tenure tenure;
} shard_view;

/* Kept from one thread for the next, or consumers that live briefly would never make a visit. */
typedef struct visit_schedule {
    unsigned polls_made, index;
} visit_schedule;

/* A place in the round is 0 for the shared queue, and then the shards by id. */
typedef struct steal_thread {
    /* With or without a lease, `offers.next` is the first empty slot of the thread's shard. */
    lfx_leases leases;
    lfx_permit offer_permit;
    lfx_item *room_ends; /* the end of the last segment */
    uint64_t offered;    /* the position of `offers.next`; it lags under a lease */
    uint64_t offers_until_review, offered_at_review;
    int64_t offers_reviewed_at;

    unsigned polls_until_visit; /* as if the lease of polls were used up */
    unsigned tickets_left;
    int64_t left_at; /* when its last poll ended, if it is timing its absence; or else 0 */
    bool is_thief;   /* it has found its shard empty, and offered nothing since */
    bool victim_is_crowded;
    unsigned victim_index, visited_index;
    shard_view own, victim;
    lfx_shard_reader scout; /* for looks that take nothing */
    int64_t rests_until;
    lfx_guard_set *set;
    lfx_port shared;
    visit_schedule *kept, at_attach;
} steal_thread;

typedef struct steal_queue {
    uint64_t start;
    unsigned run;
    int64_t rest_ns;
    lfx_backoff_policy backoff;
    uint64_t lease_calls; /* UINT64_MAX without leases, so that no review ever comes */
    int64_t lease_call_ns;
    _Atomic uint64_t round; /* see shards.h */
    lfx_shard **shards;     /* by id; `round` publishes each, and it stays until the queue goes */
    visit_schedule *schedules; /* by place in the round; only `attach` and `detach` touch them */
    atomic_bool shared_is_used;
    lfx_channel *shared;
    lfx_shard_store store;
    alignas(LFX_LINE) _Atomic uint64_t leases_taken, revocations;
} steal_queue;

/* The lease's unused slots no longer count as polls. */
static LFX_INLINE void end_poll_lease(steal_thread *self)
{
    lfx_lease *lease = &self->leases.polls;
    if (lease->end) {
        self->polls_until_visit += (unsigned)(lease->end - lease->next);
        lease->end = NULL;
    }
}

/* ---- Offers */

/* A thread's own items come before its victim's. A thief has no lease of offers to pass this by. */
static LFX_INLINE void end_theft(steal_thread *self)
{
    if (LFX_UNLIKELY(self->is_thief)) {
        self->is_thief = false;
        end_poll_lease(self);
    }
}

static LFX_INLINE void publish_tail(steal_thread *self, uint64_t tail)
{
    LFX_POINT("steal.publishing");
    atomic_store(&self->own.reader.shard->tail, tail);
}

static void count_offers(steal_thread *self)
{
    self->offered =
        lfx_shard_position(lfx_shard_last(self->own.reader.shard), self->leases.offers.next);
}

static void end_offer_lease(const steal_queue *queue, steal_thread *self)
{
    if (!self->leases.offers.end)
        return;
    self->leases.offers.end = NULL;
    self->offers_until_review = queue->lease_calls;
    count_offers(self);
    publish_tail(self, self->offered);
}

/* Slow offers get no lease: it would save them little, and a pool pays a system call to sleep. */
static bool offers_are_quick(const steal_queue *queue, steal_thread *self)
{
    int64_t calls = lfx_lead(self->offered, self->offered_at_review) *
                    (lfx_tenure_holds(&self->own.tenure) ? CALLS_PER_OWN_ITEM : 1);
    int64_t now = lfx_clock_ns(), elapsed_ns = now - self->offers_reviewed_at;
    self->offered_at_review = self->offered;
    self->offers_reviewed_at = now;
    self->offers_until_review = queue->lease_calls;
    return elapsed_ns / queue->lease_call_ns < calls;
}

/* Ends a call that has filled `count` slots. A lease runs to the end of the segment. */
static void finish_offers(const steal_queue *queue, steal_thread *self, size_t count)
{
    lfx_lease *lease = &self->leases.offers;
    bool is_leased = lease->end;
    count_offers(self);
    if (is_leased ? lease->end != self->room_ends : self->offers_until_review <= count)
        is_leased = offers_are_quick(queue, self);
    else if (!is_leased)
        self->offers_until_review -= count;
    lease->end = is_leased ? self->room_ends : NULL;
    publish_tail(self, self->offered + (is_leased ? (size_t)(lease->end - lease->next) : 0));
}

static LFX_NOINLINE size_t steal_offer_bulk(void *state, void *handle, const lfx_item *items,
                                            size_t count)
{
    const steal_queue *queue = state;
    steal_thread *self = handle;
    lfx_shard *shard = self->own.reader.shard;
    if (LFX_UNLIKELY(!shard))
        return self->shared.calls->offer_bulk(self->shared.queue, self->shared.thread, items,
                                              count);
    end_theft(self);
    lfx_item *slot = self->leases.offers.next, *end = self->room_ends;
    size_t accepted = 0;
    for (; accepted < count; accepted++) {
        if (LFX_UNLIKELY(slot == end)) {
            lfx_shard_segment *fresh = lfx_shard_extend(shard, queue->store.slots);
            if (!fresh)
                break;
            slot = fresh->slots;
            end = self->room_ends = slot + queue->store.slots;
        }
        lfx_shard_fill(slot++, items[accepted]);
    }
    self->leases.offers.next = slot;
    finish_offers(queue, self, accepted);
    return accepted;
}

static LFX_NOINLINE lfx_status offer_slowly(steal_queue *queue, steal_thread *self, lfx_item item)
{
    if (!self->own.reader.shard)
        return lfx_port_offer(&self->shared, item, 0);
    return steal_offer_bulk(queue, self, &item, 1) ? LFX_OK : LFX_NO_MEMORY;
}

static lfx_status steal_offer(void *state, void *handle, lfx_item item, int64_t key)
{
    (void)key;
    steal_thread *self = handle;
    lfx_lease *lease = &self->leases.offers;
    if (LFX_UNLIKELY(lease->next == self->room_ends))
        return offer_slowly(state, self, item);
    if (lease->end) { /* nobody revokes it, so this needs no sequence */
        lfx_shard_fill(lease->next++, item);
        lfx_full_fence();
        return LFX_OK;
    }
    if (LFX_UNLIKELY(self->offers_until_review == 1))
        return offer_slowly(state, self, item);
    self->offers_until_review--;
    end_theft(self);
    lfx_shard_fill(lease->next++, item);
    publish_tail(self, ++self->offered);
    return LFX_OK;
}

/* ---- Taking from one shard */

static void end_tenure(steal_queue *queue, shard_view *view, uint64_t position)
{
    /* Relaxed: it only sets a price. */
    lfx_tenure_end(&view->tenure, position, queue->lease_calls,
                   lfx_round_length(LFX_RELAXED(&queue->round)));
}

/* Up to the next visit. The cursor is read after the permit was taken, so only we can move it. */
static void renew_poll_lease(const steal_queue *queue, steal_thread *self, shard_view *view)
{
    lfx_shard_segment *segment = view->reader.segment;
    size_t index = lfx_shard_cursor(segment);
    if (index >= queue->store.slots)
        return;
    size_t length = queue->store.slots - index;
    if (length >= self->polls_until_visit)
        length = self->polls_until_visit - 1;
    self->polls_until_visit -= (unsigned)length;
    self->leases.polls = (lfx_lease){.next = &segment->slots[index],
                                     .end = &segment->slots[index + length],
                                     .permit = &view->reader.shard->permit,
                                     .token = view->tenure.token,
                                     .cursor = &segment->cursor};
}

static LFX_NOINLINE void review_claims(steal_queue *queue, steal_thread *self, shard_view *view,
                                       size_t claimed)
{
    lfx_tenure *tenure = &view->tenure;
    if (!lfx_tenure_holds(tenure)) {
        uint64_t position = view->reader.segment->base + claimed + 1;
        int64_t claim_ns = queue->lease_call_ns * (view == &self->own ? CALLS_PER_OWN_ITEM : 1);
        if (!lfx_tenure_review(tenure, position, claim_ns))
            return;
        tenure->token = lfx_permit_take(&view->reader.shard->permit);
        if (!tenure->token) {
            end_tenure(queue, view, position);
            return;
        }
        lfx_tally(&queue->leases_taken);
        self->tickets_left = 0;
    }
    tenure->calls_left = 1;
    renew_poll_lease(queue, self, view);
}

static LFX_INLINE void count_claim(steal_queue *queue, steal_thread *self, shard_view *view,
                                   size_t index)
{
    LFX_POINT("steal.claimed");
    if (LFX_UNLIKELY(--view->tenure.calls_left == 0))
        review_claims(queue, self, view, index);
}

static LFX_INLINE bool claim(const shard_view *view, size_t index)
{
    lfx_shard_segment *segment = view->reader.segment;
    LFX_POINT("steal.claiming");
    return lfx_sequence_cas(&view->reader.shard->permit, view->tenure.token, &segment->cursor,
                            &segment->slots[index], &segment->slots[index + 1]);
}

/* False if the head's segment is not full, or the permit has changed. */
static bool draw(steal_thread *self, shard_view *view, size_t *index, lfx_item *item)
{
    lfx_shard_reader *reader = &view->reader;
    size_t slots = reader->store->slots;
    if (!reader->segment)
        lfx_shard_move_on(reader);
    for (; lfx_shard_is_full(reader->segment); lfx_shard_move_on(reader)) {
        LFX_POINT("steal.drawing");
        lfx_item *slot = lfx_sequence_advance(&reader->shard->permit, view->tenure.token,
                                              &reader->segment->cursor);
        if (!slot)
            break;
        *index = lfx_shard_index(reader->segment, slot);
        if (*index < slots) {
            *item = lfx_shard_read(slot);
            LFX_INVARIANT(item->fn);
            return true;
        }
        /* Every second thief past the end turns to another victim, so that a crowd splits up. */
        if (view == &self->victim && (*index - slots) % 2)
            self->victim_is_crowded = true;
    }
    return false;
}

static LFX_NOINLINE void end_absence(const steal_queue *queue, steal_thread *self)
{
    if (lfx_clock_ns() - self->left_at > queue->backoff.call_ns || !queue->backoff.limit_ns)
        self->tickets_left = LFX_STEAL_TICKETS_PER_TIMING;
    self->left_at = 0;
}

/* A holder gets one backoff in which to empty the shard, which would spare it the revocation. */
static LFX_NOINLINE bool take_after_failure(steal_queue *queue, steal_thread *self,
                                            shard_view *view, size_t index, lfx_item *item)
{
    lfx_shard_reader *reader = &view->reader;
    lfx_tenure *tenure = &view->tenure;
    bool gave_way = false, lost_race = false;
    do {
        uint64_t position = reader->segment->base + index;
        uint64_t word = lfx_permit_read(&reader->shard->permit);
        if (word != tenure->token && lfx_tenure_holds(tenure))
            end_tenure(queue, view, position);
        if (word == tenure->token) {
            lost_race = !lfx_tenure_holds(tenure); /* a holder was only preempted */
            if (lost_race && !(self->tickets_left && lfx_shard_is_full(reader->segment)))
                lfx_backoff(&queue->backoff, position, lfx_shard_head_position, reader);
        } else if (lfx_permit_state(word) != LFX_SHARED && !gave_way) {
            gave_way = true;
            lfx_backoff(&queue->backoff, position, lfx_shard_head_position, reader);
        } else {
            if (lfx_permit_state(word) == LFX_HELD)
                lfx_tally(&queue->revocations);
            tenure->token = lfx_permit_share(&reader->shard->permit);
        }
        if (lost_race && draw(self, view, &index, item))
            break;
        if (!lfx_shard_peek(reader, &index, item))
            return false;
    } while (!claim(view, index));
    count_claim(queue, self, view, index);
    if (lost_race && !self->tickets_left)
        self->left_at = lfx_clock_ns();
    else if (lost_race && view == &self->victim)
        self->victim_is_crowded = true;
    return true;
}

static LFX_NOINLINE bool take_by_ticket(steal_queue *queue, steal_thread *self, shard_view *view,
                                        lfx_item *item)
{
    size_t index;
    if (!draw(self, view, &index, item))
        return false;
    if (--self->tickets_left == 0)
        self->left_at = lfx_clock_ns();
    count_claim(queue, self, view, index);
    return true;
}

static LFX_INLINE bool take(steal_queue *queue, steal_thread *self, shard_view *view,
                            lfx_item *item)
{
    if (LFX_UNLIKELY(!view->reader.shard))
        return lfx_port_poll(&self->shared, item);
    if (LFX_UNLIKELY(self->tickets_left) && take_by_ticket(queue, self, view, item))
        return true;
    size_t index;
    if (!lfx_shard_peek(&view->reader, &index, item))
        return false;
    if (LFX_UNLIKELY(!claim(view, index)))
        return take_after_failure(queue, self, view, index, item);
    count_claim(queue, self, view, index);
    return true;
}

/* ---- Choosing the shard */

static lfx_shard *shard_at(const steal_queue *queue, unsigned index)
{
    return index ? queue->shards[index - 1] : NULL;
}

static lfx_shard_reader *scout(steal_thread *self, lfx_shard *shard)
{
    self->scout.shard = shard;
    self->scout.segment = NULL;
    return &self->scout;
}

static void give_back(steal_queue *queue, shard_view *view)
{
    if (!lfx_tenure_holds(&view->tenure))
        return;
    lfx_permit_give_back(&view->reader.shard->permit, view->tenure.token);
    end_tenure(queue, view, lfx_shard_head_position(&view->reader));
}

static void set_victim(steal_queue *queue, steal_thread *self, unsigned index)
{
    if (index == self->victim_index)
        return;
    shard_view *view = &self->victim;
    give_back(queue, view);
    self->victim_index = index;
    view->reader.shard = shard_at(queue, index);
    view->reader.segment = NULL;
    view->tenure.calls_left = view->tenure.run;
    uint64_t word = index ? lfx_permit_read(&view->reader.shard->permit) : 0;
    view->tenure.token = lfx_permit_state(word) == LFX_SHARED ? word : 0;
}

static size_t shared_size(steal_queue *queue, const steal_thread *self)
{
    return atomic_load(&queue->shared_is_used) ? lfx_port_size(&self->shared) : 0;
}

/* The length of the round, after dropping from its end the shards that are left and empty. */
static unsigned shards_in_round(steal_queue *queue, steal_thread *self)
{
    uint64_t round = atomic_load(&queue->round);
    while (lfx_round_length(round) > 0) {
        lfx_shard *last = queue->shards[lfx_round_length(round) - 1];
        if (atomic_load(&last->has_owner) || lfx_shard_has_items(scout(self, last)))
            break;
        LFX_POINT("steal.shortening");
        if (atomic_compare_exchange_strong(&queue->round, &round, round - 1))
            round--;
    }
    return lfx_round_length(round);
}

static bool has_items(steal_queue *queue, steal_thread *self, lfx_shard *shard)
{
    return shard ? lfx_shard_has_items(scout(self, shard)) : shared_size(queue, self) > 0;
}

/* Moves `*place` to the next shard with items, other than our own, going once around at most. */
static bool find_next_shard(steal_queue *queue, steal_thread *self, unsigned *place)
{
    unsigned shards = shards_in_round(queue, self), index = *place;
    for (unsigned step = 0; step <= shards; step++) {
        index = index < shards ? index + 1 : 0;
        lfx_shard *shard = shard_at(queue, index);
        if (shard != self->own.reader.shard && has_items(queue, self, shard)) {
            *place = index;
            return true;
        }
    }
    return false;
}

/* A holder has `rest_ns` to move the head, since two visits may come within one of its tasks. */
static bool is_neglected(const steal_queue *queue, lfx_shard_reader *reader, int64_t now)
{
    lfx_shard *shard = reader->shard;
    uint64_t head = lfx_shard_head_position(reader);
    if (head == LFX_RELAXED(&shard->head_at_last_visit))
        return lfx_permit_state(lfx_permit_read(&shard->permit)) == LFX_SHARED || !queue->rest_ns ||
               now - LFX_RELAXED(&shard->seen_moving_at) >= queue->rest_ns;
    atomic_store_explicit(&shard->head_at_last_visit, head, memory_order_relaxed);
    atomic_store_explicit(&shard->seen_moving_at, now, memory_order_relaxed);
    return false;
}

/* Takes an item from the next shard in turn, if nobody has taken one since its last visit. */
static LFX_NOINLINE bool visit(steal_queue *queue, steal_thread *self, lfx_item *item)
{
    self->polls_until_visit = queue->run;
    int64_t now = lfx_clock_ns();
    if (now < self->rests_until || !find_next_shard(queue, self, &self->visited_index))
        return false;
    set_victim(queue, self, self->visited_index);
    lfx_shard_reader *reader = &self->victim.reader;
    if (!reader->shard)
        return lfx_port_poll(&self->shared, item);
    if (!is_neglected(queue, reader, now)) {
        self->rests_until = now + queue->rest_ns;
        return false;
    }
    bool found = take(queue, self, &self->victim, item);
    end_poll_lease(self); /* a visit takes one item */
    atomic_store_explicit(&reader->shard->head_at_last_visit, lfx_shard_head_position(reader),
                          memory_order_relaxed);
    return found;
}

static bool turn_to_next_victim(steal_queue *queue, steal_thread *self)
{
    unsigned index = self->victim_index;
    self->victim_is_crowded = false;
    if (!find_next_shard(queue, self, &index))
        return false;
    set_victim(queue, self, index);
    return true;
}

static LFX_NOINLINE bool poll_slowly(steal_queue *queue, steal_thread *self, lfx_item *item)
{
    end_poll_lease(self);
    if (self->left_at)
        end_absence(queue, self);
    if (--self->polls_until_visit == 0 && visit(queue, self, item))
        return true;
    if (!self->is_thief) {
        if (take(queue, self, &self->own, item))
            return true;
        end_offer_lease(queue, self);
        self->is_thief = self->own.reader.shard != NULL; /* others may add to the shared queue */
    }
    if (self->victim_is_crowded)
        turn_to_next_victim(queue, self);
    while (!take(queue, self, &self->victim, item))
        if (!turn_to_next_victim(queue, self))
            return false;
    return true;
}

static LFX_NOINLINE bool poll_after_failure(steal_queue *queue, steal_thread *self,
                                            shard_view *view, size_t index, lfx_item *item)
{
    self->polls_until_visit--; /* first, since a new lease runs up to the visit */
    if (take_after_failure(queue, self, view, index, item))
        return true;
    self->polls_until_visit++;
    return poll_slowly(queue, self, item);
}

static bool steal_poll(void *state, void *handle, lfx_item *item)
{
    steal_queue *queue = state;
    steal_thread *self = handle;
    lfx_lease *lease = &self->leases.polls;
    if (lease->end) {
        if (!lfx_lease_poll_through(lease, lease->permit, item))
            return poll_slowly(queue, self, item);
        lfx_full_fence();
        return true;
    }
    /* The usual poll without a lease: one CAS, with nothing to time, review or visit. */
    shard_view *view = self->is_thief ? &self->victim : &self->own;
    lfx_shard_segment *segment = view->reader.segment;
    size_t index;
    if (LFX_UNLIKELY(self->left_at || self->tickets_left || self->polls_until_visit == 1 ||
                     view->tenure.calls_left == 1 || !segment ||
                     (index = lfx_shard_cursor(segment)) >= queue->store.slots ||
                     !(*item = lfx_shard_read(&segment->slots[index])).fn))
        return poll_slowly(queue, self, item);
    if (LFX_UNLIKELY(!claim(view, index)))
        return poll_after_failure(queue, self, view, index, item);
    LFX_POINT("steal.claimed");
    self->polls_until_visit--;
    view->tenure.calls_left--;
    return true;
}

static size_t steal_size(void *state, void *handle)
{
    steal_queue *queue = state;
    size_t size = shared_size(queue, handle);
    for (unsigned index = shards_in_round(queue, handle); index > 0; index--)
        size += lfx_shard_size(scout(handle, shard_at(queue, index)));
    return size;
}

/* ---- The queue's life */

/* A detached thread's shard keeps its items and its place in the round, for the next owner. */
static lfx_shard *own_shard(steal_queue *queue, unsigned id)
{
    lfx_shard *shard = queue->shards[id];
    if (!shard && !(shard = queue->shards[id] = lfx_shard_create(queue->store.slots, queue->start)))
        return NULL;
    atomic_store(&shard->has_owner, true);
    lfx_extend_round(&queue->round, id);
    return shard;
}

static void steal_detach(void *state, void *handle)
{
    steal_queue *queue = state;
    steal_thread *self = handle;
    end_offer_lease(queue, self);
    end_poll_lease(self);
    give_back(queue, &self->own);
    give_back(queue, &self->victim);
    visit_schedule now = {queue->run - self->polls_until_visit, self->visited_index};
    /* Later threads share one, which a thread that has not polled must not set back. */
    if (self->kept && memcmp(&now, &self->at_attach, sizeof now) != 0)
        *self->kept = now;
    if (self->set)
        lfx_hazards_leave(&queue->store.hazards, self->set);
    if (self->own.reader.shard)
        atomic_store(&self->own.reader.shard->has_owner, false);
    lfx_channel_detach(queue->shared, &self->shared);
    free(self);
}

static void begin_offers(const steal_queue *queue, steal_thread *self, lfx_shard *shard)
{
    lfx_shard_segment *last = lfx_shard_last(shard);
    self->offered = self->offered_at_review = LFX_RELAXED(&shard->tail); /* as in lfx_shard_last */
    self->offer_permit.word = LFX_HELD;
    self->leases.offers = (lfx_lease){.next = &last->slots[self->offered - last->base],
                                      .permit = &self->offer_permit,
                                      .token = LFX_HELD};
    self->room_ends = last->slots + queue->store.slots;
    self->offers_until_review = queue->lease_calls;
}

static lfx_status steal_attach(void *state, unsigned id, void **handle)
{
    steal_queue *queue = state;
    steal_thread *self = lfx_alloc_lines(sizeof *self);
    if (!self || lfx_channel_attach(queue->shared, &self->shared) != LFX_OK) {
        free(self);
        return LFX_NO_MEMORY;
    }
    bool is_private = id < queue->store.hazards.private_threads;
    self->set = lfx_hazards_join(&queue->store.hazards);
    lfx_shard *shard = self->set && is_private ? own_shard(queue, id) : NULL;
    if (!self->set || (is_private && !shard)) {
        steal_detach(queue, self);
        return LFX_NO_MEMORY;
    }
    if (!is_private)
        atomic_store(&queue->shared_is_used, true);
    else
        begin_offers(queue, self, shard);
    lfx_shard_reader *readers[] = {&self->own.reader, &self->victim.reader, &self->scout};
    _Static_assert(sizeof readers / sizeof readers[0] <= LFX_GUARDS_PER_THREAD, "a guard each");
    for (size_t i = 0; i < sizeof readers / sizeof readers[0]; i++)
        *readers[i] = (lfx_shard_reader){shard, NULL, &self->set->guards[i], &queue->store};
    self->own.tenure = self->victim.tenure =
        (lfx_tenure){.calls_left = queue->lease_calls, .run = queue->lease_calls};
    unsigned index = self->victim_index = is_private ? id + 1 : 0;
    self->kept = &queue->schedules[index];
    self->at_attach = *self->kept;
    self->polls_until_visit = queue->run - self->at_attach.polls_made;
    self->visited_index = self->at_attach.index;
    *handle = self;
    return LFX_OK;
}

static void free_segment(lfx_hazards *hazards, void *segment)
{
    (void)hazards;
    free(segment);
}

static void steal_destroy(void *state)
{
    steal_queue *queue = state;
    /* Ids are handed out from 0, so the shards have no gaps. A NULL follows the last. */
    for (lfx_shard **shard = queue->shards; shard && *shard; shard++)
        lfx_shard_destroy(*shard);
    free(queue->shards);
    free(queue->schedules);
    lfx_hazards_destroy(&queue->store.hazards);
    lfx_channel_destroy(queue->shared);
    free(queue);
}

static lfx_status steal_create(const lfx_queue_setup *setup, void **state)
{
    steal_queue *queue = lfx_alloc_lines(sizeof *queue);
    if (!queue)
        return LFX_NO_MEMORY;
    queue->store.slots = (size_t)setup->options[OPTION_SEGMENT];
    queue->start = (uint64_t)setup->options[OPTION_CURSOR];
    queue->run = (unsigned)setup->options[OPTION_RUN];
    queue->rest_ns = setup->options[OPTION_REST];
    queue->backoff = lfx_backoff_from(&setup->options[OPTION_BACKOFF]);
    int64_t *leases = &setup->options[OPTION_LEASE];
    *leases = *leases && lfx_can_lease();
    queue->lease_calls = *leases ? (uint64_t)setup->options[OPTION_LEASE_CALLS] : UINT64_MAX;
    queue->lease_call_ns = setup->options[OPTION_LEASE_CALL_NS];
    queue->store.hazards.reclaim = free_segment;
    queue->store.hazards.private_threads =
        lfx_private_threads(&setup->options[OPTION_PRIVATE_THREADS]);
    queue->shards = calloc(queue->store.hazards.private_threads + 1, sizeof(lfx_shard *));
    queue->schedules = calloc(queue->store.hazards.private_threads + 1, sizeof *queue->schedules);
    lfx_status status = LFX_NO_MEMORY;
    if (queue->shards && queue->schedules)
        status = lfx_create_shared_queue(queue->store.slots, queue->store.hazards.private_threads,
                                         &queue->backoff, &queue->shared);
    if (status == LFX_OK)
        *state = queue;
    else
        steal_destroy(queue);
    return status;
}

static const lfx_queue_option options[] = {
    [OPTION_SEGMENT] = {"segment", "items per segment", 512, 1, 1 << 20, NULL},
    [OPTION_RUN] = {"run", "polls between visits to other shards", 128, 2, 1 << 20, NULL},
    [OPTION_REST] = {"rest_ns", "time without visits after a needless one", 32000, 0, 1000000,
                     NULL},
    [OPTION_CURSOR] = LFX_CURSOR_OPTION,
    [OPTION_PRIVATE_THREADS] = LFX_PRIVATE_THREADS_OPTION,
    [OPTION_BACKOFF] = LFX_BACKOFF_OPTIONS(LFX_CAS_BACKOFF_NS),
    [OPTION_LEASE] =
        {"lease",
         "a thread that is alone at one end of a shard takes a lease, where the system allows", 1,
         0, 1, lfx_off_on},
    [OPTION_LEASE_CALLS] = {"lease_calls",
                            "calls in a row at one end of a shard that earn a thread's first lease",
                            128, 1, 1 << 20, NULL},
    [OPTION_LEASE_CALL_NS] = {"lease_call_ns",
                              "and the most time that those may take, for each call", 128, 1,
                              1000000000, NULL},
    {0},
};

static const lfx_queue_counter counters[] = {
    {"leases", "leases of polls taken"},
    {"revocations", "polls that found another thread's lease in their way, and ended it"},
    {0},
};

static void steal_read_counters(void *state, uint64_t *totals)
{
    steal_queue *queue = state;
    totals[0] = lfx_read_tally(&queue->leases_taken);
    totals[1] = lfx_read_tally(&queue->revocations);
}

static const lfx_leasing leasing = {offsetof(steal_thread, leases), steal_offer, steal_poll};

const lfx_queue lfx_steal_queue = {
    .version = LFX_QUEUE_VERSION,
    .struct_size = sizeof(lfx_queue),
    .name = "steal",
    .summary = "a first-in first-out shard per thread, with stealing",
    .order = LFX_ORDER_RELAXED,
    .offer_progress = LFX_LOCK_FREE,
    .poll_progress = LFX_LOCK_FREE,
    .flags = LFX_QUEUE_UNBOUNDED | LFX_QUEUE_EARLY_EMPTY | LFX_QUEUE_SEQ_CST,
    .create = steal_create,
    .destroy = steal_destroy,
    .offer = steal_offer,
    .poll = steal_poll,
    .size = steal_size,
    .options = options,
    .memory = "segments of 16-byte slots, freed once drained except one per shard; a stalled "
              "thread keeps at most eight, and seven of the shared queue",
    .advice = "when tasks spawn tasks and the order between producers does not matter",
    .attach = steal_attach,
    .detach = steal_detach,
    .offer_bulk = steal_offer_bulk,
    .counters = counters,
    .read_counters = steal_read_counters,
    .leasing = &leasing,
};
