// Taskflow's work-stealing executor, driven by its asynchronous tasks rather than by graphs.
#include <lfx/bench.h>

#if HAVE_LIBRARY
// A worker's deque holds 256 tasks by default, and spills the rest to a shared queue under a lock.
// A worker that waits then nests unrelated tasks, and on the tree T3 of `uts` needs 70 MB of stack.
#ifndef TF_DEFAULT_BOUNDED_TASK_QUEUE_LOG_SIZE
#define TF_DEFAULT_BOUNDED_TASK_QUEUE_LOG_SIZE 16
#endif

#include <exception>
#include <taskflow/taskflow.hpp>

namespace
{

lfx_status create(const lfx_executor_setup *setup, void **made)
{
    try {
        *made = new tf::Executor(size_t(setup->workers));
        return LFX_OK;
    } catch (const std::exception &exception) {
        return lfx_bench_explain(setup->message, LFX_FAILED, "%s", exception.what());
    }
}

void destroy(void *pool)
{
    delete static_cast<tf::Executor *>(pool);
}

// Here and below, a task captures two words: the most that std::function holds without allocating.
lfx_status submit(void *pool, lfx_fn fn, void *arg)
{
    try {
        static_cast<tf::Executor *>(pool)->silent_async([fn, arg] { fn(arg); });
        return LFX_OK;
    } catch (const std::bad_alloc &) {
        return LFX_NO_MEMORY;
    }
}

// It ends the process when memory runs out: the group has by then counted the child that it could
// not make, so it can neither be waited for nor left.
// NOLINTNEXTLINE(bugprone-exception-escape)
lfx_status fork_join(void *pool, lfx_child_fn fn, void *arguments, size_t size,
                     size_t count) noexcept
{
    auto *first = static_cast<char *>(arguments);
    if (count == 1) {
        fn(first);
        return LFX_OK;
    }
    tf::TaskGroup group = static_cast<tf::Executor *>(pool)->task_group();
    for (size_t i = 1; i < count; i++)
        group.silent_async([fn, argument = first + i * size] { fn(argument); });
    fn(first);
    group.corun();
    return LFX_OK;
}

} // namespace
#endif

extern "C" const lfx_executor taskflow_executor;
const lfx_executor taskflow_executor = [] {
    lfx_executor executor{};
    executor.version = LFX_BENCH_VERSION;
    executor.struct_size = sizeof executor;
    executor.name = "taskflow";
    executor.summary = "Taskflow: Executor::silent_async";
    executor.method =
        "A fork is a `TaskGroup`, with one child run in place. A runtime task is no "
        "faster, and `corun_until` and subflows are slower. Deques hold 65,536 tasks.";
    executor.order = LFX_ORDER_RELAXED;
    executor.progress = LFX_BLOCKING;
    executor.flags = LFX_EXECUTOR_UNBOUNDED;
    executor.package = "conda-forge's taskflow";
#if HAVE_LIBRARY
    executor.create = create;
    executor.destroy = destroy;
    executor.submit = submit;
    executor.fork_join = fork_join;
    executor.library = "taskflow";
    executor.library_version = tf::version;
#endif
    return executor;
}();
