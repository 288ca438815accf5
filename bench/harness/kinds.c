/* Kinds of task: what the synthetic ones are, and the latency and slowdown of each. */
#include "harness/histogram.h"
#include "harness/trial.h"

#include <math.h>
#include <stdio.h>

/* A histogram holds whole numbers, so it gets slowdowns in thousandths. */
#define SLOWDOWN_UNITS 1000.0

struct kind_figures {
    uint64_t offered;
    uint64_t with_service; /* of those offered; the others have no slowdown */
    double service_ns;     /* their sum */
    lfx_histogram latencies, slowdowns;
};

struct lfx_kind_log {
    size_t count;
    struct kind_figures kinds[];
};

static const struct percentile {
    const char *latency, *slowdown;
    unsigned per_mille;
} percentiles[] = {
    {"p50_ns", "slowdown_p50", 500},
    {"p99_ns", "slowdown_p99", 990},
    {"p999_ns", "slowdown_p999", 999},
};

size_t lfx_trial_kinds(const lfx_trial *trial)
{
    return trial->has_work ? trial_of(trial)->work.mix.count : 0;
}

const char *lfx_trial_kind_name(const lfx_trial *trial, size_t kind)
{
    enum { ROOM = sizeof "tasks[18446744073709551615]" };
    const json_t *entry = json_array_get(json_object_get(trial->params->resolved, "tasks"), kind);
    const char *given = entry ? json_string_value(json_object_get(entry, "name")) : "all";
    if (given)
        return given;
    char *name = lfx_trial_allocate(&trial_of(trial)->shared, ROOM, 1);
    snprintf(name, ROOM, "tasks[%zu]", kind);
    return name;
}

lfx_task_shape lfx_trial_task_shape(const lfx_trial *trial, uint64_t id)
{
    return work_draw(&trial_of(trial)->work, id);
}

void lfx_trial_perform(const lfx_trial *trial, const lfx_task_shape *task)
{
    if (trial->work_rate > 0)
        work_perform_shape(&trial_of(trial)->work, task);
    else
        lfx_trial_fail(&trial_of(trial)->shared, "lfx_trial_perform needs `needs_work_rate`");
}

lfx_kind_log *lfx_trial_kind_log(lfx_trial *trial, size_t kinds)
{
    if (kinds > LFX_MAX_KINDS) {
        lfx_trial_fail(trial, "a log has at most %d kinds", LFX_MAX_KINDS);
        kinds = 0;
    }
    lfx_kind_log *log = lfx_trial_allocate(trial, 1, sizeof *log + kinds * sizeof *log->kinds);
    log->count = kinds;
    return log;
}

static double service_ns(const lfx_task_shape *task)
{
    return (double)(task->cpu_ns + task->sleep_ns);
}

void lfx_kind_log_offered(lfx_kind_log *log, const lfx_task_shape *task)
{
    struct kind_figures *kind = &log->kinds[task->kind];
    kind->offered++;
    kind->with_service += service_ns(task) > 0;
    kind->service_ns += service_ns(task);
}

void lfx_kind_log_finished(lfx_kind_log *log, const lfx_task_shape *task, int64_t latency_ns)
{
    struct kind_figures *kind = &log->kinds[task->kind];
    lfx_histogram_add(&kind->latencies, latency_ns);
    if (service_ns(task) > 0)
        lfx_histogram_add(&kind->slowdowns,
                          (int64_t)((double)latency_ns * SLOWDOWN_UNITS / service_ns(task) + 0.5));
}

static void merge(struct kind_figures *into, const struct kind_figures *from)
{
    into->offered += from->offered;
    into->with_service += from->with_service;
    into->service_ns += from->service_ns;
    lfx_histogram_merge(&into->latencies, &from->latencies);
    lfx_histogram_merge(&into->slowdowns, &from->slowdowns);
}

void lfx_kind_log_merge(lfx_kind_log *into, const lfx_kind_log *from)
{
    for (size_t i = 0; i < into->count && i < from->count; i++)
        merge(&into->kinds[i], &from->kinds[i]);
}

/* NULL, or why there is no such value. */
static const char *slowdown(const struct kind_figures *kind, unsigned per_mille, double *value)
{
    if (kind->with_service == 0)
        return "no task in the window has a service time";
    const char *absence = lfx_histogram_percentile(
        &kind->slowdowns, kind->with_service - kind->slowdowns.total, per_mille, value);
    *value /= SLOWDOWN_UNITS;
    return absence;
}

static void put(json_t *entry, const char *name, double value, const char *absence)
{
    json_object_set_new(json_object_get(entry, "metrics"), name,
                        absence ? json_null() : json_real(value));
    if (absence)
        json_object_set_new(json_object_get(entry, "null_reasons"), name, json_string(absence));
}

static json_t *describe(const struct kind_figures *kind, const char *name)
{
    uint64_t missed = kind->offered - kind->latencies.total;
    json_t *entry =
        json_pack("{so s{sI sI} s{}}", "name", text_to_json(name), "metrics", "offered",
                  (json_int_t)kind->offered, "missed", (json_int_t)missed, "null_reasons");
    put(entry, "service_ns", kind->service_ns / fmax((double)kind->offered, 1),
        kind->offered ? NULL : "no task of this kind was due in the window");
    for (const struct percentile *p = percentiles; p < percentiles + COUNT_OF(percentiles); p++) {
        double value = 0;
        const char *absence =
            lfx_histogram_percentile(&kind->latencies, missed, p->per_mille, &value);
        put(entry, p->latency, value, absence);
        absence = slowdown(kind, p->per_mille, &value);
        put(entry, p->slowdown, value, absence);
    }
    return entry;
}

static void report_slowdowns(lfx_trial *trial, const struct kind_figures *all)
{
    for (const struct percentile *p = percentiles; p < percentiles + COUNT_OF(percentiles); p++) {
        if (!find_metric(trial_of(trial)->cell->request->workload.metrics, p->slowdown))
            continue;
        double value = 0;
        const char *absence = slowdown(all, p->per_mille, &value);
        if (absence)
            lfx_report_absent(trial, p->slowdown, absence);
        else
            lfx_report_number(trial, p->slowdown, value);
    }
}

void lfx_report_kinds(lfx_trial *shared, const lfx_kind_log *log, const char *const *names)
{
    struct trial *trial = trial_of(shared);
    struct kind_figures *all = lfx_trial_allocate(shared, 1, sizeof *all);
    json_t *entries = json_array();
    for (size_t i = 0; i < log->count; i++) {
        const struct kind_figures *kind = &log->kinds[i];
        if (kind->latencies.total > kind->offered || kind->slowdowns.total > kind->with_service)
            lfx_trial_fail(shared,
                           "an impossible figure: more tasks of the kind %s finished than "
                           "were offered",
                           names[i]);
        json_array_append_new(entries, describe(kind, names[i]));
        merge(all, kind);
    }
    report_slowdowns(shared, all);
    pthread_mutex_lock(&trial->lock);
    json_object_set_new(trial->outcome->details, "kinds", entries);
    pthread_mutex_unlock(&trial->lock);
}
