// The public headers compile as strict C++, and the library links from it.
#include <lfx/lfx.h>

int main()
{
    lfx_pool_config config = lfx_cached();
    lfx_pool *pool = nullptr;
    if (lfx_pool_create(&config, &pool) != LFX_OK)
        return 1;

    auto twice = [](void *arg, void **value) {
        *static_cast<int *>(arg) *= 2;
        *value = arg;
        return 0;
    };
    int number = 21;
    lfx_future *future = nullptr;
    bool done = lfx_submit(pool, twice, &number, &future) == LFX_OK &&
                lfx_future_get(future, LFX_FOREVER, nullptr) == LFX_OK &&
                lfx_pool_stats(pool).state == LFX_RUNNING;
    lfx_future_release(future);
    lfx_group group = LFX_GROUP_INIT(pool);
    done = done && lfx_group_wait(&group) == LFX_OK;
    return lfx_pool_destroy(pool) == LFX_OK && done && number == 42 ? 0 : 1;
}
