/* Task groups: that they finish on every queue, and what becomes of each child. */
#include "group_support.h"

#include <errno.h>

static lfx_pool *pool;
static struct gate gate;
static struct job jobs[600]; /* more than a thread's first slots */

static void begin(lfx_pool *made)
{
    pool = made;
    gate = (struct gate){0};
    memset(jobs, 0, sizeof jobs);
}

static void end(void)
{
    gate.open = true;
    assert_ok(lfx_pool_destroy(pool));
    assert_expectations();
}

static void add_jobs(lfx_group *group, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        expect(lfx_group_run(group, child_job, &jobs[i]) == LFX_OK);
}

static void assert_fates(size_t first, size_t end, int runs, int drops)
{
    for (size_t i = first; i < end; i++)
        if (jobs[i].runs != runs || jobs[i].drops != drops || jobs[i].returns)
            fail_msg("job %zu ran %d times, with %d drops", i, jobs[i].runs, jobs[i].drops);
}

static void assert_fib(long n)
{
    struct fib root = {.pool = pool, .n = n};
    assert_ok(run_root(pool, fib, &root));
    assert_int_equal(root.result, plain_fib(n));
}

TEST(a_recursion_finishes_on_every_queue_even_with_one_worker_or_one_slot)
{
    const lfx_queue *queue;
    FOR_EACH_QUEUE (queue) {
        for (int shape = 0; shape < 6; shape++) {
            lfx_pool_config config =
                group_config(queue, 1 + shape % 3, shape < 3 ? 1 : LFX_UNBOUNDED);
            config.wait = shape % 2 ? LFX_WAIT_PARK : LFX_WAIT_ADAPTIVE;
            begin(create(&config));
            assert_fib(17);
            lfx_stats stats = lfx_pool_stats(pool);
            assert_int_equal(stats.completed, 2 * plain_fib(18) - 1); /* each call of fib, once */
            assert_int_equal(stats.rejected, 0);
            end();
        }
    }
}

static int fill_queue_then_recurse(void *root)
{
    size_t queued = 0;
    while (lfx_execute(pool, run_job, &jobs[queued]) == LFX_OK)
        queued++;
    expect(queued == 4);
    return fib(root);
}

TEST(a_recursion_finishes_while_the_queue_stays_full)
{
    lfx_pool_config config = group_config(lfx_queue_find("default"), 2, 4);
    begin(create(&config));
    occupy(pool, &jobs[100], &gate);
    struct fib root = {.pool = pool, .n = 18};
    assert_ok(run_root(pool, fill_queue_then_recurse, &root));
    assert_int_equal(root.result, plain_fib(18));
    assert_int_equal(lfx_pool_stats(pool).rejected, 1);
    end();
    assert_fates(0, 4, 1, 0);
}

TEST(another_thread_waits_for_room_and_runs_no_child_itself)
{
    const lfx_queue *queue;
    FOR_EACH_QUEUE (queue) {
        lfx_pool_config config = group_config(queue, 2, 2);
        begin(create(&config));
        lfx_group group = LFX_GROUP_INIT(pool);
        for (size_t half = 0; half < 2; half++) { /* a group that succeeded is used again */
            add_jobs(&group, half * 20, half * 20 + 20);
            assert_ok(lfx_group_wait(&group));
        }
        assert_fates(0, 40, 1, 0);
        for (size_t i = 0; i < 40; i++)
            assert_false(pthread_equal(jobs[i].thread, pthread_self()));
        end();
    }
}

enum { MEETING = 5 };

static int meet(void *unused)
{
    gate.arrived++;
    await_count(&gate.arrived, MEETING);
    return unused != NULL;
}

static int fork_meeting(void *job)
{
    (void)job; /* a keyed pool finds its key there */
    lfx_group group = LFX_GROUP_INIT(pool);
    for (int i = 0; i < MEETING; i++)
        lfx_group_run(&group, meet, NULL);
    return lfx_group_wait(&group);
}

TEST(a_workers_children_reach_every_other_worker)
{
    const lfx_queue *queue;
    FOR_EACH_QUEUE (queue) {
        for (int prestarted = 0; prestarted < 2; prestarted++) {
            lfx_pool_config config = group_config(queue, MEETING, LFX_UNBOUNDED);
            begin(create(&config));
            if (prestarted) {
                assert_ok(lfx_prestart(pool, MEETING, NULL));
                assert_eventually(all_waiting(pool, MEETING));
            }
            assert_ok(run_root(pool, fork_meeting, jobs));
            end();
        }
    }
}

static int wait_for_stolen_child(void *unused)
{
    (void)unused;
    lfx_group group = LFX_GROUP_INIT(pool);
    jobs[0].gate = &gate;
    add_jobs(&group, 0, 1);
    await_count(&gate.arrived, 1);
    jobs[1].thread = pthread_self();
    return lfx_group_wait(&group);
}

