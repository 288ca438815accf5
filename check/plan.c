/* Which cases a queue's declaration calls for. */
#include "check.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

const char *const phase_names[PHASES] = {"capacity", "integrity", "order", "progress"};
const char *const call_names[CALLS] = {"nothing", "offer",   "poll",   "size",  "its loading",
                                       "create",  "destroy", "attach", "detach"};

typedef struct planner {
    const settings *wanted;
    const declaration *queue;
    check_plan *plan;
} planner;

#define MOST_HANDLES_TRIED 1024
#define HANDLES_PER_THREAD 3 /* times --threads: by default, past an 8-bit id */
#define MOST_PAIRS 16
#define INTERRUPTED_THREADS 6
#define USUAL_THREADS 16    /* the other cases have up to this many */
#define USUAL_CAPACITY 1000 /* and up to this */
#define ONE_SIDED_CAPACITY 4095

static unsigned fit_limit(const declaration *queue, unsigned wanted)
{
    return queue->max_threads > 0 && queue->max_threads < wanted ? (unsigned)queue->max_threads
                                                                 : wanted;
}

unsigned fit_handles(const declaration *queue, unsigned wanted)
{
    bool one_of_each =
        (queue->flags & LFX_QUEUE_SINGLE_PRODUCER) && (queue->flags & LFX_QUEUE_SINGLE_CONSUMER);
    return fit_limit(queue, one_of_each && wanted > 2 ? 2 : wanted);
}

static bool can_have(const declaration *queue, size_t capacity)
{
    if (queue->order == LFX_ORDER_HANDOFF)
        return capacity == 0;
    if (capacity == LFX_UNBOUNDED)
        return queue->flags & LFX_QUEUE_UNBOUNDED;
    return capacity > 0 && (queue->flags & LFX_QUEUE_BOUNDED);
}

static void add_if_wanted(const planner *to, const check_case *entry)
{
    const char *text = to->wanted->case_text;
    if ((to->wanted->phases >> entry->phase & 1) && (!text || strstr(entry->name, text)))
        to->plan->cases[to->plan->count++] = *entry;
}

static void add_untested_claim(const planner *to, phase which, const char *name, const char *why)
{
    check_case entry = {.phase = which, .ran = true, .outcome.verdict = VERDICT_NOT_TESTED};
    (void)snprintf(entry.name, sizeof entry.name, "%s", name);
    (void)snprintf(entry.outcome.detail, sizeof entry.outcome.detail,
                   "%s; `lfx explore` tests this claim", why);
    add_if_wanted(to, &entry);
}

/* Leaves the case out if the queue has no such mode. */
static void add(const planner *to, size_t capacity, const char *name, check_case entry)
{
    if (!can_have(to->queue, capacity))
        return;
    if (capacity != LFX_UNBOUNDED && capacity > to->queue->max_capacity)
        capacity = to->queue->max_capacity;
    entry.capacity = capacity;
    const char *mode = entry.bare ? "bare, " : "";
    if (capacity == LFX_UNBOUNDED)
        (void)snprintf(entry.name, sizeof entry.name, "unbounded, %s%s", mode, name);
    else
        (void)snprintf(entry.name, sizeof entry.name, "capacity %zu, %s%s", capacity, mode, name);
    add_if_wanted(to, &entry);
}

/* Adds the case for a handoff, for a bounded queue at `capacity`, and for an unbounded one. */
static void add_each_way(const planner *to, size_t capacity, const char *name, check_case entry)
{
    add(to, 0, name, entry);
    add(to, capacity, name, entry);
    add(to, LFX_UNBOUNDED, name, entry);
}

/* Adds the case again for each rare way that the queue has, unbounded or else at `capacity`. */
static void add_rare_ways(const planner *to, size_t capacity, const char *name, check_case entry)
{
    for (entry.way = WAY_USUAL + 1; entry.way < WAYS; entry.way++) {
        char longer[48];
        (void)snprintf(longer, sizeof longer, "%s, %s", rare_ways[entry.way].name, name);
        if (to->queue->has_way[entry.way])
            add(to, can_have(to->queue, LFX_UNBOUNDED) ? LFX_UNBOUNDED : capacity, longer, entry);
    }
}

