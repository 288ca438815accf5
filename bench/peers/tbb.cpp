// oneTBB. Producers enqueue into an arena; tasks spawn onto their worker's own deque.
#include <lfx/bench.h>

#if HAVE_LIBRARY
#include <deque>
#include <exception>
#include <mutex>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>
#include <pthread.h>

namespace
{

enum Option { option_nested, option_fork };
enum Nested { nested_run, nested_enqueue };
enum Fork { fork_group, fork_invoke };

// A group for each worker, so that workers do not share one group's reference count.
struct alignas(LFX_ISOLATED) Handle {
    Handle(tbb::task_arena &shared, bool nested, Fork idiom)
        : arena(shared), spawns(nested), fork(idiom)
    {
    }

    tbb::task_arena &arena;
    bool spawns;
    Fork fork;
    tbb::task_group group{};
    // For all of this worker's forks. TBB would otherwise make a context for each, and link it to
    // its parent's, which serves only to cancel.
    alignas(LFX_ISOLATED) tbb::task_group_context context{tbb::task_group_context::isolated};
};

// What lfx's workers get. TBB's own default is 4 MB.
size_t default_stack_size()
{
    size_t size = 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
    return size;
}

struct Pool {
    // By default TBB keeps one CPU for the calling thread, and an arena keeps a slot for it. Our
    // producers never join in, so both are lifted to give exactly `workers` workers.
    explicit Pool(const lfx_executor_setup &setup)
        : limit(tbb::global_control::max_allowed_parallelism, size_t(setup.workers) + 1),
          stack(tbb::global_control::thread_stack_size, default_stack_size()),
          arena(setup.workers, 0), spawns(setup.options[option_nested] == nested_run),
          fork(Fork(setup.options[option_fork]))
    {
        arena.initialize();
    }

    tbb::global_control limit, stack;
    tbb::task_arena arena;
    bool spawns;
    Fork fork;
    std::mutex lock; // guards `handles`
    std::deque<Handle> handles;
};

lfx_status create(const lfx_executor_setup *setup, void **made)
{
    try {
        *made = new Pool(*setup);
        return LFX_OK;
    } catch (const std::exception &exception) {
        return lfx_bench_explain(setup->message, LFX_FAILED, "%s", exception.what());
    }
}

void destroy(void *argument)
{
    auto *pool = static_cast<Pool *>(argument);
    for (Handle &handle : pool->handles)
        handle.group.wait();
    delete pool;
}

void *attach(void *argument, bool is_worker)
{
    auto *pool = static_cast<Pool *>(argument);
    std::lock_guard<std::mutex> guard(pool->lock);
    return &pool->handles.emplace_back(pool->arena, is_worker && pool->spawns, pool->fork);
}

lfx_status submit(void *argument, lfx_fn fn, void *arg)
{
    auto *handle = static_cast<Handle *>(argument);
    auto task = [fn, arg] { fn(arg); };
    try {
        if (handle->spawns)
            handle->group.run(task);
        else
            handle->arena.enqueue(task);
        return LFX_OK;
    } catch (const std::bad_alloc &) {
        return LFX_NO_MEMORY;
    }
}

// parallel_invoke keeps its tasks on the stack. It spawns the first function and runs the second.
void invoke_halves(tbb::task_group_context &context, lfx_child_fn fn, char *first, size_t size,
                   size_t count)
{
    size_t half = count / 2;
    if (count == 1)
        fn(first);
    else if (count == 2)
        tbb::parallel_invoke([=] { fn(first + size); }, [=] { fn(first); }, context);
    else
        tbb::parallel_invoke(
            [&] { invoke_halves(context, fn, first + half * size, size, count - half); },
            [&] { invoke_halves(context, fn, first, size, half); }, context);
}

void run_in_group(tbb::task_group_context &context, lfx_child_fn fn, char *first, size_t size,
                  size_t count)
{
    tbb::task_group group(context);
    for (size_t i = 1; i < count; i++)
        group.run([fn, argument = first + i * size] { fn(argument); });
    fn(first); // faster than run_and_wait
    group.wait();
}

lfx_status fork_join(void *argument, lfx_child_fn fn, void *arguments, size_t size, size_t count)
{
    auto *handle = static_cast<Handle *>(argument);
    auto *first = static_cast<char *>(arguments);
    try {
        if (handle->fork == fork_invoke || count == 1)
            invoke_halves(handle->context, fn, first, size, count);
        else
            run_in_group(handle->context, fn, first, size, count);
        return LFX_OK;
    } catch (const std::bad_alloc &) {
        return LFX_NO_MEMORY;
    }
}

const char *version()
{
    return TBB_runtime_version();
}

} // namespace
#endif

static const char *const nested_words[] = {"run", "enqueue", nullptr};
static const char *const fork_words[] = {"group", "invoke", nullptr};
static const lfx_queue_option options[] = {
    {"nested", "How a task submits a task: task_group::run, or enqueue again", 0, 0, 1,
     nested_words},
    {"fork", "How a task forks: a task_group, or parallel_invoke by halves", 0, 0, 1, fork_words},
    {},
};

extern "C" const lfx_executor tbb_executor;
const lfx_executor tbb_executor = [] {
    lfx_executor executor{};
    executor.version = LFX_BENCH_VERSION;
    executor.struct_size = sizeof executor;
    executor.name = "tbb";
    executor.summary = "oneTBB: task_arena::enqueue";
    executor.method =
        "An arena of exactly `workers` workers, with no slot kept for the caller. A task submits "
        "through its worker's own `task_group`; `nested=enqueue` starves no chain. Forks "
        "reuse one isolated context for each worker.";
    executor.order = LFX_ORDER_RELAXED;
    executor.progress = LFX_BLOCKING;
    executor.flags = LFX_EXECUTOR_UNBOUNDED;
    executor.package = "libtbb-dev";
    executor.options = options;
#if HAVE_LIBRARY
    executor.create = create;
    executor.destroy = destroy;
    executor.submit = submit;
    executor.attach = attach;
    executor.fork_join = fork_join;
    executor.library = "tbb";
    executor.library_version = version;
#endif
    return executor;
}();
