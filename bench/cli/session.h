/* Runs a cell's repetitions under Google Benchmark and writes their records. */
#ifndef BENCH_SESSION_H
#define BENCH_SESSION_H

#include "harness/cell.h"
#include "toolkit/output.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

#define JSON_LINE (JSON_COMPACT | JSON_REAL_PRECISION(15))

struct session {
    const struct cell *cell;
    json_t *kinds;                           /* of each repetition, if a table is to be printed */
    struct output *records, *benchmark_file; /* either may be NULL */
    bool failed;
    bool stuck; /* threads remain, so the process must end without its exit handlers */
};

enum exit_status session_run(struct session *session);

/* One repetition, without Google Benchmark. */
enum exit_status session_run_bare(struct session *session);

#endif
