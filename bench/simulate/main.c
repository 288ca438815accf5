/* lfx-simulate: one trial of lfx-bench on a simulated machine. `lfx bench --simulate` runs it. */
#include "cli/command.h"
#include "cli/registry.h"
#include "cli/session.h"
#include "harness/record.h"
#include "harness/support.h"
#include "simulate/explanation.h"
#include "simulate/machine_file.h"
#include "simulate/window.h"

#define VM_TIMED
#include "machine/runtime.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the harness calls outside the window. None touches memory that threads share. */
VM_HARMLESS_FAMILY(json_);
VM_HARMLESS(qsort_r);
VM_HARMLESS(strcasecmp);

#define LEAST_EFFORT 0.001
#define MOST_EFFORT 10000

static struct simulation {
    const char *machine_path;
    json_t *machine_name;
    double effort;
    struct command command;
    struct cell cell;
    bool is_resolved;
    lfx_message error;
} simulation = {.effort = 1};

/* This program's own flags come first, so that they cannot be taken for a workload's. */
static bool take_own_flags(int *argc, char ***argv)
{
    for (; *argc > 2; *argc -= 2, *argv += 2) {
        char *flag = (*argv)[1], *value = (*argv)[2], *end;
        if (strcmp(flag, "--machine") == 0 && !simulation.machine_path) {
            simulation.machine_path = value;
        } else if (strcmp(flag, "--effort") == 0) {
            simulation.effort = strtod(value, &end);
            if (*end || !(simulation.effort >= LEAST_EFFORT && simulation.effort <= MOST_EFFORT))
                return complain(&simulation.error, "--effort must be from %g to %d", LEAST_EFFORT,
                                MOST_EFFORT);
        } else {
            break;
        }
        (*argv)[2] = (*argv)[0];
    }
    return simulation.machine_path ||
           complain(&simulation.error, "this is the engine of `lfx bench --simulate MACHINE`");
}

static bool is_in_sight(void (*function)(void))
{
    unsigned module;
    uintptr_t offset;
    return !function || vm_module_of((uintptr_t)function, &module, &offset);
}

#define IN_SIGHT(function) is_in_sight((void (*)(void))(function))

/* NULL if all of the cell's code is instrumented. */
static const char *hidden_part(const struct request *request)
{
    const lfx_workload *workload = &request->workload.declared;
    const lfx_executor *executor = &request->executor;
    if (!IN_SIGHT(workload->prepare) || !IN_SIGHT(workload->setup) ||
        !IN_SIGHT(workload->produce) || !IN_SIGHT(workload->task) || !IN_SIGHT(workload->observe) ||
        !IN_SIGHT(workload->report))
        return "a compiled workload; give its source";
    if (workload->subject == LFX_SUBJECT_MACHINE)
        return NULL;
    if (!IN_SIGHT(executor->create) || (request->queue && !IN_SIGHT(request->queue->offer)) ||
        (executor->stand_in && !IN_SIGHT(executor->stand_in->offer)))
        return "a compiled plug-in; give its source";
    if (executor->flags & LFX_EXECUTOR_HOSTED)
        return "the JVM, or any other runtime";
    return executor_is_built(executor) ? NULL : "this executor's library, or it was not built";
}

static void resolve(void *unused)
{
    (void)unused;
    simulation.is_resolved =
        cell_resolve(&simulation.cell, &simulation.command.request, &simulation.error);
}

static json_t *describe_simulation(void)
{
    const struct technique *technique = &simulation.command.request.technique;
    return json_pack("{sO si sf sf sf}", "machine", simulation.machine_name, "model", VM_MODEL,
                     "effort", simulation.effort, "warmup_s", (double)technique->warmup_ns / 1e9,
                     "window_s", (double)technique->window_ns / 1e9);
}

