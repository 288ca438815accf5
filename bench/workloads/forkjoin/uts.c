/*
 * Unbalanced Tree Search (Olivier and others, LCPC 2006): counts the nodes of a tree whose shape
 * nobody can foresee. A node is a SHA-1 digest, that of its parent's digest and its own index, and
 * the digest's last 31 bits decide how many children it has.
 */
#include "continuation.h"
#include "program.h"

#include <alloca.h>
#include <endian.h>
#include <math.h>
#include <string.h>
#if HAVE_NETTLE
#include <nettle/sha1.h>
#include <nettle/version.h>
#endif

enum {
    DIGEST_BYTES = 20,
    MOST_GEOMETRIC_CHILDREN = 100, /* the benchmark's own limit */
    SERIAL_NS_PER_NODE = 80,
};

enum shape {
    /* The root has `branching` children, and any other node `litter` with `chance`, or none. */
    BINOMIAL,
    /* The number of children is geometric, and its mean follows the depth: */
    FIXED,  /* `branching` above `horizon`, and then 0 */
    LINEAR, /* from `branching` down to 0 at `horizon` */
    CYCLIC, /* between `branching` and its inverse, for five periods of `horizon` */
    HYBRID, /* linear for half of `horizon`, and then binomial */
};

struct census {
    uint32_t nodes, leaves, depth;
};

struct tree {
    enum shape shape;
    uint32_t seed, branching, horizon, litter;
    double chance;
    struct census census;
};

/* The T trees and their counts are the benchmark's samples. The small ones are T1 and T3 cut down.
 */
static const char *const tree_names[] = {"T1",  "T2",  "T3",       "T4",       "T5",
                                         "T1L", "T2L", "T1-small", "T3-small", NULL};
static const struct tree trees[] = {
    {FIXED, 19, 4, 10, .census = {4130071, 3305118, 10}},
    {CYCLIC, 502, 6, 16, .census = {4117769, 2342762, 81}},
    {BINOMIAL, 42, 2000, 0, 8, 0.124875, {4112897, 3599034, 1572}},
    {HYBRID, 1, 6, 16, 4, 0.234375, {4132453, 3108986, 134}},
    {LINEAR, 34, 4, 20, .census = {4147582, 2181318, 20}},
    {FIXED, 29, 4, 13, .census = {102181082, 81746377, 13}},
    {CYCLIC, 220, 7, 23, .census = {96793510, 53791152, 67}},
    {FIXED, 19, 4, 6, .census = {16000, 12839, 6}},
    {BINOMIAL, 42, 2000, 0, 8, 0.12, {62689, 55102, 124}},
};

struct node {
    /* Until the node is visited these two are the input of its hash: the digest is its parent's. */
    uint8_t digest[DIGEST_BYTES];
    uint32_t big_endian_index;
    struct census census; /* of its subtree; the depth starts as its own */
};

/* Not in the trial's state, which would cost every task two more loads. */
static struct {
    _Alignas(LFX_ISOLATED) const struct tree *tree;
    uint32_t geometric_levels;
    double *log_of_more; /* by depth: of the chance of one more child */
    struct node root;    /* unvisited, but with its own digest */
    bool joins;
} job;

/* Out of line, so that the hash's state is on the stack once and not for each level. */
static __attribute__((noinline)) void hash(void *bytes, size_t count)
{
#if HAVE_NETTLE
    struct sha1_ctx context;
    sha1_init(&context);
    sha1_update(&context, count, bytes);
#if NETTLE_VERSION_MAJOR < 4
    sha1_digest(&context, DIGEST_BYTES, bytes);
#else
    sha1_digest(&context, bytes);
#endif
#else
    (void)bytes, (void)count;
#endif
}

static double mean_children(const struct tree *tree, uint32_t depth)
{
    double along = (double)depth / tree->horizon;
    if (depth == 0 || tree->shape == FIXED)
        return tree->branching;
    return tree->shape == CYCLIC ? pow(tree->branching, sin(2 * M_PI * along))
                                 : tree->branching * (1 - along);
}

static uint32_t geometric_levels_of(const struct tree *tree)
{
    return tree->shape == CYCLIC   ? 5 * tree->horizon + 1
           : tree->shape == HYBRID ? tree->horizon / 2
                                   : tree->horizon;
}

/* Gives the node its digest and counts it. Returns its number of children. */
static size_t visit(struct node *node)
{
    const struct tree *tree = job.tree;
    uint32_t depth = node->census.depth, bits;
    if (depth > 0)
        hash(node, offsetof(struct node, census));
    memcpy(&bits, node->digest + DIGEST_BYTES - sizeof bits, sizeof bits);
    double draw = (be32toh(bits) & INT32_MAX) * 0x1p-31;

    size_t children = draw < tree->chance ? tree->litter : 0;
    if (depth < job.geometric_levels) {
        children = (size_t)(log(1 - draw) / job.log_of_more[depth]);
        children = children < MOST_GEOMETRIC_CHILDREN ? children : MOST_GEOMETRIC_CHILDREN;
    } else if (depth == 0) {
        children = tree->branching;
    }
    node->census = (struct census){.nodes = 1, .leaves = children == 0, .depth = depth};
    return children;
}

