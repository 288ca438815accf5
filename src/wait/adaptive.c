/*
 * `adaptive`: spin briefly and then park, with three refinements. Each has an off switch.
 *
 * The spin adapts. It is halved whenever a wait outlasts it, and restored by a wait that a whole
 * spin would have covered. It never yields: beside a busy process a yield costs a time slice,
 * where a sleeper that is woken preempts that process.
 *
 * Batching delay. A worker that has emptied the queue of a fast stream would, by polling at once,
 * pull each cache line from the producer while that is still writing it. So it first lets a batch
 * build up, for a time that grows with the number of tasks that it has just run. After a single
 * task, as in a request and its reply, there is no delay. A submitter that has filled a bounded
 * queue does the same.
 *
 * Crowded sleep. With more threads than CPUs, the kernel may wake a worker on the producer's own
 * CPU again and again. If another worker keeps up with the stream alone, this one only slows the
 * producer, so it sleeps for a while where no wake-up can reach it.
 */
#include "sync/futex.h"
#include "wait/strategy.h"

#include <sched.h>

enum {
    SPIN_NS,
    MIN_SPIN_NS,
    CLOCK_POLLS,
    BATCH_DELAY_NS,
    MIN_BATCH_DELAY_NS,
    BATCH_ITEM_NS,
    CROWDED_SLEEP_NS,
    CROWDED_WAKE_NS,
    CROWDED_WAITS,
    STEADY_DELAY_NS,
    BARGING_NS,
};

/* A worker cannot be interrupted in a delay, so this also bounds what one adds to a shutdown. */
#define LONGEST_NS 100000000

/* clang-format off */
static const lfx_queue_option options[] = {
    [SPIN_NS] = {"spin_ns", "longest spin before parking; 0 switches it off",
        32000, 0, LONGEST_NS, NULL},
    [MIN_SPIN_NS] = {"min_spin_ns", "a spin that fails is halved, down to this; `spin_ns` or more keeps it fixed",
        1000, 0, LONGEST_NS, NULL},
    [CLOCK_POLLS] = {"clock_polls", "polls between two readings of the clock in a spin",
        LFX_POLLS_PER_CLOCK_READ, 1, 4096, NULL},
    [BATCH_DELAY_NS] = {"batch_delay_ns", "longest batching delay; 0 switches it off, and the crowded sleep with it",
        64000, 0, LONGEST_NS, NULL},
    [MIN_BATCH_DELAY_NS] = {"min_batch_delay_ns", "the limit on that delay starts here, and rises only while the stream flows",
        2000, 4, LONGEST_NS, NULL},
    [BATCH_ITEM_NS] = {"batch_item_ns", "delay for each task of the last run; a stream has a task at least this often",
        128, 1, 1000000, NULL},
    [CROWDED_SLEEP_NS] = {"crowded_sleep_ns", "length of a crowded sleep; 0 switches it off",
        200000, 0, LONGEST_NS, NULL},
    [CROWDED_WAKE_NS] = {"crowded_wake_ns", "a worker is crowding its waker if woken from its own CPU, twice running, within this time",
        64000, 0, LONGEST_NS, NULL},
    [CROWDED_WAITS] = {"crowded_waits", "later waits in which it may then take a crowded sleep",
        8, 0, 1000000, NULL},
    [STEADY_DELAY_NS] = {"steady_delay_ns", "another worker keeps up alone once its batching delay has grown to this",
        16000, 0, LONGEST_NS, NULL},
    [BARGING_NS] = {"barging_ns", "a submitter that has waited in line may go on ahead of it for this long; 0 switches it off",
        250000, 0, LONGEST_NS, NULL},
    {0},
};

