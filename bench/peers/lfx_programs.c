/*
 * fib and nqueens as one would write them for lfx alone, for `fork = own`. As in the other
 * executors' versions, each call and each board is a child, whose test for a leaf may be inlined.
 */
#include "lfx_programs.h"

#include <lfx/lfx.h>
#include <stdlib.h>

enum { MOST_QUEENS = 16 };

static struct {
    lfx_pool *pool;
    uint64_t cutoff;
    uint32_t whole_row;
    struct tally {
        _Alignas(LFX_ISOLATED) uint64_t solutions;
    } * by_worker;
} job;

static __attribute__((noinline)) uint64_t serial_fib(uint64_t n)
{
    return n < 2 ? n : serial_fib(n - 1) + serial_fib(n - 2);
}

static int fork_fib(uint64_t *number);

/* Replaces n with the nth number. */
static inline int fib(void *number)
{
    return *(uint64_t *)number < 2 ? 0 : fork_fib(number);
}

static __attribute__((noinline)) int fork_fib(uint64_t *number)
{
    if (__builtin_expect(*number <= job.cutoff, false)) {
        *number = serial_fib(*number);
        return 0;
    }
    uint64_t children[] = {*number - 1, *number - 2};
    lfx_status status = lfx_fork_join(job.pool, fib, children, sizeof *children, 2, NULL);
    *number = children[0] + children[1];
    return status;
}

/* The squares of the next row that are attacked along a column and along each diagonal. */
struct board {
    _Alignas(16) uint32_t columns;
    uint32_t left, right;
};

static inline uint32_t free_squares(struct board board)
{
    return job.whole_row & ~(board.columns | board.left | board.right);
}

/* With a queen on the lowest of `squares`. */
static inline struct board place(struct board board, uint32_t squares)
{
    uint32_t queen = squares & -squares;
    return (struct board){board.columns | queen, (board.left | queen) << 1,
                          (board.right | queen) >> 1};
}

static __attribute__((noinline)) uint64_t serial_queens(struct board board)
{
    uint64_t solutions = board.columns == job.whole_row;
    for (uint32_t squares = free_squares(board); squares; squares &= squares - 1)
        solutions += serial_queens(place(board, squares));
    return solutions;
}

static int fork_queens(const struct board *board, uint32_t squares);

/* Each worker counts its own solutions, so that a parent need not add up its children's. */
static inline int queens(void *argument)
{
    const struct board *board = argument;
    uint32_t squares = free_squares(*board);
    if (squares)
        return fork_queens(board, squares);
    if (board->columns == job.whole_row)
        job.by_worker[lfx_this_thread.index].solutions++;
    return 0;
}

static __attribute__((noinline)) int fork_queens(const struct board *board, uint32_t squares)
{
    if (job.cutoff && (uint64_t)__builtin_popcount(job.whole_row & ~board->columns) <= job.cutoff) {
        job.by_worker[lfx_this_thread.index].solutions += serial_queens(*board);
        return 0;
    }
    struct board parent = *board, children[MOST_QUEENS];
    size_t count = 0;
    do
        children[count++] = place(parent, squares);
    while (squares &= squares - 1);
    return lfx_fork_join(job.pool, queens, children, sizeof *children, count, NULL);
}

static lfx_status count_queens(int64_t size, uint64_t *answer)
{
    size_t workers = lfx_this_thread.trial->workers;
    job.whole_row = (UINT32_C(1) << size) - 1;
    job.by_worker = aligned_alloc(LFX_ISOLATED, workers * sizeof *job.by_worker);
    if (!job.by_worker)
        return LFX_NO_MEMORY;
    memset(job.by_worker, 0, workers * sizeof *job.by_worker);
    int error = queens(&(struct board){0});
    *answer = 0;
    for (size_t i = 0; i < workers; i++)
        *answer += job.by_worker[i].solutions;
    free(job.by_worker);
    return error ? LFX_FAILED : LFX_OK;
}

const char *const lfx_pool_programs[] = {"fib", "nqueens", NULL};

lfx_status lfx_pool_run_program(void *pool, const char *name, int64_t size, int64_t cutoff,
                                bool serial, uint64_t *answer)
{
    (void)serial;
    job.pool = pool;
    job.cutoff = (uint64_t)cutoff;
    if (strcmp(name, "nqueens") == 0)
        return size <= MOST_QUEENS ? count_queens(size, answer) : LFX_INVALID;
    *answer = (uint64_t)size;
    return fib(answer) ? LFX_FAILED : LFX_OK;
}