/* A bounded queue gets the backlog as its capacity, or as much of it as it declares. */
static void add_backlog(const planner *to, const char *name, check_case entry)
{
    entry.scale = SCALE_ITEMS;
    entry.backlog = to->wanted->backlog;
    check_case bounded = entry;
    if (bounded.backlog > to->queue->max_capacity)
        bounded.backlog = to->queue->max_capacity;
    if (bounded.backlog > USUAL_CAPACITY)
        add(to, bounded.backlog, name, bounded);
    add(to, LFX_UNBOUNDED, name, entry);
}

static void plan_handles(const planner *to)
{
    check_case entry = {.phase = PHASE_CAPACITY, .run = run_visits, .weight = 1};
    if (fit_handles(to->queue, 3) == 3) {
        add(to, 10, "handles come and go", entry);
        add(to, LFX_UNBOUNDED, "handles come and go", entry);
    }

    unsigned many = HANDLES_PER_THREAD * to->wanted->threads;
    entry.run = run_most_handles;
    entry.scale = SCALE_HANDLES;
    if (to->queue->max_threads > 0) {
        entry.handles = fit_limit(to->queue, MOST_HANDLES_TRIED);
        add_each_way(to, 10, "the most handles", entry);
    } else if (fit_handles(to->queue, many) == many) {
        entry.handles = many;
        add_each_way(to, 10, "many handles", entry);
    }
}

static void plan_capacity(const planner *to)
{
    static const size_t capacities[] = {1, 2, 3, 10, 1000, LFX_UNBOUNDED};
    const check_case walk = {.phase = PHASE_CAPACITY, .run = run_walk, .weight = 1};
    check_case entry = walk;
    for (size_t index = 0; index < COUNT(capacities); index++) {
        entry.threads_unknown = capacities[index] == 3;
        entry.wraps = capacities[index] >= USUAL_CAPACITY && !UNDER_TSAN;
        add(to, capacities[index], "one thread", entry);
    }
    entry.run = run_receivers;
    add(to, 0, "one thread", entry);

    entry = walk;
    entry.bare = true;
    add(to, 10, "one thread", entry);
    add(to, LFX_UNBOUNDED, "one thread", entry);

    add_backlog(to, "deep backlog",
                (check_case){.phase = PHASE_CAPACITY, .run = run_deep_walk, .weight = 2});
    plan_handles(to);
}

/* As many producer-consumer pairs as give each CPU one thread. */
static unsigned pairs_for_all_cpus(void)
{
    cpu_set_t cpus;
    int pairs = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) / 2 : MOST_PAIRS;
    return pairs < 1 ? 1 : pairs > MOST_PAIRS ? MOST_PAIRS : (unsigned)pairs;
}

/* Leaves at least one producer and one consumer; the case says if even that is too many. */
static void set_threads(const planner *to, check_case *entry, unsigned producers,
                        unsigned consumers)
{
    entry->producers = to->queue->flags & LFX_QUEUE_SINGLE_PRODUCER ? 1 : producers;
    entry->consumers = to->queue->flags & LFX_QUEUE_SINGLE_CONSUMER ? 1 : consumers;
    unsigned most = fit_limit(to->queue, MAX_THREADS);
    while (entry->producers + entry->consumers > (most < 2 ? 2 : most)) {
        if (entry->producers > entry->consumers)
            entry->producers--;
        else
            entry->consumers--;
    }
}

static void plan_traffic(const planner *to, size_t small, size_t large)
{
    const check_case base = {.phase = PHASE_INTEGRITY, .run = run_traffic, .weight = 3};

    check_case entry = base;
    set_threads(to, &entry, pairs_for_all_cpus(), pairs_for_all_cpus());
    add(to, large, "full speed", entry);
    entry.bare = true;
    entry.weight = 2;
    add(to, large, "full speed", entry);

    entry = base;
    set_threads(to, &entry, 8, 8);
    entry.on_two_cpus = true;
    entry.threads_unknown = true;
    char name[40];
    (void)snprintf(name, sizeof name, "%u threads on 2 CPUs", entry.producers + entry.consumers);
    add(to, small, name, entry);

    entry = base;
    set_threads(to, &entry, 3, 2);
    entry.transient = true;
    add(to, large, "threads come and go", entry);
}