static const char *const reasons[] = {
    [SPIN_NS] = "Spinning for as long as a sleep and a wake-up cost is never worse than twice the "
        "best choice (Karlin, Li, Manasse and Owicki, SOSP 1991). `floor` gives that cost as "
        "`futex_latency_ns`, about 30 us in a KVM guest.",
    [MIN_SPIN_NS] = "A few cache misses: enough to catch a task that is already on its way. "
        "Chosen, not fitted.",
    [CLOCK_POLLS] = "A reading costs as much as a poll (`clock_ns` of `floor`), so this makes the "
        "clock a small part of a spin, and still ends one within a microsecond of its time.",
    [BATCH_DELAY_NS] = "Twice `spin_ns`, so a task is delayed by no more than two wake-ups would "
        "delay it. Fitted to `throughput` on two CPUs.",
    [MIN_BATCH_DELAY_NS] = "The shortest delay in whose last quarter a stream brings several "
        "tasks, and so can be told from none.",
    [BATCH_ITEM_NS] = "About one transfer of a cache line, half of `floor`'s `cache_line_ns`. Tasks "
        "that come more slowly than that lose little by being taken one at a time.",
    [CROWDED_SLEEP_NS] = "Long beside the CPU time that a sleep costs, and short beside a time "
        "slice. Fitted to `throughput` with three threads on two CPUs.",
    [CROWDED_WAKE_NS] = "Twice `spin_ns`: a waker that is back so soon after a whole spin was "
        "waiting for the CPU during it.",
    [CROWDED_WAITS] = "Bounds the harm of a wrong guess to eight sleeps. Chosen, not fitted.",
    [STEADY_DELAY_NS] = "The delay grows by a quarter each time, so this is reached only after a "
        "stream has flowed through ten in a row.",
    [BARGING_NS] = "Eight times the cost of a sleep and a wake-up, which each change of turn pays, and "
        "short enough that 64 submitters each get some sixty turns a second.",
};
/* clang-format on */

/* What a thread has learnt from its earlier waits. It lives in the pacer's `memory`. */
typedef struct __attribute__((may_alias)) history {
    int64_t spin_ns;
    int64_t delay_limit_ns;
    int64_t crowded_waits_left;
    bool preempted_waker; /* in its last wake-up */
    bool in_stream;       /* the run before this wait had several tasks */
} history;

_Static_assert(sizeof(history) <= sizeof((lfx_pacer *)0)->memory, "it must fit in a pacer");

