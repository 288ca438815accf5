/* The workloads `bfs` and `sssp`, which differ only in whether arcs have weights. */
#include "parallel.h"
#include "runs.h"

#include <inttypes.h>

#define DEFAULT_VERTICES 262144
#define DEFAULT_MIN_WEIGHT 1
#define DEFAULT_MAX_WEIGHT 1000
#define QUOTED(number) #number
#define TEXT_OF(number) QUOTED(number)

enum {
    /* What a queue that needs a bound gets. No FIFO overflowed on the three default graphs. */
    TASKS_FOR_A_VERTEX = 2,
    /* For the watchdog: a serial search that misses every cache, for each vertex and arc. */
    SLOWEST_STEP_NS = 100,
};

/* After the first, in the order of enum graph_shape. */
static const char *const graphs[] = {"auto", "grid", "uniform", "rmat", NULL};

static struct graph_recipe recipe_of(const lfx_params *params, bool weighted)
{
    int64_t graph = lfx_param_int(params, "graph");
    return (struct graph_recipe){
        .path = lfx_param_text(params, "file"),
        .weighted = weighted,
        .shape = graph ? (enum graph_shape)(graph - 1) : SHAPE_GRID,
        .vertices = (uint32_t)lfx_param_int(params, "vertices"),
        .degree = (uint32_t)lfx_param_int(params, "degree"),
        .min_weight = weighted ? (uint32_t)lfx_param_int(params, "min_weight") : DEFAULT_MIN_WEIGHT,
        .max_weight = weighted ? (uint32_t)lfx_param_int(params, "max_weight") : DEFAULT_MAX_WEIGHT,
        .seed = (uint64_t)lfx_param_int(params, "seed"),
    };
}

static bool shapes_a_graph(const lfx_params *params, const struct graph_recipe *recipe)
{
    return lfx_param_int(params, "graph") != 0 || recipe->vertices != DEFAULT_VERTICES ||
           recipe->min_weight != DEFAULT_MIN_WEIGHT || recipe->max_weight != DEFAULT_MAX_WEIGHT;
}

/* A worker never waits for room. A user's own bound may be smaller, and tasks then overflow. */
static size_t least_capacity(const lfx_params *params, const struct graph *graph)
{
    if (lfx_param_int(params, "capacity") != INT64_MAX)
        return 1;
    size_t tasks = TASKS_FOR_A_VERTEX * (size_t)graph->vertices - 1;
    return tasks < LFX_MAX_CAPACITY ? tasks : LFX_MAX_CAPACITY - 1;
}

static lfx_status prepare(const lfx_params *params, bool weighted, lfx_plan *plan,
                          lfx_message *message)
{
#ifdef LFX_SIMULATED
    return lfx_bench_explain(message, LFX_REJECTED,
                             "a whole search is far longer than a simulated window");
#endif
    struct graph_recipe recipe = recipe_of(params, weighted);
    if (*recipe.path && shapes_a_graph(params, &recipe))
        return lfx_bench_explain(message, LFX_INVALID,
                                 "a file is the whole graph, so leave out graph, vertices%s",
                                 weighted ? ", min_weight and max_weight" : " and degree");
    if (recipe.min_weight > recipe.max_weight)
        return lfx_bench_explain(message, LFX_INVALID, "min_weight is above max_weight");
    struct graph graph;
    if (!graph_check(&recipe, &graph, message))
        return LFX_INVALID;
    if (lfx_param_int(params, "source") > graph.vertices)
        return lfx_bench_explain(message, LFX_INVALID,
                                 "source: the graph has only %" PRIu32 " vertices", graph.vertices);
    plan->sources = (size_t)lfx_param_int(params, "workers");
    plan->submitters = 2;
    plan->reject = true;
    plan->least_capacity = least_capacity(params, &graph);
    plan->longest_task_ns = ((int64_t)graph.vertices + graph.arcs) * SLOWEST_STEP_NS;
    return LFX_OK;
}

static void setup(lfx_trial *trial, bool weighted)
{
    struct graph_recipe recipe = recipe_of(trial->params, weighted);
    search_runs_setup(trial, &recipe, (uint32_t)lfx_param_int(trial->params, "source"),
                      lfx_param_float(trial->params, "max_work"));
}

static lfx_status prepare_bfs(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
    return prepare(params, false, plan, message);
}

static lfx_status prepare_sssp(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
    return prepare(params, true, plan, message);
}

static void setup_bfs(lfx_trial *trial)
{
    setup(trial, false);
}

