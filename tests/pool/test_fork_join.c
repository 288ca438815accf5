/* lfx_fork_join, which calls most children: it must still share, fail and be cancelled as a group.
 */
#include "group_support.h"

#include <errno.h>

static lfx_pool *pool;
static atomic_int leaves, hooks;
static int (*at_leaf)(int number);

struct node {
    struct job job; /* for a keyed pool */
    int depth, number;
};

static int ternary_tree(void *arg)
{
    const struct node *self = arg;
    if (self->depth == 0) {
        leaves++;
        return at_leaf ? at_leaf(self->number) : 0;
    }
    struct node children[3];
    for (int i = 0; i < 3; i++)
        children[i] = (struct node){.depth = self->depth - 1, .number = self->number * 3 + i};
    int error;
    lfx_status status = lfx_fork_join(pool, ternary_tree, children, sizeof *children, 3, &error);
    expect((status == LFX_FAILED) == (error != 0));
    return status == LFX_CANCELLED ? ECANCELED : error;
}

enum { DEPTH = 8, LEAVES = 6561, NODES = 9841, MIDDLE_LEAF = 1000 };

static int grow_tree(int (*leaf)(int number))
{
    leaves = 0;
    at_leaf = leaf;
    return ternary_tree(&(struct node){.depth = DEPTH});
}

static void end(void)
{
    assert_ok(lfx_pool_destroy(pool));
    assert_expectations();
}

static unsigned char visits[LEAVES];

static int visit(int number)
{
    visits[number]++;
    return 0;
}

TEST(every_leaf_is_reached_once_on_every_queue)
{
    const lfx_queue *queue;
    FOR_EACH_QUEUE (queue) {
        for (int workers = 1; workers <= 3; workers++) {
            lfx_pool_config config = group_config(queue, workers, workers == 2 ? 1 : LFX_UNBOUNDED);
            pool = create(&config);
            memset(visits, 0, sizeof visits);
            assert_int_equal(grow_tree(visit), 0);
            for (int i = 0; i < LEAVES; i++)
                assert_int_equal(visits[i], 1);
            if (workers == 1)
                assert_in_range(lfx_pool_stats(pool).completed, 3, NODES / 10);
            end();
        }
    }
}

static void count_hook(lfx_task task, void *context)
{
    (void)task, (void)context;
    hooks++;
}

TEST(with_a_hook_or_unlimited_offers_every_child_is_a_task)
{
    lfx_pool_config config = lfx_single();
    config.group_offers = SIZE_MAX;
    pool = create(&config);
    assert_int_equal(grow_tree(NULL), 0);
    assert_int_equal(lfx_pool_stats(pool).completed, NODES - 1);
    end();

    config = lfx_single();
    config.before_task = count_hook;
    pool = create(&config);
    assert_int_equal(grow_tree(NULL), 0);
    assert_int_equal(hooks, NODES - 1);
    end();
}

static int fail_in_the_middle(int number)
{
    return number == MIDDLE_LEAF ? EDOM : 0;
}

static int stop_in_the_middle(int number)
{
    return number == MIDDLE_LEAF ? (int)lfx_shutdown_now(pool, NULL, NULL) : 0;
}

static lfx_group outermost;

static int cancel_in_the_middle(int number)
{
    if (number == MIDDLE_LEAF)
        lfx_group_cancel(&outermost);
    return 0;
}

static int grow_until_cancelled(void *unused)
{
    expect(grow_tree(cancel_in_the_middle) == ECANCELED);
    return unused != NULL;
}

/* One worker goes in order, so the count of leaves tells whether any started afterwards. */
TEST(no_child_starts_after_an_error_a_cancellation_or_a_stop)
{
    pool = default_pool(1);
    assert_int_equal(grow_tree(fail_in_the_middle), EDOM);
    assert_int_equal(leaves, MIDDLE_LEAF + 1);
    outermost = (lfx_group)LFX_GROUP_INIT(pool);
    assert_ok(lfx_group_run(&outermost, grow_until_cancelled, NULL));
    assert_int_equal(lfx_group_wait(&outermost), LFX_CANCELLED);
    assert_int_equal(leaves, MIDDLE_LEAF + 1);
    assert_int_equal(grow_tree(stop_in_the_middle), ECANCELED);
    assert_int_equal(leaves, MIDDLE_LEAF + 1);
    assert_int_equal(lfx_fork_join(pool, ternary_tree, NULL, 0, 1, NULL), LFX_REJECTED);
    assert_int_equal(lfx_fork_join(pool, NULL, NULL, 0, 1, NULL), LFX_INVALID);
    assert_int_equal(lfx_fork_join(NULL, ternary_tree, NULL, 0, 1, NULL), LFX_INVALID);
    assert_ok(lfx_fork_join(pool, ternary_tree, NULL, 0, 0, NULL));
    end();
}

static struct gate gate;
static atomic_bool shared;

static int note_if_shared(void *forker)
{
    if (!pthread_equal(pthread_self(), *(pthread_t *)forker))
        shared = true;
    sched_yield();
    return 0;
}

/* By now this worker is calling its children. The other one will take every offer. */
static int free_the_other_worker(int number)
{
    if (number != MIDDLE_LEAF)
        return 0;
    gate.open = true;
    if (lfx_pool_stats(pool).max_workers == 1)
        expect(lfx_set_max_workers(pool, 2) == LFX_OK && lfx_set_core_workers(pool, 2) == LFX_OK &&
               lfx_prestart(pool, 1, NULL) == LFX_OK);
    /* No one child is sure to be shared: older ones go first, and an offer may be taken back. */
    pthread_t self = pthread_self();
    for (int64_t give_up = lfx_now_ns() + PATIENCE; !shared && lfx_now_ns() < give_up;)
        lfx_fork_join(pool, note_if_shared, &self, 0, 2, NULL);
    return 0;
}

static int grow_and_share(void *unused)
{
    (void)unused;
    return grow_tree(free_the_other_worker);
}

TEST(a_worker_that_calls_its_children_shares_again_once_another_is_free)
{
    for (int workers = 1; workers <= 2; workers++) {
        pool = default_pool(workers);
        gate = (struct gate){0};
        shared = false;
        struct job blocker = {0};
        if (workers == 2)
            occupy(pool, &blocker, &gate);
        assert_ok(run_root(pool, grow_and_share, NULL));
        assert_true(shared);
        assert_int_equal(leaves, LEAVES);
        end();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_leaf_is_reached_once_on_every_queue),
        cmocka_unit_test(with_a_hook_or_unlimited_offers_every_child_is_a_task),
        cmocka_unit_test(no_child_starts_after_an_error_a_cancellation_or_a_stop),
        cmocka_unit_test(a_worker_that_calls_its_children_shares_again_once_another_is_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
