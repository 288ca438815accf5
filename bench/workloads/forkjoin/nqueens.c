/* Counts the ways to place n queens, one row at a time. A board forks a child for each free column.
 */
#include "continuation.h"
#include "program.h"

enum { LARGEST_N = 16, SERIAL_NS_PER_BOARD = 10 };

/* By n: the solutions (OEIS A000170), and the boards that the search meets, the empty one too. */
static const struct {
    uint64_t solutions, boards;
} known[LARGEST_N + 1] = {
    {1, 1},
    {1, 2},
    {0, 3},
    {0, 6},
    {2, 17},
    {10, 54},
    {4, 153},
    {40, 552},
    {92, 2057},
    {352, 8394},
    {724, 35539},
    {2680, 166926},
    {14200, 856189},
    {73712, 4674890},
    {365596, 27358553},
    {2279184, 171129072},
    {14772512, 1141190303},
};

/* The squares of the next row that are attacked along a column and along each diagonal. */
struct attacks {
    uint32_t columns, left, right;
};

struct board {
    struct attacks attacks;
    uint32_t rows_left;
    uint64_t solutions;
};

/* Not in the trial's state, which would cost every task two more loads. */
static struct {
    _Alignas(LFX_ISOLATED) uint32_t n;
    uint32_t whole_row, cutoff;
    bool joins;
} job;

static inline uint32_t free_squares(struct attacks attacks)
{
    return job.whole_row & ~(attacks.columns | attacks.left | attacks.right);
}

/* With a queen on the lowest of `squares`. */
static inline struct attacks place(struct attacks attacks, uint32_t squares)
{
    uint32_t queen = squares & -squares;
    return (struct attacks){attacks.columns | queen, (attacks.left | queen) << 1,
                            (attacks.right | queen) >> 1};
}

/* One real call for each board. The masks are apart, or compilers pass them through memory. */
static __attribute__((noinline)) uint64_t serial_queens(uint32_t columns, uint32_t left,
                                                        uint32_t right)
{
    if (columns == job.whole_row)
        return 1;
    struct attacks attacks = {columns, left, right};
    uint64_t solutions = 0;
    for (uint32_t squares = free_squares(attacks); squares; squares &= squares - 1) {
        struct attacks next = place(attacks, squares);
        solutions += serial_queens(next.columns, next.left, next.right);
    }
    return solutions;
}

/* Returns the number of children. A board without any has its solutions. */
static inline size_t expand(struct board *board, struct board children[LARGEST_N])
{
    struct attacks attacks = board->attacks;
    uint32_t rows_left = board->rows_left;
    if (rows_left <= job.cutoff) {
        board->solutions = serial_queens(attacks.columns, attacks.left, attacks.right);
        return 0;
    }
    size_t count = 0;
    for (uint32_t squares = free_squares(attacks); squares; squares &= squares - 1)
        children[count++] = (struct board){place(attacks, squares), rows_left - 1, 0};
    return count;
}

static inline void add_solutions(struct board *board, const struct board *children, size_t count)
{
    uint64_t solutions = 0;
    for (size_t i = 0; i < count; i++)
        solutions += children[i].solutions;
    board->solutions = solutions;
}

/* Or gcc splits it into a head to inline and a tail, which costs each task a second call. */
static __attribute__((noinline)) int joining_queens(void *board)
{
    if (!lfx_trial_count_task())
        return 0;
    struct board children[LARGEST_N];
    size_t count = expand(board, children);
    if (count) {
        fork_and_join(joining_queens, children, sizeof *children, count);
        add_solutions(board, children, count);
    }
    return 0;
}

static bool gather(struct task *task, void *board, const void *children, size_t count)
{
    (void)task;
    add_solutions(board, children, count);
    return true;
}

static bool submitting_queens(struct task *task, void *board)
{
    static const struct fork fork = {sizeof(struct board), submitting_queens, gather};
    struct board children[LARGEST_N];
    size_t count = expand(board, children);
    return count == 0 || continuation_fork(task, &fork, children, count);
}

static uint64_t solutions_of(const void *board)
{
    return ((const struct board *)board)->solutions;
}

static void run_root(lfx_trial *trial)
{
    struct board *root = trial->state;
    *root = (struct board){.rows_left = job.n};
    if (job.joins) {
        joining_queens(root);
        lfx_trial_end_run(trial, root->solutions);
    } else {
        continuation_start(submitting_queens, root, solutions_of);
    }
}

static uint64_t run_serial(lfx_trial *trial)
{
    (void)trial;
    return serial_queens(0, 0, 0);
}

static bool check_run(lfx_trial *trial, uint64_t answer, lfx_message *message)
{
    (void)trial;
    return program_expect("the number of solutions", answer, known[job.n].solutions, message);
}

static uint64_t count_boards(struct attacks attacks, uint32_t rows_left)
{
    uint64_t boards = 1;
    if (rows_left > job.cutoff)
        for (uint32_t squares = free_squares(attacks); squares; squares &= squares - 1)
            boards += count_boards(place(attacks, squares), rows_left - 1);
    return boards;
}

static uint64_t tasks_in_run(const lfx_trial *trial)
{
    (void)trial;
    return job.cutoff ? count_boards((struct attacks){0}, job.n) : known[job.n].boards;
}

/* A bound that needs no search: each queen takes a column from every later row. */
static double most_tasks(int64_t n, int64_t cutoff)
{
    double tasks = 1, in_row = 1, boards = (double)known[n].boards;
    for (int64_t rows_left = n; rows_left > cutoff; rows_left--) {
        in_row *= (double)rows_left;
        tasks += in_row;
    }
    return tasks < boards ? tasks : boards;
}

static lfx_status prepare(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
    plan->program_size = lfx_param_int(params, "n");
    plan->program_cutoff = lfx_param_int(params, "cutoff");
    struct estimate estimate = {
        .tasks = most_tasks(plan->program_size, plan->program_cutoff),
        .serial_ns = (double)known[plan->program_size].boards * SERIAL_NS_PER_BOARD,
        .node_bytes = sizeof(struct board),
        .has_long_tasks = plan->program_cutoff > 0,
    };
    return program_plan(params, estimate, plan, message);
}

static void setup(lfx_trial *trial)
{
    trial->state = lfx_trial_allocate(trial, 1, sizeof(struct board));
    job.n = (uint32_t)lfx_param_int(trial->params, "n");
    job.whole_row = (UINT32_C(1) << job.n) - 1;
    job.cutoff = (uint32_t)lfx_param_int(trial->params, "cutoff");
    job.joins = program_setup(trial);
}

static const lfx_parameter parameters[] = {
    PROGRAM_PARAMETERS,
    {"n", "12", "Queens, and the side of the board", .min = 1, .max = LARGEST_N},
    {"cutoff", "0", "A board with at most this many rows left is serial; 0 for none",
     .max = LARGEST_N},
    {0},
};

const lfx_workload nqueens_workload = {
    PROGRAM_DECLARATION,
    .name = "nqueens",
    .summary = "Fork and join with many children: the ways to place n queens, with a task for each "
               "board",
    .parameters = parameters,
    .prepare = prepare,
    .setup = setup,
    .run_root = run_root,
    .run_serial = run_serial,
    .check_run = check_run,
    .tasks_in_run = tasks_in_run,
};
