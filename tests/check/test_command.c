/* The command line and the report. */
#include "checker.h"

#include <lfx/catalog.h>
#include <lfx/lease.h>

#include <stdio.h>
#include <string.h>

TEST(bad_usage_exits_2_and_names_the_cause)
{
    static const char *const mistakes[][2] = {
        {"", "one queue"},
        {"ring linked", "one queue"},
        {"no-such-queue", "no-such-queue"},
        {"./missing.so", "missing.so"},
        {"ring --option colour=red", "colour"},
        {"ring --option colour", "NAME=VALUE"},
        {"fifo.so --option fault=unheard_of", "unheard_of"},
        {"ring --phase speed", "speed"},
        {"ring --seconds 0", "--seconds"},
        {"ring --seconds nan", "--seconds"},
        {"ring --seed -1", "--seed"},
        {"ring --freezes 1x", "--freezes"},
        {"ring --threads 1", "--threads"},
        {"ring --threads 257", "--threads"},
        {"ring --backlog 1023", "--backlog"},
        {"ring --case unbounded", "--case"},
        {"ring --frobnicate", "frobnicate"},
    };
    for (size_t index = 0; index < LENGTH(mistakes); index++) {
        const checker_run *run = run_checker(mistakes[index][0], true);
        if (run->status != 2 || !strstr(run->output, mistakes[index][1]))
            fail_msg("\"%s\" gave %d and %s", mistakes[index][0], run->status, run->output);
    }
}

TEST(a_phase_without_time_does_not_pass)
{
    static const char *const runs[] = {
        "ring --seconds 1e-9 --phase capacity",      "ring --seconds 1e-9 --phase integrity",
        "ring --seconds 1e-9 --phase order",         "default --seconds 1e-9 --phase progress",
        "ring --seconds 1e-9 --case 'at once'",      "ring --seconds 1e-9 --case leave",
        "ring --seconds 1e-9 --case 'many handles'", "ring --seconds 1e-9 --case backlog",
    };
    for (size_t index = 0; index < LENGTH(runs); index++) {
        int status;
        json_t *report = checker_report(runs[index], &status);
        assert_string_equal(text_at(report, "verdict"), "inconclusive");
        assert_int_equal(status, 1);
        json_decref(report);
    }
}

/* Of the one case that the arguments select: its verdict, and whether the counter moved. */
static void assert_provoked(const char *arguments, const char *counter, bool expected)
{
    int status;
    json_t *report = checker_report(arguments, &status);
    json_t *cases = cases_of(report, "integrity");
    assert_int_equal(json_array_size(cases), 1);
    assert_string_equal(text_at(json_array_get(cases, 0), "verdict"),
                        expected ? "pass" : "not-tested");
    assert_int_equal(count_at(json_array_get(cases, 0), counter) > 0, expected);
    json_decref(report);
}

#define BRIEFLY " --phase integrity --seconds 0.2"

TEST(a_case_for_a_rare_way_passes_only_if_the_queue_took_it)
{
    assert_provoked("default --case leases" BRIEFLY, "leases", lfx_can_lease());
    assert_provoked("../queues/leased_queue.so --case leases" BRIEFLY, "leases", lfx_can_lease());
    assert_provoked("default --case tickets" BRIEFLY, "spoiled_slots", true);
    assert_provoked("default --option lease=off --case leases" BRIEFLY, "leases", false);
    assert_provoked("default --option tickets=off --case tickets" BRIEFLY, "spoiled_slots", false);
}

TEST(slow_is_not_hung)
{
    int status;
    json_t *report = checker_report("fifo.so --option fault=slow --phase capacity --phase "
                                    "integrity --phase order --seconds 0.5",
                                    &status);
    assert_null(first_case(report, "fail"));
    assert_non_null(first_case(report, "pass"));
    json_decref(report);
}

TEST(later_phases_run_after_a_crash)
{
    int status;
    json_t *report = checker_report(
        "fifo.so --option fault=crash --phase capacity --phase order --seconds 200", &status);
    const json_t *capacity = cases_of(report, "capacity");
    assert_string_equal(text_at(json_array_get(capacity, 0), "finding"), "crash");
    assert_string_equal(text_at(json_array_get(capacity, 1), "verdict"), "skipped");
    assert_string_equal(text_at(json_array_get(cases_of(report, "order"), 0), "finding"), "crash");
    json_decref(report);
}

TEST(json_holds_the_settings_and_nothing_that_the_queue_prints)
{
    int status;
    json_t *report = checker_report(
        "fifo.so --option fault=chatter --case 'capacity 2, one' --seed 77", &status);
    assert_int_equal(status, 0);
    assert_int_equal(count_at(report, "seed"), 77);
    assert_string_equal(text_at(report, "options"), "fault=chatter");
    assert_string_equal(text_at(json_object_get(report, "declared"), "order"), "fifo");
    assert_int_equal(json_object_size(json_object_get(report, "phases")), 1);
    assert_int_equal(json_array_size(cases_of(report, "capacity")), 1);
    json_decref(report);
}

