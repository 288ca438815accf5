/* The bounds on a worker's stack and on the queue that docs/groups.md states. */
#include "group_support.h"

enum { FIRST_SLOTS = 256, HELD_CHILDREN = 4096 };

/* 67 million tasks are over ten times those of the benchmark's fib, and too many for a sanitizer.
 */
#ifdef SANITIZED
enum { LARGE_DEPTH = 18, FRAME_BYTES = 4096 };
#else
enum { LARGE_DEPTH = 25, FRAME_BYTES = 1024 };
#endif

static lfx_pool *pool;
static _Thread_local uintptr_t stack_top;
static atomic_long deepest_bytes, most_queued, calls;

static void raise_to(atomic_long *most, long value)
{
    for (long seen = *most; seen < value && !atomic_compare_exchange_weak(most, &seen, value);)
        continue;
}

static void note_depth(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    stack_top = here > stack_top ? here : stack_top;
    raise_to(&deepest_bytes, (long)(stack_top - here));
}

static void begin(const lfx_pool_config *config)
{
    deepest_bytes = most_queued = calls = 0;
    pool = create(config);
}

static void end(void)
{
    assert_ok(lfx_pool_destroy(pool));
    assert_expectations();
}

static int binary_tree(void *depth)
{
    static _Thread_local unsigned leaves;
    if (!depth) {
        note_depth();
        if (++leaves % 1024 == 0)
            raise_to(&most_queued, (long)lfx_pool_stats(pool).queued);
        return 0;
    }
    lfx_group group = LFX_GROUP_INIT(pool);
    lfx_group_run(&group, binary_tree, (void *)((uintptr_t)depth - 1));
    lfx_group_run(&group, binary_tree, (void *)((uintptr_t)depth - 1));
    return lfx_group_wait(&group);
}

/* Breadth first, half of the tasks would be queued at once, or on one stack. */
static void grow_trees(uintptr_t depth, int trees, size_t group_offers)
{
    enum { WORKERS = 3, HELP_BYTES = 32768 };
    lfx_pool_config config = group_config(lfx_queue_find("default"), WORKERS, LFX_UNBOUNDED);
    config.group_help_bytes = HELP_BYTES;
    config.group_offers = group_offers;
    begin(&config);
    lfx_group group = LFX_GROUP_INIT(pool);
    for (int i = 0; i < trees; i++)
        assert_ok(lfx_group_run(&group, binary_tree, (void *)depth));
    assert_ok(lfx_group_wait(&group));
    assert_int_equal(lfx_pool_stats(pool).completed, trees * ((2 << depth) - 1));
    assert_in_range(deepest_bytes, 0, HELP_BYTES + depth * FRAME_BYTES);
    assert_in_range(most_queued, 0, trees + WORKERS * FIRST_SLOTS);
    end();
}

TEST(a_fifo_needs_no_more_stack_or_room_for_a_larger_recursion)
{
    grow_trees(LARGE_DEPTH, 1, 0);
    grow_trees(LARGE_DEPTH - 5, 1, SIZE_MAX);
    grow_trees(6, 2000, 0);
}

enum { LEVEL_BYTES = 1 << 19, MOST_LEVELS = 8 };
static struct gate gate;
static atomic_int levels_begun, levels_waiting;

static int wait_at_gate(void *unused)
{
    (void)unused;
    wait_at(&gate);
    return 0;
}

/* Its child takes a new worker, so only this one, as it waits, can take the next level. */
static void large_level(void *unused)
{
    char frame[LEVEL_BYTES];
    __asm__ volatile("" : : "r"(frame) : "memory");
    if (gate.open)
        return;
    int level = ++levels_begun;
    expect(lfx_set_core_workers(pool, level + 1) == LFX_OK);
    lfx_group group = LFX_GROUP_INIT(pool);
    lfx_group_run(&group, wait_at_gate, NULL);
    await_count(&gate.arrived, level);
    if (level < MOST_LEVELS)
        lfx_execute(pool, large_level, unused);
    levels_waiting++;
    lfx_group_wait(&group);
}

static int levels_on_one_stack(size_t help_bytes)
{
    lfx_pool_config config = config_of("default", 1, MOST_LEVELS + 1, LFX_UNBOUNDED);
    config.wait = LFX_WAIT_PARK;
    config.stack_size = 14 * (size_t)LEVEL_BYTES;
    config.group_help_bytes = help_bytes;
    gate = (struct gate){0};
    levels_begun = levels_waiting = 0;
    begin(&config);
    assert_ok(lfx_execute(pool, large_level, NULL));
    assert_eventually(lfx_pool_stats(pool).parks > 0 && levels_waiting == levels_begun);
    int levels = levels_begun;
    gate.open = true;
    end();
    return levels;
}

