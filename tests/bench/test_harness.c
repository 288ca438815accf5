/* The ledger, the throttle, the lengths of tasks and METG. */
#include "../testing.h"

#include "harness/throttle.h"
#include "harness/work.h"
#include "workloads/metg.h"

/* Tasks 1 to 6 were submitted, and those in `ran`, up to its 0, were run by two workers. */
static bool balances(const uint64_t *ran)
{
    struct ledger ledger;
    ledger_init(&ledger, 2, 2, 12345);
    ledger_expect(&ledger, 1, 6);
    for (size_t i = 0; ran[i]; i++)
        lfx_checksum_add(&ledger.ran[i % 2][1], ledger.key, lfx_id(1, ran[i]));
    lfx_message error;
    bool balanced = ledger_balances(&ledger, &error);
    ledger_free(&ledger);
    return balanced;
}

TEST(the_ledger_accepts_only_each_task_once)
{
    assert_true(balances((uint64_t[]){6, 1, 5, 2, 4, 3, 0}));
    assert_false(balances((uint64_t[]){1, 2, 3, 4, 5, 0}));
    assert_false(balances((uint64_t[]){1, 2, 3, 4, 5, 6, 6, 0}));
    assert_false(balances((uint64_t[]){1, 2, 3, 4, 5, 5, 0}));
    /* The same count and sum as 1 to 6. */
    assert_false(balances((uint64_t[]){1, 1, 3, 4, 6, 6, 0}));
}

TEST(credit_never_exceeds_the_limit_nor_withholds_an_idle_pool)
{
    uint64_t random = 0;
    for (int scenario = 0; scenario < 40; scenario++) {
        struct ledger ledger;
        ledger_init(&ledger, 1, 1, 0);
        struct throttle throttle = {.ledger = &ledger, .batch = 1 + lfx_scramble(++random) % 8};
        throttle.limit = throttle.batch + lfx_scramble(++random) % 100;
        uint64_t submitted = 0, finished = 0;
        for (int step = 0; step < 200; step++) {
            throttle.nap_ns = 0;
            uint64_t credit = throttle_credit(&throttle, submitted);
            assert_int_equal(credit % throttle.batch, 0);
            assert_true(credit > 0 || submitted > finished);
            submitted += credit;
            assert_in_range(submitted - finished, 0, throttle.limit);
            finished += lfx_scramble(++random) % (submitted - finished + 1);
            ledger.ran[0][0].count = finished;
        }
        ledger_free(&ledger);
    }
}

TEST(a_mix_follows_its_weights)
{
    struct work_request request = {.steps_per_ns = 1,
                                   .mix = {2, {{90, 2000, 0}, {10, 50000, 2000000}}}};
    struct work work;
    work_init(&work, &request);
    assert_near(work.mean_cpu_ns, 6800, 1e-9);
    int sleepers = 0;
    for (uint64_t number = 1; number <= 100000; number++) {
        lfx_task_shape kind = work_draw(&work, lfx_id(0, number));
        assert_int_equal(kind.kind, kind.sleep_ns > 0);
        assert_int_equal(kind.cpu_ns, kind.sleep_ns ? 50000 : 2000);
        sleepers += kind.sleep_ns > 0;
    }
    assert_near(sleepers, 10000, 0.03);
}

TEST(exponential_lengths_have_their_mean_and_tail)
{
    struct work_request request = {.steps_per_ns = 1, .task_ns = 1000, .exponential = true};
    struct work work;
    work_init(&work, &request);
    int64_t total_ns = 0, long_tasks = 0;
    for (uint64_t number = 1; number <= 100000; number++) {
        int64_t cpu_ns = work_draw(&work, lfx_id(3, number)).cpu_ns;
        total_ns += cpu_ns;
        long_tasks += cpu_ns > 2000;
    }
    assert_near(total_ns, 1e8, 0.01);
    assert_near(long_tasks, 1e5 * exp(-2), 0.03);
}

TEST(metg_is_interpolated_or_absent)
{
    const struct rung rungs[] = {{1600, 0, 0.9}, {400, 0, 0.6}, {100, 0, 0.4}, {25, 0, 0.1}};
    double metg_ns = 0;
    assert_null(find_metg(rungs, 4, &metg_ns));
    assert_near(metg_ns, 200, 1e-9);
    assert_non_null(find_metg(rungs, 2, &metg_ns));
    assert_non_null(find_metg(rungs + 2, 2, &metg_ns));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ledger_accepts_only_each_task_once),
        cmocka_unit_test(credit_never_exceeds_the_limit_nor_withholds_an_idle_pool),
        cmocka_unit_test(a_mix_follows_its_weights),
        cmocka_unit_test(exponential_lengths_have_their_mean_and_tail),
        cmocka_unit_test(metg_is_interpolated_or_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
