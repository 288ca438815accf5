/*
 * The arithmetic of an open loop: when tasks are due, and what became of them. It reads no clock.
 * Times are nanoseconds from the start of the schedule.
 */
#ifndef BENCH_SCHEDULE_H
#define BENCH_SCHEDULE_H

#include <lfx/bench.h>

struct offered_load {
    double rate; /* tasks a second, from all producers together */
    size_t producers;
    bool poisson; /* or else evenly spaced */
    uint64_t seed;
};

/* One producer's due times. They depend on the load alone, and strictly increase. */
struct arrivals {
    bool poisson;
    double mean_gap_ns;
    double exact_ns;
    uint64_t random;
    int64_t due_ns; /* the current arrival */
};

struct arrivals arrivals_start(const struct offered_load *load, size_t producer);
void arrivals_advance(struct arrivals *arrivals);

struct schedule {
    int64_t open_ns, close_ns; /* the tasks due in between are the ones measured */
    int64_t deadline_ns;       /* and those that finish after this are missed */
};

/* Bin 0 is the warm-up, then come the bins of the window, then all that follows it. */
enum { WINDOW_BINS = 32, TIME_BINS = WINDOW_BINS + 2 };

/* One thread keeps each log, and they are merged afterwards. */
struct task_log {
    uint64_t due[TIME_BINS], rejected[TIME_BINS], finished[TIME_BINS];
    lfx_histogram *latencies, *lateness; /* a worker needs the first, a producer the second */
};

void log_due(struct task_log *tasks, const struct schedule *schedule, int64_t due_ns);
void log_sent(struct task_log *tasks, const struct schedule *schedule, int64_t due_ns, int64_t now);
void log_rejected(struct task_log *tasks, const struct schedule *schedule, int64_t due_ns);
/* Whether its latency counts: it was due in the window, and finished by the deadline. */
bool log_finished(struct task_log *tasks, const struct schedule *schedule, int64_t due_ns,
                  int64_t now);
void log_merge(struct task_log *into, const struct task_log *from);

struct load_summary {
    uint64_t offered, rejected, missed;
    bool saturated;
};

struct load_summary log_summary(const struct task_log *tasks, size_t workers);

#endif