TEST(the_seed_decides_a_single_threaded_finding)
{
    static checker_run first;
    first =
        *run_checker("priority.so --option fault=lifo --phase order --seconds 200 --seed 1", false);
    const char *finding = strstr(first.output, "FAIL");
    assert_non_null(finding);
    const checker_run *next =
        run_checker("priority.so --option fault=lifo --phase order --seconds 200 --seed 1", false);
    assert_string_equal(next->output, first.output);
    next =
        run_checker("priority.so --option fault=lifo --phase order --seconds 200 --seed 2", false);
    assert_string_not_equal(strstr(next->output, "FAIL"), finding);
}

TEST(a_relaxed_queue_reports_how_far_out_of_order_it_is)
{
    int status;
    json_t *report =
        checker_report("relaxed.so --option fault=reorder --case '10, hist' --seconds 2", &status);
    const json_t *cases = cases_of(report, "order");
    json_int_t furthest = 0;
    for (size_t index = 0; index < json_array_size(cases); index++) {
        json_int_t overtaken = count_at(json_array_get(cases, index), "overtaken_max");
        furthest = overtaken > furthest ? overtaken : furthest;
    }
    assert_int_equal(furthest, 1); /* the fault swaps the two oldest items */
    json_decref(report);
}

static json_t *only_case(json_t *report, const char *phase)
{
    assert_int_equal(json_array_size(cases_of(report, phase)), 1);
    return json_array_get(cases_of(report, phase), 0);
}

TEST(the_report_gives_the_limits_and_the_real_capacity)
{
    const char *arguments = "spsc.so --option least=4096 --case '3, one' --seconds 200";
    int status;
    json_t *report = checker_report(arguments, &status);
    assert_int_equal(status, 0);
    const json_t *declared = json_object_get(report, "declared");
    static const char *const set[] = {"single_producer", "single_consumer", "rounds_up",
                                      "one_word",        "boxed",           "poll_bulk"};
    for (size_t index = 0; index < LENGTH(set); index++)
        assert_true(json_is_true(json_object_get(declared, set[index])));
    assert_true(json_is_false(json_object_get(declared, "size")));
    assert_true(json_is_null(json_object_get(declared, "max_threads")));
    assert_string_equal(text_at(declared, "library_version"), "1983");
    assert_int_equal(count_at(only_case(report, "capacity"), "capacity"), 3);
    assert_int_equal(count_at(only_case(report, "capacity"), "real_capacity"), 4096);
    json_decref(report);

    assert_non_null(strstr(run_checker(arguments, false)->output,
                           "single producer, single consumer, capacity rounded up"));
}

TEST(what_cannot_be_tested_is_no_pass_and_no_failure)
{
    int status;
    json_t *report = checker_report("one_thread.so --phase progress", &status);
    assert_null(first_case(report, "pass"));
    assert_non_null(first_case(report, "not-tested"));
    assert_string_equal(text_at(report, "verdict"), "inconclusive");
    assert_int_equal(status, 1);
    assert_int_equal(count_at(json_object_get(report, "declared"), "max_threads"), 1);
    json_decref(report);

    report = checker_report("one_thread.so --case 'capacity 2,' --seconds 200", &status);
    assert_non_null(first_case(report, "not-tested"));
    assert_string_equal(text_at(report, "verdict"), "pass");
    assert_int_equal(status, 0);
    json_decref(report);
}

TEST(the_cases_at_scale_have_the_size_asked_for)
{
    int status;
    json_t *report = checker_report("ring --case deep --backlog 2000 --seconds 200", &status);
    assert_int_equal(count_at(only_case(report, "capacity"), "backlog"), 2000);
    json_decref(report);

    report = checker_report("ring --case 'backlog under' --backlog 3000 --seconds 200", &status);
    assert_int_equal(count_at(only_case(report, "integrity"), "backlog"), 3000);
    json_decref(report);

    report = checker_report("ring --case 'at once' --threads 9 --seconds 0.01", &status);
    assert_int_equal(count_at(only_case(report, "integrity"), "threads"), 9);
    json_decref(report);

#ifndef __SANITIZE_THREAD__
    const char *usual = run_checker("ring --seconds 1e-9", false)->output;
    assert_non_null(strstr(usual, "capacity 140000, deep backlog"));
    assert_non_null(strstr(usual, "100 threads at once"));
#endif
}

TEST(a_backlog_passes_only_once_calls_have_overlapped_at_its_crest)
{
    int status;
    json_t *report =
        checker_report("spsc.so --case 'backlog under' --backlog 1024 --seconds 200", &status);
    assert_int_equal(status, 0);
    assert_true(count_at(only_case(report, "integrity"), "overlapping_calls") >= 100);
    json_decref(report);

    /* Without signals the checker can stop no call, and so sees no overlap. */
    report = checker_report("fifo.so --option fault=no_signals --case 'unbounded, backlog under' "
                            "--backlog 1024 --seconds 0.1",
                            &status);
    assert_string_equal(text_at(report, "verdict"), "inconclusive");
    json_decref(report);
}

