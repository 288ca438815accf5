/* Atomics are relaxed: they are sums, read once the threads that add to them have ended. */
#include "harness/call_times.h"

#include "harness/support.h"

#include <lfx/catalog.h>
#include <stdatomic.h>

/* A thread times a call about this often. That takes some 100 ns, and so under 1% of its time. */
enum { SAMPLE_NS = 20000, LONGEST_GAP = 4096 };

/* A call of over 32 times the mean has probably lost its CPU, as those it stands for have not. */
enum { MOST_EXTRAPOLATED_NS = 32 * SAMPLE_NS };

static lfx_queue original, observed;
static _Atomic bool recording;
static struct {
    _Alignas(LFX_ISOLATED) _Atomic int64_t ns[CALL_KINDS];
} totals;

static __thread struct {
    int64_t countdown;
    int64_t gap; /* what that started from, and so the calls that the next timed one stands for */
    int64_t calls, first_ns; /* its pace so far; that of the last gap would vary with the call */
} own;

static inline bool passes_untimed(void)
{
    return __builtin_expect(--own.countdown > 0, true);
}

/* A third reading gives the clock's own cost, as it is on this CPU at this moment. */
static void count_since(int64_t began_ns, enum call_kind kind)
{
    int64_t ended_ns = now_ns(), clock_ns = now_ns() - ended_ns;
    int64_t took_ns = ended_ns - began_ns - clock_ns, total_ns = took_ns * own.gap;
    int64_t most_ns = took_ns + MOST_EXTRAPOLATED_NS;
    if (atomic_load_explicit(&recording, memory_order_relaxed))
        atomic_fetch_add_explicit(&totals.ns[kind], total_ns < most_ns ? total_ns : most_ns,
                                  memory_order_relaxed);
    own.first_ns = own.first_ns ? own.first_ns : began_ns;
    own.calls += own.gap;
    int64_t fitting = own.calls / ((ended_ns - own.first_ns) / SAMPLE_NS + 1);
    uint64_t mean = fitting < 1 ? 1 : fitting < LONGEST_GAP ? (uint64_t)fitting : LONGEST_GAP;
    /* At random, or it could keep step with the pattern of calls. */
    own.countdown = own.gap = 1 + (int64_t)(lfx_scramble((uint64_t)ended_ns) % (2 * mean - 1));
}

static __attribute__((noinline)) lfx_status timed_offer(void *queue, void *thread, lfx_item item,
                                                        int64_t key)
{
    int64_t began_ns = now_ns();
    lfx_status status = original.offer(queue, thread, item, key);
    count_since(began_ns, status == LFX_OK ? CALL_OFFER : CALL_REFUSED_OFFER);
    return status;
}

static __attribute__((noinline)) bool timed_poll(void *queue, void *thread, lfx_item *item)
{
    int64_t began_ns = now_ns();
    bool found = original.poll(queue, thread, item);
    count_since(began_ns, found ? CALL_POLL : CALL_EMPTY_POLL);
    return found;
}

static lfx_status offer(void *queue, void *thread, lfx_item item, int64_t key)
{
    return passes_untimed() ? original.offer(queue, thread, item, key)
                            : timed_offer(queue, thread, item, key);
}

static bool poll(void *queue, void *thread, lfx_item *item)
{
    return passes_untimed() ? original.poll(queue, thread, item) : timed_poll(queue, thread, item);
}

static size_t offer_bulk(void *queue, void *thread, const lfx_item *items, size_t count)
{
    int64_t began_ns = passes_untimed() ? 0 : now_ns();
    size_t taken = original.offer_bulk(queue, thread, items, count);
    if (began_ns)
        count_since(began_ns, taken ? CALL_OFFER : CALL_REFUSED_OFFER);
    return taken;
}

static size_t poll_bulk(void *queue, void *thread, lfx_item *items, size_t count)
{
    int64_t began_ns = passes_untimed() ? 0 : now_ns();
    size_t found = original.poll_bulk(queue, thread, items, count);
    if (began_ns)
        count_since(began_ns, found ? CALL_POLL : CALL_EMPTY_POLL);
    return found;
}

const lfx_queue *call_times_observe(const lfx_queue *queue)
{
    lfx_queue_read(queue, &original, sizeof original);
    observed = original;
    observed.offer = offer;
    observed.poll = poll;
    observed.offer_bulk = original.offer_bulk ? offer_bulk : NULL;
    observed.poll_bulk = original.poll_bulk ? poll_bulk : NULL;
    for (int kind = 0; kind < CALL_KINDS; kind++)
        atomic_store_explicit(&totals.ns[kind], 0, memory_order_relaxed);
    return &observed;
}

void call_times_record(bool on)
{
    atomic_store_explicit(&recording, on, memory_order_relaxed);
}

double call_times_total_ns(enum call_kind kind)
{
    int64_t ns = atomic_load_explicit(&totals.ns[kind], memory_order_relaxed);
    return ns > 0 ? (double)ns : 0;
}
