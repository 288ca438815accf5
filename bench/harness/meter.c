#include "harness/meter.h"

#include "harness/counters.h"
#include "harness/support.h"

#include <sys/resource.h>

/*
 * Linux's CPUCLOCK_PROF and CPUCLOCK_VIRT of this process. getrusage smooths the split between user
 * and system over the process's life, and would charge a slice for the system calls between slices.
 */
enum { CLOCK_TICKED = -8, CLOCK_TICKED_IN_USER = -7 };

static int64_t switches_of(int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* Reads again if this thread was switched out between the two counts, which would set them apart.
 */
static int64_t switches_of_other_threads(void)
{
    for (;;) {
        int64_t own = switches_of(RUSAGE_THREAD), all = switches_of(RUSAGE_SELF);
        if (switches_of(RUSAGE_THREAD) == own)
            return all - own;
    }
}

struct reading meter_read(int64_t producer_cpu_ns)
{
    struct reading reading = {.producer_cpu_ns = producer_cpu_ns};
    reading.own_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    reading.process_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    reading.time_ns = now_ns();

    reading.context_switches = switches_of_other_threads();
    reading.ticked_in_user_ns = clock_ns(CLOCK_TICKED_IN_USER);
    reading.ticked_ns = clock_ns(CLOCK_TICKED);

    counters_read(&reading);
    return reading;
}

void meter_add(struct reading *sum, const struct reading *first, const struct reading *last)
{
#define ADD_RISE(field) (sum->field += last->field - first->field)
    ADD_RISE(time_ns);
    ADD_RISE(process_cpu_ns);
    ADD_RISE(producer_cpu_ns);
    ADD_RISE(own_cpu_ns);
    ADD_RISE(ticked_ns);
    ADD_RISE(ticked_in_user_ns);
    ADD_RISE(context_switches);
    for (int i = 0; i < HARDWARE_EVENTS; i++) {
        ADD_RISE(hardware[i].value);
        ADD_RISE(hardware[i].enabled_ns);
        ADD_RISE(hardware[i].running_ns);
    }
    for (int i = 0; i < LIBRARY_EVENTS; i++)
        ADD_RISE(library[i]);
}

void meter_report(const struct reading *sum, double tasks, struct outcome *outcome)
{
    double wall = (double)sum->time_ns;
    double process = (double)sum->process_cpu_ns, producers = (double)sum->producer_cpu_ns;
    double pool = process - producers - (double)sum->own_cpu_ns;
    outcome_number(outcome, "cpu_s", process / 1e9);
    int64_t in_kernel_ns = sum->ticked_ns - sum->ticked_in_user_ns;
    outcome_ratio(outcome, "system_cpu_s", in_kernel_ns > 0 ? process * (double)in_kernel_ns : 0,
                  (double)sum->ticked_ns * 1e9, "no tick of the scheduler fell in the window");
    outcome_number(outcome, "cpu_cores", process / wall);
    outcome_number(outcome, "producer_cpu_cores", producers / wall);
    /* The clocks are read microseconds apart, which can push an idle pool just below 0. */
    outcome_number(outcome, "pool_cpu_cores", pool > 0 ? pool / wall : 0);
    outcome_ratio(outcome, "cpu_ns_per_task", process, tasks, NOTHING_FINISHED);
    outcome_count(outcome, "context_switches", (uint64_t)sum->context_switches);
    counters_report(sum, tasks, outcome);
}