TEST(an_undeclared_limit_that_attach_enforces_is_not_tested)
{
    int status;
    json_t *report =
        checker_report("lanes.so --option fault=refuses_id_40 --case many --seconds 200", &status);
    assert_string_equal(text_at(only_case(report, "capacity"), "verdict"), "not-tested");
    assert_non_null(strstr(text_at(only_case(report, "capacity"), "detail"), "max_threads"));
    json_decref(report);
}

TEST(a_claim_that_stress_cannot_test_never_passes)
{
    static const char *const claims[][3] = {
        {"wait_free_claim.so --case wait-free", "progress", "wait-free"},
        {"ring --case seq_cst", "order", "seq_cst"},
    };
    for (size_t index = 0; index < LENGTH(claims); index++) {
        int status;
        json_t *report = checker_report(claims[index][0], &status);
        const json_t *claim = only_case(report, claims[index][1]);
        assert_string_equal(text_at(claim, "name"), claims[index][2]);
        assert_string_equal(text_at(claim, "verdict"), "not-tested");
        assert_non_null(strstr(text_at(claim, "detail"), "lfx explore"));
        assert_string_equal(text_at(report, "verdict"), "inconclusive");
        json_decref(report);
    }
    assert_non_null(strstr(run_checker("ring --phase order --seconds 0.01", false)->output,
                           "Declared but not tested: seq_cst"));
    /* A queue that makes neither claim has no such case. */
    assert_int_equal(run_checker("lock_free_claim.so --case wait-free", true)->status, 2);
    assert_int_equal(run_checker("lock_free_claim.so --case seq_cst", true)->status, 2);
}

TEST(declared_starvation_is_observed_and_passes)
{
    for (int starves = 0; starves < 2; starves++) {
        int status;
        json_t *report =
            checker_report(starves ? "may_starve.so --option serve=own --case starv --seconds 200"
                                   : "may_starve.so --case starv --seconds 200",
                           &status);
        assert_int_equal(status, 0);
        assert_int_equal(json_is_true(json_object_get(only_case(report, "order"), "starved")),
                         starves);
        json_decref(report);
    }
}

TEST(a_relaxed_priority_queue_reports_its_rank_error)
{
    int status;
    json_t *report = checker_report(
        "relaxed_priority.so --option fault=shun_lowest --case rank --seconds 200", &status);
    assert_int_equal(status, 0);
    /* The fault leaves the lowest key, and no other, until last. */
    const json_t *ranks = only_case(report, "order");
    assert_int_equal(count_at(ranks, "rank_error_max"), 1);
    assert_float_equal(json_real_value(json_object_get(ranks, "rank_error_mean")), 1, 0.001);
    json_decref(report);
}

TEST(no_built_in_queue_fails)
{
    for (size_t index = 0; lfx_queue_at(index); index++) {
        char arguments[128];
        (void)snprintf(arguments, sizeof arguments,
                       "%s --phase capacity --phase integrity --phase order --seconds 0.2",
                       lfx_queue_at(index)->name);
        int status;
        json_t *report = checker_report(arguments, &status);
        const json_t *failed = first_case(report, "fail");
        if (failed)
            fail_msg("%s: %s: %s", arguments, text_at(failed, "name"), text_at(failed, "detail"));
        assert_non_null(first_case(report, "pass"));
        json_decref(report);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_usage_exits_2_and_names_the_cause),
        cmocka_unit_test(a_phase_without_time_does_not_pass),
        cmocka_unit_test(a_case_for_a_rare_way_passes_only_if_the_queue_took_it),
        cmocka_unit_test(slow_is_not_hung),
        cmocka_unit_test(later_phases_run_after_a_crash),
        cmocka_unit_test(json_holds_the_settings_and_nothing_that_the_queue_prints),
        cmocka_unit_test(the_seed_decides_a_single_threaded_finding),
        cmocka_unit_test(a_relaxed_queue_reports_how_far_out_of_order_it_is),
        cmocka_unit_test(the_report_gives_the_limits_and_the_real_capacity),
        cmocka_unit_test(what_cannot_be_tested_is_no_pass_and_no_failure),
        cmocka_unit_test(the_cases_at_scale_have_the_size_asked_for),
        cmocka_unit_test(a_backlog_passes_only_once_calls_have_overlapped_at_its_crest),
        cmocka_unit_test(an_undeclared_limit_that_attach_enforces_is_not_tested),
        cmocka_unit_test(a_claim_that_stress_cannot_test_never_passes),
        cmocka_unit_test(declared_starvation_is_observed_and_passes),
        cmocka_unit_test(a_relaxed_priority_queue_reports_its_rank_error),
        cmocka_unit_test(no_built_in_queue_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
