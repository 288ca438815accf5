#include "harness/call_times.h"
#include "harness/trial.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* The default timeline holds some 40,000 samples. A longer window spreads these over its length. */
enum { SAMPLES = 30000, SHORTEST_SAMPLE_NS = 100000 };

/* A process runs one trial at a time. */
static lfx_timeline *peer_timeline;
static lfx_status (*peer_submit)(void *handle, lfx_fn fn, void *arg);

static lfx_status submit_to_peer(void *handle, lfx_fn fn, void *arg)
{
    return lfx_timeline_submit(peer_timeline, peer_submit, handle, fn, arg);
}

static enum split_view view_of(const struct trial *trial)
{
    const struct cell *cell = trial->cell;
    if (!cell->executor)
        return cell->queue ? VIEW_CALLS : VIEW_NONE;
    if (cell->queue)
        return VIEW_INSIDE;
    return trial->hosted || trial->cell->workload->run_root ? VIEW_NONE : VIEW_OUTSIDE;
}

static const char *unseen_by(enum split_view view)
{
    switch (view) {
    case VIEW_OUTSIDE:
        return "a peer is seen from outside, in single submits: its polls, spins, sleeps and "
               "wake-ups cannot be told apart, nor a wait in its queue from one for a wake-up";
    case VIEW_NONE:
        return "the harness makes none of its calls (in a JVM, in a peer's forks, or without a "
               "queue), so only its CPU time is known";
    default: return NULL;
    }
}

static void create_timeline(struct trial *trial)
{
    const lfx_trial *shared = &trial->shared;
    /* Workers may submit too. */
    int64_t sample_ns =
        shared->window_ns / SAMPLES * (int64_t)(shared->producers + shared->workers);
    lfx_timeline_config config = {
        .struct_size = sizeof config,
        .sample_ns = sample_ns > SHORTEST_SAMPLE_NS ? sample_ns : SHORTEST_SAMPLE_NS,
    };
    lfx_message cause;
    if (lfx_timeline_create(&config, &trial->split.timeline, &cause) != LFX_OK)
        lfx_trial_fail(&trial->shared, "%s", cause.text);
}

void split_set_up(struct trial *trial)
{
    const struct technique *technique = &trial->cell->request->technique;
    struct split *split = &trial->split;
    if (!technique->splits)
        return;
    split->view = view_of(trial);
    if (split->view == VIEW_CALLS)
        trial->queue = call_times_observe(trial->queue);
    else if (split->view != VIEW_NONE)
        create_timeline(trial);
    if (split->view == VIEW_OUTSIDE) {
        peer_timeline = split->timeline;
        peer_submit = trial->shared.submit;
        trial->shared.submit = submit_to_peer;
    }
    if (!technique->trace_path)
        return;
    if (!split->timeline)
        lfx_trial_fail(&trial->shared, "--trace has no timeline to write: %s",
                       split->view == VIEW_CALLS ? "a bare queue has no pool; use --time-split"
                                                 : unseen_by(VIEW_NONE));
    else if (!(split->trace = fopen(technique->trace_path, "we")))
        lfx_trial_fail(&trial->shared, "--trace: cannot write %s: %s", technique->trace_path,
                       strerror(errno));
}

void split_start(struct trial *trial)
{
    if (trial->split.view == VIEW_CALLS)
        call_times_record(true);
    else if (trial->split.timeline)
        lfx_timeline_start(trial->split.timeline);
}

void split_stop(struct trial *trial)
{
    if (trial->split.view == VIEW_CALLS)
        call_times_record(false);
    else if (trial->split.timeline)
        lfx_timeline_stop(trial->split.timeline);
}

static json_t *side(size_t threads, json_t *parts_ns)
{
    return json_pack("{sI so}", "threads", (json_int_t)threads, "ns", parts_ns);
}

/* `own_part` is what the side does when it is not in the pool's code. */
static json_t *side_from_inside(const lfx_time_split *time, const char *own_part)
{
    return side((size_t)time->threads,
                json_pack("{sf sf sf sf sf sf sf sf}", "offering", time->offering_ns, "polling",
                          time->polling_ns, own_part, time->running_ns, "signalling",
                          time->signalling_ns, "spinning", time->spinning_ns, "pausing",
                          time->pausing_ns, "parked", time->parked_ns, "waking", time->waking_ns));
}

/* The process's CPU clocks say how much of the workers' other time was on a CPU. */
static json_t *workers_from_outside(const struct trial *trial, const lfx_timeline_summary *summary)
{
    double duration_ns = (double)summary->duration_ns;
    double all_ns = duration_ns * (double)cell_most_workers(trial->cell);
    const lfx_time_split *seen = &summary->workers;
    double seen_ns = seen->running_ns + seen->offering_ns;
    double cores = json_number_value(json_object_get(trial->outcome->figures, "pool_cpu_cores"));
    double awake_ns = fmax(seen_ns, fmin(cores * duration_ns, all_ns));
    return side(cell_most_workers(trial->cell),
                json_pack("{sf sf sf sf}", "submitting", seen->offering_ns, "running",
                          seen->running_ns, "between_tasks", awake_ns - seen_ns, "off_cpu",
                          fmax(all_ns - awake_ns, 0)));
}

