/* A number of microseconds as a spreadsheet writes it, read exactly. A double would not do: it
 * cannot hold the nanoseconds of a time since 1970. */
#ifndef BENCH_MICROSECONDS_H
#define BENCH_MICROSECONDS_H

#include <stdbool.h>
#include <stdint.h>

struct microseconds {
    int64_t ns;    /* to the nearest; INT64_MAX if it is more */
    bool negative; /* `ns` has no sign */
    bool marked;   /* it has a point or a comma, so the decimal mark matters */
    bool rounded;  /* its exponent seems to stand for lost digits, as in 1.69877E+15 */
};

/*
 * `mark` is the decimal one, '.' or ','. The other, a space or an apostrophe may set thousands
 * apart. False if `text` is no such number.
 */
bool microseconds_parse(const char *text, char mark, struct microseconds *value);

#endif
