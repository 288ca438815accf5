/* Tasks arrive on a schedule that the executor cannot slow. A task's number is its due time. */
#include "offering.h"

static const char *const spacings[] = {"poisson", "even", NULL};
enum { POISSON, EVEN };

struct openloop {
    struct offered_load load;
    uint64_t stalling_id;
    int64_t stall_ns;
};

static void serve(void *arg)
{
    uint64_t id = (uintptr_t)arg;
    if (!lfx_trial_task_begin(id))
        return;
    const struct openloop *state = offering_context(lfx_this_thread.trial);
    if (id == state->stalling_id)
        lfx_bench_sleep(state->stall_ns);
    lfx_trial_task_work(id);
    offering_finish(id, (int64_t)lfx_id_number(id));
}

static struct cursor first_arrival(const lfx_trial *trial, size_t producer)
{
    const struct openloop *state = offering_context(trial);
    struct arrivals arrivals = arrivals_start(&state->load, producer);
    return (struct cursor){lfx_id(producer, (uint64_t)arrivals.due_ns), arrivals.due_ns, arrivals};
}

static void advance(const lfx_trial *trial, struct cursor *cursor)
{
    (void)trial;
    arrivals_advance(&cursor->arrivals);
    cursor->due_ns = cursor->arrivals.due_ns;
    cursor->id = lfx_id(lfx_id_source(cursor->id), (uint64_t)cursor->due_ns);
}

static lfx_status prepare(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
    (void)message;
    plan->reject = true;
    plan->longest_pause_ns = lfx_param_int(params, "stall_ns");
    return LFX_OK;
}

/* The first producer's first task that is due after a quarter of the window. */
static uint64_t choose_stalling_task(const lfx_trial *trial, const struct offered_load *load)
{
    struct arrivals arrivals = arrivals_start(load, 0);
    while (arrivals.due_ns < trial->warmup_ns + trial->window_ns / 4)
        arrivals_advance(&arrivals);
    return lfx_id(0, (uint64_t)arrivals.due_ns);
}

static void setup(lfx_trial *trial)
{
    struct openloop *state = lfx_trial_allocate(trial, 1, sizeof *state);
    state->load = (struct offered_load){
        .rate = lfx_param_float(trial->params, "rate"),
        .producers = trial->producers,
        .poisson = lfx_param_int(trial->params, "arrivals") == POISSON,
        .seed = trial->seed,
    };
    state->stall_ns = lfx_param_int(trial->params, "stall_ns");
    if (state->stall_ns)
        state->stalling_id = choose_stalling_task(trial, &state->load);
    const struct supply supply = {
        .context = state,
        .first = first_arrival,
        .advance = advance,
        .shape = lfx_trial_task_shape,
        .serve = serve,
        .kinds = lfx_trial_kinds(trial),
        .kind_name = lfx_trial_kind_name,
        .stall_ns = state->stall_ns,
    };
    offering_setup(trial, &supply);
}

static void report(lfx_trial *trial)
{
    offering_report(trial);
}

static const lfx_parameter parameters[] = {
    LFX_POOL_PARAMETERS,
    LFX_WORK_PARAMETERS,
    {.name = "producers"},
    {.name = "in_flight"},
    {"rate", "10000", "Tasks offered each second by all producers together", LFX_PARAMETER_FLOAT,
     0.01, 1e8, .title = "offered load"},
    {"arrivals", "poisson", "How arrivals are spaced", LFX_PARAMETER_CHOICE, .choices = spacings},
    {"stall_ns", "0", "How long one task, a quarter of the way through the window, sleeps",
     .max = 60e9},
    {0},
};

static const lfx_metric metrics[] = {OFFERING_METRICS, {0}};

const lfx_workload openloop_workload = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_workload),
    .name = "openloop",
    .summary = "Latency from when a task was due to its end, as tasks arrive on a seeded schedule "
               "at `rate`",
    .flags = LFX_WORKLOAD_STANDARD_LOOPS,
    .parameters = parameters,
    .metrics = metrics,
    .prepare = prepare,
    .setup = setup,
    .produce = offering_produce,
    .linger = offering_linger,
    .report = report,
};
