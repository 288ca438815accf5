/*
 * `deque`: a work-stealing deque for each thread (Chase and Lev, "Dynamic Circular Work-Stealing
 * Deque", SPAA 2005). A thread offers at the bottom of its own and polls there too, newest first.
 * If that is empty it steals the oldest item of another. So an item can starve.
 *
 * A deque holds the positions from `top` up to `bottom`, in a circular array that only its owner
 * writes. A thief reads the slot at `top` and claims it by a CAS. The owner lowers `bottom` and
 * then reads `top`, while a thief reads `top` and then `bottom`. All four are seq_cst, so they can
 * want the same item only if the owner sees that it is the last, and it then joins the race for
 * `top`.
 *
 * The orderings follow Lê, Pop, Cohen and Zappa Nardelli (PPoPP 2013), with seq_cst accesses where
 * they have fences: a thief's fence would cost a locked instruction for each deque that it reads.
 * An offer has no fence and no read-modify-write, so the queue is not LFX_QUEUE_SEQ_CST.
 *
 * Departures:
 * - The owner reads `top` first. It writes nothing to an empty deque, and takes a lone item by the
 *   CAS alone, which saves a fence.
 * - A slot has two words, so a thief may read half of each of two items. Its CAS then fails.
 * - Thieves hold an array by a hazard pointer. The owner shrinks it, and whoever empties a deque
 *   whose owner has gone frees it.
 * - A thief stays with its victim for `run` steals. Then it draws one at random, and goes round
 * from there, since a poll may not say "empty" before it has read every deque.
 * - A thief that loses a race backs off only after trying every other deque. An owner that keeps
 *   offering and polling one item wins every race, and would keep the thief from all other work.
 * - Only the first `private_threads` threads get a deque; see shards.h.
 *
 * "Empty" is exact. A deque becomes empty only as its `top` rises. So if two passes find every
 * deque empty and the same tops, all were empty in between, which is when the shared queue is
 * polled.
 */
#include "common.h"
#include "shards.h"
#include "sync/hazard.h"
#include "sync/point.h"
#include "sync/private_threads.h"

enum { OPTION_SEGMENT, OPTION_RUN, OPTION_CURSOR, OPTION_PRIVATE_THREADS, OPTION_BACKOFF };

/*
 * A new array is at most half full, and is replaced when full or when less than one slot in this
 * many is in use. So each copied item is paid for by a call, and a backlog must swing widely before
 * it causes any copying.
 */
enum { SPARSE = 8 };

/* Relaxed: `bottom` or `array` publishes a slot, and `top` says when it may be written again. */
typedef struct deque_slot {
    _Atomic(lfx_fn) fn;
    void *_Atomic arg;
} deque_slot;

typedef struct deque_array {
    lfx_guarded guarded;
    uint64_t mask;
    alignas(LFX_LINE) deque_slot slots[];
} deque_array;

/* The low bits of `tenure`. The others count owners, so that no value comes twice. */
enum { OWNED, LEFT, CLEARED, TENURE_STATES = 4 };

typedef struct deque {
    void *_Atomic array; /* NULL before the first offer, and once it is cleared */
    _Atomic uint64_t tenure;
    alignas(LFX_LINE) _Atomic uint64_t top;
    alignas(LFX_LINE) _Atomic uint64_t bottom;
    alignas(LFX_LINE) _Atomic uint64_t steals; /* by its owners, from others */
} deque;

typedef struct deque_thread {
    deque *own;
    /* Copies from `own`, where thieves' reads make them slow to load. */
    deque_array *array;
    uint64_t mask, bottom;
    uint64_t refit_at;     /* an offer at this position must look at `top` first */
    uint64_t sparse_below; /* a count of items; 0 if the array cannot shrink */

    deque *victim;
    unsigned steals_left; /* before the next draw */
    bool guards_large_array;
    uint64_t random;
    lfx_guard_set *set;
    lfx_port shared;
} deque_thread;