/* These come last in their phase, so that a fault that needs no scale is not blamed on it. */
static void plan_scale(const planner *to)
{
    if (fit_handles(to->queue, 2) < 2)
        return;
    add_backlog(to, "backlog under traffic",
                (check_case){.phase = PHASE_INTEGRITY, .run = run_backlog, .weight = 2});
    if (fit_handles(to->queue, 3) == 3)
        add_each_way(to, 63, "threads leave under load",
                     (check_case){.phase = PHASE_INTEGRITY, .run = run_departures, .weight = 5});

    const check_case base = {.phase = PHASE_INTEGRITY, .run = run_traffic, .interrupted = true};
    char name[40];
    check_case entry = base;
    entry.scale = SCALE_THREADS;
    entry.mixed = fit_handles(to->queue, to->wanted->threads);
    entry.weight = 5;
    (void)snprintf(name, sizeof name, "%u threads at once", entry.mixed);
    if (entry.mixed > INTERRUPTED_THREADS || entry.mixed == to->wanted->threads)
        add_each_way(to, 63, name, entry);

    entry = base;
    entry.scale = SCALE_HANDLES;
    entry.mixed = INTERRUPTED_THREADS;
    entry.handles = fit_handles(to->queue, HANDLES_PER_THREAD * to->wanted->threads);
    entry.weight = 2;
    (void)snprintf(name, sizeof name, "thread ids up to %u", entry.handles - 1);
    if (entry.handles > USUAL_THREADS)
        add_each_way(to, 63, name, entry);
}

static void plan_integrity(const planner *to)
{
    /* First, because the other cases move handles too, and cannot name that as the cause. */
    add_each_way(to, 1000, "handles change threads",
                 (check_case){.phase = PHASE_INTEGRITY, .run = run_migration, .weight = 1});

    /* 15 is there because rings often treat 2^n - 1 in a way of its own. */
    static const size_t capacities[] = {0, 1, 2, 3, 15, LFX_UNBOUNDED};
    check_case entry = {.phase = PHASE_INTEGRITY, .run = run_traffic, .interrupted = true};
    entry.mixed = to->queue->max_threads == 1 ? 2 : fit_handles(to->queue, INTERRUPTED_THREADS);
    char name[40];
    (void)snprintf(name, sizeof name, "%u interrupted threads", entry.mixed);
    for (size_t index = 0; index < COUNT(capacities); index++) {
        /* These cases find ABA. An unbounded queue gets only one of them, so that runs longer. */
        entry.weight = capacities[index] == LFX_UNBOUNDED ? 12 : 3;
        add(to, capacities[index], name, entry);
    }
    entry.weight = 6;
    add_rare_ways(to, 15, name, entry);
    entry.bare = true;
    entry.weight = 3;
    add_each_way(to, 3, name, entry);

    plan_traffic(to, 0, 0);
    plan_traffic(to, 10, 1000);
    plan_traffic(to, LFX_UNBOUNDED, LFX_UNBOUNDED);
    plan_scale(to);
}

static void plan_order(const planner *to)
{
    static const size_t roomy[] = {1000, LFX_UNBOUNDED};
    for (size_t index = 0; index < COUNT(roomy); index++) {
        check_case entry = {.phase = PHASE_ORDER, .run = run_walk, .weight = 1};
        if (!order_is_relaxed(to->queue->order)) {
            entry.threads_unknown = true;
            add(to, roomy[index], "one thread", entry);
        } else if (roomy[index] == LFX_UNBOUNDED || to->queue->max_capacity > 1) {
            entry.run = run_ranks;
            if (to->queue->order == LFX_ORDER_RELAXED_PRIORITY)
                add(to, roomy[index] == LFX_UNBOUNDED ? LFX_UNBOUNDED : RANKED_ITEMS, "rank error",
                    entry);
            entry.run = run_starvation;
            entry.weight = 4;
            add(to, roomy[index], "starvation", entry);
        }
        entry.run = run_due_times;
        if (to->queue->order == LFX_ORDER_DELAY)
            add(to, roomy[index], "due times", entry);
    }

    static const size_t capacities[] = {0, 1, 2, 3, 10, 1000, LFX_UNBOUNDED};
    check_case entry = {.phase = PHASE_ORDER, .run = run_histories};
    for (size_t index = 0; index < COUNT(capacities); index++) {
        bool only_one = capacities[index] == 0 || capacities[index] == LFX_UNBOUNDED;
        entry.weight = only_one ? 9 : 3;
        entry.threads_unknown = capacities[index] == 3;
        add(to, capacities[index], "histories", entry);
    }
    entry.weight = 6;
    add_rare_ways(to, 10, "histories", entry);
    entry.bare = true;
    entry.weight = 3;
    add_each_way(to, 10, "histories", entry);

    if (to->queue->flags & LFX_QUEUE_SEQ_CST)
        add_untested_claim(to, PHASE_ORDER, "seq_cst",
                           "the checker's own atomics hide a false LFX_QUEUE_SEQ_CST");
}

