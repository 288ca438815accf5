/* Fibonacci numbers by naive recursion. A task does next to nothing but fork and join. */
#include "continuation.h"
#include "program.h"

enum { LARGEST_N = 50, SERIAL_NS_PER_CALL = 2 };

struct call {
    uint64_t n, result;
};

/* Not in the trial's state, which would cost every task two more loads. */
static struct {
    _Alignas(LFX_ISOLATED) uint64_t n;
    uint64_t largest_leaf; /* the greatest n that does not fork */
    bool joins;
} job;

/* Left alone, compilers inline it into itself, share equal calls and turn one call into a loop. */
static __attribute__((noinline)) uint64_t serial_fib(uint64_t n)
{
    if (n < 2)
        return n;
    uint64_t first = serial_fib(n - 1), second = serial_fib(n - 2);
    __asm__ volatile("" : "+r"(second));
    return first + second;
}

static inline bool solve_leaf(struct call *call)
{
    if (call->n > job.largest_leaf)
        return false;
    call->result = call->n < 2 ? call->n : serial_fib(call->n);
    return true;
}

static int joining_fib(void *argument)
{
    struct call *call = argument;
    if (!lfx_trial_count_task())
        return 0;
    if (solve_leaf(call))
        return 0;
    struct call children[] = {{call->n - 1, 0}, {call->n - 2, 0}};
    fork_and_join(joining_fib, children, sizeof *children, 2);
    call->result = children[0].result + children[1].result;
    return 0;
}

static bool add_results(struct task *task, void *node, const void *ended, size_t count)
{
    (void)task, (void)count;
    const struct call *children = ended;
    ((struct call *)node)->result = children[0].result + children[1].result;
    return true;
}

static bool submitting_fib(struct task *task, void *node)
{
    static const struct fork fork = {sizeof(struct call), submitting_fib, add_results};
    struct call *call = node;
    if (solve_leaf(call))
        return true;
    struct call children[] = {{call->n - 1, 0}, {call->n - 2, 0}};
    return continuation_fork(task, &fork, children, 2);
}

static uint64_t result_of(const void *call)
{
    return ((const struct call *)call)->result;
}

static void run_root(lfx_trial *trial)
{
    struct call *root = trial->state;
    *root = (struct call){job.n, 0};
    if (job.joins) {
        joining_fib(root);
        lfx_trial_end_run(trial, root->result);
    } else {
        continuation_start(submitting_fib, root, result_of);
    }
}

static uint64_t run_serial(lfx_trial *trial)
{
    (void)trial;
    return serial_fib(job.n);
}

/* By iteration, and so independent of what it checks. */
static uint64_t fibonacci(uint64_t n)
{
    uint64_t current = 0, next = 1;
    for (; n; n--) {
        next += current;
        current = next - current;
    }
    return current;
}

static bool check_run(lfx_trial *trial, uint64_t answer, lfx_message *message)
{
    (void)trial;
    return program_expect("the Fibonacci number", answer, fibonacci(job.n), message);
}

/* The leaves follow Fibonacci's rule too, and a full binary tree has one fork fewer than leaves. */
static uint64_t count_calls(uint64_t n, uint64_t largest_leaf)
{
    return n <= largest_leaf ? 1 : 2 * fibonacci(n - largest_leaf + 2) - 1;
}

static uint64_t tasks_in_run(const lfx_trial *trial)
{
    (void)trial;
    return count_calls(job.n, job.largest_leaf);
}

static uint64_t largest_leaf_of(const lfx_params *params)
{
    int64_t cutoff = lfx_param_int(params, "cutoff");
    return cutoff ? (uint64_t)cutoff : 1;
}

static lfx_status prepare(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
    plan->program_size = lfx_param_int(params, "n");
    plan->program_cutoff = lfx_param_int(params, "cutoff");
    uint64_t n = (uint64_t)plan->program_size;
    struct estimate estimate = {
        .tasks = (double)count_calls(n, largest_leaf_of(params)),
        .serial_ns = (double)count_calls(n, 1) * SERIAL_NS_PER_CALL,
        .node_bytes = sizeof(struct call),
        .has_long_tasks = plan->program_cutoff > 0,
    };
    return program_plan(params, estimate, plan, message);
}

static void setup(lfx_trial *trial)
{
    trial->state = lfx_trial_allocate(trial, 1, sizeof(struct call));
    job.n = (uint64_t)lfx_param_int(trial->params, "n");
    job.largest_leaf = largest_leaf_of(trial->params);
    job.joins = program_setup(trial);
}

static const lfx_parameter parameters[] = {
    PROGRAM_PARAMETERS,
    {"n", "28", "Which Fibonacci number", .max = LARGEST_N},
    {"cutoff", "0", "A call with n up to this is serial; 0 for none", .max = LARGEST_N},
    {0},
};

const lfx_workload fib_workload = {
    PROGRAM_DECLARATION,
    .name = "fib",
    .summary =
        "The cost of fork and join: a Fibonacci number by recursion, with a task for each call",
    .parameters = parameters,
    .prepare = prepare,
    .setup = setup,
    .run_root = run_root,
    .run_serial = run_serial,
    .check_run = check_run,
    .tasks_in_run = tasks_in_run,
};
