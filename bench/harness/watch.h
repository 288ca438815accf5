/* Notices that the process stood still, or that its clock went wrong. For the timing thread. */
#ifndef BENCH_WATCH_H
#define BENCH_WATCH_H

#include <lfx/base.h>

/* Call it before the process has a second thread. */
void watch_prepare(void);

/* Forgets what has happened so far. */
void watch_begin(void);
/* Why what was measured since then is not valid, or NULL. */
const char *watch_end(void);

/* False, at once, on a thread that is not between those two calls. */
bool watch_sleep_until(int64_t deadline_ns);

/* Sleeps for that long, or until any thread has called watch_wake since the last such sleep. */
void watch_doze(int64_t longest_ns);
void watch_wake(void);

/* For how long this thread has waited for a CPU since watch_begin; -1 if the kernel is silent. */
int64_t watch_starved_ns(void);

#endif
