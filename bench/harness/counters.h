/* What the hardware, the kernel and an instrumented liblfx count. A simulation has its own. */
#ifndef BENCH_COUNTERS_H
#define BENCH_COUNTERS_H

#include "harness/meter.h"

#include <lfx/queue.h>

/* Call before starting threads: hardware counters follow only those started afterwards. */
void counters_open(bool hardware_counters);

void counters_read(struct reading *reading);
void counters_report(const struct reading *sum, double tasks, struct outcome *outcome);

/* Takes back the counts that miss part of this executor. `queue` is NULL for a peer. */
void counters_withhold_partial(const lfx_queue *queue, struct outcome *outcome);

/* Whether the loaded liblfx counts its locked instructions, failed CAS and system calls. */
bool library_is_instrumented(void);

#endif
