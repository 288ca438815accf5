/*
 * `steal`: work stealing (Blumofe and Leiserson, "Scheduling Multithreaded Computations by Work
 * Stealing", JACM 1999) over one shard per thread. A thread offers only to its own shard and polls
 * that first, so tasks that spawn tasks touch no shared cache line.
 *
 * A shard is a list of segments with one producer and any number of consumers. The owner writes a
 * slot and advances `tail`; a consumer claims a position by a CAS on `head`, and then reads the
 * slot under a hazard pointer. Slots are written once and positions have 64 bits: no ABA.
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
 * `head`, `tail` and `first` are seq_cst. Storing `tail` releases the slots and links below it, and
 * a consumer goes only as far as a `tail` that it has loaded itself.
 */
#include "common.h"
#include "shards.h"
#include "sync/clock.h"
#include "sync/hazard.h"
#include "sync/point.h"
#include "sync/private_threads.h"

enum {
    OPTION_SEGMENT,
    OPTION_RUN,
    OPTION_REST,
    OPTION_CURSOR,
    OPTION_PRIVATE_THREADS,
    OPTION_BACKOFF
};

typedef struct steal_segment {
    lfx_guarded guarded;
    uint64_t base; /* the position of the first slot */
    struct steal_segment *next;
    alignas(sizeof(lfx_item)) lfx_item slots[]; /* so that none straddles two cache lines */
} steal_segment;

typedef struct steal_shard {
    atomic_bool has_owner;
    /* Relaxed: a wrong value only moves one steal to another visit. */
    alignas(LFX_LINE) _Atomic uint64_t head_at_last_visit;
    alignas(LFX_LINE) _Atomic uint64_t head;
    void *_Atomic first; /* the segment that holds `head`, or one before it */
    alignas(LFX_LINE) _Atomic uint64_t tail;

    /* The rest is the owner's alone. */
    alignas(LFX_LINE) steal_segment *last;
    uint64_t offered; /* a copy of `tail`, which thieves' reads make slow to load */
} steal_shard;

/* What one consumer knows about one shard. */
typedef struct shard_view {
    steal_shard *shard;     /* NULL for the shared queue */
    steal_segment *segment; /* NULL, or held by `guard` */
    uint64_t tail;          /* the last value read */
    lfx_guard *guard;
    unsigned index; /* its place in the round: 0 for the shared queue, then the shards by id */
} shard_view;

/* Kept from one thread for the next, or consumers that live briefly would never make a visit. */
typedef struct visit_schedule {
    unsigned polls_made, index;
} visit_schedule;

typedef struct steal_thread {
    shard_view own, victim, visited;
    unsigned polls_until_visit;
    int64_t rests_until;
    lfx_guard_set *set;
    lfx_port shared;
    visit_schedule *kept, at_attach;
} steal_thread;

typedef struct steal_queue {
    uint64_t segment_slots;
    uint64_t start;
    unsigned run;
    int64_t rest_ns;
    lfx_backoff_policy backoff;
    _Atomic uint64_t round; /* see shards.h */
    steal_shard **shards;   /* by id; `round` publishes each, and it stays until the queue goes */
    visit_schedule *schedules; /* by place in the round; only `attach` and `detach` touch them */
    atomic_bool shared_is_used;
    lfx_channel *shared;
    lfx_hazards hazards;
} steal_queue;

static steal_segment *create_segment(const steal_queue *queue, uint64_t base)
{
    steal_segment *segment = malloc(sizeof *segment + queue->segment_slots * sizeof(lfx_item));
    if (segment) {
        atomic_init(&segment->guarded.counted_guards, 0);
        segment->base = base;
        segment->next = NULL;
    }
    return segment;
}

static LFX_INLINE bool write_slot(const steal_queue *queue, steal_shard *shard, lfx_item item)
{
    if (LFX_UNLIKELY(shard->offered - shard->last->base == queue->segment_slots)) {
        steal_segment *segment = create_segment(queue, shard->offered);
        if (!segment)
            return false;
        shard->last->next = segment;
        shard->last = segment;
    }
    shard->last->slots[shard->offered++ - shard->last->base] = item;
    return true;
}

static lfx_status steal_offer(void *state, void *handle, lfx_item item, int64_t key)
{
    steal_thread *self = handle;
    steal_shard *shard = self->own.shard;
    if (LFX_UNLIKELY(!shard))
        return lfx_port_offer(&self->shared, item, key);
    if (!write_slot(state, shard, item))
        return LFX_NO_MEMORY;
    LFX_POINT("steal.publishing");
    atomic_store(&shard->tail, shard->offered);
    return LFX_OK;
}

static size_t steal_offer_bulk(void *state, void *handle, const lfx_item *items, size_t count)
{
    steal_thread *self = handle;
    steal_shard *shard = self->own.shard;
    if (LFX_UNLIKELY(!shard))
        return self->shared.calls->offer_bulk(self->shared.queue, self->shared.thread, items,
                                              count);
    size_t accepted = 0;
    while (accepted < count && write_slot(state, shard, items[accepted]))
        accepted++;
    atomic_store(&shard->tail, shard->offered);
    return accepted;
}