typedef struct deque_queue {
    uint64_t least_slots;
    uint64_t start;
    unsigned run;
    lfx_backoff_policy backoff;
    _Atomic uint64_t round;
    deque **deques; /* by id; `round` publishes each, and it stays until the queue goes */
    _Atomic unsigned deques_made; /* publishes them too; unlike the round, it never shrinks */
    atomic_bool shared_is_used;
    lfx_channel *shared;
    lfx_hazards hazards;
    deque none; /* always empty: later threads own it, so the fast paths need not ask who calls */
} deque_queue;

static LFX_INLINE lfx_item read_slot(deque_slot *slot)
{
    return (lfx_item){atomic_load_explicit(&slot->fn, memory_order_relaxed),
                      atomic_load_explicit(&slot->arg, memory_order_relaxed)};
}

static LFX_INLINE void write_slot(deque_slot *slot, lfx_item item)
{
    atomic_store_explicit(&slot->fn, item.fn, memory_order_relaxed);
    atomic_store_explicit(&slot->arg, item.arg, memory_order_relaxed);
}

static LFX_INLINE deque_slot *own_slot(const deque_thread *self, uint64_t position)
{
    return &self->array->slots[position & self->mask];
}

/* How many items lie above `top`, which was read first. A poll by the owner can make it -1. */
static LFX_INLINE int64_t count_from(deque *of, uint64_t top)
{
    return lfx_lead(atomic_load(&of->bottom), top);
}

static void use_array(const deque_queue *queue, deque_thread *self, deque_array *array)
{
    self->array = array;
    self->mask = array->mask;
    self->sparse_below = array->mask < queue->least_slots ? 0 : array->mask / SPARSE + 1;
    self->refit_at = self->bottom;
}

/* Moves the items from `top` on to an array that suits their number. False if memory is out. */
static LFX_NOINLINE bool resize(deque_queue *queue, deque_thread *self, uint64_t top)
{
    uint64_t slots = queue->least_slots;
    while (slots < 2 * (self->bottom - top))
        slots *= 2;
    deque_array *old = self->array;
    deque_array *array = lfx_alloc_lines(sizeof *array + slots * sizeof(deque_slot));
    if (!array)
        return false;
    array->mask = slots - 1;
    for (uint64_t position = top; position != self->bottom; position++)
        write_slot(&array->slots[position & array->mask], read_slot(own_slot(self, position)));
    LFX_POINT("deque.resizing");
    /* Releases the copies to a thief's guard, and is seq_cst as lfx_hazards_retire requires. */
    atomic_store(&self->own->array, array);
    use_array(queue, self, array);
    if (old)
        lfx_hazards_retire(&queue->hazards, old);
    return true;
}

static LFX_INLINE lfx_status push(deque_thread *self, lfx_item item)
{
    uint64_t bottom = self->bottom;
    deque *own = self->own;
    write_slot(own_slot(self, bottom), item);
    self->bottom = bottom + 1;
    LFX_POINT("deque.publishing");
    /* Releases the slot and the array to the load in count_from. */
    atomic_store_explicit(&own->bottom, bottom + 1, memory_order_release);
    return LFX_OK;
}

static LFX_NOINLINE lfx_status refit_and_push(deque_queue *queue, deque_thread *self, lfx_item item)
{
    if (self->own == &queue->none)
        return lfx_port_offer(&self->shared, item, 0);
    /* Acquire pairs with a thief's CAS: it has read the slots that we now write again. */
    uint64_t top = atomic_load_explicit(&self->own->top, memory_order_acquire);
    uint64_t count = self->bottom - top;
    bool is_full = !self->array || count > self->mask;
    if ((is_full || count < self->sparse_below) && !resize(queue, self, top) && is_full)
        return LFX_NO_MEMORY;
    /* Look again before a large array is full, or an owner that never polls would not shrink it. */
    uint64_t room = self->mask + 1 - count;
    self->refit_at = self->bottom + (room < queue->least_slots ? room : queue->least_slots);
    return push(self, item);
}

