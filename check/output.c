/* The report, as text and as JSON. */
#include "toolkit/output.h"
#include "check.h"
#include "toolkit/text.h"

#include <inttypes.h>
#include <jansson.h>
#include <lfx/catalog.h>
#include <stdio.h>
#include <string.h>

static const char *const verdict_names[] = {"not-tested", "pass", "inconclusive", "fail"};

static verdict worst_of(const check_plan *plan, unsigned phases)
{
    verdict worst = VERDICT_NOT_TESTED;
    for (size_t index = 0; index < plan->count; index++) {
        const check_case *entry = &plan->cases[index];
        if (entry->ran && (phases >> entry->phase & 1) && entry->outcome.verdict > worst)
            worst = entry->outcome.verdict;
    }
    return worst;
}

verdict overall_verdict(const check_plan *plan)
{
    verdict worst = worst_of(plan, ~0U);
    return worst == VERDICT_NOT_TESTED ? VERDICT_INCONCLUSIVE : worst;
}

static const struct flag_name {
    uint32_t flag;
    const char *key;
    const char *words; /* in the heading, if it has them */
} flag_names[] = {
    {LFX_QUEUE_BOUNDED, "bounded", NULL},
    {LFX_QUEUE_UNBOUNDED, "unbounded", NULL},
    {LFX_QUEUE_EARLY_FULL, "early_full", "early full"},
    {LFX_QUEUE_EARLY_EMPTY, "early_empty", "early empty"},
    {LFX_QUEUE_SINGLE_PRODUCER, "single_producer", "single producer"},
    {LFX_QUEUE_SINGLE_CONSUMER, "single_consumer", "single consumer"},
    {LFX_QUEUE_ROUNDS_UP, "rounds_up", "capacity rounded up"},
    {LFX_QUEUE_MAY_STARVE, "may_starve", "may starve"},
    {LFX_QUEUE_ONE_WORD, "one_word", "one word"},
    {LFX_QUEUE_SEQ_CST, "seq_cst", "seq_cst"},
};

void print_heading(const settings *wanted, const declaration *queue)
{
    output_printf(&standard_output, "%s declares: %s order, %s offer, %s poll", queue->name,
                  lfx_order_name(queue->order), lfx_progress_name(queue->offer_progress),
                  lfx_progress_name(queue->poll_progress));
    for (size_t index = 0; index < COUNT(flag_names); index++)
        if ((queue->flags & flag_names[index].flag) && flag_names[index].words)
            output_printf(&standard_output, ", %s", flag_names[index].words);
    if (queue->max_threads > 0)
        output_printf(&standard_output, ", at most %zu thread%s", queue->max_threads,
                      queue->max_threads == 1 ? "" : "s");
    output_printf(&standard_output, "%s%s%s\n", queue->has_size ? "" : ", no size",
                  queue->has_poll_bulk ? ", bulk poll" : "",
                  queue->has_enter_thread ? ", threads register" : "");
    if (queue->library[0])
        output_printf(&standard_output, "wraps %s%s%s\n", queue->library,
                      queue->library_version[0] ? " " : "", queue->library_version);
    output_printf(&standard_output, "seed %" PRIu64 "%s%s%s%s\n\n", wanted->seed,
                  queue->options[0] ? ", options " : "", queue->options,
                  queue->boxed ? ", items boxed" : "",
                  queue->bare_words ? " except in the bare cases" : "");
}

void print_case(const check_case *done)
{
    static const char *const marks[] = {"-", "ok", "?", "FAIL"};
    const outcome *out = &done->outcome;
    output_printf(&standard_output, "%-4s %-9s  %-45s %s%s%s%s\n", marks[out->verdict],
                  phase_names[done->phase], done->name,
                  out->verdict == VERDICT_NOT_TESTED ? "not tested: " : "", out->finding,
                  out->finding[0] ? ": " : "", out->detail);
    for (unsigned line = 0; line < out->evidence_lines; line++)
        output_printf(&standard_output, "       %s\n", out->evidence[line]);
}

void print_verdict(const check_plan *plan)
{
    static const char *const meanings[] = {
        "inconclusive: none of these cases can test this queue",
        "pass: no tested property was seen to fail, which is evidence and not proof",
        "inconclusive: the cases marked ? tested too little",
        "FAIL: a declared property does not hold",
    };
    size_t skipped = 0, untested = 0;
    bool tied_to_thread = false;
    for (size_t index = 0; index < plan->count; index++) {
        const check_case *entry = &plan->cases[index];
        skipped += !entry->ran;
        untested += entry->ran && entry->outcome.verdict == VERDICT_NOT_TESTED;
        tied_to_thread |= strcmp(entry->outcome.finding, "thread-local") == 0;
    }
    output_printf(&standard_output, "\n%s\n", meanings[worst_of(plan, ~0U)]);
    if (tied_to_thread)
        output_printf(&standard_output,
                      "Mend the thread-local finding first: it can cause the others.\n");
    for (size_t index = 0; index < plan->count; index++)
        if (is_untested_claim(&plan->cases[index]))
            output_printf(&standard_output, "Declared but not tested: %s. Run `lfx explore`.\n",
                          plan->cases[index].name);
    if (untested > 0)
        output_printf(&standard_output, "Cases not tested, marked -: %zu\n", untested);
    if (skipped > 0)
        output_printf(&standard_output, "Cases not run because an earlier one had failed: %zu\n",
                      skipped);
}

static json_t *capacity_json(size_t capacity)
{
    return capacity == LFX_UNBOUNDED ? json_string("unbounded")
                                     : json_integer((json_int_t)capacity);
}

static void set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

static json_t *mean_json(uint64_t sum, uint64_t count)
{
    return count ? json_real((double)sum / (double)count) : json_null();
}

