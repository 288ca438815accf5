/* The plain searches, which give the right distances and the time to beat. */
#ifndef GRAPHS_SERIAL_H
#define GRAPHS_SERIAL_H

#include "frontier.h"
#include "graph.h"

/*
 * Dijkstra's algorithm, or breadth-first search if the graph has no weights. Every distance must be
 * UNREACHED before. False if memory ran out.
 */
bool serial_search(const struct graph *graph, uint32_t source, uint64_t *distances,
                   struct frontier *frontier);

#endif