static lfx_status deque_offer(void *state, void *handle, lfx_item item, int64_t key)
{
    (void)key;
    deque_thread *self = handle;
    if (LFX_UNLIKELY(self->bottom == self->refit_at))
        return refit_and_push(state, self, item);
    return push(self, item);
}

static LFX_INLINE bool claim_top(deque *of, uint64_t top)
{
    LFX_POINT("deque.claiming");
    return atomic_compare_exchange_strong(&of->top, &top, top + 1);
}

/* Takes the owner's newest item, given that `top` was below it a moment ago. */
static LFX_INLINE bool pop(deque_thread *self, uint64_t top, lfx_item *item)
{
    deque *own = self->own;
    uint64_t newest = self->bottom - 1;
    *item = read_slot(own_slot(self, newest));
    if (top == newest)
        return claim_top(own, top);
    LFX_POINT("deque.lowering");
    atomic_store(&own->bottom, newest); /* the store that a thief must see, or we its CAS */
    LFX_POINT("deque.lowered");
    top = atomic_load(&own->top);
    if (LFX_LIKELY(lfx_lead(newest, top) > 0)) {
        self->bottom = newest;
        return true;
    }
    bool won = top == newest && claim_top(own, top);
    LFX_POINT("deque.restoring");
    /* Release: a thief that loads this must also see that `top` has passed the item. */
    atomic_store_explicit(&own->bottom, newest + 1, memory_order_release);
    return won;
}

static void release_guard(deque_queue *queue, deque_thread *self)
{
    lfx_hazards_release(&queue->hazards, self->set->guards);
    self->guards_large_array = false;
}

/*
 * Frees the array of a deque that is left and empty. The owner calls this after leaving and a thief
 * after its CAS, all seq_cst, so the later of the two finds both true.
 */
static void clear_if_abandoned(deque_queue *queue, deque_thread *self, deque *of)
{
    uint64_t tenure = atomic_load(&of->tenure);
    if (LFX_LIKELY(tenure % TENURE_STATES != LEFT) || count_from(of, atomic_load(&of->top)) > 0)
        return;
    /* The guard keeps a new owner's array from having the same address. */
    void *array = lfx_hazards_guard(&queue->hazards, self->set->guards, &of->array);
    LFX_POINT("deque.clearing");
    bool cleared = atomic_compare_exchange_strong(&of->tenure, &tenure, tenure - LEFT + CLEARED);
    LFX_POINT("deque.cleared");
    bool unlinked = cleared && array && atomic_compare_exchange_strong(&of->array, &array, NULL);
    release_guard(queue, self);
    if (unlinked)
        lfx_hazards_retire(&queue->hazards, array);
}

/* What a thief has learnt from the deques that gave it nothing. */
typedef struct search {
    uint64_t tops;    /* the sum of the positions at which they were empty */
    deque *contested; /* the last one at which it lost a race, or NULL */
    uint64_t lost_at;
} search;

/* Tries once to take the victim's oldest item. */
static LFX_INLINE bool steal_from(deque_queue *queue, deque_thread *self, deque *victim,
                                  lfx_item *item, search *seen)
{
    uint64_t top = atomic_load(&victim->top);
    LFX_POINT("deque.looking");
    if (count_from(victim, top) <= 0) {
        seen->tops += top;
        return false;
    }
    /* After `bottom`, so the array has the item unless `top` has moved. */
    deque_array *array = lfx_hazards_guard(&queue->hazards, self->set->guards, &victim->array);
    if (array) {
        self->guards_large_array = array->mask >= queue->least_slots;
        LFX_POINT("deque.reading");
        *item = read_slot(&array->slots[top & array->mask]);
        if (LFX_LIKELY(claim_top(victim, top))) {
            clear_if_abandoned(queue, self, victim);
            lfx_tally_own(&self->own->steals, self->own != &queue->none);
            return true;
        }
    }
    seen->contested = victim;
    seen->lost_at = top;
    return false;
}

