#include "harness/record.h"

#include "harness/condition.h"
#include "harness/counters.h"
#include "harness/support.h"

#include <stdlib.h>

/* A trial that did not succeed has no figures, whatever it measured on the way. */
static void add_figures(json_t *record, const struct cell *cell, const struct outcome *outcome)
{
    json_t *metrics = json_object(), *reasons = json_object();
    for (const lfx_metric *metric = cell->request->workload.metrics; metric->name; metric++) {
        json_t *figure = json_object_get(outcome->figures, metric->name);
        const char *absence = json_string_value(figure);
        lfx_message unmet;
        if (outcome->status != TRIAL_OK)
            absence = outcome->status == TRIAL_FAILED    ? "the trial failed"
                      : outcome->status == TRIAL_INVALID ? "the trial was invalid"
                                                         : "the trial did not run";
        else if (!condition_is_met(&cell->request->workload, &cell->params, metric->name, &unmet))
            absence = unmet.text;
        else if (!figure)
            absence = "it was not measured";
        json_object_set(metrics, metric->name, absence ? json_null() : figure);
        if (absence)
            json_object_set_new(reasons, metric->name, json_string(absence));
    }
    json_object_set_new(record, "metrics", metrics);
    json_object_set_new(record, "null_reasons", reasons);
    json_object_update(record, outcome->details);
    if (outcome->status != TRIAL_OK) {
        json_object_set_new(record, "histogram", json_null());
        json_object_del(record, "curve");
        json_object_del(record, "kinds");
        json_object_del(record, "slices");
        json_object_del(record, "split");
        json_object_del(record, "queue_counters");
        json_object_del(record, "queue_bytes");
    }
}

/* One repetition, with an allowance for starting, draining and checking. */
static double expected_seconds(const struct cell *cell)
{
    const lfx_params *params = &cell->params;
    bool hosted = cell->executor && (cell->executor->flags & LFX_EXECUTOR_HOSTED);
    double host_s = hosted ? 0.4 + (double)cell->executor->warmup_ns / 1e9 : 0;
    double last_task_s =
        (double)(lfx_param_int(params, "task_ns") + cell->plan.longest_pause_ns) / 1e9;
    double lead_ins_s = (double)cell->slicing.count * (double)cell->slicing.lead_in_ns / 1e9;
    return 0.06 + host_s + lead_ins_s + lfx_param_float(params, "warmup") +
           1.1 * lfx_param_float(params, "seconds") + last_task_s;
}

/* What a comparison on equal terms has to know, beyond the parameters and the options. */
static void add_conditions(json_t *record, const struct cell *cell)
{
    const struct technique *technique = &cell->request->technique;
    const struct slicing *slicing = &cell->slicing;
    const lfx_executor *executor = cell->executor;
    char *cpus = cpu_mask_text(&cell->layout.in_use);
    json_t *conditions = json_pack(
        "{sI sb sf so ss? sb so? ss?}", "timer_slack_ns", (json_int_t)technique->timer_slack_ns,
        "counters", technique->counters, "extra_warmup_s",
        executor ? (double)executor->warmup_ns / 1e9 : 0, "runtime_flags",
        text_to_json(executor && executor->runtime_flags ? executor->runtime_flags() : NULL),
        "cpus_in_use", cpus, "crowded", cell->layout.crowded, "slicing",
        slicing->count ? json_pack("{sI sI sI}", "count", (json_int_t)slicing->count, "slice_ns",
                                   (json_int_t)slicing->slice_ns, "lead_in_ns",
                                   (json_int_t)slicing->lead_in_ns)
                       : NULL,
        "whole_because", slicing->obstacle);
    json_object_update_new(record, conditions);
    free(cpus);
}

json_t *cell_record(const struct cell *cell, const struct outcome *outcome)
{
    static const char *const statuses[] = {"ok", "unsupported", "failed", "invalid"};
    enum trial_status status = *cell->unsupported.text ? TRIAL_UNSUPPORTED : TRIAL_OK;
    if (outcome)
        status = outcome->status;
    const char *reason = outcome ? outcome->reason.text : cell->unsupported.text;
    json_t *record = json_pack(
        "{ss so sO sO sO? sb so? sb ss so}", "workload", cell->workload->name, "executor",
        text_to_json(cell->request->executor_name), "params", cell->params.resolved, "options",
        cell->options, "wait_options", cell->wait_options, "boxed", cell->boxed, "real_capacity",
        cell->real_capacity == LFX_UNBOUNDED ? NULL : json_integer((json_int_t)cell->real_capacity),
        "instrumented", library_is_instrumented(), "status", statuses[status], "reason",
        text_to_json(status == TRIAL_OK ? NULL : reason));
    add_conditions(record, cell);
    if (cell->request->sources)
        json_object_set(record, "sources", cell->request->sources);
    if (outcome)
        add_figures(record, cell, outcome);
    else
        json_object_set_new(record, "expected_s", json_real(expected_seconds(cell)));
    return record;
}