TEST(a_worker_that_waits_runs_other_tasks)
{
    const lfx_queue *queue;
    FOR_EACH_QUEUE (queue) {
        lfx_pool_config config = group_config(queue, 2, LFX_UNBOUNDED);
        config.policy = LFX_BLOCK;
        config.wait = LFX_WAIT_PARK;
        begin(create(&config));
        lfx_group group = LFX_GROUP_INIT(pool);
        assert_ok(lfx_group_run(&group, wait_for_stolen_child, &jobs[3]));
        assert_eventually(gate.arrived == 1);
        assert_ok(lfx_execute(pool, run_job, &jobs[2]));
        assert_eventually(jobs[2].runs == 1);
        assert_int_equal(lfx_group_wait_for(&group, MILLISECOND), LFX_TIMEOUT);
        gate.open = true;
        assert_ok(lfx_group_wait(&group));
        assert_true(pthread_equal(jobs[2].thread, jobs[1].thread));
        end();
    }
}

static int fail_with(void *error)
{
    return *(int *)error;
}

static int fork_failure(void *unused)
{
    (void)unused;
    lfx_group group = LFX_GROUP_INIT(pool);
    add_jobs(&group, 0, 10);
    lfx_group_run(&group, fail_with, &(int){EIO});
    lfx_group_run(&group, fail_with, &(int){-EPERM});
    add_jobs(&group, 10, 20);
    expect(lfx_group_wait(&group) == LFX_FAILED);
    add_jobs(&group, 20, 21);
    expect(lfx_group_wait(&group) == LFX_FAILED);
    return lfx_group_error(&group);
}

TEST(the_first_error_is_kept_and_cancels_the_children_that_have_not_started)
{
    begin(default_pool(1));
    lfx_group group = LFX_GROUP_INIT(pool);
    assert_ok(lfx_group_run(&group, fork_failure, NULL));
    assert_int_equal(lfx_group_wait(&group), LFX_FAILED);
    lfx_group_cancel(&group);
    assert_int_equal(lfx_group_wait(&group), LFX_FAILED);
    assert_int_equal(lfx_group_error(&group), -EPERM); /* the newest goes first */
    assert_fates(0, 10, 0, 1);
    assert_fates(10, 20, 1, 0);
    assert_fates(20, 21, 0, 1);
    end();
}

static void *cancel_once_asleep(void *group)
{
    lfx_sleep(2 * MILLISECOND); /* either order must work; this makes the harder one likely */
    lfx_group_cancel(group);
    return NULL;
}

TEST(a_cancelled_group_does_not_wait_for_the_queue_to_reach_its_children)
{
    begin(default_pool(1));
    struct job blocker = {0};
    occupy(pool, &blocker, &gate);
    lfx_group group = LFX_GROUP_INIT(pool), other = LFX_GROUP_INIT(pool);
    add_jobs(&group, 0, 290);
    add_jobs(&other, 590, 600);
    add_jobs(&group, 290, 580);
    assert_false(lfx_group_cancelled(&group));
    pthread_t canceller = start_thread(cancel_once_asleep, &group);
    assert_int_equal(lfx_group_wait(&group), LFX_CANCELLED);
    pthread_join(canceller, NULL);
    assert_true(lfx_group_cancelled(&group));
    assert_int_equal(lfx_group_error(&group), 0);
    add_jobs(&group, 580, 590);
    assert_fates(0, 590, 0, 1);
    gate.open = true;
    assert_ok(lfx_group_wait(&other));
    end();
    assert_fates(0, 590, 0, 1);
    assert_fates(590, 600, 1, 0);
}

struct nest {
    int depth;
    lfx_status innermost;
};

/* The innermost level holds ten jobs while it waits at the gate. */
static int nest(void *arg)
{
    struct nest *self = arg;
    lfx_group group = LFX_GROUP_INIT(pool);
    if (self->depth-- > 0) {
        lfx_group_run(&group, nest, self);
        lfx_group_wait(&group);
        return 0;
    }
    add_jobs(&group, 0, 10);
    wait_at(&gate);
    add_jobs(&group, 10, 20);
    self->innermost = lfx_group_wait(&group);
    return 0;
}

enum interference { CANCEL, CANCEL_ANOTHER, SHUTDOWN, SHUTDOWN_NOW };

