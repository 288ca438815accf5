/* The results that a workload reports, from any of its threads. */
#include "harness/histogram.h"
#include "harness/trial.h"

#include <inttypes.h>
#include <math.h>

static bool is_declared(const lfx_trial *trial, const char *metric)
{
    return find_metric(trial_of(trial)->cell->request->workload.metrics, metric) != NULL;
}

static struct outcome *lock_outcome(lfx_trial *trial)
{
    pthread_mutex_lock(&trial_of(trial)->lock);
    return trial_of(trial)->outcome;
}

static void unlock(lfx_trial *trial)
{
    pthread_mutex_unlock(&trial_of(trial)->lock);
}

/* Takes over `figure`, which is as `outcome.figures` holds them. */
static void put(lfx_trial *trial, const char *metric, json_t *figure)
{
    if (!is_declared(trial, metric))
        lfx_trial_fail(trial, "the workload reported %s, which it does not declare", metric);
    json_object_set_new(lock_outcome(trial)->figures, metric, figure);
    unlock(trial);
}

void lfx_report_number(lfx_trial *trial, const char *metric, double value)
{
    if (isfinite(value))
        put(trial, metric, json_real(value));
    else
        lfx_report_absent(trial, metric, "the value was not a finite number");
}

void lfx_report_count(lfx_trial *trial, const char *metric, uint64_t value)
{
    put(trial, metric,
        value <= INT64_MAX ? json_integer((json_int_t)value) : json_real((double)value));
}

void lfx_report_flag(lfx_trial *trial, const char *metric, bool value)
{
    put(trial, metric, json_boolean(value));
}

void lfx_report_absent(lfx_trial *trial, const char *metric, const char *reason)
{
    lfx_message brief;
    complain(&brief, "%s", reason ? reason : "the workload gave no value");
    put(trial, metric, text_to_json(brief.text));
}

void lfx_report_ratio(lfx_trial *trial, const char *metric, double dividend, double divisor,
                      const char *reason)
{
    if (divisor > 0)
        lfx_report_number(trial, metric, dividend / divisor);
    else
        lfx_report_absent(trial, metric, reason);
}

void lfx_report_rate(lfx_trial *trial, const char *metric, double amount)
{
    if (window_is_readable(trial_of(trial)))
        lfx_report_number(trial, metric, amount * 1e9 / (double)trial->measured_ns);
}

void lfx_report_percentile(lfx_trial *trial, const char *metric, const lfx_histogram *histogram,
                           uint64_t missed, unsigned per_mille)
{
    double value = 0;
    const char *absence = lfx_histogram_percentile(histogram, missed, per_mille, &value);
    if (absence)
        lfx_report_absent(trial, metric, absence);
    else
        lfx_report_number(trial, metric, value);
}

void lfx_report_maximum(lfx_trial *trial, const char *metric, const lfx_histogram *histogram)
{
    if (histogram->total)
        lfx_report_count(trial, metric, (uint64_t)histogram->max);
    else
        lfx_report_absent(trial, metric, "there are no samples");
}

void lfx_report_latencies(lfx_trial *trial, const lfx_histogram *histogram, uint64_t missed)
{
    static const struct {
        const char *metric;
        unsigned per_mille;
    } percentiles[] = {{"p50_ns", 500}, {"p90_ns", 900}, {"p99_ns", 990}, {"p999_ns", 999}};
    if (histogram->negative)
        lfx_trial_fail(trial, "an impossible figure: %" PRIu64 " of the latencies are negative",
                       histogram->negative);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        if (is_declared(trial, percentiles[i].metric))
            lfx_report_percentile(trial, percentiles[i].metric, histogram, missed,
                                  percentiles[i].per_mille);
    if (is_declared(trial, "max_ns"))
        lfx_report_maximum(trial, "max_ns", histogram);
    json_object_set_new(lock_outcome(trial)->details, "histogram", histogram_to_json(histogram));
    unlock(trial);
}

void lfx_report_curve_point(lfx_trial *trial, int64_t task_ns, double tasks_per_s,
                            double efficiency)
{
    json_t *details = lock_outcome(trial)->details;
    if (!json_object_get(details, "curve"))
        json_object_set_new(details, "curve", json_array());
    /* json_real gives NULL, and so null here, for a value that is not finite. */
    json_array_append_new(json_object_get(details, "curve"),
                          json_pack("{sI so? so?}", "task_ns", (json_int_t)task_ns, "tasks_per_s",
                                    json_real(tasks_per_s), "efficiency", json_real(efficiency)));
    unlock(trial);
}

lfx_histogram *lfx_trial_histogram(lfx_trial *trial)
{
    return lfx_trial_allocate(trial, 1, sizeof(lfx_histogram));
}
