/* Seeded graphs. Vertices count from 0 here, until they go to the sink. */
#include "graph.h"

#include <math.h>

struct generator {
    const struct graph_recipe *recipe;
    const struct arc_sink *sink;
    uint64_t position; /* in the stream of random numbers */
};

static uint64_t random_bits(struct generator *generator)
{
    return lfx_scramble(++generator->position);
}

/* `bound` is at most 2^32, so the bias is below 2^-32. */
static uint32_t random_below(struct generator *generator, uint64_t bound)
{
    return (uint32_t)(random_bits(generator) % bound);
}

/* Drawn for an unweighted graph too, so that a seed gives bfs and sssp the same arcs. */
static uint32_t random_weight(struct generator *generator)
{
    const struct graph_recipe *recipe = generator->recipe;
    return recipe->min_weight +
           random_below(generator, (uint64_t)recipe->max_weight - recipe->min_weight + 1);
}

static void add_arc(const struct generator *generator, uint32_t tail, uint32_t head,
                    uint32_t weight)
{
    generator->sink->arc(generator->sink->context, tail + 1, head + 1, weight);
}

static void add_road(struct generator *generator, uint32_t one, uint32_t other)
{
    uint32_t weight = random_weight(generator);
    add_arc(generator, one, other, weight);
    add_arc(generator, other, one, weight);
}

static uint32_t grid_width(uint32_t vertices)
{
    return (uint32_t)ceil(sqrt(vertices));
}

static uint64_t count_arcs(const struct graph_recipe *recipe)
{
    uint64_t vertices = recipe->vertices;
    if (recipe->shape != SHAPE_GRID)
        return vertices * recipe->degree;
    uint64_t width = grid_width(recipe->vertices), rows = (vertices + width - 1) / width;
    return 2 * ((vertices - rows) + (vertices - width));
}

/* Row by row; the last may be short. */
static void make_grid(struct generator *generator)
{
    uint32_t vertices = generator->recipe->vertices, width = grid_width(vertices);
    for (uint32_t vertex = 0; vertex < vertices; vertex++) {
        if ((vertex + 1) % width != 0 && vertex + 1 < vertices)
            add_road(generator, vertex, vertex + 1);
        if (vertex + width < vertices)
            add_road(generator, vertex, vertex + width);
    }
}

static void make_uniform(struct generator *generator)
{
    uint32_t vertices = generator->recipe->vertices;
    for (uint64_t left = count_arcs(generator->recipe); left; left--) {
        uint32_t tail = random_below(generator, vertices), head = random_below(generator, vertices);
        add_arc(generator, tail, head, random_weight(generator));
    }
}

/* A bijection on numbers of `bits` bits, so that the hubs are not neighbours in memory. */
static uint32_t scatter(uint32_t vertex, unsigned bits)
{
    uint32_t mask = (UINT32_C(1) << bits) - 1, odd = 0x9e3779b1;
    vertex = (vertex + 1) * odd & mask;
    return (vertex ^ vertex >> (bits / 2 + 1)) * odd & mask;
}

/*
 * R-MAT (Chakrabarti, Zhan and Faloutsos, SDM 2004): an arc picks a quadrant of the adjacency
 * matrix, then a quadrant of that, and so on. The chances are those of Graph500: 57%, 19%, 19%, 5%.
 */
static void make_rmat(struct generator *generator)
{
    enum { DRAW_BITS = 16, DRAWS = 64 / DRAW_BITS, WHOLE = 1 << DRAW_BITS };
    enum { SECOND = WHOLE * 57 / 100, THIRD = WHOLE * 76 / 100, FOURTH = WHOLE * 95 / 100 };
    uint32_t vertices = generator->recipe->vertices;
    unsigned levels = 0;
    while (UINT32_C(1) << levels < vertices)
        levels++;
    for (uint64_t left = count_arcs(generator->recipe); left;) {
        uint32_t tail = 0, head = 0;
        uint64_t bits = 0;
        for (unsigned level = 0; level < levels; level++) {
            bits = level % DRAWS ? bits >> DRAW_BITS : random_bits(generator);
            uint32_t draw = bits % WHOLE;
            uint32_t quadrant = (uint32_t)((draw >= SECOND) + (draw >= THIRD) + (draw >= FOURTH));
            tail = 2 * tail + quadrant / 2;
            head = 2 * head + quadrant % 2;
        }
        tail = scatter(tail, levels);
        head = scatter(head, levels);
        if (tail < vertices && head < vertices) {
            add_arc(generator, tail, head, random_weight(generator));
            left--;
        }
    }
}

bool generate_arcs(const struct graph_recipe *recipe, const struct arc_sink *sink,
                   lfx_message *message)
{
    static void (*const makers[])(struct generator *) = {
        [SHAPE_GRID] = make_grid,
        [SHAPE_UNIFORM] = make_uniform,
        [SHAPE_RMAT] = make_rmat,
    };
    if (sink->size && !sink->size(sink->context, recipe->vertices, count_arcs(recipe), message))
        return false;
    if (sink->arc)
        makers[recipe->shape](&(struct generator){recipe, sink, lfx_scramble(recipe->seed)});
    return true;
}
