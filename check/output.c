/* The report, as text and as JSON. */
#include "toolkit/output.h"
#include "check.h"
#include "toolkit/text.h"

#include <inttypes.h>
#include <jansson.h>
#include <lfx/catalog.h>
#include <stdio.h>

static const char *const verdict_names[] = {"pass", "inconclusive", "fail"};

static verdict worst_of(const check_plan *plan, unsigned phases)
{
    verdict worst = VERDICT_PASS;
    for (size_t index = 0; index < plan->count; index++) {
        const check_case *entry = &plan->cases[index];
        if (entry->ran && (phases >> entry->phase & 1) && entry->outcome.verdict > worst)
            worst = entry->outcome.verdict;
    }
    return worst;
}

verdict overall_verdict(const check_plan *plan)
{
    return worst_of(plan, ~0U);
}

void print_heading(const settings *wanted, const declaration *queue)
{
    output_printf(&standard_output, "%s declares: %s order, %s offer, %s poll%s%s\n", queue->name,
                  lfx_order_name(queue->order), lfx_progress_name(queue->offer_progress),
                  lfx_progress_name(queue->poll_progress),
                  queue->flags & LFX_QUEUE_EARLY_FULL ? ", early full" : "",
                  queue->flags & LFX_QUEUE_EARLY_EMPTY ? ", early empty" : "");
    output_printf(&standard_output, "seed %" PRIu64 "%s%s%s\n\n", wanted->seed,
                  queue->options[0] ? ", options " : "", queue->options,
                  queue->flags & LFX_QUEUE_ONE_WORD ? ", items boxed" : "");
}

void print_case(const check_case *done)
{
    static const char *const marks[] = {"ok", "?", "FAIL"};
    const outcome *out = &done->outcome;
    output_printf(&standard_output, "%-4s %-9s  %-35s %s%s%s\n", marks[out->verdict],
                  phase_names[done->phase], done->name, out->finding, out->finding[0] ? ": " : "",
                  out->detail);
    for (unsigned line = 0; line < out->evidence_lines; line++)
        output_printf(&standard_output, "       %s\n", out->evidence[line]);
}

void print_verdict(const check_plan *plan)
{
    static const char *const meanings[] = {
        "pass: no declared property was seen to fail, which is evidence and not proof",
        "inconclusive: the cases marked ? tested too little",
        "FAIL: a declared property does not hold",
    };
    size_t skipped = 0;
    for (size_t index = 0; index < plan->count; index++)
        skipped += !plan->cases[index].ran;
    output_printf(&standard_output, "\n%s\n", meanings[overall_verdict(plan)]);
    if (skipped > 0)
        output_printf(&standard_output,
                      "Cases not run because their phase had already failed: %zu\n", skipped);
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

static json_t *case_json(const check_case *done)
{
    const outcome *out = &done->outcome;
    json_t *evidence = json_array();
    for (unsigned line = 0; line < out->evidence_lines; line++)
        json_array_append_new(evidence, text_to_json(out->evidence[line]));
    json_t *object = json_pack("{ss so ss ss? so so}", "name", done->name, "capacity",
                               capacity_json(done->capacity), "verdict",
                               done->ran ? verdict_names[out->verdict] : "skipped", "finding",
                               out->finding[0] ? out->finding : NULL, "detail",
                               text_to_json(out->detail), "counterexample", evidence);

    const case_counts *counts = &out->counts;
    set_count(object, "items", counts->items);
    if (done->run == run_histories) {
        set_count(object, "calls", counts->calls);
        set_count(object, "overlapping_calls", counts->overlapping_calls);
        set_count(object, "overtaken_max", counts->overtaken_max);
        json_object_set_new(object, "overtaken_mean",
                            counts->items
                                ? json_real((double)counts->overtaken_sum / (double)counts->items)
                                : json_null());
    } else if (done->run == run_freezes) {
        json_object_set_new(object, "frozen_in", json_string(call_names[done->frozen_in]));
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

static json_t *declared_json(const declaration *queue)
{
    uint32_t flags = queue->flags;
    return json_pack("{ss ss ss sb sb sb sb sb}", "order", lfx_order_name(queue->order),
                     "offer_progress", lfx_progress_name(queue->offer_progress), "poll_progress",
                     lfx_progress_name(queue->poll_progress), "bounded",
                     !!(flags & LFX_QUEUE_BOUNDED), "unbounded", !!(flags & LFX_QUEUE_UNBOUNDED),
                     "early_full", !!(flags & LFX_QUEUE_EARLY_FULL), "early_empty",
                     !!(flags & LFX_QUEUE_EARLY_EMPTY), "boxed", !!(flags & LFX_QUEUE_ONE_WORD));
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
