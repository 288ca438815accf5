#include "continuation.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct task {
    struct family *family; /* NULL for the root */
    void *node;
    bool has_started;
};

/* The children of one fork, in one allocation. Their nodes follow their tasks. */
struct family {
    const struct fork *fork;
    struct task *parent;
    uint32_t count;
    _Atomic uint32_t unfinished;
    struct task tasks[];
};

static struct task root_task;
static uint64_t (*root_answer)(const void *root);

/* By worker, which is its one writer. It is read once the pool has ended. */
static struct refused {
    _Alignas(LFX_ISOLATED) uint64_t count;
} * refused;

void continuation_setup(lfx_trial *trial)
{
    refused = lfx_trial_allocate(trial, trial->workers, sizeof *refused);
}

/* A loop, so that a chain of last children takes no stack. */
static void finish(struct task *task)
{
    for (struct family *family; (family = task->family);) {
        /* Each child releases its result, and the last acquires them all. */
        if (atomic_fetch_sub_explicit(&family->unfinished, 1, memory_order_acq_rel) != 1)
            return;
        task = family->parent;
        bool has_result =
            family->fork->then(task, task->node, &family->tasks[family->count], family->count);
        free(family);
        if (!has_result)
            return;
    }
    lfx_trial_end_run(lfx_this_thread.trial, root_answer(task->node));
}

static void run_child(void *argument)
{
    struct task *task = argument;
    if (!lfx_trial_count_task())
        return;
    if (task->has_started) { /* a second end would free the family under its siblings */
        lfx_trial_fail(lfx_this_thread.trial, "tasks were repeated: a child started twice");
        return;
    }
    task->has_started = true;
    if (task->family->fork->child(task, task->node))
        finish(task);
}

/* A worker that waited for room might wait for itself, so it runs what is refused. */
static void submit_or_run(struct task *task)
{
    lfx_trial *trial = lfx_this_thread.trial;
    lfx_status status = trial->submit(lfx_this_thread.handle, run_child, task);
    if (status == LFX_OK)
        return;
    if (status != LFX_REJECTED)
        lfx_trial_fail(trial, "a submit failed: %s", lfx_strerror(status));
    else if (lfx_trial_phase(trial) == LFX_PHASE_MEASURING)
        refused[lfx_this_thread.index].count++;
    run_child(task);
}

bool continuation_fork(struct task *task, const struct fork *fork, const void *children,
                       size_t count)
{
    struct family *family =
        malloc(sizeof *family + count * (sizeof *family->tasks + fork->node_bytes));
    if (!family) {
        lfx_trial_fail(lfx_this_thread.trial, "out of memory for the tasks of a run");
        return true;
    }
    family->fork = fork;
    family->parent = task;
    family->count = (uint32_t)count;
    atomic_init(&family->unfinished, (uint32_t)count);
    char *nodes = memcpy(&family->tasks[count], children, count * fork->node_bytes);
    /* The family lasts until its last child has been submitted. */
    for (size_t i = 0; i < count; i++) {
        family->tasks[i] = (struct task){family, nodes + i * fork->node_bytes, false};
        submit_or_run(&family->tasks[i]);
    }
    return false;
}

void continuation_start(first_step *step, void *root, uint64_t (*answer)(const void *root))
{
    root_task.node = root;
    root_answer = answer;
    lfx_trial_count_task();
    if (step(&root_task, root))
        finish(&root_task);
}

uint64_t continuation_refused(const lfx_trial *trial)
{
    uint64_t total = 0;
    for (size_t i = 0; i < trial->workers; i++)
        total += refused[i].count;
    return total;
}
