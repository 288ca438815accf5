/* The simulated machine's distances and costs, in the forms in which they are needed. */
#include "machine/runtime.h"

const vm_machine *vm_the_machine;
struct vm_times vm_takes;

/* A step of lfx_bench_steps is a multiplication and an addition that needs it. */
enum { WORK_STEP_CYCLES = 4 };

static uint16_t first_cpus[VM_MAX_CORES];
static vm_time to_neighbour[VM_MAX_CPUS], to_sibling[VM_MAX_CPUS];
static uint64_t random_state;

static vm_time in_ps(double ns)
{
    return (vm_time)(ns * VM_PS_PER_NS + 0.5);
}

static vm_time excess(double ns, double over_ns)
{
    return ns > over_ns ? in_ps(ns - over_ns) : 0;
}

void vm_use_machine(const vm_machine *machine)
{
    const vm_costs *costs = &machine->costs;
    double step_ns = costs->step_cycles * costs->cycle_ns;
    vm_the_machine = machine;
    vm_takes = (struct vm_times){
        .step = in_ps(step_ns),
        .shared_step = in_ps(step_ns * costs->smt_slowdown),
        .work_step = in_ps(WORK_STEP_CYCLES * costs->cycle_ns),
        .locked = in_ps(costs->locked_ns),
        .pause = in_ps(costs->pause_ns),
        .clock = in_ps(costs->clock_ns),
        .syscall = in_ps(costs->syscall_ns),
        /* Both begin after the system call's own time has been charged. */
        .wake_call = excess(costs->wake_call_ns, costs->syscall_ns),
        .wake = excess(costs->wake_ns, costs->syscall_ns),
        .context = in_ps(costs->switch_ns),
        .deep_idle = in_ps(costs->deep_idle_ns),
        .slice = in_ps(costs->slice_ns),
        .thread = in_ps(costs->thread_ns),
        .handover = in_ps(costs->handover_ns),
        .hold = in_ps(costs->hold_cycles * costs->cycle_ns),
    };
    for (unsigned cpu = machine->cpus; cpu-- > 0;) {
        first_cpus[machine->places[cpu].core] = (uint16_t)cpu;
        CPU_SET(cpu, &vm_threads[0].allowed);
        for (unsigned other = 0; other < machine->cpus; other++) {
            bool is_sibling = machine->places[other].core == machine->places[cpu].core;
            vm_time *least = is_sibling ? &to_sibling[cpu] : &to_neighbour[cpu];
            if (other != cpu && (!*least || vm_distance(cpu, other) < *least))
                *least = vm_distance(cpu, other);
        }
    }
}

const vm_costs *vm_the_costs(void)
{
    return &vm_the_machine->costs;
}

unsigned vm_cpu_count(void)
{
    return vm_the_machine->cpus;
}

vm_time vm_distance(unsigned cpu, unsigned other)
{
    return (vm_time)(vm_the_machine->latency_ns[cpu][other] * VM_PS_PER_NS);
}

vm_time vm_distance_to(unsigned cpu, const uint64_t *cores, bool nearest)
{
    unsigned own = vm_the_machine->places[cpu].core;
    const float *latencies = vm_the_machine->latency_ns[cpu];
    float found = 0;
    for (unsigned word = 0; word < VM_MAX_CORES / 64; word++) {
        for (uint64_t rest = cores[word]; rest; rest &= rest - 1) {
            unsigned core = word * 64 + (unsigned)__builtin_ctzll(rest);
            float latency = latencies[first_cpus[core]];
            if (core != own && (found == 0 || (latency < found) == nearest))
                found = latency;
        }
    }
    return (vm_time)(found * VM_PS_PER_NS);
}

vm_time vm_distance_to_neighbour(unsigned cpu)
{
    return to_neighbour[cpu];
}

vm_time vm_distance_to_sibling(unsigned cpu)
{
    return to_sibling[cpu];
}

void vm_seed(uint64_t seed)
{
    random_state = seed * UINT64_C(0x9e3779b97f4a7c15);
}

/* Exact times would let threads fall into a lockstep that no real machine keeps. */
vm_time vm_with_jitter(vm_time usual, double share)
{
    /* Knuth's linear congruential generator, of which the upper half is used. */
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    double signed_unit = (double)(random_state >> 32) * 0x1p-31 - 1;
    return usual + (vm_time)((double)usual * share * signed_unit);
}
