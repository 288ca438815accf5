/* Which CPU a thread has, and what it costs to sleep, wake and take turns. */
#include "stage.h"

#include <errno.h>
#include <hwloc.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

static char key;
static int64_t marks[CPUS];
static unsigned mark_count;

static void mark(int64_t value)
{
    marks[mark_count++] = value;
}

static vm_waking sleep_until(int64_t ns)
{
    int64_t deadline = ns == VM_NEVER ? ns : vm_now_ns() - now() + ns;
    return vm_wait((vm_sleep){&key, VM_ANY_TAG, deadline, false, "the test"}, 1);
}

static unsigned wake_one(void)
{
    vm_enter_kernel(1);
    return vm_wake(&key, VM_ANY_TAG, 1);
}

static void pause_until(int64_t ns)
{
    while (now() < ns)
        lfx_vm_pause();
}

static void mark_time(void)
{
    mark(now());
}

static void a_new_thread_starts_as_a_sleeper_wakes(void)
{
    TAKES(THREAD, start(FAR, mark_time));
    int64_t made = now();
    join_all();
    EQUAL(marks[0], made + WAKE - SYSCALL);
}

static void a_thread_stays_where_it_is_pinned(void)
{
    move_to(MIDDLE);
    EQUAL(CALL(sched_getcpu), MIDDLE);
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(CPUS, &cpus);
    EQUAL(CALL(sched_setaffinity, 0, sizeof cpus, &cpus), -1);
    EQUAL(errno, EINVAL);
    vm_sleep_for(DEEP_IDLE, 1);
    EQUAL(CALL(sched_getcpu), MIDDLE);
}

static void hwloc_sees_the_irregular_machine(void)
{
    hwloc_topology_t topology;
    EQUAL(hwloc_topology_init(&topology), 0);
    EQUAL(CALL(hwloc_topology_load, topology), 0);
    EQUAL(hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU), CPUS);
    EQUAL(hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE), CPUS - 1);
    hwloc_obj_t first_core = hwloc_get_obj_by_type(topology, HWLOC_OBJ_CORE, 0);
    EQUAL(hwloc_bitmap_to_ulong(first_core->cpuset), 1 << HOME | 1 << SIBLING);
    hwloc_obj_t second_die = hwloc_get_obj_by_type(topology, HWLOC_OBJ_L3CACHE, 1);
    EQUAL(CALL(hwloc_set_cpubind, topology, second_die->cpuset, HWLOC_CPUBIND_THREAD), 0);
    EQUAL(vm_current_cpu(), FAR);
}

static void mark_cpu(void)
{
    mark(vm_current_cpu());
    pause_until(0);
}

static void unpinned_threads_take_idle_cores_nearest_first(void)
{
    set_origin();
    for (int each = 1; each < CPUS; each++) {
        start(ANYWHERE, mark_cpu);
        vm_catch_up();
    }
    at(0);
    EQUAL(marks[0], NEAR);
    EQUAL(marks[1], MIDDLE);
    EQUAL(marks[2], FAR);
    EQUAL(marks[3], SIBLING);
}

static void an_unpinned_thread_leaves_its_cpu_to_a_pinned_one(void)
{
    set_origin();
    move_to(ANYWHERE);
    start(HOME, mark_cpu);
    pause_until(-SLICE);
    EQUAL(marks[0], HOME);
    EQUAL(vm_current_cpu(), NEAR);
}

enum { TURNS = 10 };

static void work_in_turns(void)
{
    for (int each = 0; each < TURNS * SLICE / 100; each++)
        lfx_vm_work(25);
    mark(now());
}

static void threads_on_one_cpu_take_turns(void)
{
    vm_thread *both[] = {start(FAR, work_in_turns), start(FAR, work_in_turns)};
    int64_t began = now() - THREAD + WAKE - SYSCALL;
    vm_sleep_for((int64_t)4 * TURNS * SLICE, 1); /* a join would cost them a wake */
    int64_t changes = (int64_t)(both[0]->switches + both[1]->switches) - 1;
    EQUAL(changes, 2 * TURNS + 1); /* each needs one more turn to end in */
    EQUAL(marks[1] - began, 2L * TURNS * SLICE + changes * SWITCH);
    BETWEEN(marks[1] - marks[0], 0, 2L * (SLICE + SWITCH));
    for (int each = 0; each < 2; each++)
        EQUAL(vm_cpu_time(both[each]) / VM_PS_PER_NS,
              (int64_t)TURNS * SLICE + (int64_t)both[each]->switches * SWITCH);
}

static void a_yield_hands_the_cpu_over(void)
{
    TAKES(SYSCALL, vm_yield_at(1));
    move_to(FAR);
    start(FAR, mark_time);
    int64_t before = now();
    vm_yield_at(1);
    EQUAL(marks[0], before + SYSCALL + SWITCH);
    EQUAL(now(), marks[0] + SWITCH);
}

static void sleep_from_the_origin(void)
{
    at(0);
    EQUAL(sleep_until(VM_NEVER), VM_WOKEN);
    mark(now());
}

static void wake_after(int64_t idle_ns, int64_t call_ns, int64_t wake_ns)
{
    int64_t call_at = SWITCH + idle_ns - SYSCALL;
    set_origin();
    start(FAR, sleep_from_the_origin);
    at(call_at);
    TAKES(call_ns, EQUAL(wake_one(), 1));
    TAKES(SYSCALL, EQUAL(wake_one(), 0));
    join_all();
    EQUAL(marks[--mark_count], call_at + wake_ns);
}