static inline void beget(struct node *child, const struct node *parent, uint32_t depth,
                         size_t index)
{
    memcpy(child->digest, parent->digest, DIGEST_BYTES);
    child->big_endian_index = htobe32((uint32_t)index);
    child->census = (struct census){.depth = depth + 1};
}

static inline void add_census(struct node *parent, const struct node *children, size_t count)
{
    for (const struct node *child = children; child < children + count; child++) {
        parent->census.nodes += child->census.nodes;
        parent->census.leaves += child->census.leaves;
        if (child->census.depth > parent->census.depth)
            parent->census.depth = child->census.depth;
    }
}

static void serial_search(struct node *node)
{
    uint32_t depth = node->census.depth;
    size_t count = visit(node);
    for (size_t i = 0; i < count; i++) {
        struct node child;
        beget(&child, node, depth, i);
        serial_search(&child);
        add_census(node, &child, 1);
    }
}

static int joining_search(void *argument)
{
    struct node *node = argument;
    if (!lfx_trial_count_task())
        return 0;
    size_t count = visit(node);
    if (count == 0)
        return 0;
    /* Room for the most that any node has, at each of T3's levels, would overflow the stack. */
    struct node *children = alloca(count * sizeof *children);
    for (size_t i = 0; i < count; i++)
        beget(&children[i], node, node->census.depth, i);
    fork_and_join(joining_search, children, sizeof *children, count);
    add_census(node, children, count);
    return 0;
}

static bool gather(struct task *task, void *node, const void *children, size_t count)
{
    (void)task;
    add_census(node, children, count);
    return true;
}

static bool submitting_search(struct task *task, void *argument)
{
    static const struct fork fork = {sizeof(struct node), submitting_search, gather};
    struct node *node = argument;
    size_t count = visit(node);
    if (count == 0)
        return true;
    struct node *children = alloca(count * sizeof *children);
    for (size_t i = 0; i < count; i++)
        beget(&children[i], node, node->census.depth, i);
    return continuation_fork(task, &fork, children, count);
}

static uint64_t nodes_under(const void *root)
{
    return ((const struct node *)root)->census.nodes;
}

static void before_run(lfx_trial *trial)
{
    *(struct node *)trial->state = job.root;
}

static void run_root(lfx_trial *trial)
{
    if (job.joins) {
        joining_search(trial->state);
        lfx_trial_end_run(trial, nodes_under(trial->state));
    } else {
        continuation_start(submitting_search, trial->state, nodes_under);
    }
}

static uint64_t run_serial(lfx_trial *trial)
{
    serial_search(trial->state);
    return nodes_under(trial->state);
}

static bool check_run(lfx_trial *trial, uint64_t nodes, lfx_message *message)
{
    const struct census *found = &((struct node *)trial->state)->census, *known = &job.tree->census;
    return program_expect("the number of nodes", nodes, known->nodes, message) &&
           program_expect("the number of leaves", found->leaves, known->leaves, message) &&
           program_expect("the tree's depth", found->depth, known->depth, message);
}

static uint64_t tasks_in_run(const lfx_trial *trial)
{
    (void)trial;
    return job.tree->census.nodes;
}

static lfx_status prepare(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
    double nodes = trees[lfx_param_int(params, "tree")].census.nodes;
    struct estimate estimate = {nodes, nodes * SERIAL_NS_PER_NODE, sizeof(struct node), false};
    lfx_status status = program_plan(params, estimate, plan, message);
    if (status != LFX_OK || HAVE_NETTLE)
        return status;
    return lfx_bench_explain(message, LFX_REJECTED,
                             "this build lacks SHA-1 for uts: install nettle-dev and build again");
}

static void setup(lfx_trial *trial)
{
    const struct tree *tree = &trees[lfx_param_int(trial->params, "tree")];
    trial->state = lfx_trial_allocate(trial, 1, sizeof(struct node));
    job.tree = tree;
    job.joins = program_setup(trial);
    job.geometric_levels = geometric_levels_of(tree);
    job.log_of_more = lfx_trial_allocate(trial, job.geometric_levels, sizeof *job.log_of_more);
    for (uint32_t depth = 0; depth < job.geometric_levels; depth++)
        job.log_of_more[depth] = log(1 - 1 / (1 + mean_children(tree, depth)));

    /* The root is the hash of 16 zeros and the seed. */
    uint32_t seed = htobe32(tree->seed);
    job.root = (struct node){0};
    memcpy(job.root.digest + DIGEST_BYTES - sizeof seed, &seed, sizeof seed);
    hash(job.root.digest, DIGEST_BYTES);
}

static const lfx_parameter parameters[] = {
    PROGRAM_PARAMETERS,
    {"tree", "T1",
     "T1 to T5 have about 4 million nodes, the L trees 100 million, and the small ones under "
     "100,000",
     LFX_PARAMETER_CHOICE, .choices = tree_names},
    {0},
};

const lfx_workload uts_workload = {
    PROGRAM_DECLARATION,
    .name = "uts",
    .summary = "Load balancing: Unbalanced Tree Search, with a task and a SHA-1 for each node",
    .parameters = parameters,
    .prepare = prepare,
    .setup = setup,
    .before_run = before_run,
    .run_root = run_root,
    .run_serial = run_serial,
    .check_run = check_run,
    .tasks_in_run = tasks_in_run,
};
