/* Blocked submitters take turns. */
#include "directed.h"
#include "sync/clock.h"
#include "sync/turnstile.h"

#include <semaphore.h>

static bool has_turn(lfx_place *place)
{
    return lfx_parker_delivered(lfx_parker_read(&place->parker));
}

static void join(lfx_turnstile *turnstile, lfx_place *place, lfx_share share, int64_t overdue)
{
    *place = (lfx_place){.share = share, .overdue = overdue};
    lfx_turnstile_join(turnstile, place);
}

static lfx_share ahead_by(const lfx_place *other, uint64_t lead)
{
    return (lfx_share){other->share.served + lead, other->share.period};
}

static void require_order(lfx_turnstile *turnstile, lfx_place *places, const char *order)
{
    for (; *order; order++) {
        for (const char *later = order; *later; later++)
            REQUIRE(has_turn(&places[*later - '0']) == (later == order));
        lfx_turnstile_leave(turnstile, &places[*order - '0']);
    }
    REQUIRE(lfx_turnstile_is_empty(turnstile));
}

TEST(the_turn_goes_to_the_least_served_and_among_equals_to_the_first)
{
    lfx_turnstile turnstile;
    lfx_turnstile_init(&turnstile);
    lfx_place places[6];
    join(&turnstile, &places[0], (lfx_share){0}, LFX_NEVER);
    const uint64_t leads[] = {0, 30, 10, 20, 10, 5};
    for (size_t i = 1; i < LENGTH(places); i++)
        join(&turnstile, &places[i], ahead_by(&places[0], leads[i]), LFX_NEVER);
    lfx_turnstile_leave(&turnstile, &places[5]); /* it gives up, and passes nothing on */
    require_order(&turnstile, places, "02431");

    /* The line has been empty since, so leads from before then no longer count. */
    for (size_t i = 0; i < LENGTH(places); i++)
        join(&turnstile, &places[i], ahead_by(&places[i], 1000 - 100 * i), LFX_NEVER);
    require_order(&turnstile, places, "012345");
    lfx_turnstile_destroy(&turnstile);
}

TEST(nobody_overtakes_a_thread_that_is_overdue_and_its_lead_is_forgiven)
{
    lfx_turnstile turnstile;
    lfx_turnstile_init(&turnstile);
    lfx_place places[3];
    join(&turnstile, &places[0], (lfx_share){0}, LFX_NEVER);
    join(&turnstile, &places[1], ahead_by(&places[0], 1000), 0);
    join(&turnstile, &places[2], ahead_by(&places[0], 1), LFX_NEVER);
    require_order(&turnstile, places, "012");
    REQUIRE(places[1].share.served == places[2].share.served);
    lfx_turnstile_destroy(&turnstile);
}

TEST(a_thread_that_has_fallen_behind_may_catch_up_but_not_without_limit)
{
    lfx_turnstile turnstile;
    lfx_turnstile_init(&turnstile);
    lfx_place places[5];
    join(&turnstile, &places[0], (lfx_share){0}, LFX_NEVER);
    join(&turnstile, &places[1], ahead_by(&places[0], 1000000), LFX_NEVER);
    lfx_turnstile_leave(&turnstile, &places[0]);
    join(&turnstile, &places[2], ahead_by(&places[0], 1000000), LFX_NEVER);
    join(&turnstile, &places[3], ahead_by(&places[0], 999990), LFX_NEVER);
    join(&turnstile, &places[4], ahead_by(&places[0], 0), LFX_NEVER);
    REQUIRE(places[4].share.served > 900000);
    require_order(&turnstile, places, "1432");
    lfx_turnstile_destroy(&turnstile);
}

enum { SUBMITTERS = 64, ROUNDS = 4 };

static struct {
    lfx_pool *pool;
    sem_t permits;
    atomic_int accepted[SUBMITTERS], total;
} crowd;

static void take_permit(void *unused)
{
    (void)unused;
    sem_wait(&crowd.permits);
}

static void *submit_until_shutdown(void *accepted)
{
    while (lfx_execute(crowd.pool, take_permit, NULL) == LFX_OK) {
        count_up(accepted);
        count_up(&crowd.total);
    }
    return NULL;
}

/* Room for one task at a time, made only once everyone is in line, so no scheduler has a say. */
static void check_equal_shares(const lfx_queue *queue, lfx_wait wait)
{
    lfx_pool_config config = config_on(queue, 1, 1);
    config.policy = LFX_BLOCK;
    config.wait = wait;
    memset(&crowd, 0, sizeof crowd);
    sem_init(&crowd.permits, 0, 0);
    crowd.pool = create_pool(&config);
    for (size_t i = 0; i <= config.capacity; i++)
        REQUIRE(lfx_execute(crowd.pool, take_permit, NULL) == LFX_OK);
    count_hits_at("turnstile.joined");
    pthread_t threads[SUBMITTERS];
    for (int i = 0; i < SUBMITTERS; i++)
        threads[i] = start_thread(submit_until_shutdown, &crowd.accepted[i]);
    for (int task = 0; task < ROUNDS * SUBMITTERS; task++) {
        AWAIT(hits_counted() == (uint64_t)(SUBMITTERS + task));
        sem_post(&crowd.permits);
    }
    AWAIT(crowd.total == ROUNDS * SUBMITTERS);
    REQUIRE(lfx_shutdown(crowd.pool) == LFX_OK);
    for (int i = 0; i < SUBMITTERS; i++) {
        join_thread(threads[i]);
        REQUIRE(crowd.accepted[i] == ROUNDS);
    }
    for (size_t i = 0; i <= config.capacity; i++)
        sem_post(&crowd.permits);
    REQUIRE(lfx_pool_destroy(crowd.pool) == LFX_OK);
    sem_destroy(&crowd.permits);
}