static history *history_of(lfx_pacer *pacer)
{
    return (history *)pacer->memory;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/*
 * On one CPU no task can arrive during a spin, so it may shrink to nothing. A stream still restores
 * it: the kernel lets a worker that hardly runs preempt its producer at every wake-up.
 */
static void fit_defaults(lfx_queue_option *table, int cpus)
{
    if (cpus == 1)
        table[MIN_SPIN_NS].initial = 0;
}

static void settle_options(int64_t *values)
{
    if (values[MIN_SPIN_NS] > values[SPIN_NS])
        values[MIN_SPIN_NS] = values[SPIN_NS];
}

static int64_t first_delay_limit(const int64_t *option)
{
    return clamp(option[MIN_BATCH_DELAY_NS], 0, option[BATCH_DELAY_NS]);
}

static void init(lfx_pacer *pacer)
{
    const int64_t *option = pacer->pacing->options;
    pacer->delays = option[BATCH_DELAY_NS] > 0;
    pacer->spins = option[SPIN_NS] > 0;
    pacer->barging_ns = option[BARGING_NS];
    *history_of(pacer) =
        (history){.spin_ns = option[SPIN_NS], .delay_limit_ns = first_delay_limit(option)};
}

static bool spin(lfx_pacer *pacer)
{
    lfx_pacer_relax(pacer, pacer->pacing->options[CLOCK_POLLS]);
    return !pacer->started || pacer->now - pacer->started < history_of(pacer)->spin_ns;
}

static void after_sleep(lfx_pacer *pacer, int waker_cpu)
{
    const int64_t *option = pacer->pacing->options;
    history *past = history_of(pacer);
    int64_t waited_ns = pacer->now - pacer->started;
    bool shares_cpu = waker_cpu == sched_getcpu();
    /* If we get one task at a time from a thread on our own CPU, our spin only delays the next. */
    bool spin_would_help = waited_ns < option[SPIN_NS] && (!shares_cpu || past->in_stream);
    past->spin_ns = spin_would_help
                        ? option[SPIN_NS]
                        : clamp(past->spin_ns / 2, option[MIN_SPIN_NS], option[SPIN_NS]);
    pacer->spins = past->spin_ns > 0;

    /* If the waker shares our CPU and wakes us within this time, our spinning was delaying it. */
    bool preempted_waker = shares_cpu && waited_ns < option[CROWDED_WAKE_NS];
    past->crowded_waits_left = preempted_waker && past->preempted_waker ? option[CROWDED_WAITS] : 0;
    past->preempted_waker = preempted_waker;
}

/* Waits for `duration_ns`. True if the queue's size changed meanwhile as fast as in a stream. */
static bool stream_flows(const lfx_wait_start *start, int64_t duration_ns, int64_t item_ns)
{
    size_t before = start->size(start->queue, start->thread);
    int64_t watched_ns = lfx_busy_wait(duration_ns);
    size_t after = start->size(start->queue, start->thread);
    size_t moved = after > before ? after - before : before - after;
    return moved > 0 && moved >= (size_t)(watched_ns / item_ns);
}

/*
 * A delay pays only while the other side is using the queue, so its last quarter sets the limit for
 * the next one: longer if the stream still flowed, and shorter if it had stopped or was waiting for
 * us. True if this thread keeps catching up with a steady stream.
 */
static bool delay_for_batch(lfx_pacer *pacer, const lfx_wait_start *start)
{
    const int64_t *option = pacer->pacing->options;
    history *past = history_of(pacer);
    int64_t limit_ns = past->delay_limit_ns, item_ns = option[BATCH_ITEM_NS];
    int64_t delay_ns = start->run_length < (uint64_t)(limit_ns / item_ns)
                           ? (int64_t)start->run_length * item_ns
                           : limit_ns;
    if (delay_ns < first_delay_limit(option)) {
        lfx_busy_wait(delay_ns);
        return false;
    }
    int64_t quarter_ns = delay_ns / 4;
    lfx_busy_wait(delay_ns - quarter_ns);
    bool flows = stream_flows(start, quarter_ns, item_ns);
    past->delay_limit_ns = clamp(flows ? limit_ns + quarter_ns : delay_ns - quarter_ns,
                                 first_delay_limit(option), option[BATCH_DELAY_NS]);
    return flows && delay_ns >= option[STEADY_DELAY_NS];
}

/*
 * The pool's hint names the stream's follower: a worker that has caught up with a steady stream
 * since the last crowded sleep, and has not slept since. A worker that is merely idle would not do,
 * because with requests and replies, or tasks that block, the sleeper would be missed. Relaxed: a
 * race on the hint costs one sleep too many or too few.
 */
static uintptr_t follower(const lfx_pacer *pacer)
{
    return atomic_load_explicit(&pacer->pacing->hint, memory_order_relaxed);
}

static void set_follower(lfx_pacer *pacer, const lfx_pacer *chosen)
{
    atomic_store_explicit(&pacer->pacing->hint, (uintptr_t)chosen, memory_order_relaxed);
}

/* The event count takes this for a slow step of the spin, so it wakes nobody in our place. */
static bool sleep_if_crowded(lfx_pacer *pacer)
{
    history *past = history_of(pacer);
    int64_t sleep_ns = pacer->pacing->options[CROWDED_SLEEP_NS];
    if (past->crowded_waits_left == 0 || sleep_ns == 0)
        return false;
    past->crowded_waits_left--;
    uintptr_t other = follower(pacer);
    if (!other || other == (uintptr_t)pacer)
        return false;
    set_follower(pacer, NULL);
    /* On a word of our own: on the event count's, we could use up a wake meant for a sleeper. */
    _Atomic uint32_t never_woken = 0;
    lfx_futex_wait(&never_woken, 0, lfx_deadline_after(sleep_ns), LFX_FUTEX_ANY);
    return true;
}

static bool delay(lfx_pacer *pacer, const lfx_wait_start *start)
{
    if (start->is_worker && sleep_if_crowded(pacer))
        return true;
    if (!start->is_worker && start->deadline != LFX_NEVER &&
        start->deadline - lfx_clock_ns() <= pacer->pacing->options[BATCH_DELAY_NS])
        return false;
    history_of(pacer)->in_stream = start->run_length > 1;
    if (!history_of(pacer)->in_stream || pacer->pacing->options[BATCH_DELAY_NS] == 0)
        return false;
    if (delay_for_batch(pacer, start) && start->is_worker && !follower(pacer))
        set_follower(pacer, pacer);
    return true;
}

static void before_sleep(lfx_pacer *pacer)
{
    if (follower(pacer) == (uintptr_t)pacer)
        set_follower(pacer, NULL);
}

const lfx_wait_strategy lfx_adaptive_strategy = {
    .info = {"adaptive", "spin briefly and then park; let a fast stream build up a batch first",
             options, reasons},
    .fit_defaults = fit_defaults,
    .settle_options = settle_options,
    .init = init,
    .delay = delay,
    .spin = spin,
    .before_sleep = before_sleep,
    .after_sleep = after_sleep,
};
