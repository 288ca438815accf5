/*
 * `wcq`: Nikolaev and Ravindran's wait-free circular queue ("wCQ: A Fast Wait-Free Queue with
 * Bounded Memory Usage", SPAA 2022). It was written from the authors' code (rusnikola/lfqueue,
 * wfring_cas2.h), not the paper's text, and the departures below are from a reading of that code.
 *
 * As in scq.c, two rings carry indices into a data array: an offer takes an index from the vacant
 * ring, fills the slot and puts the index in the filled ring, and a poll does the reverse. So
 * "full" can come early. A put or take first runs SCQ's algorithm for a few tickets. Then it
 * publishes a request in its thread's record, which any thread can carry out (wcq_slow.c). Once in
 * `help_delay` calls on a ring, a thread looks at the next record, and finishes a request there.
 *
 * Why a call is bounded, with 2n entries in a ring and at most P threads ever attached at once:
 * - While a request is open, each other record starts at most P * `help_delay` puts and takes on
 *   that ring before it joins in. A take that returns before it is counted writes nothing.
 * - Those calls draw a bounded number of tickets. Takers give up after `threshold` failures since
 *   the last put. The tail is never more than 2n ahead of the head, since each of at most n indices
 *   accounts for at most two tickets there. Nor is it more than O(P * (n + P)) behind.
 * - Every loop repeats only when a ticket has been drawn, or when an entry, a counter or a request
 *   has changed, and each ticket causes a bounded number of such changes.
 * A put or take is at most another thread's request, its own tries, and its own request. The bound
 * is a polynomial in P and n, far above the usual cost. Nothing allocates or takes a lock.
 *
 * That assumes fewer than 2^60 tickets in a queue's life, and that fetch-and-add and CAS are single
 * instructions. A build that cannot promise the latter declares only lock-free (see wcq_pair.h).
 *
 * Departures that the arguments here rest on. Each reason is about this code: the authors' was read
 * but never run, so none is a finding about it or about the paper.
 * - The threshold, 3n - 1 there, allows for up to n threads, and lfx must serve more. Here it is
 *   2n - 1 plus the larger of n and P (see scq.c). Failures count up to it, so that a put resets
 *   them by one store, with no reading of P that could be old.
 * - There the thread that fills an entry resets the threshold. Here the request's owner does, so
 *   that the reset precedes the offer's return even if a helper stops.
 * - There the counter points to a helper's phase 2 record. Here it points to the request, which
 *   serves as that record. A request is reused, so its reader checks the counter again.
 * - There a request's ticket and its FIN and INC bits share a word. Here the bits have a word of
 *   their own with a version, so that a late helper cannot change a later request. A helper also
 *   stops when the request that it found ends, so that a put or take helps only one.
 * - There catching the tail up reads the head again after a failed CAS. Here its target is fixed,
 *   which gives that loop its bound.
 * - Threads come and go. Records last as long as the queue, and `max_threads` sizes them.
 * Other departures:
 * - A slow take also ends when it finds the tail behind it, and not only at the threshold. It
 *   writes no Note, and an entry has one mark for both "spoiled" and "removed".
 * - A thread looks at records only while a request is open, so idle ones cost a fast call nothing.
 * - As in scq.c: an exact capacity, "full", 16-byte items, `peek`, `patience`, backoff and `size`.
 *
 * `peek=off,patience=0` gives the authors' fast path. What they call patience is `put_tries` and
 * `take_tries` here, and 0 for both sends every call down the slow path.
 *
 * Every atomic is seq_cst, as the arguments assume one order. Putting an index, or publishing the
 * request to, releases its slot, and the load that finds the index acquires it.
 */
#include "builtin.h"
#include "sync/private_threads.h"
#include "wcq_ring.h"

#include <stdio.h>

enum {
    OPTION_PUT_TRIES,
    OPTION_TAKE_TRIES,
    OPTION_HELP_DELAY,
    OPTION_MAX_THREADS,
    OPTION_REMAP,
    OPTION_PEEK,
    OPTION_PATIENCE,
    OPTION_CURSOR,
    OPTION_PRIVATE_THREADS,
    OPTION_BACKOFF
};
enum { ENTRIES_PER_LINE_LOG2 = 3, SLOTS_PER_LINE_LOG2 = 3 };

/* Room for a pool's submitters, which nobody can count in advance, in 2 MiB of untouched pages. */
enum { DEFAULT_MAX_THREADS = 16384 };

typedef struct wcq_queue {
    lfx_item *slots;
    size_t capacity;
    unsigned put_tries, take_tries, help_delay, patience;
    bool peek;
    unsigned max_threads;
    void *record_memory;
    lfx_op_counts counts;
    lfx_backoff_policy backoff;
    wcq_ring rings[WCQ_RINGS];
} wcq_queue;

