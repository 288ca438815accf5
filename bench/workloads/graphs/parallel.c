/*
 * A label-correcting search. A task holds a vertex and the distance that it was given. Unless the
 * vertex has been improved again since, the task relaxes its arcs and submits a task for each
 * improvement. Any order of tasks gives the right distances, and the order decides at what cost.
 *
 * Apart from the distances and the queue, a task writes only its own worker's memory:
 *
 * - Each worker counts the tasks that it submits and those that it finishes, and the producer adds
 *   the counts up now and then to see whether the search has ended.
 * - How late it looks does not matter, since the last task has read the clock. To spare most tasks
 *   that, none reads it before the farthest vertex has its final distance.
 */
#include "parallel.h"

#include "serial.h"

#include <string.h>
#include <time.h>

enum { RETRY_NS = 100000 };

/* Relaxed suffices for distances: each is one word that only falls, and the queue orders the fall
 * before its task. It does for the counts of effort too, which have one writer. */
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define ADD(place, amount) __atomic_store_n(&(place), LOAD(place) + (amount), __ATOMIC_RELAXED)

/*
 * A task is one word, so it has only the low half of its distance. Should an improvement be a
 * multiple of 2^32, the vertex is expanded once more, from its present distance.
 */
static uint64_t task_of(uint32_t vertex, uint64_t distance)
{
    return distance << 32 | vertex;
}

static int64_t key_of(const struct search *search, uint64_t distance)
{
    int64_t key = (int64_t)distance - search->key_shift;
    return key < search->last_key ? key : search->last_key;
}

static lfx_status offer(const lfx_trial_thread *self, lfx_fn fn, uint64_t task, uint64_t distance)
{
    const lfx_trial *trial = self->trial;
    void *arg = (void *)(uintptr_t)task;
    return trial->submit_keyed
               ? trial->submit_keyed(self->handle, fn, arg, key_of(trial->state, distance))
               : trial->submit(self->handle, fn, arg);
}

static void fail_to_submit(lfx_trial *trial, lfx_status status)
{
    search_abandon(trial->state);
    lfx_trial_fail(trial, "a submit failed: %s", lfx_strerror(status));
}

static void run_task(void *arg);

/* A worker that waited for room might wait for itself, so it keeps a task that does not fit. */
static void submit(struct searcher *self, uint32_t vertex, uint64_t distance)
{
    uint64_t task = task_of(vertex, distance);
    lfx_checksum_add(&self->submitted, lfx_this_thread.key, task);
    lfx_status status = offer(&lfx_this_thread, run_task, task, distance);
    if (status == LFX_OK)
        return;
    if (status != LFX_REJECTED) {
        fail_to_submit(lfx_this_thread.trial, status);
    } else if (!frontier_reserve(&self->overflow, self->overflow_count + 1, sizeof task)) {
        fail_to_submit(lfx_this_thread.trial, LFX_NO_MEMORY);
    } else {
        ((uint64_t *)self->overflow.entries)[self->overflow_count++] = task;
        ADD(self->effort.overflowed, 1);
    }
}