TEST(sixty_four_blocked_submitters_get_equal_shares)
{
    FOR_EACH_QUEUE (queue) {
        if (nearest_capacity(queue, 1) == LFX_UNBOUNDED)
            continue;
        check_equal_shares(queue, LFX_WAIT_ADAPTIVE);
        check_equal_shares(queue, LFX_WAIT_PARK);
    }
}

static lfx_pool *full_pool(outcome *seen, gate *busy, lfx_wait wait, const char *wait_options)
{
    lfx_pool_config config = watched_config(lfx_queue_find("default"), 1, 1, seen);
    config.policy = LFX_BLOCK;
    config.wait = wait;
    config.wait_options = wait_options;
    lfx_pool *pool = create_pool(&config);
    REQUIRE(lfx_execute(pool, wait_at_gate, busy) == LFX_OK && execute_one(pool) == LFX_OK);
    count_hits_at("turnstile.joined");
    return pool;
}

static lfx_status try_briefly(lfx_pool *pool)
{
    return lfx_try_execute(pool, count_up, &((outcome *)lfx_pool_context(pool))->ran, MILLISECOND);
}

/* If it did not wait for the delivery, that would write to a stack that is gone. */
TEST(a_submitter_whose_time_runs_out_as_its_turn_comes_passes_the_turn_on)
{
    outcome seen = {0};
    gate busy = {0};
    lfx_pool *pool = full_pool(&seen, &busy, LFX_WAIT_PARK, NULL);
    call first, second, third;
    hold *joined[2] = {hold_at("turnstile.joined")};
    begin_call(&first, try_briefly, pool);
    await_held(joined[0]);
    joined[1] = hold_at("turnstile.joined");
    begin_call(&second, try_briefly, pool);
    await_held(joined[1]);
    begin_call(&third, execute_one, pool);
    AWAIT(hits_counted() == 3);

    hold *passing = hold_at("turnstile.passing");
    release(joined[0]);
    await_held(passing);
    release(joined[1]);
    give_others_time();
    REQUIRE(!has_returned(&second));
    release(passing);
    REQUIRE(end_call(&first) == LFX_TIMEOUT && end_call(&second) == LFX_TIMEOUT);
    busy.open = true;
    REQUIRE(end_call(&third) == LFX_OK && lfx_pool_destroy(pool) == LFX_OK);
}

TEST(a_submitter_does_not_poll_ahead_of_one_that_is_in_line)
{
    outcome seen = {0};
    gate busy = {0};
    lfx_pool *pool = full_pool(&seen, &busy, LFX_WAIT_ADAPTIVE, "spin_ns=20000000");
    call first, second;
    begin_call(&first, execute_one, pool);
    AWAIT(lfx_pool_stats(pool).parks > 0);
    count_hits_at("execute.state_read");
    hold *joined = hold_at("turnstile.joined");
    begin_call(&second, execute_one, pool);
    await_held(joined);
    REQUIRE(hits_counted() == 1);
    release(joined);
    busy.open = true;
    REQUIRE(end_call(&first) == LFX_OK && end_call(&second) == LFX_OK);
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
}

TEST(a_submitter_that_starts_a_worker_in_its_turn_holds_up_nobody)
{
    outcome seen = {0};
    gate busy = {0};
    lfx_pool *pool = full_pool(&seen, &busy, LFX_WAIT_PARK, NULL);
    call first, second;
    begin_call(&first, execute_one, pool);
    AWAIT(hits_counted() == 1);
    begin_call(&second, execute_one, pool);
    AWAIT(hits_counted() == 2);
    hold *starting = hold_at("start.reserved");
    REQUIRE(lfx_set_max_workers(pool, 2) == LFX_OK);
    await_held(starting);
    busy.open = true;
    REQUIRE(end_call(&second) == LFX_OK);
    release(starting);
    REQUIRE(end_call(&first) == LFX_OK && lfx_pool_destroy(pool) == LFX_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_turn_goes_to_the_least_served_and_among_equals_to_the_first),
        cmocka_unit_test(nobody_overtakes_a_thread_that_is_overdue_and_its_lead_is_forgiven),
        cmocka_unit_test(a_thread_that_has_fallen_behind_may_catch_up_but_not_without_limit),
        cmocka_unit_test(sixty_four_blocked_submitters_get_equal_shares),
        cmocka_unit_test(a_submitter_whose_time_runs_out_as_its_turn_comes_passes_the_turn_on),
        cmocka_unit_test(a_submitter_does_not_poll_ahead_of_one_that_is_in_line),
        cmocka_unit_test(a_submitter_that_starts_a_worker_in_its_turn_holds_up_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