static LFX_INLINE void help_if_due(const wcq_queue *queue, wcq_ring *ring, wcq_member *self)
{
    if (LFX_LIKELY(++self->calls_since_helping < queue->help_delay))
        return;
    self->calls_since_helping = 0;
    if (LFX_UNLIKELY(atomic_load(&ring->open_requests)))
        lfx_wcq_help_next(ring, self);
}

static LFX_INLINE bool try_put(wcq_ring *ring, uint64_t ticket, uint64_t index)
{
    wcq_pair *place = entry_for(ring, ticket);
    uint64_t filled = ticket_cycle(ring, ticket) | ring->enq_bit | ring->safe_bit | index;
    LFX_POINT("wcq.put_ticketed");
    for (;;) {
        uint64_t entry = load_first(place);
        if (entry_lead(ring, entry, ticket) >= 0 || !can_fill(ring, entry, ticket))
            return false;
        LFX_POINT("wcq.putting");
        if (cas_first(place, entry, filled))
            return true;
    }
}

static LFX_INLINE bool put_quickly(const wcq_queue *queue, wcq_ring *ring, uint64_t index)
{
    for (unsigned tries = 0; tries < queue->put_tries; tries++) {
        uint64_t ticket = increment_first(&ring->tail);
        if (LFX_LIKELY(try_put(ring, ticket, index)))
            return true;
        if (queue->backoff.limit_ns)
            lfx_backoff_on(&queue->backoff, &ring->tail.first, ticket + 1);
    }
    return false;
}

static LFX_INLINE void put(const wcq_queue *queue, wcq_ring *ring, wcq_member *self, uint64_t index)
{
    help_if_due(queue, ring, self);
    if (!put_quickly(queue, ring, index))
        lfx_wcq_put_slowly(ring, &self->request, index);
    LFX_POINT("wcq.put");
    if (atomic_load(&ring->failures) != 0)
        atomic_store(&ring->failures, 0);
}

/* Gives the ticket and the entry of an index that is now this thread's to remove. */
static LFX_INLINE bool find_next(const wcq_queue *queue, wcq_ring *ring, wcq_member *self,
                                 uint64_t *ticket, uint64_t *entry)
{
    for (unsigned tries = 0; tries < queue->take_tries; tries++) {
        *ticket = increment_first(&ring->head);
        LFX_POINT("wcq.take_ticketed");
        if (LFX_LIKELY(find_index(ring, *ticket, queue->patience, entry)))
            return true;
        bool empty = catch_up_if_empty(ring, *ticket);
        LFX_POINT("wcq.counting_failure");
        if (exceeds_threshold(ring, atomic_fetch_add(&ring->failures, 1) + 1) || empty)
            return false;
        if (queue->backoff.limit_ns)
            lfx_backoff_on(&queue->backoff, &ring->head.first, *ticket + 1);
    }
    uint64_t drawn;
    if (!lfx_wcq_find_slowly(ring, &self->request, &drawn))
        return false;
    *ticket = drawn;
    *entry = load_first(entry_for(ring, drawn));
    return true;
}

static LFX_INLINE bool every_ticket_taken(wcq_ring *ring)
{
    uint64_t head = load_first(&ring->head);
    return lfx_lead(load_first(&ring->tail), head) <= 0;
}

static LFX_INLINE bool take(const wcq_queue *queue, wcq_ring *ring, wcq_member *self,
                            uint64_t *index)
{
    if (exceeds_threshold(ring, atomic_load(&ring->failures)) ||
        (self->failed_last && every_ticket_taken(ring)))
        return false;
    help_if_due(queue, ring, self);
    uint64_t ticket, entry;
    if (!find_next(queue, ring, self, &ticket, &entry)) {
        self->failed_last = queue->peek;
        return false;
    }
    self->failed_last = false;
    *index = entry & ring->no_index;
    LFX_INVARIANT(entry_lead(ring, entry, ticket) == 0 && *index < queue->capacity);
    if (LFX_UNLIKELY(!(entry & ring->enq_bit)))
        lfx_wcq_finish_put(ring, ticket);
    LFX_POINT("wcq.taking");
    or_first(entry_for(ring, ticket), ring->no_index);
    return true;
}

static lfx_status wcq_offer(void *state, void *handle, lfx_item item, int64_t key)
{
    (void)key;
    wcq_queue *queue = state;
    wcq_record *record = handle;
    uint64_t index;
    if (!take(queue, &queue->rings[WCQ_VACANT], &record->members[WCQ_VACANT], &index))
        return LFX_FULL;
    queue->slots[index] = item;
    lfx_count_seq_cst_offer(&record->counter);
    put(queue, &queue->rings[WCQ_FILLED], &record->members[WCQ_FILLED], index);
    return LFX_OK;
}