/* Guards the segment of `position`, which is below the tail, or a later one if it was retired. */
static LFX_NOINLINE void find_segment(steal_queue *queue, shard_view *view, uint64_t position)
{
    for (;;) {
        steal_segment *segment =
            lfx_hazards_guard(&queue->hazards, view->guard, &view->shard->first);
        view->segment = segment;
        if (lfx_lead(position, segment->base + queue->segment_slots) < 0)
            return;
        LFX_POINT("steal.retiring");
        LFX_INVARIANT(segment->next); /* `position` was offered, and lies beyond this segment */
        void *expected = segment;
        if (atomic_compare_exchange_strong(&view->shard->first, &expected, segment->next))
            lfx_hazards_retire(&queue->hazards, segment);
    }
}

static LFX_INLINE bool take(steal_queue *queue, steal_thread *self, shard_view *view,
                            lfx_item *item)
{
    steal_shard *shard = view->shard;
    if (LFX_UNLIKELY(!shard))
        return lfx_port_poll(&self->shared, item);
    for (;;) {
        uint64_t head = atomic_load(&shard->head);
        if (lfx_lead(view->tail, head) <= 0) {
            view->tail = atomic_load(&shard->tail);
            if (view->tail == head)
                return false;
        }
        if (LFX_UNLIKELY(!view->segment || head - view->segment->base >= queue->segment_slots))
            find_segment(queue, view, head);
        LFX_POINT("steal.claiming");
        /* If the segment of `head` was retired, the head has moved and this fails. */
        if (LFX_LIKELY(atomic_compare_exchange_strong(&shard->head, &head, head + 1))) {
            LFX_POINT("steal.claimed");
            LFX_INVARIANT(head - view->segment->base < queue->segment_slots);
            *item = view->segment->slots[head - view->segment->base];
            return true;
        }
        lfx_backoff_on(&queue->backoff, &shard->head, head);
    }
}

static void set_view(shard_view *view, unsigned index, steal_shard *shard)
{
    view->index = index;
    view->shard = shard;
    view->segment = NULL;
    view->tail = shard ? atomic_load(&shard->tail) : 0;
}

static size_t shard_size(steal_shard *shard)
{
    /* Head first, so that an item which stays inside is counted. */
    uint64_t head = atomic_load(&shard->head);
    return atomic_load(&shard->tail) - head;
}

static size_t shared_size(steal_queue *queue, const steal_thread *self)
{
    return atomic_load(&queue->shared_is_used) ? lfx_port_size(&self->shared) : 0;
}

/* The length of the round, after dropping from its end the shards that are left and empty. */
static unsigned shards_in_round(steal_queue *queue)
{
    uint64_t round = atomic_load(&queue->round);
    while (lfx_round_length(round) > 0) {
        steal_shard *last = queue->shards[lfx_round_length(round) - 1];
        if (atomic_load(&last->has_owner) || shard_size(last) != 0)
            break;
        LFX_POINT("steal.shortening");
        if (atomic_compare_exchange_strong(&queue->round, &round, round - 1))
            round--;
    }
    return lfx_round_length(round);
}

/* Turns `view` to the next shard with items, other than our own, going once around at most. */
static bool view_next_shard(steal_queue *queue, const steal_thread *self, shard_view *view)
{
    unsigned shards = shards_in_round(queue), index = view->index;
    for (unsigned step = 0; step <= shards; step++) {
        index = index < shards ? index + 1 : 0;
        steal_shard *shard = index ? queue->shards[index - 1] : NULL;
        if (shard != self->own.shard && (shard ? shard_size(shard) : shared_size(queue, self))) {
            set_view(view, index, shard);
            return true;
        }
    }
    return false;
}

/* Takes an item from the next shard in turn, if nobody has taken one since its last visit. */
static LFX_NOINLINE bool visit(steal_queue *queue, steal_thread *self, lfx_item *item)
{
    self->polls_until_visit = queue->run;
    int64_t now = lfx_clock_ns();
    if (now < self->rests_until || !view_next_shard(queue, self, &self->visited))
        return false;
    steal_shard *shard = self->visited.shard;
    set_view(&self->victim, self->visited.index, shard);
    if (!shard)
        return lfx_port_poll(&self->shared, item);
    bool neglected = atomic_load(&shard->head) ==
                     atomic_load_explicit(&shard->head_at_last_visit, memory_order_relaxed);
    bool found = neglected && take(queue, self, &self->visited, item);
    atomic_store_explicit(&shard->head_at_last_visit, atomic_load(&shard->head),
                          memory_order_relaxed);
    if (!neglected)
        self->rests_until = now + queue->rest_ns;
    return found;
}

static LFX_NOINLINE bool steal(steal_queue *queue, steal_thread *self, lfx_item *item)
{
    while (!take(queue, self, &self->victim, item))
        if (!view_next_shard(queue, self, &self->victim))
            return false;
    return true;
}

static bool steal_poll(void *state, void *handle, lfx_item *item)
{
    steal_queue *queue = state;
    steal_thread *self = handle;
    if (LFX_UNLIKELY(--self->polls_until_visit == 0) && visit(queue, self, item))
        return true;
    return take(queue, self, &self->own, item) || steal(queue, self, item);
}