static bool improve(uint64_t *distance, uint64_t candidate)
{
    for (uint64_t known = LOAD(*distance); candidate < known;)
        if (__atomic_compare_exchange_n(distance, &known, candidate, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return true;
    return false;
}

static void expand(const struct search *search, struct searcher *self, uint64_t task)
{
    struct graph graph = search->graph;
    uint64_t *distances = search->distances;
    uint32_t vertex = (uint32_t)task;
    if (vertex > graph.vertices) /* an altered task, which the checksums will show */
        return;
    uint64_t distance = LOAD(distances[vertex]);
    if (task_of(vertex, distance) != task) {
        ADD(self->effort.stale, 1);
        return;
    }
    uint32_t arc = graph.first[vertex], last = graph.first[vertex + 1];
    ADD(self->effort.expansions, 1);
    ADD(self->effort.arcs, last - arc);
    for (; arc < last; arc++) {
        uint64_t candidate = distance + (graph.weights ? graph.weights[arc] : 1);
        if (improve(&distances[graph.heads[arc]], candidate))
            submit(self, graph.heads[arc], candidate);
    }
}

/*
 * An id has no room for a task, so the searchers' own checksums show that each ran once. The
 * harness gets one source of ids for each worker, from which it sees that the executor is alive.
 */
static void finish(struct searcher *self, uint64_t task)
{
    lfx_trial_task_end(lfx_id(lfx_this_thread.index, LOAD(self->finished.count) + 1));
    lfx_checksum_add(&self->finished, lfx_this_thread.key, task);
}

static inline void perform(const struct search *search, struct searcher *self, uint64_t task)
{
    if (!LOAD(search->abandoned))
        expand(search, self, task);
    if (LOAD(search->distances[search->farthest]) == search->farthest_distance)
        self->ended_ns = lfx_now_ns();
    finish(self, task);
}

/* One round at a time, so that the array holds only the tasks of this round and the next. */
static void perform_overflow(const struct search *search, struct searcher *self)
{
    for (size_t round; (round = self->overflow_count);) {
        for (size_t i = 0; i < round; i++)
            perform(search, self, ((uint64_t *)self->overflow.entries)[i]);
        uint64_t *tasks = self->overflow.entries;
        self->overflow_count -= round;
        memmove(tasks, tasks + round, self->overflow_count * sizeof *tasks);
    }
}

static bool is_on_a_worker(void)
{
    return lfx_trial_task_begin(lfx_id(0, 1));
}

static void run_task(void *arg)
{
    if (!is_on_a_worker())
        return;
    const struct search *search = lfx_this_thread.trial->state;
    struct searcher *self = &search->searchers[lfx_this_thread.index];
    perform(search, self, (uintptr_t)arg);
    if (self->overflow_count)
        perform_overflow(search, self);
}

static int64_t thread_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* In CPU time, or idle workers that spin on this one's CPU would earn their pool a speed-up. */
static void run_serial_task(void *arg)
{
    if (!is_on_a_worker())
        return;
    struct search *search = lfx_this_thread.trial->state;
    struct searcher *self = &search->searchers[lfx_this_thread.index];
    int64_t before_ns = thread_cpu_ns();
    if (!serial_search(&search->graph, search->source, search->distances, &search->serial_frontier))
        lfx_trial_fail(lfx_this_thread.trial, "the serial search ran out of memory");
    search->serial_ns = thread_cpu_ns() - before_ns;
    finish(self, (uintptr_t)arg);
}

static void start(lfx_trial_thread *self, lfx_fn fn, uint64_t distance_of_source)
{
    lfx_trial *trial = self->trial;
    struct search *search = trial->state;
    for (uint32_t vertex = 0; vertex <= search->graph.vertices; vertex++)
        search->distances[vertex] = UNREACHED;
    search->distances[search->source] = distance_of_source;
    for (size_t i = 0; i < trial->workers; i++)
        search->searchers[i].effort = (struct effort){0};

    uint64_t task = task_of(search->source, 0);
    lfx_checksum_add(&search->searchers[trial->workers].submitted, self->key, task);
    lfx_status status;
    for (;; lfx_bench_sleep(RETRY_NS)) {
        search->began_ns = lfx_now_ns();
        status = offer(self, fn, task, 0);
        if (status != LFX_REJECTED || lfx_trial_stopping(trial))
            break;
    }
    if (status != LFX_OK)
        fail_to_submit(trial, status);
}

void search_start_parallel(lfx_trial_thread *self)
{
    start(self, run_task, 0);
}

void search_start_serial(lfx_trial_thread *self)
{
    start(self, run_serial_task, UNREACHED);
}

/*
 * The order of the two sums makes this exact. Acquire pairs with the release in lfx_checksum_add,
 * so the second sum has every task that the first has, and all their children. If it has no more,
 * no task is left that could submit another. It has fewer only if tasks were repeated.
 */
bool search_has_ended(const lfx_trial *trial)
{
    const struct search *search = trial->state;
    uint64_t finished = 0, submitted = 0;
    for (size_t i = 0; i < trial->workers; i++)
        finished += __atomic_load_n(&search->searchers[i].finished.count, __ATOMIC_ACQUIRE);
    for (size_t i = 0; i <= trial->workers; i++)
        submitted += LOAD(search->searchers[i].submitted.count);
    return finished >= submitted;
}

void search_check_tasks(lfx_trial *trial)
{
    const struct search *search = trial->state;
    uint64_t difference = 0;
    for (size_t i = 0; i <= trial->workers; i++)
        difference += search->searchers[i].submitted.sum - search->searchers[i].finished.sum;
    if (difference)
        lfx_trial_fail(trial, "tasks were repeated or altered: those that ran are not those that "
                              "were submitted");
}

int64_t search_duration_ns(const lfx_trial *trial)
{
    const struct search *search = trial->state;
    int64_t ended_ns = 0;
    for (size_t i = 0; i < trial->workers; i++)
        if (search->searchers[i].ended_ns > ended_ns)
            ended_ns = search->searchers[i].ended_ns;
    return ended_ns - search->began_ns;
}

struct effort search_effort(const lfx_trial *trial)
{
    const struct search *search = trial->state;
    struct effort sum = {0};
    for (size_t i = 0; i < trial->workers; i++) {
        const struct effort *effort = &search->searchers[i].effort;
        effort_add(&sum, (struct effort){LOAD(effort->expansions), LOAD(effort->arcs),
                                         LOAD(effort->stale), LOAD(effort->overflowed)});
    }
    return sum;
}

void search_abandon(struct search *search)
{
    __atomic_store_n(&search->abandoned, true, __ATOMIC_RELAXED);
}

void search_settle(lfx_trial *trial)
{
    const struct search *search = trial->state;
    for (size_t i = 0; i < trial->workers; i++)
        lfx_trial_expect(trial, i, LOAD(search->searchers[i].finished.count));
}

void search_init(lfx_trial *trial, struct search *search)
{
    search->searchers = lfx_trial_allocate(trial, trial->workers + 1, sizeof *search->searchers);
    /* A delay queue reads a key as a due time, so none may be later than now. All move down if a
     * final distance would be; only distances that are going to be improved share the last key. */
    search->last_key = lfx_now_ns();
    int64_t excess = (int64_t)search->farthest_distance + 1 - search->last_key;
    search->key_shift = excess > 0 ? excess : 0;
}

void search_free(const lfx_trial *trial, struct search *search)
{
    for (size_t i = 0; search->searchers && i < trial->workers; i++)
        free(search->searchers[i].overflow.entries);
    free(search->serial_frontier.entries);
}
