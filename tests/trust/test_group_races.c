/* The races of task groups, each forced with a pause point. */
#include "directed.h"

#include <lfx/group.h>
#include <sys/mman.h>

typedef struct child {
    atomic_int runs;
    bool ran_on_owner;
    gate *stays_at; /* may be NULL */
} child;

/* A pool, and a task or thread that owns a group in it. */
typedef struct scene {
    outcome seen; /* first: it is the pool's context */
    lfx_pool *pool;
    gate rival; /* keeps the other worker from the queue */
    gate owner; /* where the owner stays before its wait */
    lfx_group *group;
    child first, second;
    lfx_status status;
    atomic_bool waited;
} scene;

static _Thread_local bool is_owner;

static int run_child(void *arg)
{
    child *self = arg;
    self->ran_on_owner = is_owner;
    count_up(&self->runs);
    if (self->stays_at)
        wait_at_gate(self->stays_at);
    return 0;
}

/* The group has a page of its own, so that a late use of it can be made to crash. */
static void begin_scene(scene *at, const lfx_queue *queue, int workers, size_t help_bytes)
{
    *at = (scene){0};
    lfx_pool_config config = watched_config(queue, workers, 8, &at->seen);
    config.group_help_bytes = help_bytes;
    at->pool = create_pool(&config);
    at->group =
        mmap(NULL, sizeof(lfx_group), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(at->group != MAP_FAILED);
    *at->group = (lfx_group)LFX_GROUP_INIT(at->pool);
}

static void end_scene(scene *at)
{
    at->rival.open = true;
    REQUIRE(lfx_pool_destroy(at->pool) == LFX_OK);
    REQUIRE(munmap(at->group, sizeof(lfx_group)) == 0);
}

static void add(scene *at, child *added)
{
    is_owner = true;
    REQUIRE(lfx_group_run(at->group, run_child, added) == LFX_OK);
}

static void report(scene *at, lfx_status status)
{
    at->status = status;
    at->waited = true;
}

static lfx_status status_of_wait(scene *at)
{
    AWAIT(at->waited);
    return at->status;
}

static void own_one_child(void *arg)
{
    scene *at = arg;
    add(at, &at->first);
    wait_at_gate(&at->owner);
    report(at, lfx_group_wait(at->group));
}

/* The second child gets the slot of the first, whose item is still in the queue. */
static void own_two_in_turn(void *arg)
{
    scene *at = arg;
    add(at, &at->first);
    wait_at_gate(&at->owner);
    REQUIRE(lfx_group_wait(at->group) == LFX_OK);
    add(at, &at->second);
    count_up(&at->owner.arrived);
    AWAIT(at->second.runs > 0);
    report(at, lfx_group_wait(at->group));
}

static void start_owner(scene *at, lfx_fn owner)
{
    REQUIRE(lfx_execute(at->pool, owner, at) == LFX_OK);
    AWAIT(at->owner.arrived == 1);
}

/* Leaves the first child queued, which a handoff cannot, and both workers at their gates. */
static void begin_with_an_offer(scene *at, const lfx_queue *queue, lfx_fn owner)
{
    begin_scene(at, queue, 2, 0);
    REQUIRE(lfx_execute(at->pool, wait_at_gate, &at->rival) == LFX_OK);
    start_owner(at, owner);
    REQUIRE(at->first.runs == 0);
}

static hold *open_and_hold(gate *opened, const char *point)
{
    hold *held = hold_at(point);
    opened->open = true;
    await_held(held);
    return held;
}

TEST(a_claim_may_overtake_a_take_back)
{
    FOR_EACH_QUEUE (queue) {
        if (is_handoff(queue))
            continue;
        scene at;
        begin_with_an_offer(&at, queue, own_one_child);
        hold *taking_back = open_and_hold(&at.owner, "group.taking_back");
        at.rival.open = true;
        AWAIT(at.first.runs == 1);
        release(taking_back);
        REQUIRE(status_of_wait(&at) == LFX_OK);
        end_scene(&at);
        REQUIRE(at.first.runs == 1 && !at.first.ran_on_owner && at.seen.dropped == 0);
    }
}

TEST(a_wait_does_not_need_the_worker_that_has_polled_its_child)
{
    FOR_EACH_QUEUE (queue) {
        if (is_handoff(queue))
            continue;
        scene at;
        begin_with_an_offer(&at, queue, own_one_child);
        hold *claiming = open_and_hold(&at.rival, "group.claiming");
        at.owner.open = true;
        REQUIRE(status_of_wait(&at) == LFX_OK);
        REQUIRE(mprotect(at.group, sizeof(lfx_group), PROT_NONE) == 0);
        release(claiming);
        end_scene(&at);
        REQUIRE(at.first.runs == 1 && at.first.ran_on_owner && at.seen.dropped == 0);
    }
}

TEST(a_child_is_offered_anew_if_its_slot_is_claimed_during_the_refill)
{
    FOR_EACH_QUEUE (queue) {
        if (is_handoff(queue))
            continue;
        scene at;
        begin_with_an_offer(&at, queue, own_two_in_turn);
        hold *refilling = open_and_hold(&at.owner, "group.refilling");
        release(open_and_hold(&at.rival, "group.claiming"));
        AWAIT(lfx_pool_stats(at.pool).waiting == 1);
        REQUIRE(at.second.runs == 0);
        release(refilling);
        REQUIRE(status_of_wait(&at) == LFX_OK);
        end_scene(&at);
        REQUIRE(at.first.runs == 1 && at.second.runs == 1 && !at.second.ran_on_owner);
    }
}

TEST(a_claim_that_is_overtaken_by_a_refill_gets_the_new_child)
{
    FOR_EACH_QUEUE (queue) {
        if (is_handoff(queue))
            continue;
        scene at;
        begin_with_an_offer(&at, queue, own_two_in_turn);
        hold *claiming = open_and_hold(&at.rival, "group.claiming");
        at.owner.open = true;
        AWAIT(at.owner.arrived == 2);
        REQUIRE(lfx_pool_stats(at.pool).queued == 0);
        release(claiming);
        REQUIRE(status_of_wait(&at) == LFX_OK);
        end_scene(&at);
        REQUIRE(at.first.runs == 1 && at.second.runs == 1 && !at.second.ran_on_owner);
    }
}

static void *own_from_outside(void *arg)
{
    own_one_child(arg);
    return NULL;
}

/* Each sleeps in its own way. */
typedef enum owner_kind { HELPING_WORKER, CONFINED_WORKER, OTHER_THREAD, OWNER_KINDS } owner_kind;

static void end_as_owner_goes_to_sleep(const lfx_queue *queue, owner_kind kind)
{
    scene at;
    begin_scene(&at, queue, 2, kind == CONFINED_WORKER);
    at.first.stays_at = &at.rival;
    pthread_t other = {0};
    if (kind == OTHER_THREAD)
        other = start_thread(own_from_outside, &at);
    else
        start_owner(&at, own_one_child);
    AWAIT(at.rival.arrived == 1);
    hold *sleeping = open_and_hold(&at.owner, "group.sleeping");
    release(open_and_hold(&at.rival, "group.child_ended"));
    release(sleeping);
    REQUIRE(status_of_wait(&at) == LFX_OK);
    if (kind == OTHER_THREAD)
        join_thread(other);
    end_scene(&at);
}

TEST(the_last_child_may_end_as_its_owner_goes_to_sleep)
{
    FOR_EACH_QUEUE (queue)
        for (owner_kind kind = 0; kind < OWNER_KINDS; kind++)
            end_as_owner_goes_to_sleep(queue, kind);
}

/* The timeouts let it see the end without the last child's wake. */
static void own_impatiently(void *arg)
{
    scene *at = arg;
    add(at, &at->first);
    wait_at_gate(&at->owner);
    lfx_status status;
    while ((status = lfx_group_wait_for(at->group, MILLISECOND)) == LFX_TIMEOUT)
        continue;
    report(at, status);
}

TEST(a_group_may_be_gone_before_its_last_child_wakes_the_owner)
{
    FOR_EACH_QUEUE (queue) {
        scene at;
        begin_scene(&at, queue, 2, 0);
        at.first.stays_at = &at.rival;
        start_owner(&at, own_impatiently);
        AWAIT(at.rival.arrived == 1);
        release(open_and_hold(&at.owner, "group.sleeping"));
        hold *ended = open_and_hold(&at.rival, "group.child_ended");
        REQUIRE(status_of_wait(&at) == LFX_OK);
        REQUIRE(mprotect(at.group, sizeof(lfx_group), PROT_NONE) == 0);
        release(ended);
        end_scene(&at);
    }
}

TEST(a_drain_may_overtake_a_take_back)
{
    FOR_EACH_QUEUE (queue) {
        if (is_handoff(queue))
            continue;
        scene at;
        begin_with_an_offer(&at, queue, own_one_child);
        hold *taking_back = open_and_hold(&at.owner, "group.taking_back");
        REQUIRE(shutdown_now(at.pool) == LFX_OK && at.seen.dropped == 1);
        release(taking_back);
        REQUIRE(status_of_wait(&at) == LFX_CANCELLED);
        end_scene(&at);
        REQUIRE(at.first.runs == 0 && at.seen.dropped == 1);
    }
}

TEST(a_take_back_may_overtake_a_drain)
{
    FOR_EACH_QUEUE (queue) {
        if (is_handoff(queue))
            continue;
        scene at;
        begin_with_an_offer(&at, queue, own_one_child);
        hold *claiming = hold_at("group.claiming");
        call stopping;
        begin_call(&stopping, shutdown_now, at.pool);
        await_held(claiming);
        at.owner.open = true;
        REQUIRE(status_of_wait(&at) == LFX_CANCELLED && at.seen.dropped == 1);
        REQUIRE(mprotect(at.group, sizeof(lfx_group), PROT_NONE) == 0);
        release(claiming);
        REQUIRE(end_call(&stopping) == LFX_OK);
        end_scene(&at);
        REQUIRE(at.first.runs == 0 && at.seen.dropped == 1);
    }
}

/* With a child in reserve, the pool's only worker calls further ones as plain functions. */
static int fork_twice(void *arg)
{
    scene *at = arg;
    lfx_group reserve = LFX_GROUP_INIT(at->pool);
    lfx_group_run(&reserve, run_child, &at->second);
    wait_at_gate(&at->owner);
    lfx_fork_join(at->pool, run_child, &at->first, 0, 1, NULL);
    report(at, lfx_fork_join(at->pool, run_child, &at->second, 0, 1, NULL));
    lfx_group_wait(&reserve);
    return 0;
}

TEST(a_cancellation_reaches_a_worker_that_is_taking_its_permit)
{
    scene at;
    begin_scene(&at, lfx_queue_find("default"), 1, 0);
    REQUIRE(lfx_group_run(at.group, fork_twice, &at) == LFX_OK);
    hold *permitting = open_and_hold(&at.owner, "group.permitting");
    lfx_group_cancel(at.group);
    release(permitting);
    REQUIRE(lfx_group_wait(at.group) == LFX_CANCELLED && at.status == LFX_CANCELLED);
    end_scene(&at);
    REQUIRE(at.second.runs == 0);
}

static lfx_status cancel_the_group(lfx_pool *pool)
{
    lfx_group_cancel(((scene *)lfx_pool_context(pool))->group);
    return LFX_OK;
}

/* `learn` is how a second thread comes to know that the group is cancelled. */
static void overtake_a_cancellation(void (*learn)(lfx_group *group))
{
    scene at;
    begin_scene(&at, lfx_queue_find("default"), 1, 0);
    start_owner(&at, own_one_child);
    REQUIRE(!lfx_group_cancelled(at.group)); /* so the owner need not look at it again */
    hold *failing = hold_at("group.failing");
    call cancelling;
    begin_call(&cancelling, cancel_the_group, at.pool);
    await_held(failing);
    learn(at.group);
    at.owner.open = true;
    REQUIRE(status_of_wait(&at) == LFX_CANCELLED);
    release(failing);
    REQUIRE(end_call(&cancelling) == LFX_OK);
    end_scene(&at);
    REQUIRE(at.first.runs == 0 && at.seen.dropped == 1);
}

TEST(a_second_cancellation_does_not_rely_on_the_first)
{
    overtake_a_cancellation(lfx_group_cancel);
}

static void ask_whether_cancelled(lfx_group *group)
{
    REQUIRE(lfx_group_cancelled(group));
}

TEST(no_child_starts_once_a_group_says_that_it_is_cancelled)
{
    overtake_a_cancellation(ask_whether_cancelled);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_claim_may_overtake_a_take_back),
        cmocka_unit_test(a_wait_does_not_need_the_worker_that_has_polled_its_child),
        cmocka_unit_test(a_child_is_offered_anew_if_its_slot_is_claimed_during_the_refill),
        cmocka_unit_test(a_claim_that_is_overtaken_by_a_refill_gets_the_new_child),
        cmocka_unit_test(the_last_child_may_end_as_its_owner_goes_to_sleep),
        cmocka_unit_test(a_group_may_be_gone_before_its_last_child_wakes_the_owner),
        cmocka_unit_test(a_drain_may_overtake_a_take_back),
        cmocka_unit_test(a_take_back_may_overtake_a_drain),
        cmocka_unit_test(a_cancellation_reaches_a_worker_that_is_taking_its_permit),
        cmocka_unit_test(a_second_cancellation_does_not_rely_on_the_first),
        cmocka_unit_test(no_child_starts_once_a_group_says_that_it_is_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
