/*
 * A merge sort whose merges are parallel too. Keys move between two arrays, one level in each. A
 * merge is halved by its output, so the tasks depend on the number of keys and not on their values.
 */
#include "continuation.h"
#include "program.h"

#include <math.h>
#include <string.h>

enum {
    MOST_KEYS = 1 << 28,
    INSERTION_KEYS = 8, /* or fewer are sorted by insertion, in the serial version too */
    SERIAL_NS_PER_STEP = 3,
};

typedef uint32_t sort_key;

/* Sorts `count` keys from `first`, and leaves them among the keys or in the spare array. */
struct sort {
    size_t first, count;
    bool into_spare;
};

struct merge {
    const sort_key *left, *right;
    size_t left_count, right_count;
    sort_key *output;
};

static struct {
    _Alignas(LFX_ISOLATED) sort_key *keys;
    sort_key *spare;
    size_t count;
    size_t largest_leaf; /* the most keys that a task sorts or merges without a fork */
    uint64_t checksum;   /* of the input */
    bool joins;
} job;

static sort_key *array_of(bool is_spare)
{
    return is_spare ? job.spare : job.keys;
}

static void halve_sort(const struct sort *sort, struct sort halves[2])
{
    size_t half = sort->count / 2;
    halves[0] = (struct sort){sort->first, half, !sort->into_spare};
    halves[1] = (struct sort){sort->first + half, sort->count - half, !sort->into_spare};
}

static struct merge merge_of(const struct sort *sort)
{
    const sort_key *left = array_of(!sort->into_spare) + sort->first;
    size_t half = sort->count / 2;
    return (struct merge){left, left + half, half, sort->count - half,
                          array_of(sort->into_spare) + sort->first};
}

static size_t output_count(const struct merge *merge)
{
    return merge->left_count + merge->right_count;
}

/* Searches for how many keys of the output's first half come from the left. */
static void halve_merge(const struct merge *merge, struct merge halves[2])
{
    size_t half = output_count(merge) / 2;
    size_t low = half > merge->right_count ? half - merge->right_count : 0;
    size_t high = half < merge->left_count ? half : merge->left_count;
    while (low < high) {
        size_t taken = low + (high - low) / 2;
        if (merge->left[taken] <= merge->right[half - taken - 1])
            low = taken + 1;
        else
            high = taken;
    }
    size_t from_right = half - low;
    halves[0] = (struct merge){merge->left, merge->right, low, from_right, merge->output};
    halves[1] =
        (struct merge){merge->left + low, merge->right + from_right, merge->left_count - low,
                       merge->right_count - from_right, merge->output + half};
}

/* One copy for the tasks and the serial version, so that both run the very same instructions. */
static __attribute__((noinline)) void serial_merge(const struct merge *merge)
{
    const sort_key *left = merge->left, *left_end = left + merge->left_count;
    const sort_key *right = merge->right, *right_end = right + merge->right_count;
    sort_key *output = merge->output;
    while (left < left_end && right < right_end) {
        sort_key from_left = *left, from_right = *right;
        bool takes_left = from_left <= from_right; /* no branch, since it could not be predicted */
        *output++ = takes_left ? from_left : from_right;
        left += takes_left;
        right += !takes_left;
    }
    while (left < left_end)
        *output++ = *left++;
    while (right < right_end)
        *output++ = *right++;
}

static void insertion_sort(const struct sort *sort)
{
    const sort_key *input = job.keys + sort->first;
    sort_key *output = array_of(sort->into_spare) + sort->first;
    for (size_t sorted = 0; sorted < sort->count; sorted++) {
        sort_key key = input[sorted];
        size_t place = sorted;
        for (; place > 0 && output[place - 1] > key; place--)
            output[place] = output[place - 1];
        output[place] = key;
    }
}

static __attribute__((noinline)) void serial_sort(const struct sort *sort)
{
    if (sort->count <= INSERTION_KEYS) {
        insertion_sort(sort);
        return;
    }
    struct sort halves[2];
    halve_sort(sort, halves);
    serial_sort(&halves[0]);
    serial_sort(&halves[1]);
    struct merge merge = merge_of(sort);
    serial_merge(&merge);
}

/* ---- With fork and join. The task that sorts a range also starts its merge. */

static int joining_merge(void *merge);

static void fork_merge(const struct merge *merge)
{
    struct merge halves[2];
    halve_merge(merge, halves);
    fork_and_join(joining_merge, halves, sizeof *halves, 2);
}

static int joining_merge(void *merge)
{
    if (!lfx_trial_count_task())
        return 0;
    (output_count(merge) <= job.largest_leaf ? serial_merge : fork_merge)(merge);
    return 0;
}

static int joining_sort(void *argument)
{
    const struct sort *sort = argument;
    if (!lfx_trial_count_task())
        return 0;
    if (sort->count <= job.largest_leaf) {
        serial_sort(sort);
        return 0;
    }
    struct sort halves[2];
    halve_sort(sort, halves);
    fork_and_join(joining_sort, halves, sizeof *halves, 2);
    struct merge merge = merge_of(sort);
    fork_merge(&merge);
    return 0;
}

/* ---- The same tasks, with continuations */

static bool nothing_more(struct task *task, void *node, const void *children, size_t count)
{
    (void)task, (void)node, (void)children, (void)count;
    return true;
}

