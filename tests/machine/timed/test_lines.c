/* What instructions and accesses cost. */
#include "stage.h"

#define MISS(distance) (STEP + (distance) + HANDOVER)
#define LINE(number) (line + (size_t)(number)*VM_LINE_BYTES)

static char *line;

/* So many lines that the CPU owns. The caller is at HOME afterwards. */
static char *owned_by(unsigned cpu, size_t count)
{
    char *lines = new_lines(count);
    move_to(cpu);
    for (size_t each = count; each-- > 0;)
        STORE(lines + each * VM_LINE_BYTES, 0);
    move_to(cpu == HOME ? FAR : HOME);
    move_to(HOME);
    return lines;
}

static void a_block_a_call_a_return_and_a_hit_take_a_step(void)
{
    line = owned_by(HOME, 1);
    TAKES(1000L * STEP, steps(1000));
    TAKES(STEP, vm_enter_function(0));
    TAKES(STEP, vm_leave_function());
    TAKES(STEP, (void)LOAD(line));
    TAKES(STEP, STORE(line, 1));
    TAKES(4L * STEP, vm_access((uintptr_t)line, VM_LINE_BYTES, VM_READS, 1));
}

static void only_what_x86_locks_costs_more(void)
{
    line = owned_by(HOME, 1);
    TAKES(STEP + LOCKED, EQUAL(ADD(line), 0));
    TAKES(STEP + LOCKED, EQUAL(CAS(line, 0, 5), false));
    TAKES(STEP + LOCKED, EQUAL(CAS(line, 1, 5), true));
    TAKES(STEP, EQUAL(vm_atomic_load(WORD(line, VM_SEQ_CST)), 5));
    TAKES(STEP + LOCKED, vm_atomic_store(WORD(line, VM_SEQ_CST), 0));
    TAKES(LOCKED, vm_fence(VM_SEQ_CST, 1));
    TAKES(0, vm_fence(VM_ACQ_REL, 1));
}

static void pauses_clocks_and_work_take_their_time(void)
{
    TAKES(PAUSE, lfx_vm_pause());
    TAKES(CLOCK, vm_read_clock(CLOCK_MONOTONIC, 1));
    TAKES(4L * 12345, lfx_vm_work(12345));
    TAKES(SYSCALL, vm_enter_kernel(1));
}

static void be_busy(void)
{
    at(10000);
}

static void a_busy_sibling_slows_steps_but_not_work(void)
{
    set_origin();
    start(NEAR, be_busy);
    at(-5 * (int64_t)THREAD);
    TAKES(100L * STEP, steps(100));
    start(SIBLING, be_busy);
    at(0);
    TAKES(200L * STEP, steps(100));
    TAKES(400, lfx_vm_work(100));
    at(20000);
    TAKES(100L * STEP, steps(100));
}

static void a_miss_takes_the_distance_to_the_owner(void)
{
    char *near = owned_by(NEAR, 1), *middle = owned_by(MIDDLE, 1), *far = owned_by(FAR, 1);
    TAKES(MISS(40), (void)LOAD(near));
    TAKES(MISS(100) + LOCKED, (void)ADD(middle));
    TAKES(MISS(300), STORE(far, 1));
}

static void a_line_in_no_cache_is_as_far_as_the_nearest_core(void)
{
    char *one = new_lines(1), *other = new_lines(2);
    TAKES(MISS(40), (void)LOAD(one));
    TAKES(STEP, STORE(one, 1));
    move_to(FAR);
    TAKES(MISS(200) + 200 + HANDOVER, vm_access((uintptr_t)other + 60, 8, VM_READS, 1));
}

static void a_lone_cpu_pays_only_the_handover(void)
{
    line = new_lines(1);
    TAKES(MISS(0), (void)LOAD(line));
}

static void a_read_needs_the_nearest_copy_and_a_write_the_farthest(void)
{
    line = owned_by(FAR, 1);
    move_to(MIDDLE);
    TAKES(MISS(200), (void)LOAD(line));
    move_to(HOME);
    TAKES(MISS(100), (void)LOAD(line));
    move_to(FAR);
    TAKES(STEP, (void)LOAD(line));
    move_to(MIDDLE);
    TAKES(MISS(200), STORE(line, 1));
    move_to(HOME);
    TAKES(MISS(100), EQUAL(LOAD(line), 1));
    move_to(FAR);
    TAKES(MISS(200), (void)LOAD(line));
}

