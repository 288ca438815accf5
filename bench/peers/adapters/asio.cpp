// Boost.Asio's thread_pool: one queue under one mutex. It has no way to fork and join.
#include <lfx/bench.h>

#if HAVE_LIBRARY
#include <utility> // Boost 1.74 uses it without including it

#include <boost/asio/defer.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/version.hpp>
#include <exception>
#include <string>

namespace
{

enum Nested { nested_post, nested_defer };

struct Handle {
    boost::asio::thread_pool::executor_type executor;
    bool defers;
};

struct Pool {
    explicit Pool(const lfx_executor_setup &setup)
        : threads(size_t(setup.workers)), producer{threads.get_executor(), false},
          worker{threads.get_executor(), setup.options[0] == nested_defer}
    {
    }

    boost::asio::thread_pool threads;
    Handle producer, worker;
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
    pool->threads.join();
    delete pool;
}

void *attach(void *argument, bool is_worker)
{
    auto *pool = static_cast<Pool *>(argument);
    return is_worker ? &pool->worker : &pool->producer;
}

lfx_status submit(void *argument, lfx_fn fn, void *arg)
{
    auto *handle = static_cast<Handle *>(argument);
    auto task = [fn, arg] { fn(arg); };
    try {
        if (handle->defers)
            boost::asio::defer(handle->executor, task);
        else
            boost::asio::post(handle->executor, task);
        return LFX_OK;
    } catch (const std::bad_alloc &) {
        return LFX_NO_MEMORY;
    }
}

const char *version()
{
    static const std::string text = std::to_string(BOOST_VERSION / 100000) + '.' +
                                    std::to_string(BOOST_VERSION / 100 % 1000) + '.' +
                                    std::to_string(BOOST_VERSION % 100);
    return text.c_str();
}

} // namespace
#endif

static const char *const nested_words[] = {"post", "defer", nullptr};
static const lfx_queue_option options[] = {
    {"nested", "How a task submits a task: post, or defer until it has ended", 1, 0, 1,
     nested_words},
    {},
};

extern "C" const lfx_executor asio_executor;
const lfx_executor asio_executor = [] {
    lfx_executor executor{};
    executor.version = LFX_BENCH_VERSION;
    executor.struct_size = sizeof executor;
    executor.name = "asio";
    executor.summary = "Boost.Asio: thread_pool";
    executor.method = "Producers `post`. A task uses `defer`, which takes the lock once for all "
                      "that it submits, when it ends.";
    executor.order = LFX_ORDER_RELAXED; // a deferred task joins the queue late
    executor.progress = LFX_BLOCKING;
    executor.flags = LFX_EXECUTOR_UNBOUNDED;
    executor.package = "libboost-dev";
    executor.options = options;
#if HAVE_LIBRARY
    executor.create = create;
    executor.destroy = destroy;
    executor.submit = submit;
    executor.attach = attach;
    executor.library = "boost-asio";
    executor.library_version = version;
#endif
    return executor;
}();
