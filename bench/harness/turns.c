/*
 * A window in slices, between which other cells' processes have the machine.
 *
 * A turn ends when the process stops itself, and the next begins with a SIGCONT from the sweep. The
 * kernel so freezes every thread wherever it is, also those that spin or belong to a JVM, and no
 * executor has to help. The first turn is the set-up and the warm-up, and the last is the check.
 */
#include "harness/histogram.h"
#include "harness/pages.h"
#include "harness/support.h"
#include "harness/trial.h"
#include "harness/watch.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/*
 * A timed round trip must not span a pause. A producer raises `timing` and then reads the phase
 * again; the timing thread changes the phase and then reads `timing`. All four are seq_cst, so one
 * sees the other. Lowering `timing` also hands the producer's histogram to the timing thread.
 */
lfx_phase lfx_trial_trip_phase(lfx_trial_thread *self)
{
    struct member *producer = &trial_of(self->trial)->producers[self->index];
    lfx_phase phase = lfx_trial_phase(self->trial);
    /* Relaxed: this thread is the only writer. */
    while ((phase == LFX_PHASE_MEASURING) !=
           atomic_load_explicit(&producer->timing, memory_order_relaxed)) {
        producer->timing = phase == LFX_PHASE_MEASURING;
        phase = (lfx_phase)__atomic_load_n(&self->trial->phase, __ATOMIC_SEQ_CST);
    }
    return phase;
}

/* The timing thread takes a CPU at each edge. Choosing by its start favours no length of trip. */
bool lfx_trial_trip_counts(const lfx_trial *shared, int64_t start_ns)
{
    const struct trial *trial = trial_of(shared);
    return trial->trips_from_ns <= start_ns && start_ns < trial->trips_until_ns;
}

static bool no_trip_is_timed(lfx_trial *shared)
{
    const struct trial *trial = trial_of(shared);
    for (size_t i = 0; i < trial->producers_started; i++)
        if (trial->producers[i].timing)
            return false;
    return true;
}

/* The round trips of all producers, in the latest slice and in those before it. */
struct trips {
    lfx_histogram latest, earlier;
};

/* NULL where the slice had too few trips for a median. */
static json_t *median_trip(const struct trial *trial, struct trips *trips)
{
    memset(&trips->latest, 0, sizeof trips->latest);
    for (size_t i = 0; i < trial->producers_started; i++)
        if (trial->producers[i].latencies)
            lfx_histogram_merge(&trips->latest, trial->producers[i].latencies);
    histogram_subtract(&trips->latest, &trips->earlier);
    lfx_histogram_merge(&trips->earlier, &trips->latest);
    double median_ns = 0;
    return lfx_histogram_percentile(&trips->latest, 0, 500, &median_ns) ? NULL
                                                                        : json_real(median_ns);
}

static void append(json_t *slices, const char *column, json_t *value)
{
    if (!json_object_get(slices, column))
        json_object_set_new(slices, column, json_array());
    json_array_append_new(json_object_get(slices, column), value ? value : json_null());
}

static void measure_slice(struct trial *trial, json_t *slices, struct trips *trips)
{
    const struct slicing *slicing = &trial->cell->slicing;
    lfx_bench_sleep(slicing->lead_in_ns);
    window_open(trial);
    lfx_bench_sleep_until(trial->opening.time_ns + slicing->slice_ns);
    window_pause(trial);
    if (!lfx_trial_await(&trial->shared, no_trip_is_timed)) {
        lfx_trial_fail(&trial->shared, "a round trip never ended: a task was lost, or the executor "
                                       "is stuck");
        return;
    }
    append(slices, "ns", json_integer(trial->closing.time_ns - trial->opening.time_ns));
    if (trips)
        append(slices, "p50_ns", median_trip(trial, trips));
    else
        append(slices, "progress",
               json_integer((json_int_t)(trial->closing.progress - trial->opening.progress)));
}

/* It ends between two runs, so no run spans a pause. */
static void measure_slice_of_runs(struct trial *trial, json_t *slices)
{
    const struct slicing *slicing = &trial->cell->slicing;
    lfx_bench_sleep(slicing->lead_in_ns);
    int64_t took_ns;
    uint64_t runs = runs_measure(trial, slicing->slice_ns, &took_ns);
    append(slices, "ns", json_integer(took_ns));
    append(slices, "progress", json_integer((json_int_t)runs));
}

/* Evenly among the slices. With several NUMA nodes, a draw would move pages between them. */
static bool draw_is_due(const struct trial *trial, size_t slices_done)
{
    size_t count = trial->cell->slicing.count;
    size_t draws = (size_t)trial->cell->request->technique.page_draws;
    return trial->numa_nodes == 1 && slices_done < count &&
           slices_done * draws / count != (slices_done - 1) * draws / count;
}

static const struct member *member_at(const struct trial *trial, size_t index)
{
    return index < trial->producers_started ? &trial->producers[index]
                                            : &trial->workers[index - trial->producers_started];
}

/*
 * Woken all at once, unpinned threads often land on one CPU and stay there for a slice. So they are
 * held in place for as long as the pause lasts. The timing thread's visits also push them together,
 * far more often than in a whole window, which the hold undoes. Returns whether pages were drawn.
 */
static bool end_turn(struct trial *trial, bool redraw)
{
    size_t members = trial->producers_started + trial->workers_enrolled, count = 0;
    pid_t *unpinned = allocate(members + 1, sizeof *unpinned);
    for (size_t i = 0; i < members; i++)
        if (member_at(trial, i)->roaming_id)
            unpinned[count++] = member_at(trial, i)->roaming_id;
    layout_hold(&trial->cell->layout, unpinned, count);
    bool drawn = redraw && pages_redraw();
    trial_end_watch(trial);
    raise(SIGSTOP);
    watch_begin();
    for (size_t i = 0; i < count; i++)
        if (!layout_unbind(&trial->cell->layout, unpinned[i]))
            lfx_trial_fail(&trial->shared, "a thread could not be given its CPUs back");
    free(unpinned);
    return drawn;
}

void turns_take(struct trial *trial)
{
    json_t *slices = json_object();
    struct trips *trips = workload_times_trips(&trial->cell->request->workload)
                              ? lfx_trial_allocate(&trial->shared, 1, sizeof *trips)
                              : NULL;
    json_int_t draws = 1;
    end_turn(trial, false);
    for (size_t i = 0; i < trial->cell->slicing.count && !lfx_trial_failed(&trial->shared); i++) {
        if (trial->runs)
            measure_slice_of_runs(trial, slices);
        else
            measure_slice(trial, slices, trips);
        draws += end_turn(trial, draw_is_due(trial, i + 1));
    }
    window_end(trial);
    pthread_mutex_lock(&trial->lock);
    json_object_set_new(trial->outcome->details, "slices", slices);
    json_object_set_new(trial->outcome->details, "page_draws", json_integer(draws));
    pthread_mutex_unlock(&trial->lock);
}