/* The round, after dropping the cleared deques from its end. */
static uint64_t shortened_round(deque_queue *queue)
{
    uint64_t round = atomic_load(&queue->round);
    for (unsigned length; (length = lfx_round_length(round)) > 0;) {
        if (atomic_load(&queue->deques[length - 1]->tenure) % TENURE_STATES != CLEARED)
            break;
        LFX_POINT("deque.shortening");
        if (atomic_compare_exchange_strong(&queue->round, &round, round - 1))
            round--;
    }
    return round;
}

/* The second pass. Tops only rise, so their sum is the same only if each is. */
static bool stayed_empty(deque_queue *queue, const deque_thread *self, uint64_t round,
                         uint64_t tops)
{
    LFX_POINT("deque.confirming");
    for (unsigned id = 0; id < lfx_round_length(round); id++) {
        deque *other = queue->deques[id];
        if (other == self->own)
            continue;
        uint64_t top = atomic_load(&other->top);
        if (count_from(other, top) > 0)
            return false;
        tops -= top;
    }
    return tops == 0 && atomic_load(&queue->round) == round;
}

static bool poll_shared(deque_queue *queue, deque_thread *self, lfx_item *item)
{
    return atomic_load(&queue->shared_is_used) && lfx_port_poll(&self->shared, item);
}

/* The high bits of a linear congruential generator, with Knuth's multiplier for MMIX. */
static unsigned draw_below(deque_thread *self, unsigned bound)
{
    self->random = self->random * UINT64_C(6364136223846793005) + 1;
    return (unsigned)((self->random >> 32) * bound >> 32);
}

/* For a thread whose own deque is empty. */
static LFX_NOINLINE bool steal(deque_queue *queue, deque_thread *self, lfx_item *item)
{
    search seen = {0};
    if (self->steals_left > 0 && steal_from(queue, self, self->victim, item, &seen)) {
        self->steals_left--;
        return true;
    }
    self->steals_left = 0;
    for (;;) {
        uint64_t round = shortened_round(queue);
        seen.tops = 0;
        /* The shared queue is in the draw, or busy deques would keep later threads' items in. */
        unsigned length = lfx_round_length(round), id = draw_below(self, length + 1);
        if (id == length && poll_shared(queue, self, item))
            return true;
        for (unsigned step = 0; step < length; step++, id++) {
            id = id < length ? id : 0;
            deque *victim = queue->deques[id];
            if (victim != self->own && victim != seen.contested &&
                steal_from(queue, self, victim, item, &seen)) {
                self->victim = victim;
                self->steals_left = queue->run - 1;
                return true;
            }
        }
        if (poll_shared(queue, self, item))
            return true;
        if (seen.contested)
            lfx_backoff_on(&queue->backoff, &seen.contested->top, seen.lost_at);
        else if (stayed_empty(queue, self, round, seen.tops))
            break;
        seen.contested = NULL;
    }
    /* This thread may now sleep. Keeping a small array guarded makes the next steal cheaper. */
    if (self->guards_large_array)
        release_guard(queue, self);
    return false;
}

static LFX_INLINE bool pop_or_steal(deque_queue *queue, deque_thread *self, uint64_t top,
                                    lfx_item *item)
{
    return (top != self->bottom && pop(self, top, item)) || steal(queue, self, item);
}

/* Apart from deque_poll, so that the usual path has no registers to save. */
static LFX_NOINLINE bool shrink_and_poll(deque_queue *queue, deque_thread *self, uint64_t top,
                                         lfx_item *item)
{
    resize(queue, self, top); /* without memory, the large array serves as well */
    return pop_or_steal(queue, self, top, item);
}

