/* A recorded trace, offered in an open loop. A task's number is its place in the playback. */
#include "offering.h"
#include "playback.h"

#include <math.h>
#include <stdio.h>

#define HIGHEST_RATE 1e8 /* tasks a second, as for `openloop` */

static const char *const switches[] = {"off", "on", NULL};
static const char *const decimals[] = {"auto", "point", "comma", NULL};
static const char decimal_marks[] = {0, '.', ','};

/* Read once by `prepare`, for every repetition. A process measures one cell. */
static struct trace trace;

static lfx_task_shape shape(const lfx_trial *trial, uint64_t id)
{
    return playback_task(offering_context(trial), lfx_id_number(id));
}

static const char *kind_name(const lfx_trial *trial, size_t kind)
{
    (void)trial;
    return trace.names[kind];
}

static void serve(void *arg)
{
    uint64_t id = (uintptr_t)arg;
    if (!lfx_trial_task_begin(id))
        return;
    const lfx_trial *trial = lfx_this_thread.trial;
    lfx_task_shape task = shape(trial, id);
    if (!lfx_trial_stopping(trial))
        lfx_trial_perform(trial, &task);
    offering_finish(id, playback_due_ns(offering_context(trial), lfx_id_number(id)));
}

static struct cursor cursor_at(const lfx_trial *trial, size_t producer, uint64_t number)
{
    return (struct cursor){.id = lfx_id(producer, number),
                           .due_ns = playback_due_ns(offering_context(trial), number)};
}

/* The producers take turns. */
static struct cursor first_task(const lfx_trial *trial, size_t producer)
{
    return cursor_at(trial, producer, 1 + producer);
}

static void advance(const lfx_trial *trial, struct cursor *cursor)
{
    *cursor =
        cursor_at(trial, lfx_id_source(cursor->id), lfx_id_number(cursor->id) + trial->producers);
}

static struct playback asked_playback(const lfx_params *params)
{
    return (struct playback){
        .trace = &trace,
        .speed = lfx_param_float(params, "speed"),
        .start_ns = round(lfx_param_float(params, "start_s") * 1e9),
        .repeats = lfx_param_int(params, "repeat") && trace_period_ns(&trace) > 0,
    };
}

static lfx_status check_playback(const lfx_params *params, lfx_message *message)
{
    struct playback playback = asked_playback(params);
    double last_ns = (double)trace.rows[trace.count - 1].arrival_ns;
    if (playback.start_ns > last_ns)
        return lfx_bench_explain(message, LFX_INVALID,
                                 "start_s is after the trace's last arrival, which is at %.9g s",
                                 last_ns / 1e9);
    double tasks_a_second = (double)trace.count * playback.speed * 1e9;
    if (playback.repeats && tasks_a_second > HIGHEST_RATE * trace_period_ns(&trace))
        return lfx_bench_explain(
            message, LFX_INVALID,
            "at this speed the trace offers %.3g tasks a second, and the limit "
            "is %.3g; is arrival_us in microseconds?",
            tasks_a_second / trace_period_ns(&trace), HIGHEST_RATE);
    double seconds = lfx_param_float(params, "seconds"), whole_s = last_ns / playback.speed / 1e9;
    if (*lfx_param_text(params, "file") && playback.start_ns == 0 && whole_s >= seconds)
        fprintf(stderr,
                "lfx-bench: warning: the window plays only the first %g s of the trace; set "
                "seconds to %.9g to play it all\n",
                seconds, floor(whole_s * 1000 + 1) / 1000);
    return LFX_OK;
}

static lfx_status prepare(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
#ifdef LFX_SIMULATED
    const bool is_simulated = true;
#else
    const bool is_simulated = false;
#endif
    if (is_simulated)
        return lfx_bench_explain(message, LFX_REJECTED,
                                 "a simulated window is too short for a trace; give its mix of "
                                 "tasks and its rate to openloop");
    const char *path = lfx_param_text(params, "file");
    trace_free(&trace);
    if (!*path && !trace_generate(&trace, (uint64_t)lfx_param_int(params, "seed")))
        return lfx_bench_explain(message, LFX_INVALID, "there is no memory for the trace");
    if (*path &&
        !trace_read(&trace, path, decimal_marks[lfx_param_int(params, "decimal")], message))
        return LFX_INVALID;
    plan->reject = true;
    plan->needs_work_rate = true;
    plan->longest_task_ns = trace.longest_ns;
    return check_playback(params, message);
}

