#include "harness/counters.h"

#include "harness/resident.h"
#include "harness/support.h"

#include <dlfcn.h>
#include <errno.h>
#include <lfx/catalog.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct {
    const char *metric;
    uint64_t config;
} hardware_events[HARDWARE_EVENTS] = {
    {"cycles_per_task", PERF_COUNT_HW_CPU_CYCLES},
    {"instructions_per_task", PERF_COUNT_HW_INSTRUCTIONS},
    {"cache_misses_per_task", PERF_COUNT_HW_CACHE_MISSES},
};

static const char *const library_metrics[LIBRARY_EVENTS] = LIBRARY_METRICS;

typedef void (*count_reader)(uint64_t counts[LIBRARY_EVENTS]);

static count_reader find_count_reader(void)
{
    return (count_reader)dlsym(RTLD_DEFAULT, "lfx_read_counts");
}

bool library_is_instrumented(void)
{
    return find_count_reader() != NULL;
}

static void report_peak_memory(struct outcome *outcome)
{
    int64_t peak_bytes = resident_peak_bytes();
    if (peak_bytes < 0)
        outcome_absent(outcome, "peak_rss_bytes", RESIDENT_UNKNOWN);
    else
        outcome_count(outcome, "peak_rss_bytes", (uint64_t)peak_bytes);
}

/* Never closed: a peer's threads may outlive a repetition, and new counters would miss them. */
static int counters[HARDWARE_EVENTS]; /* a descriptor, a negated errno, or SWITCHED_OFF */
enum { SWITCHED_OFF = -ECANCELED };

static void open_counters(void)
{
    for (int i = 0; i < HARDWARE_EVENTS; i++) {
        struct perf_event_attr event = {
            .type = PERF_TYPE_HARDWARE,
            .size = sizeof event,
            .config = hardware_events[i].config,
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .inherit = 1,
            .exclude_kernel = 1,
            .exclude_hv = 1,
        };
        long descriptor = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
        counters[i] = descriptor < 0 ? -errno : (int)descriptor;
    }
}

static void switch_counters_off(void)
{
    for (int i = 0; i < HARDWARE_EVENTS; i++)
        counters[i] = SWITCHED_OFF;
}

void counters_open(bool hardware_counters)
{
    static pthread_once_t opened = PTHREAD_ONCE_INIT;
    pthread_once(&opened, hardware_counters ? open_counters : switch_counters_off);
    resident_reset_peak();
}

void counters_read(struct reading *reading)
{
    for (int i = 0; i < HARDWARE_EVENTS; i++)
        if (counters[i] >= 0 &&
            read(counters[i], &reading->hardware[i], sizeof reading->hardware[i]) < 0)
            counters[i] = -errno;
    count_reader read_counts = find_count_reader();
    if (read_counts)
        read_counts(reading->library);
}

static void explain_refusal(int cause, lfx_message *reason)
{
    char level[16] = "unknown";
    FILE *file = fopen("/proc/sys/kernel/perf_event_paranoid", "re");
    if (file && fgets(level, sizeof level, file))
        level[strcspn(level, "\n")] = '\0';
    if (file)
        fclose(file);
    complain(reason,
             "the kernel refused the counter (perf_event_open: %s): kernel.perf_event_paranoid is "
             "%s and must be at most 2, and a container must allow the call",
             strerror(cause), level);
}

static void explain_absence(int counter, lfx_message *reason)
{
    if (counter == SWITCHED_OFF)
        complain(reason, "hardware counters were switched off");
    else if (counter == -EACCES || counter == -EPERM)
        explain_refusal(-counter, reason);
    else if (counter == -ENOENT || counter == -ENODEV || counter == -EOPNOTSUPP ||
             counter == -ENOSYS)
        complain(reason, "the kernel offers no such counter (perf_event_open: %s)",
                 strerror(-counter));
    else
        complain(reason, "the counter could not be opened or read: %s", strerror(-counter));
}

static void report_hardware_event(int i, const struct reading *sum, double tasks,
                                  struct outcome *outcome)
{
    const char *metric = hardware_events[i].metric;
    if (counters[i] < 0) {
        lfx_message reason;
        explain_absence(counters[i], &reason);
        outcome_absent(outcome, metric, reason.text);
    } else if (sum->hardware[i].running_ns == 0) {
        outcome_absent(outcome, metric, "the kernel did not run the counter in the window");
    } else {
        /* The kernel may have shared the hardware counter among several events. */
        double scale = (double)sum->hardware[i].enabled_ns / (double)sum->hardware[i].running_ns;
        outcome_ratio(outcome, metric, (double)sum->hardware[i].value * scale, tasks,
                      NOTHING_FINISHED);
    }
}

void counters_report(const struct reading *sum, double tasks, struct outcome *outcome)
{
    report_peak_memory(outcome);

    for (int i = 0; i < HARDWARE_EVENTS; i++)
        report_hardware_event(i, sum, tasks, outcome);
    for (int i = 0; i < LIBRARY_EVENTS; i++)
        if (library_is_instrumented())
            outcome_ratio(outcome, library_metrics[i], (double)sum->library[i], tasks,
                          NOTHING_FINISHED);
        else
            outcome_absent(outcome, library_metrics[i], "liblfx is not an instrumented build");
}

static bool is_built_in(const lfx_queue *queue)
{
    return queue && lfx_queue_find(queue->name) == queue;
}

void counters_withhold_partial(const lfx_queue *queue, struct outcome *outcome)
{
    if (!library_is_instrumented())
        return;
    if (!is_built_in(queue))
        for (int i = 0; i < LIBRARY_EVENTS; i++)
            outcome_absent(outcome, library_metrics[i], "only the built-in queues are counted");
    else if (strcmp(queue->name, "rcu") == 0)
        outcome_absent(outcome, "syscalls_per_task",
                       "the system calls of liburcu's grace periods cannot be counted");
}