static bool deque_poll(void *state, void *handle, lfx_item *item)
{
    deque_thread *self = handle;
    /* With a stale value, `bottom` could hide a lone item from both passes of another's poll. */
    uint64_t top = atomic_load(&self->own->top);
    LFX_INVARIANT(lfx_lead(self->bottom, top) >= 0);
    if (LFX_UNLIKELY(self->bottom - top < self->sparse_below))
        return shrink_and_poll(state, self, top, item);
    return pop_or_steal(state, self, top, item);
}

static size_t deque_size(void *state, void *handle)
{
    deque_queue *queue = state;
    deque_thread *self = handle;
    size_t size = atomic_load(&queue->shared_is_used) ? lfx_port_size(&self->shared) : 0;
    for (unsigned id = lfx_round_length(shortened_round(queue)); id > 0; id--) {
        deque *each = queue->deques[id - 1];
        int64_t count = count_from(each, atomic_load(&each->top));
        size += count > 0 ? (size_t)count : 0;
    }
    return size;
}

/* A new owner takes over the items that the last one left. False if memory is out. */
static bool own_deque(deque_queue *queue, deque_thread *self, unsigned id)
{
    deque *own = queue->deques[id];
    if (!own) {
        own = lfx_alloc_lines(sizeof *own);
        if (!own)
            return false;
        atomic_init(&own->top, queue->start);
        atomic_init(&own->bottom, queue->start);
        queue->deques[id] = own;
        atomic_store(&queue->deques_made, id + 1);
    }
    self->own = own;
    self->refit_at = self->bottom = atomic_load(&own->bottom);
    uint64_t next_tenure = (atomic_load(&own->tenure) / TENURE_STATES + 1) * TENURE_STATES + OWNED;
    /* Either this exchange defeats the CAS of a thread that is clearing, or the array must go. */
    if (atomic_exchange(&own->tenure, next_tenure) % TENURE_STATES == LEFT) {
        deque_array *inherited = atomic_load(&own->array);
        if (inherited)
            use_array(queue, self, inherited);
    } else {
        deque_array *condemned = atomic_exchange(&own->array, NULL);
        if (condemned)
            lfx_hazards_retire(&queue->hazards, condemned);
    }
    lfx_extend_round(&queue->round, id);
    return true;
}

static void deque_detach(void *state, void *handle)
{
    deque_queue *queue = state;
    deque_thread *self = handle;
    if (self->own != &queue->none) {
        atomic_fetch_add(&self->own->tenure, LEFT - OWNED);
        clear_if_abandoned(queue, self, self->own);
    }
    if (self->set)
        lfx_hazards_leave(&queue->hazards, self->set);
    lfx_channel_detach(queue->shared, &self->shared);
    free(self);
}

static lfx_status deque_attach(void *state, unsigned id, void **handle)
{
    deque_queue *queue = state;
    deque_thread *self = lfx_alloc_lines(sizeof *self);
    if (!self || lfx_channel_attach(queue->shared, &self->shared) != LFX_OK) {
        free(self);
        return LFX_NO_MEMORY;
    }
    self->own = &queue->none;
    self->set = lfx_hazards_join(&queue->hazards);
    bool is_private = id < queue->hazards.private_threads;
    if (!self->set || (is_private && !own_deque(queue, self, id))) {
        deque_detach(queue, self);
        return LFX_NO_MEMORY;
    }
    if (!is_private)
        atomic_store(&queue->shared_is_used, true);
    /* The round counts attachments, so threads that have one id in turn draw differently. */
    self->random = atomic_load(&queue->round) + id;
    *handle = self;
    return LFX_OK;
}

static void free_array(lfx_hazards *hazards, void *array)
{
    (void)hazards;
    free(array);
}

