/* After fork, the parent's pools go on, and the child may make pools of its own. */
#include "leases.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <urcu/urcu-bp.h>

static void use_a_new_pool(const lfx_queue *queue)
{
    outcome seen = {0};
    lfx_pool_config config = watched_config(queue, 2, 4, &seen);
    config.policy = LFX_BLOCK;
    lfx_pool *pool = create_pool(&config);
    for (int i = 0; i < 20; i++)
        REQUIRE(execute_one(pool) == LFX_OK);
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
    REQUIRE(seen.ran == 20);
}

static void run_child(void (*body)(const lfx_queue *queue), const lfx_queue *queue)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        body(queue);
        _exit(0);
    }
    int status = -1;
    AWAIT(waitpid(child, &status, WNOHANG) == child);
    REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

TEST(a_child_of_a_process_whose_pools_are_destroyed_needs_no_hooks)
{
    FOR_EACH_QUEUE (queue) {
        use_a_new_pool(queue);
        run_child(use_a_new_pool, queue);
    }
}

/* The worker's sleep closes the gate, and the second submitter revokes the first one's lease. */
static void use_leases(const lfx_queue *queue)
{
    enum { STREAM = 500 };
    outcome seen = {0};
    gate busy = {0};
    lfx_pool_config config = watched_config(queue, 1, LFX_UNBOUNDED, &seen);
    config.queue_options = EAGER;
    lfx_pool *pool = create_pool(&config);
    REQUIRE(lfx_execute(pool, wait_at_gate, &busy) == LFX_OK);
    for (int i = 0; i < STREAM; i++)
        REQUIRE(execute_one(pool) == LFX_OK);
    call second;
    begin_call(&second, execute_one, pool);
    REQUIRE(end_call(&second) == LFX_OK);
    busy.open = true;
    AWAIT(lfx_pool_stats(pool).parks > 0);
    lfx_counters counters;
    REQUIRE(lfx_pool_read_counters(pool, &counters) == LFX_OK);
    REQUIRE(counter_named(queue, counters.queue, "revocations") > 0);
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK && seen.ran == STREAM + 1);
}

TEST(a_child_takes_and_revokes_leases_as_its_parent_does)
{
    skip_without_leases();
    use_leases(lfx_queue_find("default"));
    run_child(use_leases, lfx_queue_find("default"));
}

/* The first point is inside a read section, and the second inside lfx's one global lock. */
TEST(with_liburcus_hooks_a_fork_may_come_in_the_middle_of_a_submission)
{
    static const char *const points[] = {"execute.state_read", "caller.registering"};
    /* For the rest of the process, so this test comes last. */
    pthread_atfork(urcu_bp_before_fork, urcu_bp_after_fork_parent, urcu_bp_after_fork_child);
    FOR_EACH_QUEUE (queue) {
        for (size_t i = 0; i < LENGTH(points); i++) {
            outcome seen = {0};
            lfx_pool_config config = watched_config(queue, 1, 4, &seen);
            config.policy = LFX_BLOCK;
            lfx_pool *pool = create_pool(&config);
            REQUIRE(execute_one(pool) == LFX_OK);
            hold *inside = hold_at(points[i]);
            call submission;
            begin_call(&submission, execute_one, pool);
            await_held(inside);

            run_child(use_a_new_pool, queue);

            release(inside);
            REQUIRE(end_call(&submission) == LFX_OK && execute_one(pool) == LFX_OK);
            REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
            REQUIRE(seen.ran == 3);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_of_a_process_whose_pools_are_destroyed_needs_no_hooks),
        cmocka_unit_test(a_child_takes_and_revokes_leases_as_its_parent_does),
        cmocka_unit_test(with_liburcus_hooks_a_fork_may_come_in_the_middle_of_a_submission),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
