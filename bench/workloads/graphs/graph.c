/*
 * Builds a graph in two passes over its arcs, one to count and one to place them. A list of arcs
 * would save a pass, but it would set the process's peak memory, and so hide the executor's.
 */
#include "graph.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

struct builder {
    lfx_trial *trial;
    struct graph *graph;
    bool weighted;
    uint64_t difference; /* between the two passes' sums of hashes */
};

/* With two distances for each vertex. */
static uint64_t graph_bytes(uint64_t vertices, uint64_t arcs, bool weighted)
{
    return vertices * (sizeof(uint32_t) + 2 * sizeof(uint64_t)) +
           arcs * sizeof(uint32_t) * (weighted ? 2 : 1);
}

/* The other half is for the queued tasks. */
static uint64_t half_of_memory(void)
{
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < bytes)
        bytes = limit.rlim_cur;
    return bytes / 2;
}

static bool accept_size(void *context, uint64_t vertices, uint64_t arcs, lfx_message *message)
{
    struct builder *builder = context;
    uint64_t bytes = graph_bytes(vertices, arcs, builder->weighted), room = half_of_memory();
    if (arcs > MOST_ARCS) {
        lfx_bench_explain(message, LFX_INVALID, "%" PRIu64 " arcs are over the limit of %" PRIu32,
                          arcs, MOST_ARCS);
        return false;
    }
    if (bytes > room) {
        lfx_bench_explain(message, LFX_INVALID,
                          "%" PRIu64 " vertices and %" PRIu64
                          " arcs need %.1f GiB, and half of the memory is %.1f GiB",
                          vertices, arcs, (double)bytes * 0x1p-30, (double)room * 0x1p-30);
        return false;
    }
    *builder->graph = (struct graph){.vertices = (uint32_t)vertices, .arcs = (uint32_t)arcs};
    return true;
}

static bool allocate_graph(void *context, uint64_t vertices, uint64_t arcs, lfx_message *message)
{
    struct builder *builder = context;
    struct graph *graph = builder->graph;
    if (!accept_size(context, vertices, arcs, message))
        return false;
    graph->first = lfx_trial_allocate(builder->trial, vertices + 3, sizeof *graph->first);
    graph->heads = lfx_trial_allocate(builder->trial, arcs + 1, sizeof *graph->heads);
    if (builder->weighted)
        graph->weights = lfx_trial_allocate(builder->trial, arcs + 1, sizeof *graph->weights);
    return true;
}

static uint64_t hash_of_arc(uint32_t tail, uint32_t head, uint32_t weight)
{
    return lfx_scramble(lfx_scramble((uint64_t)tail << 32 | head) + weight);
}

/* Counts go two places up, so that first[v + 1] can move from the start of v's arcs to their end.
 */
static void count_arc(void *context, uint32_t tail, uint32_t head, uint32_t weight)
{
    struct builder *builder = context;
    builder->difference += hash_of_arc(tail, head, weight);
    builder->graph->first[tail + 2]++;
}

/* The two bounds hold unless the file has changed since the first pass. */
static void place_arc(void *context, uint32_t tail, uint32_t head, uint32_t weight)
{
    struct builder *builder = context;
    struct graph *graph = builder->graph;
    builder->difference -= hash_of_arc(tail, head, weight);
    if (tail > graph->vertices || graph->first[tail + 1] >= graph->arcs)
        return;
    uint32_t arc = graph->first[tail + 1]++;
    graph->heads[arc] = head;
    if (graph->weights)
        graph->weights[arc] = weight;
}

static bool pass(const struct graph_recipe *recipe, struct arc_sink sink, lfx_message *message)
{
    return *recipe->path ? dimacs_read_arcs(recipe->path, &sink, message)
                         : generate_arcs(recipe, &sink, message);
}

bool graph_check(const struct graph_recipe *recipe, struct graph *graph, lfx_message *message)
{
    struct builder builder = {.graph = graph, .weighted = recipe->weighted};
    return pass(recipe, (struct arc_sink){accept_size, NULL, &builder}, message);
}

bool graph_build(lfx_trial *trial, const struct graph_recipe *recipe, struct graph *graph)
{
    struct builder builder = {.trial = trial, .graph = graph, .weighted = recipe->weighted};
    lfx_message message = {"file: it changed while it was read"};
    if (pass(recipe, (struct arc_sink){allocate_graph, count_arc, &builder}, &message)) {
        for (uint32_t vertex = 1; vertex <= graph->vertices; vertex++)
            graph->first[vertex + 2] += graph->first[vertex + 1];
        if (pass(recipe, (struct arc_sink){NULL, place_arc, &builder}, &message) &&
            builder.difference == 0)
            return true;
    }
    lfx_trial_fail(trial, "%s", message.text);
    return false;
}

uint32_t graph_busiest_vertex(const struct graph *graph)
{
    uint32_t busiest = 1;
    for (uint32_t vertex = 2; vertex <= graph->vertices; vertex++)
        if (graph_degree(graph, vertex) > graph_degree(graph, busiest))
            busiest = vertex;
    return busiest;
}
