/* The memory model as compiled code meets it. Each test states the whole set of outcomes. */
#include "harness.h"
#include "machine/weak/locations.h"

/* An outcome is two decimal digits. */
static void expect(const char *program, uint64_t outcomes)
{
    uint64_t observed = expect_finding(program, NO_BOUND, NO_FINDING).observed;
    for (unsigned outcome = 0; outcome < 64; outcome++)
        if ((observed ^ outcomes) & BIT(outcome))
            fail_msg("%s: %02u was %s", program, outcome,
                     observed & BIT(outcome) ? "seen" : "missed");
}

#define ALL_FOUR (BIT(0) | BIT(1) | BIT(10) | BIT(11))

TEST(only_seq_cst_forbids_store_buffering)
{
    expect("sb_release_acquire", ALL_FOUR);
    expect("sb_one_weak_fence", ALL_FOUR);
    expect("sb_seq_cst", ALL_FOUR & ~BIT(0));
    expect("sb_fences", ALL_FOUR & ~BIT(0));
}

TEST(a_fence_in_assembly_is_seq_cst_and_keeps_every_register)
{
    expect("sb_assembly", ALL_FOUR & ~BIT(0));
    expect("sb_prefix_apart", ALL_FOUR & ~BIT(0));
    expect("registers", BIT(0));
}

TEST(membarrier_stands_for_the_other_threads_fence)
{
    expect("sb_membarrier", ALL_FOUR & ~BIT(0));
}

TEST(a_message_needs_both_release_and_acquire)
{
    expect("mp_release_acquire", ALL_FOUR & ~BIT(10));
    expect("mp_release_consume", ALL_FOUR & ~BIT(10));
    expect("mp_cas_fails_acquire", ALL_FOUR & ~BIT(10));
    expect("mp_relaxed_store", ALL_FOUR);
    expect("mp_relaxed_load", ALL_FOUR);
    expect("mp_cas_fails_relaxed", ALL_FOUR);
}

TEST(a_weak_cas_may_fail_if_the_compiler_says_that_it_is_weak)
{
#ifdef __clang__
    expect("weak_cas", BIT(11));
#else
    expect("weak_cas", BIT(1) | BIT(11));
#endif
}

TEST(a_load_sees_each_store_that_is_kept)
{
    expect("long_history", BIT(21) - BIT(21 - VM_STORES_KEPT));
}

TEST(the_halves_of_a_wide_cas_tear_but_are_each_coherent)
{
    uint64_t rising = BIT(0) | BIT(1) | BIT(2) | BIT(11) | BIT(12) | BIT(22);
    expect("halves_relaxed", rising | BIT(10) | BIT(20) | BIT(21));
    expect("low_half_twice", rising);
    expect("high_half_twice", rising);
    expect("low_half_acquired", rising);
    expect("high_half_acquired", rising);
    expect("half_against_whole", BIT(0) | BIT(11));
    expect("half_rewritten", BIT(0) | BIT(15));
}

TEST(each_update_of_each_size_gives_its_value)
{
    expect("arithmetic", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_seq_cst_forbids_store_buffering),
        cmocka_unit_test(a_fence_in_assembly_is_seq_cst_and_keeps_every_register),
        cmocka_unit_test(membarrier_stands_for_the_other_threads_fence),
        cmocka_unit_test(a_message_needs_both_release_and_acquire),
        cmocka_unit_test(a_weak_cas_may_fail_if_the_compiler_says_that_it_is_weak),
        cmocka_unit_test(a_load_sees_each_store_that_is_kept),
        cmocka_unit_test(the_halves_of_a_wide_cas_tear_but_are_each_coherent),
        cmocka_unit_test(each_update_of_each_size_gives_its_value),
    };
    return cmocka_run_group_tests(tests, load_programs, NULL);
}