static void setup(lfx_trial *trial)
{
    struct playback *playback = lfx_trial_allocate(trial, 1, sizeof *playback);
    *playback = asked_playback(trial->params);
    playback->open_ns = trial->warmup_ns;
    playback_cue(playback);
    const struct supply supply = {
        .context = playback,
        .first = first_task,
        .advance = advance,
        .shape = shape,
        .serve = serve,
        .kinds = trace.kinds,
        .kind_name = kind_name,
    };
    offering_setup(trial, &supply);
}

static void report(lfx_trial *trial)
{
    struct offering_result result = offering_report(trial);
    lfx_report_number(trial, "trace_passes", (double)result.load.offered / (double)trace.count);
    double serial_ns =
        playback_serial_ns(offering_context(trial), trial->warmup_ns + trial->window_ns);
    lfx_report_number(trial, "serial_ns", serial_ns);
    if (result.load.missed || !result.load.offered) {
        const char *reason = result.load.missed ? "tasks were missed" : "no task was due";
        lfx_report_absent(trial, "time_ns", reason);
        lfx_report_absent(trial, "speedup", reason);
        return;
    }
    lfx_report_number(trial, "time_ns", (double)result.time_ns);
    lfx_report_ratio(trial, "speedup", serial_ns, (double)result.time_ns, "no time passed");
}

static const lfx_parameter parameters[] = {
    LFX_POOL_PARAMETERS,
    {.name = "work_rate"},
    {.name = "producers"},
    {.name = "in_flight"},
    {"file", "",
     "A CSV of arrival_us and cpu_us, and perhaps sleep_us and kind; left out, a seeded one",
     .type = LFX_PARAMETER_FILE},
    {"speed", "1", "How many times as fast the tasks arrive; their lengths stay",
     LFX_PARAMETER_FLOAT, .min = 1e-6, .max = 1e6},
    {"start_s", "0", "Where the window opens, in the trace's own seconds from its first arrival",
     LFX_PARAMETER_FLOAT, 0, TRACE_MAX_DAYS * 86400.0, .title = "start in the trace"},
    {"repeat", "on", "Whether the trace begins again when it ends", LFX_PARAMETER_CHOICE,
     .choices = switches},
    {"decimal", "auto", "The file's decimal mark, for when its numbers leave that open",
     LFX_PARAMETER_CHOICE, .choices = decimals},
    {0},
};

static const lfx_metric metrics[] = {
    OFFERING_METRICS,
    {"trace_passes", "ratio", LFX_BETTER_NEITHER,
     "Tasks due in the window over the trace's rows; below 1, some rows were not played",
     "passes over the trace", LFX_SHOW_IN_LABEL},
    {"time_ns", "ns", LFX_BETTER_LOWER, "From the window's opening to the end of its last task",
     "time", LFX_SHOW_COUNTER},
    {"serial_ns", "ns", LFX_BETTER_NEITHER,
     "The same for one thread that runs each task in turn at no cost but its service time; "
     "computed",
     .title = "serial time"},
    {"speedup", "ratio", LFX_BETTER_HIGHER, "serial_ns over time_ns", "speed-up", LFX_SHOW_COUNTER},
    {0},
};

const lfx_workload replay_workload = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_workload),
    .name = "replay",
    .summary =
        "Latency and slowdown for each kind of task in a recorded trace, as its tasks arrive "
        "at any `speed`",
    .flags = LFX_WORKLOAD_STANDARD_LOOPS,
    .parameters = parameters,
    .metrics = metrics,
    .prepare = prepare,
    .setup = setup,
    .produce = offering_produce,
    .linger = offering_linger,
    .report = report,
};