static bool wcq_poll(void *state, void *handle, lfx_item *item)
{
    wcq_queue *queue = state;
    wcq_record *record = handle;
    uint64_t index;
    if (!take(queue, &queue->rings[WCQ_FILLED], &record->members[WCQ_FILLED], &index))
        return false;
    *item = queue->slots[index];
    lfx_count_op(&record->counter, LFX_POLLS);
    put(queue, &queue->rings[WCQ_VACANT], &record->members[WCQ_VACANT], index);
    return true;
}

static size_t wcq_size(void *state, void *handle)
{
    (void)handle;
    wcq_queue *queue = state;
    size_t size = lfx_size_from_counts(&queue->counts);
    return size < queue->capacity ? size : queue->capacity;
}

static void allow_for_threads(wcq_ring *ring, unsigned threads)
{
    int64_t n = (int64_t)ring->safe_bit / 2;
    atomic_store(&ring->threshold, 2 * n - 1 + (threads > n ? threads : n));
    atomic_store(&ring->records_used, threads);
}

static lfx_status wcq_attach(void *state, unsigned id, void **handle)
{
    wcq_queue *queue = state;
    if (id >= queue->max_threads)
        return LFX_TOO_MANY_THREADS;
    for (wcq_ring *ring = queue->rings; ring < queue->rings + WCQ_RINGS; ring++)
        if (id >= atomic_load(&ring->records_used))
            allow_for_threads(ring, id + 1);
    wcq_record *record = &queue->rings[0].records[id];
    record->counter = lfx_op_counts_join(&queue->counts, id);
    *handle = record;
    return LFX_OK;
}

static void wcq_detach(void *state, void *handle)
{
    wcq_queue *queue = state;
    wcq_record *record = handle;
    lfx_op_counts_leave(&queue->counts, record->counter);
}

static void wcq_destroy(void *state)
{
    wcq_queue *queue = state;
    lfx_op_counts_destroy(&queue->counts);
    free(queue->rings[WCQ_VACANT].entries);
    free(queue->rings[WCQ_FILLED].entries);
    free(queue->record_memory);
    free(queue->slots);
    free(queue);
}

/* By calloc, which has no aligned form, so that records that no thread uses are never touched. */
static wcq_record *create_records(wcq_queue *queue)
{
    queue->record_memory = calloc((size_t)queue->max_threads + 1, sizeof(wcq_record));
    char *memory = queue->record_memory;
    return memory ? (wcq_record *)(memory + -(uintptr_t)memory % alignof(wcq_record)) : NULL;
}

static bool create_ring(wcq_ring *ring, wcq_ring_name name, wcq_record *records,
                        const lfx_queue_setup *setup)
{
    uint64_t size = UINT64_C(2) << lfx_ceil_log2(setup->capacity);
    ring->entries = lfx_alloc_lines(size * sizeof *ring->entries);
    if (!ring->entries)
        return false;
    ring->remap = lfx_remap_for(size, setup->options[OPTION_REMAP] ? ENTRIES_PER_LINE_LOG2 : 0);
    ring->no_index = size - 1;
    ring->safe_bit = size;
    ring->enq_bit = 2 * size;
    ring->name = name;
    ring->records = records;
    allow_for_threads(ring, 0);

    uint64_t start = (uint64_t)setup->options[OPTION_CURSOR];
    for (uint64_t ticket = start - size; ticket != start; ticket++) {
        wcq_pair *entry = entry_for(ring, ticket);
        atomic_init(&entry->first, ticket_cycle(ring, ticket) | ring->safe_bit | ring->no_index);
        atomic_init(&entry->second, ticket);
    }
    atomic_init(&ring->head.first, start);
    atomic_init(&ring->tail.first, start);
    atomic_init(&ring->failures, INT64_MAX); /* takers draw no ticket before the first put */
    return true;
}

static void put_every_index(wcq_ring *ring, size_t capacity, bool remap)
{
    uint64_t n = ring->safe_bit / 2;
    lfx_remap slot_order = lfx_remap_for(n, remap ? SLOTS_PER_LINE_LOG2 : 0);
    for (uint64_t i = 0; i < n; i++)
        if (lfx_remap_index(&slot_order, i) < capacity)
            try_put(ring, increment_first(&ring->tail), lfx_remap_index(&slot_order, i));
    atomic_store(&ring->failures, 0);
}

/* Resolves the option, so that results record the value in effect. */
static unsigned max_threads_for(const lfx_queue_setup *setup)
{
    int64_t *option = &setup->options[OPTION_MAX_THREADS];
    if (*option == 0)
        *option =
            LFX_SETUP_HAS(setup, threads) && setup->threads ? setup->threads : DEFAULT_MAX_THREADS;
    return (unsigned)*option;
}

