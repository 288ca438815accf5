/* What one trial found: its status and its figures. */
#ifndef BENCH_OUTCOME_H
#define BENCH_OUTCOME_H

#include <jansson.h>
#include <lfx/base.h>

/* Invalid is no fault of the executor's: the trial was suspended, or its clock went wrong. */
enum trial_status { TRIAL_OK, TRIAL_UNSUPPORTED, TRIAL_FAILED, TRIAL_INVALID };

struct outcome {
    enum trial_status status;
    lfx_message reason;
    bool stuck;          /* threads could not be stopped, so the process can measure nothing more */
    uint64_t progressed; /* in the window: tasks, or whatever else the workload counts */
    json_t *figures; /* by metric: a number, a boolean, or a string that says why there is none */
    json_t *details; /* further fields of the record */
};

void outcome_init(struct outcome *outcome);
void outcome_free(struct outcome *outcome);

void outcome_number(struct outcome *outcome, const char *metric, double value);
void outcome_count(struct outcome *outcome, const char *metric, uint64_t value);
void outcome_absent(struct outcome *outcome, const char *metric, const char *reason);

/* The quotient, or absent for `reason` when the divisor is 0. */
void outcome_ratio(struct outcome *outcome, const char *metric, double dividend, double divisor,
                   const char *reason);

#endif
