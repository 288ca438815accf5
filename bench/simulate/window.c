#include "simulate/window.h"

#include "harness/trial.h"
#include "machine/timed/simulator.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Of a window at an effort of 1: about a second of a current host, with its warm-up. */
#define WINDOW_EFFORT 2e8

enum {
    FIRST_PILOT_NS = 100000,
    PILOT_GROWTH = 16,
    /* A pilot shorter than this share of its window may have seen little but the threads' start. */
    PILOTS_IN_A_WINDOW = 16,
    /* Several of the pool's longest pauses. A lower effort shortens this too. */
    SHORTEST_WINDOW_NS = 1000000,
    FEWEST_TASKS = 20, /* that a worker has time for, so that the window's edges matter little */
    FEWEST_SLICES = 8, /* where threads share a CPU */
    WINDOWS_PER_WARMUP = 2,
    MOST_OVERRUN = 8,
};

struct run {
    const struct cell *cell;
    struct technique *technique;
    double effort;
    struct outcome *outcome;
};

static void run_trial(void *argument)
{
    const struct run *run = argument;
    trial_run(run->cell, run->outcome);
}

double effort_limit(double effort, double planned)
{
    return MOST_OVERRUN * (fmax(effort, 1) * WINDOW_EFFORT + planned);
}

static const vm_outcome *run_window(struct run *run, double window_ns, double planned)
{
    double warmup_ns = lfx_param_float(&run->cell->params, "warmup") * 1e9;
    run->technique->window_ns = (int64_t)window_ns;
    run->technique->warmup_ns = (int64_t)fmin(warmup_ns, window_ns / WINDOWS_PER_WARMUP);
    return vm_simulate(run_trial, run, effort_limit(run->effort, planned));
}

struct pilot {
    vm_outcome ended;
    double effort; /* of its window */
};

/* In a copy of this process, so that it leaves no trace. */
static struct pilot fly_pilot(struct run *run, double window_ns)
{
    struct pilot *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        shared->ended = *run_window(run, window_ns, 0);
        shared->effort = (double)vm_profile_totals()->effort;
        _Exit(0);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
        /* To go on would give another window, and so other figures, than the same seed gave. */
        fprintf(stderr, "lfx-simulate: the pilot trial could not be started, or was killed\n");
        _Exit(1);
    }
    struct pilot pilot = *shared;
    munmap(shared, sizeof *shared);
    return pilot;
}

static double shortest_window_ns(const struct cell *cell, double effort, double slice_ns)
{
    int64_t task_ns = lfx_param_int(&cell->params, "task_ns");
    double longest_ns = fmax((double)task_ns, (double)cell->plan.longest_task_ns);
    for (size_t i = 0; i < cell->params.tasks.count; i++) {
        const struct task_kind *kind = &cell->params.tasks.kinds[i];
        longest_ns = fmax(longest_ns, (double)(kind->cpu_ns + kind->sleep_ns));
    }
    double least_ns = cell->layout.crowded ? FEWEST_SLICES * slice_ns : SHORTEST_WINDOW_NS;
    return fmax(fmin(effort, 1) * least_ns, FEWEST_TASKS * longest_ns);
}

vm_outcome simulate_trial(struct request *request, const struct cell *cell, double effort,
                          struct outcome *outcome)
{
    struct run run = {cell, &request->technique, effort, outcome};
    double longest_ns = lfx_param_float(&cell->params, "seconds") * 1e9;
    double effort_per_ns, affordable_ns;
    for (double pilot_ns = FIRST_PILOT_NS;;) {
        struct pilot pilot = fly_pilot(&run, pilot_ns);
        if (pilot.ended.finding)
            return pilot.ended;
        effort_per_ns = fmax(pilot.effort, 1) / pilot_ns;
        affordable_ns = fmin(longest_ns, effort * WINDOW_EFFORT / effort_per_ns);
        if (pilot_ns * PILOTS_IN_A_WINDOW >= affordable_ns)
            break;
        /* Twice what is needed, so that a slightly lower rate calls for no further pilot. */
        pilot_ns = fmin(pilot_ns * PILOT_GROWTH, 2 * affordable_ns / PILOTS_IN_A_WINDOW);
    }
    double least_ns = shortest_window_ns(cell, effort, vm_the_costs()->slice_ns);
    double window_ns = fmin(longest_ns, fmax(least_ns, affordable_ns));
    /* Two digits are easier to quote. */
    double unit_ns = pow(10, floor(log10(window_ns)) - 1);
    window_ns = fmin(longest_ns, round(window_ns / unit_ns) * unit_ns);
    return *run_window(&run, window_ns, effort_per_ns * window_ns);
}
