/* A directed graph in compressed rows, and where its arcs come from. Vertices count from 1. */
#ifndef GRAPHS_GRAPH_H
#define GRAPHS_GRAPH_H

#include <lfx/bench.h>

/* With weights of 32 bits, no path is then as long as 2^62. */
#define MOST_VERTICES (UINT32_C(1) << 30)
#define MOST_ARCS UINT32_MAX
#define UNREACHED UINT64_MAX

struct graph {
    uint32_t vertices, arcs;
    uint32_t *first;   /* the arcs out of v are those from first[v] up to first[v + 1] */
    uint32_t *heads;   /* by arc */
    uint32_t *weights; /* by arc; NULL if each counts as 1 */
};

/* Takes a graph's arcs as they come. Either function may be NULL. */
struct arc_sink {
    /* Comes first. False, with a message, to refuse the graph. */
    bool (*size)(void *context, uint64_t vertices, uint64_t arcs, lfx_message *message);
    void (*arc)(void *context, uint32_t tail, uint32_t head, uint32_t weight);
    void *context;
};

enum graph_shape { SHAPE_GRID, SHAPE_UNIFORM, SHAPE_RMAT };

struct graph_recipe {
    const char *path; /* of a DIMACS file, which replaces all from `shape` on; or empty */
    bool weighted;
    enum graph_shape shape;
    uint32_t vertices, degree, min_weight, max_weight;
    uint64_t seed;
};

/* Each gives the same arcs in the same order whenever it is called. */
bool generate_arcs(const struct graph_recipe *recipe, const struct arc_sink *sink,
                   lfx_message *message);
bool dimacs_read_arcs(const char *path, const struct arc_sink *sink, lfx_message *message);

/* Finds every mistake in the input, and fills in only the graph's two counts. */
bool graph_check(const struct graph_recipe *recipe, struct graph *graph, lfx_message *message);

/* In the trial's memory. False if that has failed the trial. */
bool graph_build(lfx_trial *trial, const struct graph_recipe *recipe, struct graph *graph);

/* The first of those with the most arcs out. */
uint32_t graph_busiest_vertex(const struct graph *graph);

static inline uint32_t graph_degree(const struct graph *graph, uint32_t vertex)
{
    return graph->first[vertex + 1] - graph->first[vertex];
}

#endif
