#include "harness/cell.h"

#include "harness/condition.h"
#include "harness/fit.h"
#include "harness/support.h"

#include <lfx/lfx.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WORKERS = 1024, MOST_THREADS = 2048 };

bool executor_ignores(bool is_peer, uint32_t flags, const char *parameter)
{
    if (strcmp(parameter, "capacity") == 0)
        return !(flags & (is_peer ? LFX_QUEUE_BOUNDED : LFX_QUEUE_BOUNDED | LFX_QUEUE_UNBOUNDED));
    return is_peer && (strcmp(parameter, "wait") == 0 || strcmp(parameter, GROUP_OFFERS) == 0);
}

static bool is_supported(const struct cell *cell)
{
    return !*cell->unsupported.text;
}

static const char *plan_mistake(const struct cell *cell)
{
    const lfx_plan *plan = &cell->plan;
    if (cell->workload->subject == LFX_SUBJECT_QUEUE &&
        (plan->threads < (size_t)lfx_param_int(&cell->params, "workers") ||
         plan->threads > MOST_THREADS))
        return "threads must be from workers to 2048";
    if (plan->sources < cell->producers || plan->sources > LFX_MAX_SOURCES)
        return "sources must be from the number of producers to 65536";
    if (plan->least_capacity > LFX_MAX_CAPACITY || plan->prefill > LFX_MAX_CAPACITY)
        return "least_capacity and prefill must be at most 2^30";
    if (plan->submitters && (plan->submitters < cell->producers || plan->submitters > MOST_THREADS))
        return "submitters must be 0, or from the number of producers to 2048";
    if (plan->keep_alive_ns < 0 || plan->longest_task_ns < 0 || plan->longest_pause_ns < 0 ||
        plan->usual_task_ns < 0 || plan->usual_task_ns > 86400 * NS_PER_S ||
        plan->usual_run_ns < 0 || plan->usual_run_ns > 86400 * NS_PER_S ||
        plan->longest_task_ns > 86400 * NS_PER_S || plan->longest_pause_ns > 86400 * NS_PER_S)
        return "a time is negative, or over a day";
    if (cell_is_program(cell) && (cell->producers != 1 || plan->sources != 1))
        return "a program has one producer and one source";
    if (plan->reject && !cell->workload->produce && !cell_is_program(cell))
        return "a workload whose tasks may be rejected needs its own `produce`";
    if (plan->counts_bytes &&
        (cell->workload->subject != LFX_SUBJECT_QUEUE || cell->workload->observe))
        return "counts_bytes needs a bare queue, and no `observe`";
    if (plan->max_workers == 0)
        return NULL;
    if (plan->max_workers < lfx_param_int(&cell->params, "workers") ||
        plan->max_workers > MOST_WORKERS)
        return "max_workers must be from workers to 1024";
    if (!cell->workload->produce || cell->workload->subject != LFX_SUBJECT_POOL)
        return "an elastic workload needs a pool and its own `produce`";
    return NULL;
}

static bool resolve_params(struct cell *cell, lfx_message *error)
{
    const struct workload *workload = &cell->request->workload;
    json_t *given = cell->request->given;
    if (!params_resolve(&cell->params, workload->parameters, cell->workload->name, given, error) ||
        !conditions_apply(workload, &cell->params, given, error))
        return false;
    cell->primary = workload->metrics;
    while (!condition_is_met(workload, &cell->params, cell->primary->name, NULL))
        cell->primary++;
    return !condition_is_met(workload, &cell->params, "in_flight", NULL) ||
           params_check_backlog(&cell->params, error);
}

static bool make_plan(struct cell *cell, lfx_message *error)
{
    const lfx_workload *workload = cell->workload;
    const char *threads = workload->subject == LFX_SUBJECT_POOL ? "producers" : "workers";
    cell->producers = (size_t)lfx_param_int(&cell->params, threads);
    cell->plan = (lfx_plan){
        .struct_size = sizeof cell->plan,
        .sources = cell->producers,
        .submitters = workload->flags & LFX_WORKLOAD_STANDARD_LOOPS ? cell->producers + 1 : 0,
        .threads = cell->producers,
    };
    lfx_message cause = {""};
    lfx_status status =
        workload->prepare ? workload->prepare(&cell->params, &cell->plan, &cause) : LFX_OK;
    if (params_misuse(&cell->params))
        return complain(error, "%s", params_misuse(&cell->params));
    if (status != LFX_OK && !*cause.text)
        complain(&cause, "%s refuses these parameters: %s", workload->name, lfx_strerror(status));
    if (status == LFX_REJECTED)
        cell->unsupported = cause;
    else if (status != LFX_OK)
        return complain(error, "%s", cause.text);
    if (workload->subject == LFX_SUBJECT_QUEUE) {
        if (cell->plan.sources == cell->producers) /* the default follows the threads */
            cell->plan.sources = cell->plan.threads;
        cell->producers = cell->plan.threads;
    }
    const char *mistake = plan_mistake(cell);
    return !mistake || complain(error, "the plan of %s is invalid: %s", workload->name, mistake);
}