static void siblings_share_a_cache(void)
{
    line = owned_by(SIBLING, 1);
    TAKES(STEP + TO_SIBLING, (void)LOAD(line));
    TAKES(STEP + TO_SIBLING, STORE(line, 1));
    line = owned_by(FAR, 1);
    (void)LOAD(line);
    move_to(SIBLING);
    TAKES(STEP, (void)LOAD(line));
    TAKES(MISS(300), STORE(line, 1));
}

static void a_stores_miss_overlaps_what_follows_up_to_a_lock(void)
{
    char *far = owned_by(FAR, 1), *also_far = owned_by(FAR, 1), *near = owned_by(NEAR, 1);
    TAKES(MISS(300), STORE(far, 1));
    TAKES(0, steps(100));
    TAKES(0, (void)LOAD(near));
    TAKES(100 + MISS(40) + 400 - (300 + HANDOVER), lfx_vm_work(100));

    TAKES(MISS(300), STORE(also_far, 1));
    TAKES(LOCKED, vm_fence(VM_SEQ_CST, 1));
    TAKES(100L * STEP, steps(100));
}

static void a_sweep_is_fetched_ahead_from_its_third_miss(void)
{
    enum { AHEAD = STEP + (300 + HANDOVER) / 4 };
    line = owned_by(FAR, 16);
    TAKES(MISS(300), (void)LOAD(LINE(0)));
    TAKES(MISS(300), (void)LOAD(LINE(1)));
    TAKES(AHEAD, (void)LOAD(LINE(2)));
    TAKES(AHEAD + LOCKED, (void)ADD(LINE(2)));
    TAKES(AHEAD, (void)LOAD(LINE(3)));
    for (int number = 6; number < 16; number += 3)
        TAKES(MISS(300), (void)LOAD(LINE(number)));
}

static void write_third_line(void)
{
    at(0);
    STORE(LINE(2), 1);
}

static void a_line_that_just_moved_is_not_fetched_ahead(void)
{
    line = owned_by(MIDDLE, 3);
    (void)LOAD(LINE(0));
    (void)LOAD(LINE(1));
    set_origin();
    start(FAR, write_third_line);
    at(MISS(200) + 100);
    TAKES(MISS(300), (void)LOAD(LINE(2)));
}

/* It reaches the line at 1 + 130, has it at 265, and is done with it at 275. */
static void add_first(void)
{
    at(0);
    EQUAL(ADD(line), 0);
    EQUAL(now(), 275);
}

/* It sets out last, but reaches the line at 41 + 100, and before HOME does at 1 + 150. */
static void add_second(void)
{
    at(40);
    EQUAL(ADD(line), 1);
    EQUAL(now(), 275 + 30 + HANDOVER + LOCKED);
}

static void a_line_serves_requests_in_the_order_of_arrival(void)
{
    line = owned_by(FAR, 1);
    set_origin();
    start(NEAR, add_first);
    start(MIDDLE, add_second);
    at(0);
    EQUAL(ADD(line), 2);
    EQUAL(now(), 319 + 50 + HANDOVER + LOCKED);
}

static void read_at_once(void)
{
    at(0);
    TAKES(MISS(60), (void)LOAD(line));
}

/* Its request arrives at 51, when NEAR is a sharer already. */
static void a_shared_line_serves_readers_at_once(void)
{
    line = owned_by(MIDDLE, 1);
    move_to(FAR);
    (void)LOAD(line);
    move_to(HOME);
    set_origin();
    start(NEAR, read_at_once);
    at(0);
    TAKES(51 + 20 + HANDOVER, (void)LOAD(line));
}

static void an_owned_line_serves_one_reader_first(void)
{
    line = owned_by(MIDDLE, 1);
    set_origin();
    start(NEAR, read_at_once);
    at(0);
    TAKES(MISS(60) + 20 + HANDOVER, (void)LOAD(line));
}

enum { HOLD = 1000, ROUNDS = 300, ROUND_NS = 10000 };

static void fail_and_try_again(void)
{
    for (int64_t round = 0; round < ROUNDS; round++) {
        at(round * ROUND_NS);
        EQUAL(CAS(line, -1, 0), false);
        if (round == 0)
            TAKES(STEP + LOCKED, EQUAL(CAS(line, 0, 0), true));
    }
}

