/*
 * Fork and join on nothing but an executor's `submit`. No task waits: a parent moves its children
 * to the heap, submits them and returns, and the last of them to end goes on in its name.
 */
#ifndef BENCH_FORKJOIN_CONTINUATION_H
#define BENCH_FORKJOIN_CONTINUATION_H

#include <lfx/bench.h>

struct task;

/* Each step returns true if `node` has its result, or else what continuation_fork returned. */
typedef bool first_step(struct task *task, void *node);
typedef bool next_step(struct task *task, void *node, const void *children, size_t count);

/* One way to fork. */
struct fork {
    size_t node_bytes; /* a node needs an alignment of at most 8 */
    first_step *child;
    next_step *then; /* the parent's, once all the children have their results */
};

void continuation_setup(lfx_trial *trial);

/* Copies the children, at least one. After it the caller must not touch `task` or its node. */
bool continuation_fork(struct task *task, const struct fork *fork, const void *children,
                       size_t count);

/* From `run_root`. `step` starts on `root`, and the run ends with `answer` of it. */
void continuation_start(first_step *step, void *root, uint64_t (*answer)(const void *root));

/* How many tasks the executor has refused in the window. From `report`. */
uint64_t continuation_refused(const lfx_trial *trial);

#endif
