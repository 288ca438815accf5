/*
 * Once warm, the task path takes no mutex and allocates nothing. This program counts both by
 * standing in for the C library's functions, which a sanitizer would also want to do.
 */
#include "group_support.h"

#include <dlfcn.h>

static atomic_long locks, allocations;

/* The C library's dlsym neither locks through these symbols nor allocates when it succeeds. */
#define COUNT_CALLS(counter, type, name, parameters, arguments)                                    \
    type name parameters                                                                           \
    {                                                                                              \
        static void *_Atomic real;                                                                 \
        if (!real)                                                                                 \
            real = dlsym(RTLD_NEXT, #name);                                                        \
        (counter)++;                                                                               \
        __typeof__(name) *call = real;                                                             \
        return call arguments;                                                                     \
    }

COUNT_CALLS(locks, int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
COUNT_CALLS(locks, int, pthread_mutex_trylock, (pthread_mutex_t * mutex), (mutex))
COUNT_CALLS(allocations, void *, malloc, (size_t size), (size))
COUNT_CALLS(allocations, void *, calloc, (size_t count, size_t size), (count, size))
COUNT_CALLS(allocations, void *, realloc, (void *old, size_t size), (old, size))
COUNT_CALLS(allocations, void *, aligned_alloc, (size_t align, size_t size), (align, size))
COUNT_CALLS(allocations, int, posix_memalign, (void **out, size_t align, size_t size),
            (out, align, size))

enum { WORKERS = 2, CAPACITY = 1000, BURST = 500, BURSTS = 100 };

struct cost {
    long locks, allocations;
};

/* Bursts with pauses, so that workers also park and are woken. */
static struct cost cost_of_bursts(lfx_pool *pool)
{
    struct cost before = {locks, allocations};
    atomic_int count = 0;
    for (int burst = 1; burst <= BURSTS; burst++) {
        for (int i = 0; i < BURST; i++)
            assert_ok(lfx_execute(pool, increment, &count));
        assert_eventually(count == burst * BURST);
    }
    return (struct cost){locks - before.locks, allocations - before.allocations};
}

static struct cost warm_cost(const char *queue, size_t capacity, lfx_wait wait)
{
    lfx_pool_config config = config_of(queue, WORKERS, WORKERS, capacity);
    config.wait = wait;
    lfx_pool *pool = create(&config);
    struct cost cold = cost_of_bursts(pool);
    assert_true(cold.locks > 0 && cold.allocations > 0); /* so the counters do see the library */
    assert_eventually(all_waiting(pool, WORKERS));
    struct cost warm = cost_of_bursts(pool);
    assert_ok(lfx_pool_destroy(pool));
    return warm;
}

TEST(the_bounded_default_queue_neither_locks_nor_allocates)
{
    for (int wait = LFX_WAIT_ADAPTIVE; wait <= LFX_WAIT_PARK; wait++) {
        struct cost cost = warm_cost("default", CAPACITY, (lfx_wait)wait);
        assert_int_equal(cost.locks, 0);
        assert_int_equal(cost.allocations, 0);
    }
}

TEST(the_unbounded_default_queue_does_not_lock)
{
    assert_int_equal(warm_cost("default", LFX_UNBOUNDED, LFX_WAIT_ADAPTIVE).locks, 0);
}

TEST(an_array_queue_does_not_allocate)
{
    assert_int_equal(warm_cost("ring", CAPACITY, LFX_WAIT_ADAPTIVE).allocations, 0);
}

static struct cost cost_of_fib(lfx_pool *pool, long n)
{
    struct cost before = {locks, allocations};
    struct fib root = {.pool = pool, .n = n};
    assert_ok(run_root(pool, fib, &root));
    return (struct cost){locks - before.locks, allocations - before.allocations};
}

/* Each thread's first group costs it a few of both, and a worker may join in late. */
TEST(a_groups_children_neither_lock_nor_allocate)
{
    lfx_pool_config config = config_of("default", WORKERS, WORKERS, CAPACITY);
    config.group_offers = SIZE_MAX;
    lfx_pool *pool = create(&config);
    assert_ok(lfx_prestart(pool, WORKERS, NULL));
    assert_eventually(all_waiting(pool, WORKERS));
    struct cost cost = cost_of_fib(pool, 27);
    assert_in_range(cost.locks, 1, 3 * (WORKERS + 1));
    assert_in_range(cost.allocations, 1, 8 * (WORKERS + 1));
    assert_ok(lfx_pool_destroy(pool));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bounded_default_queue_neither_locks_nor_allocates),
        cmocka_unit_test(the_unbounded_default_queue_does_not_lock),
        cmocka_unit_test(an_array_queue_does_not_allocate),
        cmocka_unit_test(a_groups_children_neither_lock_nor_allocate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