static void a_wake_costs_more_the_longer_the_cpu_has_idled(void)
{
    wake_after(0, SYSCALL, SYSCALL + SWITCH);
    wake_after(DEEP_IDLE / 2, (SYSCALL + WAKE_CALL) / 2, (SYSCALL + SWITCH + WAKE) / 2);
    wake_after(DEEP_IDLE, WAKE_CALL, WAKE);
    wake_after(5 * (int64_t)DEEP_IDLE, WAKE_CALL, WAKE);
}

static void sleep_and_mark_cpu(void)
{
    at(-1000 * (int64_t)vm_current_cpu());
    sleep_until(VM_NEVER);
    mark(vm_current_cpu());
}

static void the_longest_sleeper_wakes_first(void)
{
    set_origin();
    for (unsigned cpu = NEAR; cpu <= FAR; cpu++)
        start(cpu, sleep_and_mark_cpu);
    for (int64_t each = 0; each < 3; each++) {
        at(each * DEEP_IDLE);
        wake_one();
        at(each * DEEP_IDLE + WAKE + 1);
        EQUAL(mark_count, each + 1);
        EQUAL(marks[each], FAR - each);
    }
}

static void wake_at_the_origin(void)
{
    at(0);
    EQUAL(wake_one(), 1);
}

static void a_timeout_ends_only_its_own_sleep(void)
{
    set_origin();
    start(FAR, wake_at_the_origin);
    EQUAL(sleep_until(DEEP_IDLE), VM_WOKEN);
    EQUAL(now(), WAKE);
    int64_t used = vm_read_clock(CLOCK_THREAD_CPUTIME_ID, 1);
    EQUAL(sleep_until(2 * (int64_t)DEEP_IDLE), VM_TIMED_OUT);
    EQUAL(now(), 2 * DEEP_IDLE + WAKE - SYSCALL);
    EQUAL(vm_read_clock(CLOCK_THREAD_CPUTIME_ID, 1), used + SWITCH);
    EQUAL(wake_one(), 0);
    TAKES(0, EQUAL(sleep_until(0), VM_TIMED_OUT));
}

static void hog(void)
{
    mark(now());
    pause_until(DEEP_IDLE);
}

static void a_sleeper_waits_for_the_end_of_the_holders_slice(void)
{
    set_origin();
    start(HOME, hog);
    sleep_until(0);
    BETWEEN(now(), SWITCH, SWITCH + SLICE + PAUSE);
    BETWEEN((now() - SWITCH - marks[0]) % SLICE, 0, PAUSE);
}

static void be_interrupted(void)
{
    at(2000);
    EQUAL(now(), 2000 + SWITCH);
}

static void membarrier_interrupts_those_that_run(void)
{
    set_origin();
    start(FAR, be_interrupted);
    start(NEAR, sleep_from_the_origin);
    at(1500);
    CALL(syscall, SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    int64_t call_at = DEEP_IDLE + SWITCH;
    at(call_at);
    wake_one();
    join_all();
    EQUAL(marks[0], call_at + WAKE);
}

static char *line;

static void keep_the_line(void)
{
    STORE(line, 1);
    at(1000);
    TAKES(STEP, EQUAL(LOAD(line), 2));
    TAKES(STEP, STORE(line, 3));
}

static void the_timing_thread_takes_no_cpu_and_moves_no_line(void)
{
    line = new_lines(1);
    set_origin();
    start(HOME, keep_the_line);
    sleep_until(0);
    TAKES(0, EQUAL(ADD(line), 1));
    TAKES(0, vm_fence(VM_SEQ_CST, 1));
    EQUAL(now(), 0);
    EQUAL(vm_read_clock(CLOCK_THREAD_CPUTIME_ID, 1), 0);
}

static void sleep_for_ever(void)
{
    sleep_until(VM_NEVER);
}

static void spin_for_ever(void)
{
    for (;;)
        steps(1);
}

static void threads_run_out_at_the_limit(void)
{
    while (start(ANYWHERE, sleep_for_ever))
        vm_catch_up();
    EQUAL(vm_thread_count, VM_MAX_THREADS);
    vm_sleep_for(DEEP_IDLE, 1);
    EQUAL(vm_wake(&key, VM_ANY_TAG, VM_MAX_THREADS), VM_MAX_THREADS - 2);
}

int test_threads(void)
{
    const struct CMUnitTest threads[] = {
        SCENE(a_new_thread_starts_as_a_sleeper_wakes),
        SCENE(a_thread_stays_where_it_is_pinned),
        SCENE(hwloc_sees_the_irregular_machine),
        SCENE(unpinned_threads_take_idle_cores_nearest_first),
        SCENE(an_unpinned_thread_leaves_its_cpu_to_a_pinned_one),
        SCENE(threads_on_one_cpu_take_turns),
        SCENE(a_yield_hands_the_cpu_over),
        SCENE(a_wake_costs_more_the_longer_the_cpu_has_idled),
        SCENE(the_longest_sleeper_wakes_first),
        SCENE(a_timeout_ends_only_its_own_sleep),
        SCENE(a_sleeper_waits_for_the_end_of_the_holders_slice),
        SCENE(membarrier_interrupts_those_that_run),
        SCENE(the_timing_thread_takes_no_cpu_and_moves_no_line, .as_observer = true),
        SCENE(sleep_for_ever, .finding = "deadlock"),
        SCENE(spin_for_ever, .finding = "livelock"),
        SCENE(threads_run_out_at_the_limit),
    };
    return cmocka_run_group_tests(threads, NULL, NULL);
}