static lfx_status innermost_after(enum interference interference)
{
    begin(default_pool(1));
    struct nest levels = {.depth = 5};
    lfx_group group = LFX_GROUP_INIT(pool), another = LFX_GROUP_INIT(pool);
    assert_ok(lfx_group_run(&group, nest, &levels));
    assert_eventually(gate.arrived == 1);
    if (interference == SHUTDOWN)
        assert_ok(lfx_shutdown(pool));
    else if (interference == SHUTDOWN_NOW)
        assert_ok(lfx_shutdown_now(pool, count_return, NULL));
    else
        lfx_group_cancel(interference == CANCEL ? &group : &another);
    end();
    /* The pool is gone, and its only child did run. */
    assert_int_equal(lfx_group_wait(&group), interference == CANCEL ? LFX_CANCELLED : LFX_OK);
    assert_fates(0, 20, levels.innermost == LFX_OK, levels.innermost != LFX_OK);
    return levels.innermost;
}

TEST(cancelling_and_stopping_reach_nested_groups_and_no_others)
{
    assert_int_equal(innermost_after(CANCEL), LFX_CANCELLED);
    assert_int_equal(innermost_after(SHUTDOWN_NOW), LFX_CANCELLED);
    assert_ok(innermost_after(CANCEL_ANOTHER));
    assert_ok(innermost_after(SHUTDOWN));
}

TEST(shutdown_now_drops_queued_children_and_later_ones_are_rejected)
{
    begin(default_pool(1));
    occupy(pool, &jobs[100], &gate);
    lfx_group group = LFX_GROUP_INIT(pool), late = LFX_GROUP_INIT(pool);
    add_jobs(&group, 0, 5);
    assert_ok(lfx_execute(pool, run_job, &jobs[6]));
    assert_ok(lfx_shutdown_now(pool, count_return, NULL));
    assert_int_equal(lfx_group_wait(&group), LFX_CANCELLED);
    assert_int_equal(lfx_group_run(&late, child_job, &jobs[5]), LFX_REJECTED);
    assert_int_equal(lfx_group_wait(&late), LFX_REJECTED);
    end();
    assert_fates(0, 5, 0, 1);
    assert_fates(5, 6, 0, 0);
    assert_int_equal(jobs[6].returns, 1);
}

TEST(a_child_that_the_policy_evicts_cancels_its_group)
{
    lfx_pool_config config = group_config(lfx_queue_find("default"), 1, 2);
    config.policy = LFX_DISCARD_OLDEST;
    begin(create(&config));
    occupy(pool, &jobs[100], &gate);
    lfx_group group = LFX_GROUP_INIT(pool);
    add_jobs(&group, 0, 2);
    assert_ok(lfx_execute(pool, run_job, &jobs[2]));
    assert_int_equal(lfx_group_wait(&group), LFX_CANCELLED);
    assert_ok(lfx_execute(pool, run_job, &jobs[3])); /* evicts an item whose child is gone */
    end();
    assert_fates(0, 2, 0, 1);
    assert_fates(2, 4, 1, 0);
}

TEST(another_threads_children_have_their_keys)
{
    lfx_pool_config config = group_config(lfx_queue_find("delay"), 1, LFX_UNBOUNDED);
    begin(create(&config));
    assert_ok(lfx_prestart(pool, 1, NULL));
    lfx_group group = LFX_GROUP_INIT(pool);
    jobs[0].key = lfx_now_ns() + 5 * MILLISECOND;
    add_jobs(&group, 0, 1);
    assert_ok(lfx_group_wait(&group));
    assert_true(jobs[0].started_ns >= jobs[0].key);
    jobs[1].key = lfx_now_ns() + HOUR;
    add_jobs(&group, 1, 2);
    end();
    assert_int_equal(lfx_group_wait(&group), LFX_CANCELLED);
    assert_fates(1, 2, 0, 1);
}

static int end_thread(void *unused)
{
    (void)unused;
    pthread_exit(NULL);
}

static int fork_death(void *levels)
{
    int level = --*(int *)levels;
    lfx_group group = LFX_GROUP_INIT(pool);
    add_jobs(&group, (size_t)level * 3, (size_t)level * 3 + 3);
    lfx_group_run(&group, level ? fork_death : end_thread, levels);
    lfx_group_wait(&group);
    return lfx_group_error(&group);
}

TEST(a_child_that_ends_its_thread_fails_every_group_above_it)
{
    for (int round = 0; round < 30; round++) {
        begin(default_pool(1 + round % 3));
        lfx_group group = LFX_GROUP_INIT(pool);
        assert_ok(lfx_group_run(&group, fork_death, &(int){4}));
        assert_int_equal(lfx_group_wait(&group), LFX_FAILED);
        assert_int_equal(lfx_group_error(&group), LFX_ERROR_THREAD_DIED);
        for (size_t i = 0; i < 12; i++)
            assert_int_equal(jobs[i].runs + jobs[i].drops, 1);
        assert_fib(10);
        end();
    }
}

static atomic_int befores, afters;