static lfx_status wcq_create(const lfx_queue_setup *setup, void **state)
{
    unsigned max_threads = max_threads_for(setup);
    if (LFX_SETUP_HAS(setup, threads) && setup->threads > max_threads) {
        (void)snprintf(setup->message->text, sizeof setup->message->text,
                       "max_threads is %u, but there are %u threads", max_threads, setup->threads);
        return LFX_INVALID;
    }
    wcq_queue *queue = lfx_alloc_lines(sizeof *queue);
    if (!queue)
        return LFX_NO_MEMORY;
    queue->capacity = setup->capacity;
    queue->max_threads = max_threads;
    queue->put_tries = (unsigned)setup->options[OPTION_PUT_TRIES];
    queue->take_tries = (unsigned)setup->options[OPTION_TAKE_TRIES];
    queue->help_delay = (unsigned)setup->options[OPTION_HELP_DELAY];
    queue->patience = (unsigned)setup->options[OPTION_PATIENCE];
    queue->peek = setup->options[OPTION_PEEK];
    queue->backoff = lfx_backoff_from(&setup->options[OPTION_BACKOFF]);

    queue->slots = calloc(setup->capacity, sizeof *queue->slots);
    wcq_record *records = create_records(queue);
    unsigned private_threads = lfx_private_threads(&setup->options[OPTION_PRIVATE_THREADS]);
    if (!queue->slots || !records || !lfx_count_for_size(&queue->counts, setup, private_threads) ||
        !create_ring(&queue->rings[WCQ_VACANT], WCQ_VACANT, records, setup) ||
        !create_ring(&queue->rings[WCQ_FILLED], WCQ_FILLED, records, setup)) {
        wcq_destroy(queue);
        return LFX_NO_MEMORY;
    }
    put_every_index(&queue->rings[WCQ_VACANT], queue->capacity, setup->options[OPTION_REMAP]);
    *state = queue;
    return LFX_OK;
}

/* The first three defaults are those of the authors' code. */
static const lfx_queue_option options[] = {
    [OPTION_PUT_TRIES] = {"put_tries",
                          "tickets that putting an index tries before it asks for help", 16, 0,
                          65536, NULL},
    [OPTION_TAKE_TRIES] = {"take_tries",
                           "tickets that taking an index tries before it asks for help", 64, 0,
                           65536, NULL},
    [OPTION_HELP_DELAY] = {"help_delay",
                           "a thread's calls on a ring for each look at another's request", 16, 1,
                           1 << 20, NULL},
    [OPTION_MAX_THREADS] =
        {"max_threads", "most threads at once; 0 means their number if it is known, else 16,384", 0,
         0, 1 << 22, NULL},
    [OPTION_REMAP] = LFX_REMAP_OPTION,
    [OPTION_PEEK] = LFX_PEEK_OPTION,
    [OPTION_PATIENCE] = LFX_PATIENCE_OPTION,
    [OPTION_CURSOR] = LFX_CURSOR_OPTION,
    [OPTION_PRIVATE_THREADS] = LFX_PRIVATE_THREADS_OPTION,
    [OPTION_BACKOFF] = LFX_BACKOFF_OPTIONS(0),
    {0},
};

static const lfx_queue_counter counters[] = {
    {"slow_puts", "puts of an index that took the slow path; an item makes two puts"},
    {"slow_takes", "takes that did so; an item makes two, and a call that fails may make one"},
    {0},
};

static void wcq_read_counters(void *state, uint64_t *totals)
{
    wcq_queue *queue = state;
    totals[0] = totals[1] = 0;
    for (wcq_ring *ring = queue->rings; ring < queue->rings + WCQ_RINGS; ring++) {
        totals[0] += lfx_read_tally(&ring->slow_puts);
        totals[1] += lfx_read_tally(&ring->slow_takes);
    }
}

const lfx_queue lfx_wcq_queue = {
    .version = LFX_QUEUE_VERSION,
    .struct_size = sizeof(lfx_queue),
    .name = "wcq",
    .summary = "SCQD with a slow path on which threads help each other (Nikolaev and Ravindran, "
               "SPAA 2022)",
    .order = LFX_ORDER_FIFO,
    .offer_progress = WCQ_PROGRESS,
    .poll_progress = WCQ_PROGRESS,
    .flags = LFX_QUEUE_BOUNDED | LFX_QUEUE_EARLY_FULL | LFX_QUEUE_SEQ_CST,
    .create = wcq_create,
    .destroy = wcq_destroy,
    .offer = wcq_offer,
    .poll = wcq_poll,
    .size = wcq_size,
    .options = options,
    .memory = "16 bytes per slot, 64 more rounded up to a power of two, and 128 for each of "
              "`max_threads`, allocated once",
    .advice = "the published wait-free rival: when every call must end in bounded steps (on Arm, "
              "only if built for LSE)",
    .attach = wcq_attach,
    .detach = wcq_detach,
    .counters = counters,
    .read_counters = wcq_read_counters,
};