/*
 * A frozen single producer or consumer stops its whole side, so the other side needs a deep queue
 * to work on.
 */
static size_t capacity_to_freeze(const planner *to, size_t capacity, uint32_t single)
{
    return capacity == 63 && (to->queue->flags & single) ? ONE_SIDED_CAPACITY : capacity;
}

/*
 * One kind of call can hide a stall in the other by helping it. If the frozen call's side is
 * single, the usual case has only one kind running already.
 */
static void plan_one_sided(const planner *to, call frozen_in, lfx_progress claim, uint32_t single)
{
    if (claim == LFX_BLOCKING || (to->queue->flags & single) || to->queue->max_threads == 1)
        return;
    check_case entry = {
        .phase = PHASE_PROGRESS, .run = run_freezes, .weight = 4, .frozen_in = frozen_in};
    for (call running = CALL_OFFER; running <= CALL_POLL; running++) {
        char name[40];
        (void)snprintf(name, sizeof name, "%s frozen, only %ss run", call_names[frozen_in],
                       call_names[running]);
        entry.only_running = running;
        if (to->queue->max_capacity >= 63)
            add(to, ONE_SIDED_CAPACITY, name, entry);
        add(to, LFX_UNBOUNDED, name, entry);
    }
}

static void plan_progress(const planner *to)
{
    static const size_t capacities[] = {0, 63, LFX_UNBOUNDED};
    check_case entry = {.phase = PHASE_PROGRESS, .run = run_freezes, .weight = 16};
    for (size_t index = 0; index < COUNT(capacities); index++) {
        entry.frozen_in = CALL_OFFER;
        add(to, capacity_to_freeze(to, capacities[index], LFX_QUEUE_SINGLE_PRODUCER),
            "frozen in offer", entry);
        entry.frozen_in = CALL_POLL;
        add(to, capacity_to_freeze(to, capacities[index], LFX_QUEUE_SINGLE_CONSUMER),
            "frozen in poll", entry);
    }

    entry.weight = 4;
    entry.frozen_in = CALL_OFFER;
    add_rare_ways(to, capacity_to_freeze(to, 63, LFX_QUEUE_SINGLE_PRODUCER), "frozen in offer",
                  entry);
    entry.frozen_in = CALL_POLL;
    add_rare_ways(to, capacity_to_freeze(to, 63, LFX_QUEUE_SINGLE_CONSUMER), "frozen in poll",
                  entry);

    plan_one_sided(to, CALL_OFFER, to->queue->offer_progress, LFX_QUEUE_SINGLE_PRODUCER);
    plan_one_sided(to, CALL_POLL, to->queue->poll_progress, LFX_QUEUE_SINGLE_CONSUMER);

    if (to->queue->offer_progress == LFX_WAIT_FREE || to->queue->poll_progress == LFX_WAIT_FREE)
        add_untested_claim(to, PHASE_PROGRESS, "wait-free",
                           "freezes test a wait-free call only as lock-free");
}

void plan_cases(const settings *wanted, const declaration *queue, check_plan *plan)
{
    planner to = {wanted, queue, plan};
    plan_capacity(&to);
    plan_integrity(&to);
    plan_order(&to);
    plan_progress(&to);
}