static void deque_destroy(void *state)
{
    deque_queue *queue = state;
    /* Ids are handed out from 0, so the deques have no gaps. A NULL follows the last. */
    for (deque **each = queue->deques; each && *each; each++) {
        free(atomic_load(&(*each)->array));
        free(*each);
    }
    free(queue->deques);
    lfx_hazards_destroy(&queue->hazards);
    lfx_channel_destroy(queue->shared);
    free(queue);
}

static lfx_status deque_create(const lfx_queue_setup *setup, void **state)
{
    deque_queue *queue = lfx_alloc_lines(sizeof *queue);
    if (!queue)
        return LFX_NO_MEMORY;
    queue->least_slots = UINT64_C(1) << lfx_ceil_log2((size_t)setup->options[OPTION_SEGMENT]);
    setup->options[OPTION_SEGMENT] = (int64_t)queue->least_slots;
    queue->start = (uint64_t)setup->options[OPTION_CURSOR];
    queue->run = (unsigned)setup->options[OPTION_RUN];
    queue->backoff = lfx_backoff_from(&setup->options[OPTION_BACKOFF]);
    queue->hazards.reclaim = free_array;
    unsigned owners = lfx_private_threads(&setup->options[OPTION_PRIVATE_THREADS]);
    queue->hazards.private_threads = owners;
    queue->deques = calloc(owners + 1, sizeof(deque *));
    lfx_status status = queue->deques ? lfx_create_shared_queue(queue->least_slots, owners,
                                                                &queue->backoff, &queue->shared)
                                      : LFX_NO_MEMORY;
    if (status == LFX_OK)
        *state = queue;
    else
        deque_destroy(queue);
    return status;
}

static const lfx_queue_option options[] = {
    [OPTION_SEGMENT] = {"segment",
                        "slots in a deque's smallest array, rounded up to a power of two", 1024, 1,
                        1 << 20, NULL},
    /* A long run saves the search for a victim, and makes other submitters wait as long. */
    [OPTION_RUN] = {"run", "steals from one victim before the next is drawn at random", 32, 1,
                    1 << 20, NULL},
    [OPTION_CURSOR] = LFX_CURSOR_OPTION,
    [OPTION_PRIVATE_THREADS] = LFX_PRIVATE_THREADS_OPTION,
    [OPTION_BACKOFF] = LFX_BACKOFF_OPTIONS(LFX_CAS_BACKOFF_NS),
    {0},
};

static const lfx_queue_counter counters[] = {
    {"steals", "items that a thread took from another's deque"},
    {0},
};

static void deque_read_counters(void *state, uint64_t *totals)
{
    deque_queue *queue = state;
    totals[0] = lfx_read_tally(&queue->none.steals);
    for (unsigned id = atomic_load(&queue->deques_made); id > 0; id--)
        totals[0] += lfx_read_tally(&queue->deques[id - 1]->steals);
}

const lfx_queue lfx_deque_queue = {
    .version = LFX_QUEUE_VERSION,
    .struct_size = sizeof(lfx_queue),
    .name = "deque",
    .summary = "a work-stealing deque per thread: newest first for its owner, oldest first for "
               "thieves (Chase and Lev, SPAA 2005)",
    .order = LFX_ORDER_RELAXED,
    .offer_progress = LFX_LOCK_FREE,
    .poll_progress = LFX_LOCK_FREE,
    .flags = LFX_QUEUE_UNBOUNDED | LFX_QUEUE_MAY_STARVE,
    .create = deque_create,
    .destroy = deque_destroy,
    .offer = deque_offer,
    .poll = deque_poll,
    .size = deque_size,
    .options = options,
    .memory = "for each thread that offers, an array of 16-byte slots that doubles when full and "
              "that its owner shrinks at an eighth; a stalled thief keeps at most two",
    .advice = "for recursive tasks, which it runs depth first, when no task has to start soon",
    .attach = deque_attach,
    .detach = deque_detach,
    .counters = counters,
    .read_counters = deque_read_counters,
};
