/* The meter, against a kernel whose counts of context switches the test sets. */
#include "../testing.h"

#include "harness/counters.h"

#include <sys/resource.h>

enum { OTHERS_SWITCHES = 7 };

static long own_switches, calls_until_switch;

int read_usage(int who, struct rusage *usage) __asm__("getrusage");
int read_usage(int who, struct rusage *usage)
{
    own_switches += calls_until_switch-- == 0;
    *usage = (struct rusage){.ru_nvcsw = who == RUSAGE_SELF ? OTHERS_SWITCHES : 0,
                             .ru_nivcsw = own_switches};
    return 0;
}

TEST(a_switch_of_the_timing_thread_during_a_reading_is_not_counted)
{
    counters_open(false);
    long call = 0;
    do {
        calls_until_switch = call++;
        assert_int_equal(meter_read(0).context_switches, OTHERS_SWITCHES);
    } while (calls_until_switch < 0);
    assert_true(own_switches >= 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_switch_of_the_timing_thread_during_a_reading_is_not_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