/* The least 2^n - 1 that holds the workload's backlog, so that the bound itself is never met. */
static size_t roomy_capacity(const struct cell *cell)
{
    size_t capacity = 1, in_flight = (size_t)lfx_param_int(&cell->params, "in_flight");
    while (capacity < in_flight + cell->plan.prefill || capacity < cell->plan.least_capacity)
        capacity = capacity * 2 + 1;
    return capacity;
}

static void resolve_capacity(struct cell *cell, uint32_t flags, size_t largest)
{
    const char *name = cell->request->executor_name;
    size_t capacity = params_capacity(&cell->params);
    if (!json_object_get(cell->request->given, "capacity") ||
        executor_ignores(!cell->queue, flags, "capacity")) {
        if (!(flags & LFX_QUEUE_BOUNDED))
            capacity = flags & LFX_QUEUE_UNBOUNDED ? LFX_UNBOUNDED : 0;
        else if (capacity == LFX_UNBOUNDED &&
                 (!(flags & LFX_QUEUE_UNBOUNDED) || cell->plan.needs_bound))
            capacity = roomy_capacity(cell);
        if (capacity != LFX_UNBOUNDED && capacity > largest)
            capacity = largest;
        params_set_capacity(&cell->params, capacity);
    } else if (capacity == LFX_UNBOUNDED) {
        if (!(flags & LFX_QUEUE_UNBOUNDED))
            complain(&cell->unsupported, "%s cannot be unbounded", name);
    } else if (!(flags & LFX_QUEUE_BOUNDED)) {
        complain(&cell->unsupported, "%s cannot be bounded", name);
    } else if (capacity == 0 || capacity > largest) {
        complain(&cell->unsupported, "%s takes a capacity from 1 to %zu", name, largest);
    }
}

static bool resolve_peer(struct cell *cell, lfx_message *error)
{
    const struct request *request = cell->request;
    const lfx_executor *peer = &request->executor;
    json_object_del(cell->params.resolved, "wait");
    json_object_del(cell->params.resolved, GROUP_OFFERS);
    resolve_capacity(cell, executor_capacities(peer), LFX_MAX_CAPACITY);
    if (!executor_is_built(peer)) {
        complain(&cell->unsupported, "this build lacks %s: install %s and build again", peer->name,
                 peer->package);
        if (*request->absence.text)
            cell->unsupported = request->absence;
        return true;
    }
    if (!executor_runs(peer, cell->workload))
        complain(&cell->unsupported, "%s cannot run the workload %s", peer->name,
                 cell->workload->name);
    else if (cell_is_elastic(cell) && !peer->pool_size)
        complain(&cell->unsupported, "%s has no core and maximum size to grow between", peer->name);

    if (!peer->options)
        return !*request->options || complain(error, "%s has no options", peer->name);
    int64_t *values = cell->executor_options;
    if (lfx_options_parse(peer->options, peer->name, request->options, values, error) != LFX_OK)
        return false;
    for (const lfx_queue_option *option = peer->options; option->name; option++, values++)
        json_object_set_new(cell->options, option->name,
                            option->words ? text_to_json(option->words[*values])
                                          : json_integer(*values));
    return true;
}

static void store_options(json_t *options, const char *text)
{
    char *copy = strdup(text);
    char *rest = copy;
    while (rest && *rest) {
        char *value = strsep(&rest, ",");
        const char *name = strsep(&value, "=");
        json_t *number = json_loads(value, JSON_DECODE_ANY, NULL);
        if (!json_is_integer(number)) {
            json_decref(number);
            number = json_string(value);
        }
        json_object_set_new(options, name, number);
    }
    free(copy);
}

