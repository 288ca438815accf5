#include "serial.h"

static bool breadth_first(struct graph graph, uint32_t source, uint64_t *distances,
                          struct frontier *frontier)
{
    if (!frontier_reserve(frontier, graph.vertices, sizeof(uint32_t)))
        return false;
    uint32_t *oldest = frontier->entries, *end = oldest;
    distances[source] = 0;
    for (*end++ = source; oldest < end; oldest++) {
        uint64_t next = distances[*oldest] + 1;
        for (uint32_t arc = graph.first[*oldest], last = graph.first[*oldest + 1]; arc < last;
             arc++) {
            uint32_t head = graph.heads[arc];
            if (distances[head] == UNREACHED) {
                distances[head] = next;
                *end++ = head;
            }
        }
    }
    return true;
}

/* Of a binary heap, with the least distance at index 0. */
struct entry {
    uint64_t distance;
    uint32_t vertex;
};

static void sift_up(struct entry *heap, size_t hole, struct entry entry)
{
    for (; hole && entry.distance < heap[(hole - 1) / 2].distance; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = entry;
}

/* Leaves `left` entries. The hole sinks to a leaf first, which has no branch to mispredict. */
static struct entry take_least(struct entry *heap, size_t left)
{
    struct entry least = heap[0];
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < left; hole = child) {
        child += heap[child + 1].distance < heap[child].distance && child + 1 < left;
        heap[hole] = heap[child];
    }
    sift_up(heap, hole, heap[left]);
    return least;
}

/* An improved vertex enters the heap again, and its older entry is skipped when it comes up. */
static bool dijkstra(struct graph graph, uint32_t source, uint64_t *distances,
                     struct frontier *frontier)
{
    size_t count = 0;
    if (!frontier_reserve(frontier, 1, sizeof(struct entry)))
        return false;
    distances[source] = 0;
    sift_up(frontier->entries, count++, (struct entry){0, source});
    while (count) {
        struct entry least = take_least(frontier->entries, --count);
        if (least.distance != distances[least.vertex])
            continue;
        uint32_t arc = graph.first[least.vertex], last = graph.first[least.vertex + 1];
        if (!frontier_reserve(frontier, count + (last - arc), sizeof(struct entry)))
            return false;
        for (; arc < last; arc++) {
            struct entry next = {least.distance + graph.weights[arc], graph.heads[arc]};
            if (next.distance < distances[next.vertex]) {
                distances[next.vertex] = next.distance;
                sift_up(frontier->entries, count++, next);
            }
        }
    }
    return true;
}

bool serial_search(const struct graph *graph, uint32_t source, uint64_t *distances,
                   struct frontier *frontier)
{
    return (graph->weights ? dijkstra : breadth_first)(*graph, source, distances, frontier);
}
