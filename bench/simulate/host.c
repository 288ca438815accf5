/* What the harness asks of its host, as the simulated machine answers. */
#include "harness/counters.h"
#include "harness/mappings.h"
#include "harness/pages.h"
#include "harness/watch.h"
#include "machine/timed/simulator.h"

void counters_open(bool hardware_counters)
{
    (void)hardware_counters;
}

/* A process simulates one window, and so has a reading at each of two edges. */
void counters_read(struct reading *reading)
{
    static bool is_open;
    is_open = !is_open;
    if (is_open) {
        lfx_vm_begin_profile();
        return;
    }
    const vm_totals *totals = lfx_vm_end_profile();
    reading->library[0] = totals->locked;
    reading->library[1] = totals->counts.failed_cas;
    reading->library[2] = totals->syscalls;
}

void counters_report(const struct reading *sum, double tasks, struct outcome *outcome)
{
    static const char *const absent[] = {"peak_rss_bytes", "cycles_per_task",
                                         "instructions_per_task", "cache_misses_per_task"};
    static const char *const counted[LIBRARY_EVENTS] = LIBRARY_METRICS;
    for (size_t i = 0; i < sizeof absent / sizeof *absent; i++)
        outcome_absent(outcome, absent[i], "it is not simulated");
    for (size_t i = 0; i < LIBRARY_EVENTS; i++)
        outcome_ratio(outcome, counted[i], (double)sum->library[i], tasks, NOTHING_FINISHED);
}

/* The machine sees every queue's instructions. */
void counters_withhold_partial(const lfx_queue *queue, struct outcome *outcome)
{
    (void)queue, (void)outcome;
}

/* The counting build's overhead is not there. */
bool library_is_instrumented(void)
{
    return false;
}

/* Simulated time stands still with the process, and its timing thread never waits for a CPU. */
void watch_begin(void)
{
}

const char *watch_end(void)
{
    return NULL;
}

bool watch_sleep_until(int64_t deadline_ns)
{
    (void)deadline_ns;
    return false;
}

/* Only a program dozes, and none is simulated. */
void watch_doze(int64_t longest_ns)
{
    (void)longest_ns;
}

void watch_wake(void)
{
}

int64_t watch_starved_ns(void)
{
    return 0;
}

/* The model has no pages. */
bool pages_redraw(void)
{
    return false;
}

int64_t mappings_resident_bytes(void)
{
    return 0;
}

void mappings_ignore(void)
{
}
