#include "cli/session.h"

#include "cli/benchmark_flags.h"
#include "cli/catalog.h"
#include "cli/kinds_table.h"
#include "cli/shim.h"
#include "cli/split_text.h"
#include "harness/record.h"
#include "harness/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APPEND(buffer, ...)                                                                        \
    snprintf((buffer) + strlen(buffer), sizeof(buffer) - strlen(buffer), __VA_ARGS__)

/* The primary metric as a time, so that compare.py's "lower is better" holds for every workload. */
static double headline_seconds(const struct cell *cell, const json_t *metrics)
{
    const lfx_metric *primary = cell->primary;
    double value = json_number_value(json_object_get(metrics, primary->name));
    if (value <= 0 || primary->better == LFX_BETTER_NEITHER)
        return lfx_param_float(&cell->params, "seconds");
    if (primary->better == LFX_BETTER_HIGHER)
        return 1 / value;
    return strcmp(primary->unit, "ns") == 0 ? value / 1e9 : value;
}

static void summarise(const struct cell *cell, const json_t *record, struct shim_result *result)
{
    const json_t *metrics = json_object_get(record, "metrics");
    const lfx_metric *primary = cell->primary;
    const char *absence =
        json_string_value(json_object_get(json_object_get(record, "null_reasons"), primary->name));
    result->seconds = headline_seconds(cell, metrics);
    if (absence)
        APPEND(result->label, "[no %s, so Time is the window: %s] ", primary->name, absence);

    for (const lfx_metric *metric = primary; metric->name; metric++) {
        const json_t *figure = json_object_get(metrics, metric->name);
        double value = json_is_true(figure) ? 1 : json_number_value(figure);
        if (json_is_null(figure) || !(metric->flags & (LFX_SHOW_COUNTER | LFX_SHOW_IN_LABEL)))
            continue;
        if ((metric->flags & LFX_SHOW_COUNTER) && value > 0 &&
            result->counter_count < SHIM_MAX_COUNTERS) {
            result->counters[result->counter_count].name = metric->name;
            result->counters[result->counter_count++].value = value;
        } else {
            APPEND(result->label, json_is_real(figure) ? "%s=%.3g " : "%s=%.0f ", metric->name,
                   value);
        }
    }
    if (*result->label)
        result->label[strlen(result->label) - 1] = '\0';
}

static void run_repetition(struct session *session, struct shim_result *result)
{
    struct outcome outcome;
    outcome_init(&outcome);
    if (session->stuck) {
        outcome.status = TRIAL_FAILED;
        complain(&outcome.reason, "the threads of an earlier repetition could not be stopped");
    } else {
        trial_run(session->cell, &outcome);
    }

    json_t *record = cell_record(session->cell, &outcome);
    if (outcome.status == TRIAL_OK) {
        summarise(session->cell, record, result);
        split_print(stderr, record);
    } else {
        APPEND(result->error, "%s: %s", json_string_value(json_object_get(record, "status")),
               json_string_value(json_object_get(record, "reason")));
        fprintf(stderr, "lfx-bench: %s%s\n", outcome.status == TRIAL_INVALID ? "warning: " : "",
                result->error);
    }
    if (session->kinds) {
        json_t *kinds = json_object_get(record, "kinds");
        json_array_append(session->kinds, kinds ? kinds : json_null());
    }
    session->stuck |= outcome.stuck;
    session->failed |= outcome.status == TRIAL_FAILED;
    if (session->records)
        output_json(session->records, json_incref(record), JSON_LINE);
    json_decref(record);
    outcome_free(&outcome);
}

struct table {
    struct session *session;
    long repetitions, begun;
    json_t *held_errors;
};

/*
 * Google Benchmark 1.7 crashes in its statistics if the first repetition has an error and two later
 * ones do not. So errors at the start are held back until a repetition has succeeded.
 */
static void fill_row(void *context, struct shim_result *result)
{
    struct table *table = context;
    if (json_array_size(table->held_errors)) {
        APPEND(result->error, "%s", json_string_value(json_array_get(table->held_errors, 0)));
        json_array_remove(table->held_errors, 0);
        return;
    }
    bool is_first = table->begun == 0;
    for (;;) {
        run_repetition(table->session, result);
        if (++table->begun >= table->repetitions || !is_first || !*result->error)
            return;
        json_array_append_new(table->held_errors, text_to_json(result->error));
        *result = (struct shim_result){0};
    }
}

static void add_context(const char *key, json_t *value)
{
    char *text = json_dumps(value, JSON_LINE | JSON_ENCODE_ANY);
    if (text)
        shim_add_context(key, json_is_string(value) ? json_string_value(value) : text);
    free(text);
}

enum exit_status session_run_bare(struct session *session)
{
    run_repetition(session, &(struct shim_result){0});
    return session->failed ? EXIT_FAILED : EXIT_DONE;
}

enum exit_status session_run(struct session *session)
{
    const struct cell *cell = session->cell;
    char name[1024] = "";
    APPEND(name, "%s", cell->workload->name);
    if (cell->workload->subject != LFX_SUBJECT_MACHINE)
        APPEND(name, "/%s", cell->request->executor_name);
    for (size_t i = 0; i < cell->params.count; i++) {
        const struct param *param = &cell->params.values[i];
        if (json_object_get(cell->request->given, param->declared->name))
            APPEND(name, "/%s:%s", param->declared->name, param->text);
    }

    json_t *build = describe_build(false);
    add_context("lfx_version", json_object_get(build, "version"));
    add_context("lfx_commit", json_object_get(build, "commit"));
    add_context("lfx_dirty", json_object_get(build, "dirty"));
    add_context("lfx_buildtype", json_object_get(build, "buildtype"));
    add_context("lfx_params", cell->params.resolved);
    add_context("lfx_options", cell->options);
    if (cell->wait_options)
        add_context("lfx_wait_options", cell->wait_options);
    if (cell->boxed)
        shim_add_context("lfx_boxed", "true");
    if (cell->real_capacity != LFX_UNBOUNDED) {
        json_t *capacity = json_integer((json_int_t)cell->real_capacity);
        add_context("lfx_real_capacity", capacity);
        json_decref(capacity);
    }
    json_decref(build);

    struct output *file = session->benchmark_file;
    struct table table = {session, strtol(benchmark_flag("repetitions", "1"), NULL, 10), 0,
                          json_array()};
    struct shim_report report;
    session->kinds = json_array();
    json_t *spelled = text_to_json(name);
    bool ran =
        shim_run(json_string_value(spelled), file ? benchmark_flag("out_format", "json") : NULL,
                 fill_row, &table, &report);
    json_decref(spelled);
    json_decref(table.held_errors);
    if (file)
        output_printf(file, "%s", report.file);
    output_printf(&standard_output, "%s", report.display);
    if (strcmp(benchmark_flag("format", "console"), "console") == 0)
        kinds_table_print(&standard_output, session->kinds);
    json_decref(session->kinds);
    return !ran ? EXIT_USAGE : session->failed ? EXIT_FAILED : EXIT_DONE;
}
