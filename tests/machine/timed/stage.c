#include "stage.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_EFFORT = 30000000, LEAD_NS = 20 * THREAD };

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names */
extern const vm_stand_in __start_vm_stand_ins[], __stop_vm_stand_ins[];

static int64_t origin_ns;

static void build_machine(const scene *given)
{
    static const int road_ns[CPUS] = {0, 0, 40, 100, 300};
    static vm_machine machine;
    machine.cpus = given->cpus ? given->cpus : CPUS;
    for (unsigned cpu = 0; cpu < CPUS; cpu++) {
        machine.places[cpu] = (vm_cpu_place){.die = cpu == FAR, .core = cpu ? cpu - 1 : 0};
        for (unsigned other = 0; other < CPUS; other++)
            machine.latency_ns[cpu][other] = (float)abs(road_ns[cpu] - road_ns[other]);
    }
    machine.latency_ns[HOME][SIBLING] = machine.latency_ns[SIBLING][HOME] = TO_SIBLING;
    machine.costs = (vm_costs){
        .cycle_ns = STEP,
        .step_cycles = 1,
        .locked_ns = LOCKED,
        .pause_ns = PAUSE,
        .clock_ns = CLOCK,
        .syscall_ns = SYSCALL,
        .wake_call_ns = WAKE_CALL,
        .wake_ns = WAKE,
        .switch_ns = SWITCH,
        .smt_slowdown = 2,
        .deep_idle_ns = DEEP_IDLE,
        .slice_ns = SLICE,
        .thread_ns = THREAD,
        .jitter = given->jitter,
        .prefetch_depth = 4,
        .request_share = 0.5,
        .handover_ns = HANDOVER,
        .hold_cycles = given->hold_cycles,
    };
    vm_use_machine(&machine);
    vm_seed(given->seed);
}

static void direct(void *argument)
{
    const scene *given = argument;
    if (given->as_observer)
        given->play();
    else
        start(HOME, given->play);
    join_all();
}

vm_time perform(const scene *given)
{
    struct {
        vm_outcome outcome;
        vm_time end;
    } *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(shared, MAP_FAILED);
    pid_t child = fork();
    if (child == 0) {
        build_machine(given);
        shared->outcome = *vm_simulate(direct, (void *)given, MOST_EFFORT);
        shared->end = vm_current->now;
        _Exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    const char *finding = shared->outcome.finding ? shared->outcome.finding : "no finding";
    if (strcmp(finding, given->finding ? given->finding : "no finding") != 0)
        fail_msg("%s: %s", finding, shared->outcome.detail);
    return shared->end;
}

void perform_state(void **state)
{
    perform(*state);
}

void expect_between(int64_t value, int64_t least, int64_t most, const char *what, int line)
{
    if (value < least || value > most)
        vm_fail("wrong", "line %d: %s gives %lld, and not %lld to %lld", line, what,
                (long long)value, (long long)least, (long long)most);
}

int64_t now(void)
{
    vm_settle();
    return vm_now_ns() - origin_ns;
}

void set_origin(void)
{
    origin_ns += now() + LEAD_NS;
}

void at(int64_t ns)
{
    BETWEEN(now(), INT64_MIN, ns);
    vm_current->credit = 0;
    vm_spend((origin_ns + ns) * VM_PS_PER_NS - vm_current->now);
    vm_catch_up();
}

void steps(unsigned count)
{
    while (count--)
        vm_enter_block(__LINE__);
}

static void pin(vm_thread *thread, unsigned cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (unsigned each = 0; each < CPUS; each++)
        if (cpu == each || cpu == ANYWHERE)
            CPU_SET(each, &cpus);
    EQUAL(vm_set_affinity(thread, sizeof cpus, &cpus), 0);
}

static void run(void *play)
{
    ((void (*)(void))play)();
}

vm_thread *start(unsigned cpu, void (*play)(void))
{
    vm_thread *thread = vm_create_thread(run, (void *)play);
    if (thread)
        pin(thread, cpu);
    return thread;
}

void join_all(void)
{
    for (unsigned thread = vm_current->id + 1; thread < vm_thread_count; thread++)
        vm_join(&vm_threads[thread], 0);
}

void move_to(unsigned cpu)
{
    pin(vm_current, cpu);
}

char *new_lines(size_t count)
{
    enum { MARGIN = 4 * VM_LINE_BYTES };
    char *block = vm_allocate(count * VM_LINE_BYTES + 2 * (size_t)MARGIN, VM_LINE_BYTES, true, 0);
    vm_settle();
    vm_current->credit = 0;
    return block + MARGIN;
}

void (*stand_in_for(const char *name))(void)
{
    for (const vm_stand_in *row = __start_vm_stand_ins; row < __stop_vm_stand_ins; row++)
        if (strcmp(row->name, name) == 0)
            return row->function;
    vm_fail("wrong", "%s has no stand-in", name);
}

int main(void)
{
    return test_lines() + test_threads() + test_library() + test_profile() != 0;
}
