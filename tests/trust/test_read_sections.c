/* Nothing waits inside a read section, where it would hold up every grace period of the process. */
#include "directed.h"

#include <lfx/channel.h>
#include <urcu/urcu-bp.h>

enum { ITEMS = 3 };

static lfx_port taker;

static lfx_status take_one(lfx_pool *unused)
{
    (void)unused;
    lfx_item item;
    return lfx_port_poll(&taker, &item) ? LFX_OK : LFX_TIMEOUT;
}

static void offer_one(const lfx_port *port)
{
    stop_failing();
    REQUIRE(lfx_port_offer(port, (lfx_item){count_up, NULL}, 0) == LFX_OK);
    fail_calls(FAULT_ALLOCATION, 1, UINT64_MAX);
}

/* Taking the only item of `rcu` needs a new dummy node. */
TEST(without_memory_rcu_gives_up_every_item_and_holds_up_no_shutdown)
{
    resources before = resources_held();
    lfx_pool_config config = lfx_single();
    lfx_pool *unrelated = create_pool(&config);
    lfx_channel *channel;
    lfx_port giver;
    REQUIRE(lfx_channel_create(lfx_queue_find("rcu"), LFX_UNBOUNDED, NULL, &channel, NULL) ==
            LFX_OK);
    REQUIRE(lfx_channel_attach(channel, &giver) == LFX_OK);
    REQUIRE(lfx_channel_attach(channel, &taker) == LFX_OK);

    /* The first takes the spare, and with the reclaimer held the second finds none. */
    hold *reclaimer = hold_at("rcu.freeing");
    offer_one(&giver);
    REQUIRE(take_one(NULL) == LFX_OK);
    await_held(reclaimer);
    offer_one(&giver);

    urcu_bp_read_lock();
    REQUIRE(take_one(NULL) == LFX_TIMEOUT);
    urcu_bp_read_unlock();

    call poll, destruction;
    count_hits_at("rcu.awaiting_spare");
    begin_call(&poll, take_one, NULL);
    AWAIT(hits_counted() > 0);
    begin_call(&destruction, lfx_pool_destroy, unrelated);
    REQUIRE(end_call(&destruction) == LFX_OK && !has_returned(&poll));
    release(reclaimer);
    REQUIRE(end_call(&poll) == LFX_OK);

    /* No poll ever gets memory, and far fewer than a batch of nodes are retired. */
    for (int i = 0; i < ITEMS; i++) {
        offer_one(&giver);
        begin_call(&poll, take_one, NULL);
        REQUIRE(end_call(&poll) == LFX_OK);
    }
    stop_failing();
    REQUIRE(lfx_port_size(&giver) == 0);
    lfx_channel_detach(channel, &giver);
    lfx_channel_detach(channel, &taker);
    lfx_channel_destroy(channel);
    REQUIRE(holds_only(before));
}

static lfx_status await_in_a_read_section(lfx_pool *pool)
{
    urcu_bp_read_lock();
    lfx_status status = lfx_await_termination(pool, LFX_FOREVER);
    urcu_bp_read_unlock();
    return status;
}

TEST(awaiting_a_shutdown_that_would_wait_for_the_caller_is_refused)
{
    lfx_pool_config config = lfx_single();
    lfx_pool *pool = create_pool(&config);
    call wait;
    begin_call(&wait, await_in_a_read_section, pool);
    REQUIRE(end_call(&wait) == LFX_WOULD_DEADLOCK);
    REQUIRE(lfx_shutdown(pool) == LFX_OK && await_in_a_read_section(pool) == LFX_OK);
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
}

static lfx_status execute_in_a_read_section(lfx_pool *pool)
{
    urcu_bp_read_lock();
    lfx_status status = execute_one(pool);
    urcu_bp_read_unlock();
    return status;
}

TEST(shutdown_releases_a_submitter_that_is_blocked_in_a_read_section_of_its_own)
{
    outcome seen = {0};
    gate busy = {0};
    lfx_pool_config config = watched_config(lfx_queue_find("default"), 1, 1, &seen);
    config.policy = LFX_BLOCK;
    lfx_pool *pool = create_pool(&config);
    REQUIRE(lfx_execute(pool, wait_at_gate, &busy) == LFX_OK && execute_one(pool) == LFX_OK);
    call submission, shutdown;
    begin_call(&submission, execute_in_a_read_section, pool);
    AWAIT(lfx_pool_stats(pool).parks > 0);
    begin_call(&shutdown, lfx_shutdown, pool);
    REQUIRE(end_call(&submission) == LFX_REJECTED && end_call(&shutdown) == LFX_OK);
    busy.open = true;
    REQUIRE(lfx_pool_destroy(pool) == LFX_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_memory_rcu_gives_up_every_item_and_holds_up_no_shutdown),
        cmocka_unit_test(awaiting_a_shutdown_that_would_wait_for_the_caller_is_refused),
        cmocka_unit_test(
            shutdown_releases_a_submitter_that_is_blocked_in_a_read_section_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