static void take_ending(const vm_outcome *ended, struct outcome *outcome)
{
    if (!ended->finding)
        return;
    bool unseen = strcmp(ended->finding, VM_CANNOT_EXPLORE) == 0;
    outcome->status = unseen ? TRIAL_UNSUPPORTED : TRIAL_FAILED;
    complain(&outcome->reason, "%s: %s", unseen ? "cannot simulate" : ended->finding,
             ended->detail);
}

static enum exit_status run_cell(struct output *records)
{
    struct request *request = &simulation.command.request;
    struct cell *cell = &simulation.cell;
    struct outcome outcome;
    outcome_init(&outcome);
    const char *hidden = hidden_part(request);
    const vm_outcome *ended = vm_simulate(resolve, NULL, effort_limit(simulation.effort, 0));
    if (!simulation.is_resolved && !(ended->finding && cell->primary)) {
        if (ended->finding)
            complain(&simulation.error, "cannot simulate: %s", ended->detail);
        return EXIT_USAGE;
    }
    take_ending(ended, &outcome);
    if (hidden)
        complain(&cell->unsupported, "the simulator cannot see into %s", hidden);

    bool runs = simulation.command.action == ACTION_RUN;
    if (!ended->finding && *cell->unsupported.text) {
        outcome.status = TRIAL_UNSUPPORTED;
        outcome.reason = cell->unsupported;
    } else if (!ended->finding && runs) {
        vm_seed((uint64_t)lfx_param_int(&cell->params, "seed"));
        vm_outcome trial = simulate_trial(request, cell, simulation.effort, &outcome);
        take_ending(&trial, &outcome);
    }
    json_t *record = cell_record(cell, runs || outcome.status != TRIAL_OK ? &outcome : NULL);
    json_object_set_new(record, "simulated", describe_simulation());
    if (runs && outcome.status == TRIAL_OK)
        json_object_set_new(record, "explanation", explain_window(outcome.progressed));
    else
        json_object_set_new(record, "modules", describe_modules());
    output_json(records, record, JSON_LINE);
    return outcome.status == TRIAL_FAILED ? EXIT_FAILED : EXIT_DONE;
}

static enum exit_status obey(int argc, char **argv)
{
    static vm_machine machine;
    struct command *command = &simulation.command;
    if (argc == 2 && strcmp(argv[1], "--constants") == 0) {
        output_json(&standard_output, describe_constants(), JSON_LINE);
        return EXIT_DONE;
    }
    if (!take_own_flags(&argc, &argv) ||
        !(simulation.machine_name =
              machine_read(simulation.machine_path, &machine, &simulation.error)))
        return EXIT_USAGE;
    vm_use_machine(&machine);
    output_divert(true);
    if (!command_parse(command, argc, argv, &simulation.error))
        return EXIT_USAGE;
    output_divert(false);
    if (command->action > ACTION_DRY_RUN || command->request.technique.slice_ns) {
        complain(&simulation.error, "a simulation only runs a whole window, or checks a cell");
        return EXIT_USAGE;
    }
    if (command->request.technique.splits) {
        complain(&simulation.error, "--time-split and --trace are for a measurement; a simulation "
                                    "says by itself where its time goes");
        return EXIT_USAGE;
    }
    command->request.technique.counters = false;
    struct output records;
    if (!command->record_path)
        return run_cell(&standard_output);
    if (!output_open(&records, command->record_path, O_APPEND))
        return EXIT_USAGE;
    enum exit_status status = run_cell(&records);
    return output_close(&records) || status != EXIT_DONE ? status : EXIT_FAILED;
}

int main(int argc, char **argv)
{
    output_begin("lfx-simulate");
    text_use_c_locale();
    enum exit_status status = obey(argc, argv);
    if (status == EXIT_USAGE && *simulation.error.text)
        fprintf(stderr, "lfx-simulate: %s\n", simulation.error.text);
    if (!output_end() && status == EXIT_DONE)
        status = EXIT_FAILED;
    /* Exit handlers would find simulated threads in the middle of their calls. */
    fflush(NULL);
    _Exit((int)status);
}