static void a_line_is_held_for_a_random_while(void)
{
    line = owned_by(HOME, 1);
    set_origin();
    start(NEAR, fail_and_try_again);
    int64_t sum = 0, least = HOLD;
    for (int64_t round = 0; round < ROUNDS; round++) {
        at(round * ROUND_NS + 25);
        (void)ADD(line);
        int64_t held = now() - round * ROUND_NS - (MISS(40) + LOCKED) - (20 + HANDOVER + LOCKED);
        sum += held;
        least = held < least ? held : least;
    }
    BETWEEN(sum / ROUNDS, HOLD * 9 / 10, HOLD * 11 / 10);
    BETWEEN(least, 0, HOLD / 10);
}

/* With a jitter of a quarter. A clock is read to the ns below. */
#define VARIES(ns, statement)                                                                      \
    do {                                                                                           \
        int64_t least = INT64_MAX, most = 0;                                                       \
        for (int round = 0; round < ROUNDS; round++) {                                             \
            int64_t before = now();                                                                \
            statement;                                                                             \
            least = now() - before < least ? now() - before : least;                               \
            most = now() - before > most ? now() - before : most;                                  \
        }                                                                                          \
        BETWEEN(least, (ns)*3 / 4 - 1, (ns)*85 / 100);                                             \
        BETWEEN(most, (ns)*115 / 100, (ns)*5 / 4 + 1);                                             \
    } while (0)

static void misses_calls_and_short_work_vary_by_the_jitter(void)
{
    line = owned_by(FAR, (size_t)3 * ROUNDS);
    VARIES(MISS(300), (void)LOAD(LINE(3 * round)));
    VARIES(SYSCALL, vm_enter_kernel(1));
    VARIES(400, lfx_vm_work(100));
    int64_t before = now();
    lfx_vm_work(250000);
    BETWEEN(now() - before, 999000, 1001000);
}

static void add_often(void)
{
    for (int round = 0; round < 10 * ROUNDS; round++)
        (void)ADD(line);
}

static void contend(void)
{
    line = new_lines(1);
    for (int each = 0; each < 2 * CPUS; each++)
        start(ANYWHERE, add_often);
    join_all();
    EQUAL(LOAD(line), 2 * CPUS * 10 * ROUNDS);
}

TEST(the_seed_decides_the_times)
{
    scene seeded = {.play = contend, .jitter = 0.1, .hold_cycles = 3, .seed = 1};
    vm_time first = perform(&seeded);
    assert_int_equal(perform(&seeded), first);
    seeded.seed++;
    assert_int_not_equal(perform(&seeded), first);
}

int test_lines(void)
{
    const struct CMUnitTest lines[] = {
        SCENE(a_block_a_call_a_return_and_a_hit_take_a_step),
        SCENE(only_what_x86_locks_costs_more),
        SCENE(pauses_clocks_and_work_take_their_time),
        SCENE(a_busy_sibling_slows_steps_but_not_work),
        SCENE(a_miss_takes_the_distance_to_the_owner),
        SCENE(a_line_in_no_cache_is_as_far_as_the_nearest_core),
        SCENE(a_lone_cpu_pays_only_the_handover, .cpus = 1),
        SCENE(a_read_needs_the_nearest_copy_and_a_write_the_farthest),
        SCENE(siblings_share_a_cache),
        SCENE(a_stores_miss_overlaps_what_follows_up_to_a_lock),
        SCENE(a_sweep_is_fetched_ahead_from_its_third_miss),
        SCENE(a_line_that_just_moved_is_not_fetched_ahead),
        SCENE(a_line_serves_requests_in_the_order_of_arrival),
        SCENE(a_shared_line_serves_readers_at_once),
        SCENE(an_owned_line_serves_one_reader_first),
        SCENE(a_line_is_held_for_a_random_while, .hold_cycles = HOLD),
        SCENE(misses_calls_and_short_work_vary_by_the_jitter, .jitter = 0.25),
        SCENE(contend, .cpus = 1),
        SCENE(contend, .cpus = 2),
        cmocka_unit_test(the_seed_decides_the_times),
    };
    return cmocka_run_group_tests(lines, NULL, NULL);
}