static void setup_sssp(lfx_trial *trial)
{
    setup(trial, true);
}

/* clang-format off */
#define SEARCH_PARAMETERS \
    LFX_POOL_PARAMETERS, {"workers", .initial = "2"}, \
    {"file", "", "A DIMACS graph, plain or in gzip, in place of a seeded one", \
     .type = LFX_PARAMETER_FILE}, \
    {"graph", "auto", \
     "A road-like grid, uniform random arcs, or R-MAT's power law; auto is the file, or else a grid", \
     LFX_PARAMETER_CHOICE, .choices = graphs}, \
    {"vertices", TEXT_OF(DEFAULT_VERTICES), "Vertices of a seeded graph", \
     .min = 1, .max = MOST_VERTICES}, \
    {"degree", "8", "Mean number of arcs out of a vertex", .min = 1, .max = 65536}, \
    {"source", "0", "The vertex to start from, counting from 1; 0 is the first with the most arcs", \
     .max = MOST_VERTICES}, \
    {"max_work", "100", "Gives a run up after this many times the serial version's work", \
     LFX_PARAMETER_FLOAT, .min = 1, .max = 1e9}

#define SEARCH_DECLARATION \
    .version = LFX_BENCH_VERSION, .struct_size = sizeof(lfx_workload), .metrics = metrics, \
    .conditions = conditions, .produce = search_runs_produce, .linger = search_runs_linger, \
    .settle = search_settle, .report = search_runs_report, .teardown = search_runs_teardown
/* clang-format on */

static const lfx_parameter bfs_parameters[] = {SEARCH_PARAMETERS, {0}};

static const lfx_parameter sssp_parameters[] = {
    SEARCH_PARAMETERS,
    {"min_weight", TEXT_OF(DEFAULT_MIN_WEIGHT), "The least weight in a seeded graph",
     .max = UINT32_MAX},
    {"max_weight", TEXT_OF(DEFAULT_MAX_WEIGHT), "The greatest; weights are uniform between the two",
     .max = UINT32_MAX},
    {0},
};

static const lfx_condition conditions[] = {{"degree", "graph", "uniform,rmat"}, {0}};

static const lfx_metric metrics[] = {
    LFX_PROGRAM_METRICS,
    {"work_ratio", "ratio", LFX_BETTER_LOWER,
     "Vertices expanded, over those of the serial version: 1 is no waste", "work over serial",
     LFX_SHOW_IN_TABLE | LFX_SHOW_COUNTER},
    {"arc_work_ratio", "ratio", LFX_BETTER_LOWER, "The same for the arcs relaxed",
     .title = "arc work over serial"},
    {"stale_tasks", "ratio", LFX_BETTER_LOWER,
     "The share of tasks that did nothing, as their vertex had been improved again",
     .flags = LFX_SHOW_IN_TABLE | LFX_SHOW_IN_LABEL},
    {"ran_in_place", "ratio", LFX_BETTER_NEITHER,
     "The share of tasks that a full queue refused, and their parent then ran itself",
     .flags = LFX_SHOW_IN_TABLE | LFX_SHOW_IN_LABEL},
    {"gave_up", "count", LFX_BETTER_LOWER, "1 if a run passed max_work, so the trial has no times",
     .flags = LFX_SHOW_IN_TABLE | LFX_SHOW_IN_LABEL},
    {"keyed", "bool",
     .help = "The executor was given each task's distance as its key; of lfx's queues, only those "
             "with priorities read it"},
    {"graph_vertices", "count", .help = "Vertices in the graph"},
    {"graph_arcs", "count", .help = "Arcs in the graph; an undirected edge is two"},
    {"source_vertex", "count", .help = "The vertex from which the search started"},
    {"reached", "count", .help = "Vertices that can be reached, with the source"},
    {"farthest", "count", .help = "The greatest of their distances"},
    {"distance_sum", "count", .help = "The sum of their distances, modulo 2^53"},
    {.name = "peak_rss_bytes"},
    {0},
};

const lfx_workload bfs_workload = {
    SEARCH_DECLARATION,
    .name = "bfs",
    .summary = "Breadth-first search with a task for each vertex: the work that an order wastes",
    .parameters = bfs_parameters,
    .prepare = prepare_bfs,
    .setup = setup_bfs,
};

const lfx_workload sssp_workload = {
    SEARCH_DECLARATION,
    .name = "sssp",
    .summary = "Shortest paths with each task's distance as its key: what priorities save",
    .parameters = sssp_parameters,
    .prepare = prepare_sssp,
    .setup = setup_sssp,
};
