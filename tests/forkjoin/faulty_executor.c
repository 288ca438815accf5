/* The example's pool, with a fork that calls the children in turn, and one fault in each trial. */
#include <lfx/bench.h>
#include <stdatomic.h>
#include <string.h>

#define lfx_executor_plugin example_executor
#include "../../examples/my_executor.c" /* NOLINT(bugprone-suspicious-include) */
#undef lfx_executor_plugin

enum fault { NONE, LOSE, REPEAT, MIX_UP, RETURN_EARLY, FAIL, STRANGER, LOSE_SUBMIT, REPEAT_SUBMIT };

static const char *const faults[] = {"none", "lose",     "repeat",      "mix_up",        "early",
                                     "fail", "stranger", "lose_submit", "repeat_submit", NULL};
static const lfx_queue_option options[] = {
    {"fault", "What goes wrong", .words = faults},
    {"at", "In which fork, or which submit by a task", .initial = 2, .min = 1, .max = 1000000},
    {0},
};

static enum fault fault;
static _Atomic int64_t calls_to_fault;

static lfx_status create_faulty(const lfx_executor_setup *setup, void **pool)
{
    fault = (enum fault)setup->options[0];
    calls_to_fault = setup->options[1];
    return create(setup, pool);
}

static lfx_status submit_faulty(void *pool, lfx_fn fn, void *arg)
{
    if (fault < LOSE_SUBMIT || lfx_this_thread.sources == 0 || --calls_to_fault != 0)
        return submit(pool, fn, arg);
    if (fault == REPEAT_SUBMIT) {
        fn(arg);
        fn(arg);
    }
    return LFX_OK;
}

/* A child that its parent did not wait for, on a copy of its argument. */
static __thread struct straggler {
    lfx_child_fn fn;
    uint64_t argument[8];
} straggler;

static void *run_straggler(void *argument)
{
    struct straggler *child = argument;
    lfx_child_fn fn = child->fn;
    child->fn = NULL;
    if (fn)
        fn(child->argument);
    return NULL;
}

static lfx_status mistreat(lfx_child_fn fn, void *argument, size_t size)
{
    if (fault == REPEAT) {
        fn(argument);
        fn(argument);
    } else if (fault == MIX_UP) {
        fn((char *)argument - size); /* its sibling again */
    } else if (fault == RETURN_EARLY || fault == STRANGER) {
        straggler.fn = fn;
        memcpy(straggler.argument, argument, size);
    }
    pthread_t stranger;
    if (fault == STRANGER && pthread_create(&stranger, NULL, run_straggler, &straggler) == 0)
        pthread_join(stranger, NULL);
    return fault == FAIL ? LFX_NO_MEMORY : LFX_OK;
}

static lfx_status fork_join(void *pool, lfx_child_fn fn, void *arguments, size_t size, size_t count)
{
    (void)pool;
    static __thread int depth;
    bool is_faulty = fault != NONE && --calls_to_fault == 0;
    lfx_status status = LFX_OK;
    depth++;
    for (size_t i = 0; i < count; i++) {
        void *argument = (char *)arguments + i * size;
        if (is_faulty && i == count - 1)
            status = mistreat(fn, argument, size);
        else
            fn(argument);
    }
    if (--depth == 0) /* still within the run, so the tasks add up and only the answer tells */
        run_straggler(&straggler);
    return status;
}

#ifdef HOSTED
/* Knows that the tenth Fibonacci number is 55. With a fault, its parallel version does not. */
static lfx_status run_program(void *pool, const char *name, int64_t size, int64_t cutoff,
                              bool serial, uint64_t *answer)
{
    (void)pool;
    *answer = fault == LOSE && !serial ? 54 : 55;
    return strcmp(name, "fib") == 0 && size == 10 && cutoff == 3 ? LFX_OK : LFX_INVALID;
}

/* A program uses none of the standard loops. */
#define NEVER_CALLED(field) .field = (__typeof__(example_executor.field))(void (*)(void))abort
#endif

const lfx_executor lfx_executor_plugin = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_executor),
    .name = "faulty",
    .summary = "Mistreats one child",
    .order = LFX_ORDER_RELAXED,
    .create = create_faulty,
    .destroy = destroy,
    .submit = submit_faulty,
    .options = options,
    .fork_join = fork_join,
#ifdef HOSTED
    .flags = LFX_EXECUTOR_UNBOUNDED | LFX_EXECUTOR_HOSTED,
    .programs = (const char *const[]){"fib", NULL},
    .run_program = run_program,
    NEVER_CALLED(submit_run),
    NEVER_CALLED(round_trips),
    NEVER_CALLED(start_chain),
    NEVER_CALLED(pump),
#else
    .flags = LFX_EXECUTOR_UNBOUNDED,
#endif
};