static bool submitting_merge(struct task *task, void *merge)
{
    static const struct fork fork = {sizeof(struct merge), submitting_merge, nothing_more};
    if (output_count(merge) <= job.largest_leaf) {
        serial_merge(merge);
        return true;
    }
    struct merge halves[2];
    halve_merge(merge, halves);
    return continuation_fork(task, &fork, halves, 2);
}

static bool merge_halves(struct task *task, void *sort, const void *halves, size_t count)
{
    (void)halves, (void)count;
    struct merge merge = merge_of(sort);
    return submitting_merge(task, &merge);
}

static bool submitting_sort(struct task *task, void *argument)
{
    static const struct fork fork = {sizeof(struct sort), submitting_sort, merge_halves};
    const struct sort *sort = argument;
    if (sort->count <= job.largest_leaf) {
        serial_sort(sort);
        return true;
    }
    struct sort halves[2];
    halve_sort(sort, halves);
    return continuation_fork(task, &fork, halves, 2);
}

/* ---- A run. Its answer is in the keys. */

static uint64_t no_answer(const void *root)
{
    (void)root;
    return 0;
}

/* Also clears the spare array, where the last run's order could cover up for a missing task. */
static void before_run(lfx_trial *trial)
{
    uint64_t stream = lfx_scramble(trial->seed), checksum = 0;
    for (size_t i = 0; i < job.count; i++) {
        job.keys[i] = (sort_key)lfx_scramble(++stream);
        checksum += lfx_scramble(job.keys[i]);
    }
    job.checksum = checksum;
    memset(job.spare, 0, job.count * sizeof *job.spare);
}

static void run_root(lfx_trial *trial)
{
    if (job.joins) {
        joining_sort(trial->state);
        lfx_trial_end_run(trial, 0);
    } else {
        continuation_start(submitting_sort, trial->state, no_answer);
    }
}

static uint64_t run_serial(lfx_trial *trial)
{
    serial_sort(trial->state);
    return 0;
}

static bool check_run(lfx_trial *trial, uint64_t answer, lfx_message *message)
{
    (void)trial, (void)answer;
    uint64_t checksum = 0, descents = 0;
    for (size_t i = 0; i < job.count; i++) {
        checksum += lfx_scramble(job.keys[i]);
        descents += i > 0 && job.keys[i] < job.keys[i - 1];
    }
    return program_expect("the number of keys out of order", descents, 0, message) &&
           program_expect("the checksum of the keys", checksum, job.checksum, message);
}

struct tasks {
    uint64_t of_merge, of_sort;
};

/* For `count` keys and for one more, since the halves at any level have only two such sizes. */
static void count_tasks(size_t count, size_t largest_leaf, struct tasks tasks[2])
{
    struct tasks halves[2] = {{1, 1}, {1, 1}};
    if (count > 1 && count >= largest_leaf)
        count_tasks(count / 2, largest_leaf, halves);
    for (size_t more = 0; more < 2; more++) {
        size_t keys = count + more;
        struct tasks left = halves[keys / 2 - count / 2];
        struct tasks right = halves[keys - keys / 2 - count / 2];
        uint64_t of_merge = 1 + left.of_merge + right.of_merge;
        tasks[more] = keys <= largest_leaf
                          ? (struct tasks){1, 1}
                          : (struct tasks){of_merge, left.of_sort + right.of_sort + of_merge};
    }
}

static size_t largest_leaf_of(const lfx_params *params)
{
    int64_t cutoff = lfx_param_int(params, "cutoff");
    return cutoff ? (size_t)cutoff : 1;
}

static uint64_t tasks_of(const lfx_params *params)
{
    struct tasks tasks[2];
    count_tasks((size_t)lfx_param_int(params, "n"), largest_leaf_of(params), tasks);
    return tasks[0].of_sort;
}

static uint64_t tasks_in_run(const lfx_trial *trial)
{
    return tasks_of(trial->params);
}

static lfx_status prepare(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
    double count = lfx_param_float(params, "n");
    struct estimate estimate = {
        .tasks = (double)tasks_of(params),
        .serial_ns = count * log2(count) * SERIAL_NS_PER_STEP,
        .node_bytes = sizeof(struct merge),
        .has_long_tasks = true,
    };
    return program_plan(params, estimate, plan, message);
}

static void setup(lfx_trial *trial)
{
    job.count = (size_t)lfx_param_int(trial->params, "n");
    job.keys = lfx_trial_allocate(trial, job.count, sizeof *job.keys);
    job.spare = lfx_trial_allocate(trial, job.count, sizeof *job.spare);
    job.largest_leaf = largest_leaf_of(trial->params);
    job.joins = program_setup(trial);
    struct sort *root = lfx_trial_allocate(trial, 1, sizeof *root);
    root->count = job.count;
    trial->state = root;
}

static const lfx_parameter parameters[] = {
    PROGRAM_PARAMETERS,
    {"n", "1000000", "Keys of 32 bits, drawn from the seed", .min = 1, .max = MOST_KEYS},
    {"cutoff", "2048", "A sort or a merge of at most this many keys is serial; 0 for none",
     .max = MOST_KEYS},
    {0},
};

const lfx_workload sort_workload = {
    PROGRAM_DECLARATION,
    .name = "sort",
    .summary = "Fork and join where locality counts: a merge sort whose merges are parallel too",
    .parameters = parameters,
    .prepare = prepare,
    .setup = setup,
    .before_run = before_run,
    .run_root = run_root,
    .run_serial = run_serial,
    .check_run = check_run,
    .tasks_in_run = tasks_in_run,
};