TEST(a_waiting_worker_takes_other_tasks_only_while_its_stack_is_shallow)
{
    assert_int_equal(levels_on_one_stack(1), 1);
    assert_int_equal(levels_on_one_stack(LEVEL_BYTES * 3 / 2), 2);
    assert_int_equal(levels_on_one_stack(0), 4); /* a quarter of the stack holds three and a half */
    assert_int_equal(levels_on_one_stack(SIZE_MAX), MOST_LEVELS);
}

static int count_call(void *unused)
{
    (void)unused;
    calls++;
    return 0;
}

static int flat_loop(void *most_waiting)
{
    lfx_group group = LFX_GROUP_INIT(pool);
    for (long added = 1; added <= 50L * HELD_CHILDREN; added++) {
        lfx_group_run(&group, count_call, NULL);
        raise_to(most_waiting, added - calls);
    }
    return lfx_group_wait(&group);
}

TEST(a_long_loop_runs_its_children_rather_than_store_them_all)
{
    for (int workers = 1; workers <= 2; workers++) {
        lfx_pool_config config = config_of("default", workers, workers, LFX_UNBOUNDED);
        begin(&config);
        atomic_long most_waiting = 0;
        assert_ok(run_root(pool, flat_loop, &most_waiting));
        assert_int_equal(calls, 50 * HELD_CHILDREN);
        assert_in_range(most_waiting, 1, HELD_CHILDREN + FIRST_SLOTS + workers);
        end();
    }
}

enum { SPINE = 20 * HELD_CHILDREN };

/* Like a search of a graph, it leaves a leaf behind at each step of a long path. */
static int walk_spine(void *group)
{
    static long steps;
    note_depth();
    lfx_group_run(group, count_call, NULL);
    if (++steps % SPINE)
        lfx_group_run(group, walk_spine, group);
    return 0;
}

static int start_walk(void *unused)
{
    (void)unused;
    lfx_group group = LFX_GROUP_INIT(pool);
    lfx_group_run(&group, walk_spine, &group);
    return lfx_group_wait(&group);
}

TEST(children_that_add_siblings_do_not_deepen_the_stack)
{
    for (int workers = 1; workers <= 3; workers += 2) {
        lfx_pool_config config = config_of("default", workers, workers, 8);
        begin(&config);
        assert_ok(run_root(pool, start_walk, NULL));
        lfx_group group = LFX_GROUP_INIT(pool);
        assert_ok(lfx_group_run(&group, walk_spine, &group));
        assert_ok(lfx_group_wait(&group));
        assert_int_equal(calls, 2 * SPINE);
        assert_in_range(deepest_bytes, 0, 2 * FRAME_BYTES);
        end();
    }
}

static lfx_group search;
static atomic_long visited;
static _Thread_local bool visiting;

static int visit_vertex(void *unused);

static int add_neighbours(size_t begin, size_t end, void *unused)
{
    (void)end;
    bool goes_on = begin == 0 && ++visited < HELD_CHILDREN * 3L;
    return lfx_group_run(&search, goes_on ? visit_vertex : count_call, unused);
}

static int visit_vertex(void *unused)
{
    expect(!visiting);
    visiting = true;
    lfx_status status = lfx_parallel_for(pool, 0, 3, 1, add_neighbours, unused, NULL);
    visiting = false;
    return status;
}

static int start_search(void *unused)
{
    search = (lfx_group)LFX_GROUP_INIT(pool);
    visited = 0;
    lfx_group_run(&search, visit_vertex, unused);
    return lfx_group_wait(&search);
}

TEST(an_inner_wait_does_not_run_the_children_of_an_outer_group)
{
    for (int workers = 1; workers <= 3; workers++) {
        lfx_pool_config config = config_of("default", workers, workers, workers == 2 ? 2 : 1000);
        config.group_help_bytes = 1;
        begin(&config);
        assert_ok(run_root(pool, start_search, NULL));
        assert_int_equal(start_search(NULL), LFX_OK);
        assert_int_equal(calls, 2 * (2 * HELD_CHILDREN * 3 + 1));
        end();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fifo_needs_no_more_stack_or_room_for_a_larger_recursion),
        cmocka_unit_test(a_waiting_worker_takes_other_tasks_only_while_its_stack_is_shallow),
        cmocka_unit_test(a_long_loop_runs_its_children_rather_than_store_them_all),
        cmocka_unit_test(an_inner_wait_does_not_run_the_children_of_an_outer_group),
        cmocka_unit_test(children_that_add_siblings_do_not_deepen_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
