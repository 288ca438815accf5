/* What the process consumes between two moments: CPU time, context switches and counted events. */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include "harness/outcome.h"

#define NOTHING_FINISHED "no task finished in the window"

enum { HARDWARE_EVENTS = 3, LIBRARY_EVENTS = 3 };
#define LIBRARY_METRICS                                                                            \
    {                                                                                              \
        "locked_per_task", "failed_cas_per_task", "syscalls_per_task"                              \
    }

/* Running totals, or a sum of their rises. */
struct reading {
    int64_t time_ns;
    int64_t process_cpu_ns, producer_cpu_ns, own_cpu_ns;
    int64_t ticked_ns, ticked_in_user_ns; /* CPU time as sampled at the scheduler's ticks */
    int64_t context_switches;
    struct {
        uint64_t value, enabled_ns, running_ns;
    } hardware[HARDWARE_EVENTS];
    uint64_t library[LIBRARY_EVENTS];
};

struct reading meter_read(int64_t producer_cpu_ns);

void meter_add(struct reading *sum, const struct reading *first, const struct reading *last);

void meter_report(const struct reading *sum, double tasks, struct outcome *outcome);

#endif
