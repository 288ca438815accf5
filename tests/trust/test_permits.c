/* <lfx/lease.h> on the real kernel: once a permit has changed, no write under the old one lands. */
#include "leases.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static const lfx_item some_item = {count_up, &(int){0}};

/* A write to `page` faults at its committing instruction, which is after the comparison. */
static struct {
    struct {
        lfx_item slot, *cursor;
    } * page;
    size_t bytes;
    lfx_permit permit;
    uint64_t token;
    gate stopped;
    bool committed;
} scene;

static lfx_item filled[2];

static void stop_at_commit(int signal)
{
    (void)signal;
    wait_at_gate(&scene.stopped);
}

typedef enum write_kind { LEASE_OFFER, LEASE_POLL, FILL, CAS, WRITE_KINDS } write_kind;

static bool try_write(write_kind kind)
{
    lfx_item *slot = kind == LEASE_POLL ? filled : &scene.page->slot, item;
    lfx_lease lease = {slot, slot + 1, &scene.permit, scene.token, &scene.page->cursor};
    switch (kind) {
    case LEASE_OFFER: return lfx_lease_offer(&lease, some_item);
    case LEASE_POLL: return lfx_lease_poll(&lease, &item);
    case FILL: return lfx_permit_fill(&scene.permit, scene.token, slot, some_item);
    default: return lfx_permit_cas(&scene.permit, scene.token, &scene.page->cursor, NULL, filled);
    }
}

/* A preemption may fail a write before it gets as far as the fault. */
static void *write_until_stopped(void *kind)
{
    while (!scene.stopped.arrived)
        scene.committed = try_write(*(write_kind *)kind);
    return NULL;
}

TEST(a_writer_that_stopped_after_its_comparison_delays_no_change_and_never_commits)
{
    skip_without_leases();
    filled[0] = some_item;
    scene.bytes = (size_t)sysconf(_SC_PAGESIZE);
    struct sigaction usual;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stop_at_commit}, &usual);
    for (write_kind kind = 0; kind < WRITE_KINDS; kind++) {
        describe_case("write %d", kind);
        scene.page = mmap(NULL, scene.bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(scene.page != MAP_FAILED);
        scene.stopped = (gate){0};
        bool holds = kind == LEASE_OFFER || kind == LEASE_POLL;
        scene.token = holds ? lfx_permit_take(&scene.permit) : lfx_permit_share(&scene.permit);
        pthread_t writer = start_thread(write_until_stopped, &kind);
        AWAIT(scene.stopped.arrived);

        uint64_t token = holds ? lfx_permit_share(&scene.permit) : lfx_permit_take(&scene.permit);
        REQUIRE(mprotect(scene.page, scene.bytes, PROT_READ | PROT_WRITE) == 0);
        scene.stopped.open = true;
        join_thread(writer);
        REQUIRE(!scene.committed && !try_write(kind));
        REQUIRE(!scene.page->slot.fn && !scene.page->cursor);

        scene.token = holds ? lfx_permit_take(&scene.permit) : token;
        AWAIT(try_write(kind));
        REQUIRE(scene.page->slot.fn || scene.page->cursor);
        munmap(scene.page, scene.bytes);
    }
    sigaction(SIGSEGV, &usual, NULL);
}

typedef struct taker {
    lfx_permit permit;
    uint64_t token;
} taker;

static void *take_permit(void *arg)
{
    taker *self = arg;
    self->token = lfx_permit_take(&self->permit);
    return NULL;
}

TEST(a_change_that_stopped_half_way_is_finished_by_another_thread_and_then_fails)
{
    skip_without_leases();
    static const char *const points[] = {"permit.changing", "permit.restarted"};
    for (size_t i = 0; i < LENGTH(points); i++) {
        taker late = {0};
        hold *frozen = hold_at(points[i]);
        pthread_t thread = start_thread(take_permit, &late);
        await_held(frozen);
        lfx_item *cursor = NULL;
        REQUIRE(!lfx_permit_cas(&late.permit, 0, &cursor, NULL, filled));

        uint64_t shared = lfx_permit_share(&late.permit);
        release(frozen);
        join_thread(thread);
        REQUIRE(late.token == 0);
        AWAIT(lfx_permit_cas(&late.permit, shared, &cursor, NULL, filled));
    }
}

TEST(giving_back_a_revoked_token_leaves_the_next_holder_alone)
{
    skip_without_leases();
    lfx_permit permit = {0};
    uint64_t first = lfx_permit_take(&permit), second = lfx_permit_take(&permit);
    lfx_item *cursor = NULL;
    REQUIRE(first && second && first != second);
    lfx_permit_give_back(&permit, first);
    AWAIT(lfx_permit_cas(&permit, second, &cursor, NULL, filled));
    lfx_permit_give_back(&permit, second);
    REQUIRE(!lfx_permit_cas(&permit, second, &cursor, filled, NULL));
}

TEST(a_refusal_prevents_the_first_lease_and_only_delays_a_revocation)
{
    skip_without_leases();
    lfx_permit permit = {0};
    fail_calls(FAULT_MEMBARRIER, 1, 1);
    REQUIRE(lfx_permit_take(&permit) == 0 && lfx_permit_share(&permit) == 0);
    REQUIRE(lfx_permit_take(&permit) != 0);

    uint64_t calls = calls_made(FAULT_MEMBARRIER);
    fail_calls(FAULT_MEMBARRIER, 1, 3);
    lfx_permit_share(&permit);
    REQUIRE(calls_made(FAULT_MEMBARRIER) == calls + 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_writer_that_stopped_after_its_comparison_delays_no_change_and_never_commits),
        cmocka_unit_test(
            a_change_that_stopped_half_way_is_finished_by_another_thread_and_then_fails),
        cmocka_unit_test(giving_back_a_revoked_token_leaves_the_next_holder_alone),
        cmocka_unit_test(a_refusal_prevents_the_first_lease_and_only_delays_a_revocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
