/* A timeline's quick clock keeps to the system's. */
#include "timeline/quick_clock.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { READINGS = 50000, CLOCK_NS = 50, TOLERANCE_NS = 500 };

static void assert_agrees(lfx_quick_clock *clock, const lfx_tick_rate *rate)
{
    int64_t before = lfx_clock_ns();
    int64_t quick = lfx_quick_clock_ns(clock, rate);
    assert_in_range(quick, before - TOLERANCE_NS, lfx_clock_ns() + TOLERANCE_NS);
}

static void each_reading_lies_between_two_of_the_systems(void **state)
{
    (void)state;
    const lfx_tick_rate rates[] = {lfx_measure_tick_rate(CLOCK_NS), {0}};
    for (size_t rate = 0; rate < sizeof rates / sizeof *rates; rate++) {
        lfx_quick_clock clock = {0};
        for (int i = 0; i < READINGS; i++)
            assert_agrees(&clock, &rates[rate]);
    }
}

static void a_count_that_has_gone_back_is_not_used(void **state)
{
    (void)state;
    lfx_tick_rate rate = lfx_measure_tick_rate(CLOCK_NS);
    assert_agrees(&(lfx_quick_clock){lfx_ticks() + UINT32_MAX, lfx_clock_ns()}, &rate);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_reading_lies_between_two_of_the_systems),
        cmocka_unit_test(a_count_that_has_gone_back_is_not_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