static bool resolve_queue(struct cell *cell, lfx_message *error)
{
    lfx_queue queue;
    lfx_queue_read(cell->queue, &queue, sizeof queue);
    /* What the queue cannot do comes before what the workload cannot, as it is the plainer cause.
     */
    lfx_message of_workload = cell->unsupported;
    *cell->unsupported.text = '\0';
    cell->boxed = (queue.flags & LFX_QUEUE_ONE_WORD) &&
                  !(fit_channel(cell, cell->queue).flags & LFX_CHANNEL_WORDS);
    resolve_capacity(cell, queue.flags, queue.max_capacity);
    if (!is_supported(cell) || !fit_check(cell, &queue, &cell->unsupported))
        return true;
    cell->unsupported = of_workload;
    if (cell->workload->subject == LFX_SUBJECT_QUEUE && queue.order == LFX_ORDER_HANDOFF)
        complain(&cell->unsupported, "a handoff stores nothing, so it cannot run without a pool");

    lfx_channel *channel;
    lfx_channel_config config = fit_channel(cell, cell->queue);
    if (lfx_channel_open(&config, &channel, error) != LFX_OK)
        return false;
    cell->boxed = lfx_channel_is_boxed(channel);
    cell->real_capacity = lfx_channel_capacity(channel);
    store_options(cell->options, lfx_channel_options(channel));
    lfx_channel_destroy(channel);
    return true;
}

/* Only a pool can tell the values in effect. This one never starts a worker. */
static bool resolve_wait_options(struct cell *cell, lfx_message *error)
{
    const char *given = cell->request->wait_options;
    if (!cell->executor)
        return !*given || complain(error, "the workload %s runs no pool, so it has no wait options",
                                   cell->workload->name);
    if (!cell->queue && !*given)
        return true;
    lfx_pool_config config = lfx_fixed(1);
    config.wait = (lfx_wait)lfx_param_int(&cell->params, "wait");
    config.wait_options = given;
    lfx_pool *pool;
    lfx_status status = lfx_pool_create(&config, &pool);
    if (status != LFX_OK) {
        const char *cause = lfx_config_error(&config);
        return complain(error, "%s", cause ? cause : lfx_strerror(status));
    }
    if (cell->queue) {
        cell->wait_options = json_object();
        store_options(cell->wait_options, lfx_pool_wait_options(pool));
    }
    lfx_pool_destroy(pool);
    return true;
}

static void check_forks(struct cell *cell)
{
    const char *name = cell->request->executor_name;
    if (cell->plan.own_version) {
        if (!executor_has_version_of(cell->executor, cell->workload))
            complain(&cell->unsupported, "%s has no version of %s of its own", name,
                     cell->workload->name);
    } else if (!(cell->executor->flags & LFX_EXECUTOR_HOSTED)) {
        if (cell->plan.forks && !cell->executor->fork_join)
            complain(&cell->unsupported,
                     "%s cannot fork and join; it runs the built-in programs with fork = submit",
                     name);
    } else if (cell_is_program(cell) && !cell->plan.forks) {
        complain(&cell->unsupported, "%s has a version of %s only with its own fork and join", name,
                 cell->workload->name);
    }
#ifdef LFX_SIMULATED
    if (cell_is_program(cell))
        complain(&cell->unsupported, "the simulator does not time a program's own computation");
#endif
}

static bool resolve_executor(struct cell *cell, lfx_message *error)
{
    if (cell->workload->subject == LFX_SUBJECT_MACHINE)
        return true;
    cell->queue = cell->request->queue;
    if (cell->workload->subject == LFX_SUBJECT_POOL)
        cell->executor = &cell->request->executor;
    if (!(cell->queue ? resolve_queue : resolve_peer)(cell, error))
        return false;
    if (is_supported(cell) && cell->executor)
        check_forks(cell);
    if (is_supported(cell) && params_capacity(&cell->params) < cell->plan.least_capacity)
        complain(&cell->unsupported,
                 "a worker cannot wait for room, so %s needs a capacity of at least %zu",
                 cell->workload->name, cell->plan.least_capacity);
    return true;
}

bool cell_resolve(struct cell *cell, const struct request *request, lfx_message *error)
{
    cell->request = request;
    cell->workload = &request->workload.declared;
    cell->options = json_object();
    cell->real_capacity = LFX_UNBOUNDED;
    if (!resolve_params(cell, error) || !make_plan(cell, error) || !resolve_executor(cell, error) ||
        !resolve_wait_options(cell, error))
        return false;
    if (!layout_plan(&cell->layout, &cell->params, cell_pinned_as_producers(cell),
                     cell_most_workers(cell), error))
        return false;
    if (cell_is_program(cell)) /* its producer sleeps while the workers run */
        cell->layout.crowded = cell_most_workers(cell) > cell->layout.worker_cpus;
    cell->slicing = slicing_plan(cell);
    return true;
}

void cell_free(struct cell *cell)
{
    params_free(&cell->params);
    json_decref(cell->options);
    json_decref(cell->wait_options);
}