static json_t *case_json(const check_case *done)
{
    const outcome *out = &done->outcome;
    json_t *evidence = json_array();
    for (unsigned line = 0; line < out->evidence_lines; line++)
        json_array_append_new(evidence, text_to_json(out->evidence[line]));
    json_t *object =
        json_pack("{ss so ss ss? so so}", "name", done->name, "capacity",
                  is_untested_claim(done) ? json_null() : capacity_json(done->capacity), "verdict",
                  done->ran ? verdict_names[out->verdict] : "skipped", "finding",
                  out->finding[0] ? out->finding : NULL, "detail", text_to_json(out->detail),
                  "counterexample", evidence);

    const case_counts *counts = &out->counts;
    set_count(object, "items", counts->items);
    set_count(object, "handles", counts->handles);
    json_object_set_new(object, "real_capacity",
                        counts->handles ? capacity_json(counts->real_capacity) : json_null());
    json_object_set_new(object, "seconds", json_real((double)done->duration / (double)SECOND));
    json_object_set_new(object, "bare", json_boolean(done->bare));
    if (done->way)
        set_count(object, rare_ways[done->way].counter, counts->provoked);
    if (done->scale == SCALE_THREADS) {
        set_count(object, "threads", done->mixed);
    } else if (done->scale == SCALE_ITEMS) {
        set_count(object, "backlog", counts->backlog);
        if (done->run == run_backlog)
            set_count(object, "overlapping_calls", counts->overlapping_calls);
    } else if (done->run == run_departures || done->run == run_visits) {
        set_count(object, "departures", counts->departures);
    } else if (done->run == run_histories) {
        set_count(object, "calls", counts->calls);
        set_count(object, "overlapping_calls", counts->overlapping_calls);
        set_count(object, "overtaken_max", counts->overtaken_max);
        json_object_set_new(object, "overtaken_mean",
                            mean_json(counts->overtaken_sum, counts->items));
    } else if (done->run == run_starvation) {
        json_object_set_new(object, "starved", json_boolean(counts->starved));
    } else if (done->run == run_ranks) {
        set_count(object, "rank_error_max", counts->rank_error_max);
        json_object_set_new(object, "rank_error_mean",
                            mean_json(counts->rank_error_sum, counts->items));
    } else if (done->run == run_freezes) {
        json_object_set_new(object, "frozen_in", json_string(call_names[done->frozen_in]));
        json_object_set_new(object, "only_running",
                            done->only_running ? json_string(call_names[done->only_running])
                                               : json_null());
        json_object_set_new(object, "stalled", json_boolean(counts->stalls > 0));
        set_count(object, "freezes", counts->freezes);
        set_count(object, "addresses", counts->freeze_sites);
        set_count(object, "allocator_freezes", counts->allocator_freezes);
        set_count(object, "allocator_stalls", counts->allocator_stalls);
    }
    return object;
}

static json_t *phases_json(const check_plan *plan)
{
    json_t *phases = json_object();
    for (phase which = 0; which < PHASES; which++) {
        json_t *cases = json_array();
        for (size_t index = 0; index < plan->count; index++)
            if (plan->cases[index].phase == which)
                json_array_append_new(cases, case_json(&plan->cases[index]));
        if (json_array_size(cases) > 0)
            json_object_set_new(phases, phase_names[which],
                                json_pack("{ss sO}", "verdict",
                                          verdict_names[worst_of(plan, 1U << which)], "cases",
                                          cases));
        json_decref(cases);
    }
    return phases;
}

static json_t *text_or_null(const char *text)
{
    return text[0] ? text_to_json(text) : json_null();
}

static json_t *declared_json(const declaration *queue)
{
    json_t *declared = json_pack("{ss ss ss}", "order", lfx_order_name(queue->order),
                                 "offer_progress", lfx_progress_name(queue->offer_progress),
                                 "poll_progress", lfx_progress_name(queue->poll_progress));
    for (size_t index = 0; index < COUNT(flag_names); index++)
        json_object_set_new(declared, flag_names[index].key,
                            json_boolean(queue->flags & flag_names[index].flag));
    json_object_set_new(declared, "boxed", json_boolean(queue->boxed));
    json_object_set_new(declared, "max_threads",
                        queue->max_threads ? json_integer((json_int_t)queue->max_threads)
                                           : json_null());
    json_object_set_new(declared, "size", json_boolean(queue->has_size));
    json_object_set_new(declared, "offer_bulk", json_boolean(queue->has_offer_bulk));
    json_object_set_new(declared, "poll_bulk", json_boolean(queue->has_poll_bulk));
    json_object_set_new(declared, "enter_thread", json_boolean(queue->has_enter_thread));
    json_object_set_new(declared, "library", text_or_null(queue->library));
    json_object_set_new(declared, "library_version", text_or_null(queue->library_version));
    return declared;
}

bool print_json(const settings *wanted, const declaration *queue, const check_plan *plan)
{
    json_error_t error;
    json_t *report =
        json_pack_ex(&error, 0, "{so so ss sI sf so? ss so}", "queue",
                     text_to_json(queue ? queue->name : wanted->queue), "options",
                     text_to_json(queue ? queue->options : NULL), "version", lfx_version(), "seed",
                     (json_int_t)wanted->seed, "seconds", wanted->seconds, "declared",
                     queue ? declared_json(queue) : NULL, "verdict",
                     verdict_names[overall_verdict(plan)], "phases", phases_json(plan));
    if (!report) {
        (void)fprintf(stderr, "lfx check: cannot write JSON: %s\n", error.text);
        return false;
    }
    output_json(&standard_output, report, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    return true;
}