static void before(lfx_task task, void *context)
{
    (void)context;
    expect(task.fn == (lfx_fn)(void (*)(void))fib && ((struct fib *)task.arg)->result == 0);
    befores++;
}

static void after(lfx_task task, bool died, void *context)
{
    (void)context;
    const struct fib *done = task.arg;
    expect(!died && done->result == plain_fib(done->n));
    afters++;
}

TEST(hooks_surround_each_child_and_nothing_else)
{
    lfx_pool_config config = group_config(lfx_queue_find("default"), 3, LFX_UNBOUNDED);
    config.before_task = before;
    config.after_task = after;
    begin(create(&config));
    assert_fib(15);
    end();
    assert_int_equal(befores, 2 * plain_fib(16) - 1);
    assert_int_equal(afters, befores);
}

static int interleave_groups(void *unused)
{
    (void)unused;
    lfx_group first = LFX_GROUP_INIT(pool), second = LFX_GROUP_INIT(pool);
    add_jobs(&first, 0, 3);
    add_jobs(&second, 3, 6);
    expect(lfx_group_wait(&first) == LFX_OK && jobs[0].runs == 1);
    add_jobs(&second, 6, 7); /* below where its first child was */
    expect(lfx_group_wait(&second) == LFX_OK && jobs[6].runs == 1);
    return 0;
}

TEST(a_task_may_wait_for_its_groups_in_any_order)
{
    for (int workers = 1; workers <= 2; workers++) {
        begin(default_pool(workers));
        assert_ok(run_root(pool, interleave_groups, NULL));
        assert_fates(0, 7, 1, 0);
        end();
    }
}

static int wait_for(void *group)
{
    expect(lfx_group_wait(group) == LFX_INVALID);
    return 0;
}

static int fork_a_wait_for_itself(void *unused)
{
    (void)unused;
    lfx_group group = LFX_GROUP_INIT(pool);
    lfx_group_run(&group, wait_for, &group);
    return lfx_group_wait(&group);
}

static void add_from_unrelated_task(void *group)
{
    expect(lfx_group_run(group, child_job, &jobs[1]) == LFX_INVALID);
    gate.arrived++;
}

TEST(mistakes_are_statuses)
{
    begin(default_pool(1));
    lfx_group empty = LFX_GROUP_INIT(pool), no_pool = LFX_GROUP_INIT(NULL);
    assert_ok(lfx_group_wait(&empty));
    assert_int_equal(lfx_group_wait_for(&empty, -1), LFX_INVALID);
    assert_int_equal(lfx_group_run(&empty, NULL, NULL), LFX_INVALID);
    assert_int_equal(lfx_group_wait(&empty), LFX_INVALID);
    assert_int_equal(lfx_group_run(&no_pool, child_job, jobs), LFX_INVALID);
    assert_int_equal(lfx_group_wait(&no_pool), LFX_INVALID);
    assert_int_equal(lfx_group_run(NULL, child_job, jobs), LFX_INVALID);
    assert_int_equal(lfx_group_wait(NULL), LFX_INVALID);
    lfx_group_cancel(NULL);
    assert_ok(run_root(pool, fork_a_wait_for_itself, NULL));

    lfx_group group = LFX_GROUP_INIT(pool);
    assert_ok(lfx_group_run(&group, wait_for, &group));
    assert_ok(lfx_execute(pool, add_from_unrelated_task, &group));
    assert_eventually(gate.arrived == 1);
    assert_int_equal(lfx_group_wait(&group), LFX_INVALID);
    end();
    assert_fates(0, 2, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recursion_finishes_on_every_queue_even_with_one_worker_or_one_slot),
        cmocka_unit_test(a_recursion_finishes_while_the_queue_stays_full),
        cmocka_unit_test(another_thread_waits_for_room_and_runs_no_child_itself),
        cmocka_unit_test(a_workers_children_reach_every_other_worker),
        cmocka_unit_test(a_worker_that_waits_runs_other_tasks),
        cmocka_unit_test(the_first_error_is_kept_and_cancels_the_children_that_have_not_started),
        cmocka_unit_test(a_cancelled_group_does_not_wait_for_the_queue_to_reach_its_children),
        cmocka_unit_test(cancelling_and_stopping_reach_nested_groups_and_no_others),
        cmocka_unit_test(shutdown_now_drops_queued_children_and_later_ones_are_rejected),
        cmocka_unit_test(a_child_that_the_policy_evicts_cancels_its_group),
        cmocka_unit_test(another_threads_children_have_their_keys),
        cmocka_unit_test(a_child_that_ends_its_thread_fails_every_group_above_it),
        cmocka_unit_test(hooks_surround_each_child_and_nothing_else),
        cmocka_unit_test(a_task_may_wait_for_its_groups_in_any_order),
        cmocka_unit_test(mistakes_are_statuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
