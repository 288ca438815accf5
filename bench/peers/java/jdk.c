/* The JDK's executors, which Harness.java creates. */
#include <lfx/bench.h>

#if HAVE_LIBRARY
#include "bridge.h"

enum kind { LINKED, ARRAY, HANDOFF, FORKJOIN };
enum { LOCAL_LIFO, LOCAL_FIFO };

static lfx_status create(enum kind kind, const lfx_executor_setup *setup, void **pool)
{
    bool fifo = kind == FORKJOIN && setup->options[0] == LOCAL_FIFO;
    return bridge_create(setup->message, pool, "Harness", "(IIIZZ)V", kind, setup->workers,
                         bridge_capacity(setup), setup->reject, fifo);
}

#define CREATOR(name, kind)                                                                        \
    static lfx_status name(const lfx_executor_setup *setup, void **pool)                           \
    {                                                                                              \
        return create(kind, setup, pool);                                                          \
    }
CREATOR(create_linked, LINKED)
CREATOR(create_array, ARRAY)
CREATOR(create_handoff, HANDOFF)
CREATOR(create_forkjoin, FORKJOIN)

#define CALLS(creator)                                                                             \
    .create = (creator), .library = "jdk", .library_version = jvm_version, BRIDGE_CALLS
#else
#define CALLS(creator) .create = NULL
#endif

#define JDK_FIELDS(creator, capacities)                                                            \
    .version = LFX_BENCH_VERSION, .struct_size = sizeof(lfx_executor), .progress = LFX_BLOCKING,   \
    .flags = LFX_EXECUTOR_HOSTED | LFX_EXECUTOR_HOSTED_SLICES | (capacities),                      \
    .package = "default-jdk-headless", CALLS(creator)

static const char fixed_pool[] =
    "A fixed, prestarted pool. When it is full, the handler calls `put`.";

const lfx_executor jdk_linked_executor = {
    JDK_FIELDS(create_linked, LFX_EXECUTOR_BOUNDED | LFX_EXECUTOR_UNBOUNDED),
    .name = "jdk-linked",
    .summary = "Java's ThreadPoolExecutor on a LinkedBlockingQueue",
    .method = fixed_pool,
    .order = LFX_ORDER_FIFO,
};

const lfx_executor jdk_array_executor = {
    JDK_FIELDS(create_array, LFX_EXECUTOR_BOUNDED),
    .name = "jdk-array",
    .summary = "Java's ThreadPoolExecutor on an ArrayBlockingQueue",
    .method = fixed_pool,
    .order = LFX_ORDER_FIFO,
};

const lfx_executor jdk_handoff_executor = {
    JDK_FIELDS(create_handoff, 0),
    .name = "jdk-handoff",
    .summary = "Java's ThreadPoolExecutor on a SynchronousQueue",
    .method = fixed_pool,
    .order = LFX_ORDER_HANDOFF,
};

static const char *const local_words[] = {"lifo", "fifo", NULL};
static const lfx_queue_option forkjoin_options[] = {
    {"local", "The order of a worker's own tasks; fifo is Java's asyncMode", 0, 0, 1, local_words},
    {0},
};

const lfx_executor jdk_forkjoin_executor = {
    JDK_FIELDS(create_forkjoin, LFX_EXECUTOR_UNBOUNDED),
    .name = "jdk-forkjoin",
    .summary = "Java's ForkJoinPool",
    .method = "It is given `ForkJoinTask`s, so that it wraps nothing. Its manual suggests "
              "`local=fifo` for tasks that nobody joins, which matters only in `spawn`. `fib` and "
              "`nqueens` are Java: a parent forks all children but one, and takes back with "
              "`tryUnfork` those that nobody stole.",
    .order = LFX_ORDER_RELAXED,
    .options = forkjoin_options,
#if HAVE_LIBRARY
    .programs = bridge_programs,
    .run_program = bridge_run_program,
#endif
};