static size_t steal_size(void *state, void *handle)
{
    steal_queue *queue = state;
    size_t size = shared_size(queue, handle);
    for (unsigned index = shards_in_round(queue); index > 0; index--)
        size += shard_size(queue->shards[index - 1]);
    return size;
}

static steal_shard *create_shard(const steal_queue *queue)
{
    steal_shard *shard = lfx_alloc_lines(sizeof *shard);
    steal_segment *segment = create_segment(queue, queue->start);
    if (!shard || !segment) {
        free(shard);
        free(segment);
        return NULL;
    }
    atomic_init(&shard->head, queue->start);
    atomic_init(&shard->tail, queue->start);
    atomic_init(&shard->first, segment);
    shard->last = segment;
    shard->offered = queue->start;
    return shard;
}

/* A detached thread's shard keeps its items and its place in the round, for the next owner. */
static steal_shard *own_shard(steal_queue *queue, unsigned id)
{
    steal_shard *shard = queue->shards[id];
    if (!shard && !(shard = queue->shards[id] = create_shard(queue)))
        return NULL;
    atomic_store(&shard->has_owner, true);
    lfx_extend_round(&queue->round, id);
    return shard;
}

static void steal_detach(void *state, void *handle)
{
    steal_queue *queue = state;
    steal_thread *self = handle;
    visit_schedule now = {queue->run - self->polls_until_visit, self->visited.index};
    /* Later threads share one, which a thread that has not polled must not set back. */
    if (self->kept && memcmp(&now, &self->at_attach, sizeof now) != 0)
        *self->kept = now;
    if (self->set)
        lfx_hazards_leave(&queue->hazards, self->set);
    if (self->own.shard)
        atomic_store(&self->own.shard->has_owner, false);
    lfx_channel_detach(queue->shared, &self->shared);
    free(self);
}

static lfx_status steal_attach(void *state, unsigned id, void **handle)
{
    steal_queue *queue = state;
    steal_thread *self = lfx_alloc_lines(sizeof *self);
    if (!self || lfx_channel_attach(queue->shared, &self->shared) != LFX_OK) {
        free(self);
        return LFX_NO_MEMORY;
    }
    bool is_private = id < queue->hazards.private_threads;
    self->set = lfx_hazards_join(&queue->hazards);
    steal_shard *shard = self->set && is_private ? own_shard(queue, id) : NULL;
    if (!self->set || (is_private && !shard)) {
        steal_detach(queue, self);
        return LFX_NO_MEMORY;
    }
    if (!is_private)
        atomic_store(&queue->shared_is_used, true);
    unsigned index = is_private ? id + 1 : 0;
    shard_view *views[] = {&self->own, &self->victim, &self->visited};
    _Static_assert(sizeof views / sizeof views[0] <= LFX_GUARDS_PER_THREAD, "a guard per view");
    for (size_t i = 0; i < sizeof views / sizeof views[0]; i++) {
        views[i]->guard = &self->set->guards[i];
        set_view(views[i], index, shard);
    }
    self->kept = &queue->schedules[index];
    self->at_attach = *self->kept;
    self->polls_until_visit = queue->run - self->at_attach.polls_made;
    self->visited.index = self->at_attach.index;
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
    for (steal_shard **shard = queue->shards; shard && *shard; shard++) {
        for (steal_segment *segment = atomic_load(&(*shard)->first), *next; segment;
             segment = next) {
            next = segment->next;
            free(segment);
        }
        free(*shard);
    }
    free(queue->shards);
    free(queue->schedules);
    lfx_hazards_destroy(&queue->hazards);
    lfx_channel_destroy(queue->shared);
    free(queue);
}

static lfx_status steal_create(const lfx_queue_setup *setup, void **state)
{
    steal_queue *queue = lfx_alloc_lines(sizeof *queue);
    if (!queue)
        return LFX_NO_MEMORY;
    queue->segment_slots = (uint64_t)setup->options[OPTION_SEGMENT];
    queue->start = (uint64_t)setup->options[OPTION_CURSOR];
    queue->run = (unsigned)setup->options[OPTION_RUN];
    queue->rest_ns = setup->options[OPTION_REST];
    queue->backoff = lfx_backoff_from(&setup->options[OPTION_BACKOFF]);
    queue->hazards.reclaim = free_segment;
    queue->hazards.private_threads = lfx_private_threads(&setup->options[OPTION_PRIVATE_THREADS]);
    queue->shards = calloc(queue->hazards.private_threads + 1, sizeof(steal_shard *));
    queue->schedules = calloc(queue->hazards.private_threads + 1, sizeof *queue->schedules);
    lfx_status status = LFX_NO_MEMORY;
    if (queue->shards && queue->schedules)
        status = lfx_create_shared_queue(queue->segment_slots, queue->hazards.private_threads,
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
    {0},
};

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
              "thread keeps at most six, and seven of the shared queue",
    .advice = "when tasks spawn tasks and the order between producers does not matter",
    .attach = steal_attach,
    .detach = steal_detach,
    .offer_bulk = steal_offer_bulk,
};
