// What becomes of a C++ exception that leaves a task, as docs/api.md has it.
#include <lfx/lfx.h>

#include <exception>
#include <unistd.h>

namespace
{

int throw_seven(void *, void **)
{
    throw 7;
}

void throw_from_task(void *)
{
    throw 7;
}

bool reaches_a_submitter_that_runs_the_task()
{
    lfx_pool_config config = lfx_cached();
    config.policy = LFX_CALLER_RUNS;
    config.thread_factory = [](pthread_t *, pthread_attr_t *, void *(*)(void *), void *, void *) {
        return 1;
    };
    lfx_pool *pool = nullptr;
    lfx_future *future = nullptr;
    if (lfx_pool_create(&config, &pool) != LFX_OK)
        return false;
    try {
        lfx_submit(pool, throw_seven, nullptr, &future);
    } catch (int thrown) {
        return thrown == 7 && !future && lfx_pool_destroy(pool) == LFX_OK;
    }
    return false;
}

} // namespace

int main()
{
    if (!reaches_a_submitter_that_runs_the_task())
        return 1;

    // On a worker it ends the process.
    std::set_terminate([] { _exit(gettid() == getpid()); });
    lfx_pool_config config = lfx_single();
    lfx_pool *pool = nullptr;
    if (lfx_pool_create(&config, &pool) == LFX_OK) {
        lfx_execute(pool, throw_from_task, nullptr);
        lfx_pool_destroy(pool);
    }
    return 1;
}
