// oneTBB. Producers enqueue into an arena; tasks spawn onto their worker's own deque.
#include <lfx/bench.h>

#if HAVE_LIBRARY
#include <deque>
#include <exception>
#include <mutex>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>

namespace
{

enum Nested { nested_run, nested_enqueue };

// A group for each worker, so that workers do not share one group's reference count.
struct alignas(128) Handle {
    Handle(tbb::task_arena &shared, bool nested) : arena(shared), spawns(nested)
    {
    }

    tbb::task_arena &arena;
    bool spawns;
    tbb::task_group group{};
};

struct Pool {
    // By default TBB keeps one CPU for the calling thread, and an arena keeps a slot for it. Our
    // producers never join in, so both are lifted to give exactly `workers` workers.
    explicit Pool(const lfx_executor_setup &setup)
        : limit(tbb::global_control::max_allowed_parallelism, size_t(setup.workers) + 1),
          arena(setup.workers, 0), spawns(setup.options[0] == nested_run)
    {
        arena.initialize();
    }

    tbb::global_control limit;
    tbb::task_arena arena;
    bool spawns;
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
    return &pool->handles.emplace_back(pool->arena, is_worker && pool->spawns);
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

lfx_status fork_join(void *, lfx_child_fn fn, void *arguments, size_t size, size_t count)
{
    auto *bytes = static_cast<char *>(arguments);
    try {
        tbb::task_group group;
        for (size_t i = 1; i < count; i++)
            group.run([fn, argument = bytes + i * size] { fn(argument); });
        fn(bytes);
        group.wait();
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
static const lfx_queue_option options[] = {
    {"nested", "How a task submits a task: task_group::run, or enqueue again", 0, 0, 1,
     nested_words},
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
        "through its worker's own `task_group`; `nested=enqueue` starves no chain.";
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