/* A program's window is closed between its runs, when the workers have nothing to do but park. */
static void leave_out_gaps(const struct trial *trial, lfx_timeline_summary *summary)
{
    double gaps_ns = fmax((double)(summary->duration_ns - trial->shared.measured_ns), 0);
    lfx_time_split *workers = &summary->workers, *submitters = &summary->submitters;
    workers->parked_ns = fmax(workers->parked_ns - gaps_ns * workers->threads, 0);
    submitters->running_ns = fmax(submitters->running_ns - gaps_ns * submitters->threads, 0);
}

static json_t *sides_of_pool(const struct trial *trial, lfx_timeline_summary *summary)
{
    if (trial->runs)
        leave_out_gaps(trial, summary);
    const lfx_time_split *submitters = &summary->submitters;
    if (trial->split.view == VIEW_INSIDE)
        return json_pack("{so so}", "submitters", side_from_inside(submitters, "outside"),
                         "workers", side_from_inside(&summary->workers, "running"));
    json_t *parts = json_pack("{sf sf}", "submitting", submitters->offering_ns, "outside",
                              submitters->running_ns);
    return json_pack("{so so}", "submitters", side((size_t)submitters->threads, parts), "workers",
                     workers_from_outside(trial, summary));
}

/* Timing a call keeps it from overlapping the next, so the estimates may exceed the window. */
static json_t *side_of_queue(const struct trial *trial)
{
    static const char *const names[CALL_KINDS] = {"offering", "polling", "refused_offers",
                                                  "empty_polls"};
    double all_ns = (double)trial->shared.measured_ns * (double)trial->shared.producers;
    double calls_ns = 0;
    for (int kind = 0; kind < CALL_KINDS; kind++)
        calls_ns += call_times_total_ns(kind);
    double scale = calls_ns > all_ns ? all_ns / calls_ns : 1;
    json_t *parts = json_object();
    for (int kind = 0; kind < CALL_KINDS; kind++)
        json_object_set_new(parts, names[kind], json_real(call_times_total_ns(kind) * scale));
    json_object_set_new(parts, "outside", json_real(fmax(all_ns - calls_ns, 0)));
    return json_pack("{so}", "threads", side(trial->shared.producers, parts));
}

static json_t *latencies_of(const struct split *split)
{
    static const struct {
        const char *name;
        double quantile;
    } places[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p999", 0.999}};
    json_t *latencies = json_object();
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        lfx_latency_split task;
        if (lfx_timeline_latency(split->timeline, places[i].quantile, &task) != LFX_OK ||
            task.tasks == 0)
            continue;
        json_t *parts =
            split->view == VIEW_INSIDE
                ? json_pack("{sf sf sf sf}", "submitting", task.submitting_ns, "queued",
                            task.queued_ns, "waking", task.waking_ns, "running", task.running_ns)
                : json_pack("{sf sf sf}", "submitting", task.submitting_ns, "waiting",
                            task.queued_ns, "running", task.running_ns);
        json_object_set_new(latencies, places[i].name,
                            json_pack("{sI so}", "tasks", (json_int_t)task.tasks, "ns", parts));
    }
    return latencies;
}

static void write_trace(struct trial *trial)
{
    struct split *split = &trial->split;
    bool written = lfx_timeline_write(split->timeline, split->trace) == LFX_OK;
    written &= fclose(split->trace) == 0;
    split->trace = NULL;
    if (!written)
        lfx_trial_fail(&trial->shared, "--trace: cannot write %s: %s",
                       trial->cell->request->technique.trace_path, strerror(errno));
}

void split_report(struct trial *trial)
{
    static const char *const views[] = {[VIEW_NONE] = "none",
                                        [VIEW_INSIDE] = "inside",
                                        [VIEW_OUTSIDE] = "outside",
                                        [VIEW_CALLS] = "calls"};
    const struct split *split = &trial->split;
    if (split->view == VIEW_OFF)
        return;
    json_t *record = json_pack("{ss ss? sI s{} s{}}", "view", views[split->view], "unseen",
                               unseen_by(split->view), "tasks",
                               (json_int_t)trial->shared.progressed, "time", "latency");
    lfx_timeline_summary summary = {.struct_size = sizeof summary};
    if (split->view == VIEW_CALLS)
        json_object_set_new(record, "time", side_of_queue(trial));
    else if (lfx_timeline_summarize(split->timeline, &summary) == LFX_OK)
        json_object_update_new(record, json_pack("{so so sI s{sI sI sI}}", "time",
                                                 sides_of_pool(trial, &summary), "latency",
                                                 latencies_of(split), "sampled_tasks",
                                                 (json_int_t)summary.sampled_tasks, "dropped",
                                                 "events", (json_int_t)summary.dropped_events,
                                                 "tasks", (json_int_t)summary.dropped_tasks,
                                                 "threads", (json_int_t)summary.dropped_threads));
    json_object_set_new(trial->outcome->details, "split", record);
    if (split->trace)
        write_trace(trial);
}

void split_free(struct split *split)
{
    if (split->trace)
        fclose(split->trace);
    lfx_timeline_destroy(split->timeline);
}
