/* cmocka, and our additions to it. Only the main thread may assert: cmocka fails by longjmp. */
#ifndef TESTS_TESTING_H
#define TESTS_TESTING_H

#include "common.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* cmocka 2 deprecates the only name that cmocka 1 has for this check. */
#ifdef assert_uint_in_range
#undef assert_in_range
#define assert_in_range assert_uint_in_range
#endif

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_ok(call) assert_int_equal(call, LFX_OK)

#define assert_near(actual, expected, share)                                                       \
    do {                                                                                           \
        double got = (double)(actual), wanted = (double)(expected);                                \
        if (!(fabs(got - wanted) <= wanted * (share)))                                             \
            fail_msg("%s is %g, and not within %g of %g", #actual, got, (double)(share), wanted);  \
    } while (0)

#endif
