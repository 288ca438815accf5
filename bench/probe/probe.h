/* Reads the machine's state with code that no executor shares. See docs/pairing.md. */
#ifndef BENCH_PROBE_H
#define BENCH_PROBE_H

#include "toolkit/output.h"

#include <lfx/base.h>
#include <stdio.h>

/*
 * Answers each byte of `requests` with one line of JSON, until they end: `line_ns`, a cache line's
 * round trip from the first of `cpus` to the others (null with one CPU), and `step_ns`, what eight
 * independent additions take on each. Between requests it uses no CPU. False on a bad CPU list.
 */
bool probe_serve(const char *cpus, FILE *requests, struct output *answers, lfx_message *error);

#endif
