/* What a cycle, a pause, a system call, a context switch and a busy SMT sibling cost. */
#include "harness/support.h"
#include "probe/measure.h"
#include "probe/median.h"
#include "sync/cpu.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A round is far longer than the clock's reading, and far shorter than a time slice. */
enum { ROUNDS = 101, ADDITIONS = 1 << 15, CALLS = 256, HANDOVERS = 16, ITEMS = 4096, SLOTS = 64 };

enum { LEADER, FOLLOWER, STOP };

/* Whose turn it is. Every access is seq_cst, and carries no other data. */
static _Alignas(LFX_ISOLATED) _Atomic uint32_t turn;

static double time_each(void (*round)(void), int steps)
{
    int64_t times[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        int64_t start = now_ns();
        round();
        times[i] = now_ns() - start;
    }
    return median_ns(times, ROUNDS) / steps;
}

/* Each takes a cycle. They add a register, since some cores add a constant in no time. */
static void add_in_a_chain(void)
{
#if defined(__x86_64__)
#define ADDITION "add %1, %0\n"
#else
#define ADDITION "add %0, %0, %1\n"
#endif
    uint64_t sum = 0, addend = (uint64_t)turn + 1;
    for (int i = 0; i < ADDITIONS / 32; i++)
        __asm__ volatile(".rept 32\n" ADDITION ".endr" : "+&r"(sum) : "r"(addend) : "cc");
}

static void pause_repeatedly(void)
{
    lfx_cpu_relax_for(CALLS);
}

static void futex(int operation, uint32_t value)
{
    syscall(SYS_futex, &turn, operation, value, NULL, NULL, 0);
}

static void wake_nobody(void)
{
    for (int i = 0; i < CALLS; i++)
        futex(FUTEX_WAKE_PRIVATE, 1);
}

static void give_turn(uint32_t to)
{
    turn = to;
    futex(FUTEX_WAKE_PRIVATE, 1);
}

static void hand_over(void)
{
    for (int i = 0; i < HANDOVERS; i++) {
        give_turn(FOLLOWER);
        while (turn == FOLLOWER)
            futex(FUTEX_WAIT_PRIVATE, FOLLOWER);
    }
}

static void *hand_back(void *unused)
{
    for (uint32_t seen = turn; seen != STOP; seen = turn)
        if (seen == FOLLOWER)
            give_turn(LEADER);
        else
            futex(FUTEX_WAIT_PRIVATE, LEADER);
    return unused;
}

/* Loads, stores and branches, as in a queue. Additions alone would show a sibling at its worst. */
static void use_a_private_ring(void)
{
    volatile uint64_t slots[SLOTS] = {0}, head = 0, tail = 0;
    for (uint64_t item = 0; item < ITEMS; item++) {
        if (tail - head < SLOTS)
            slots[tail++ % SLOTS] = item;
        if (slots[head % SLOTS] == item)
            head++;
    }
}

static void *keep_busy(void *unused)
{
    for (turn = FOLLOWER; turn != STOP;)
        use_a_private_ring();
    return unused;
}

static void stop(pthread_t partner)
{
    give_turn(STOP);
    pthread_join(partner, NULL);
    turn = LEADER;
}

/* Without a handover's two system calls, which the model charges by themselves. */
static double switch_ns(int own, double syscall_ns)
{
    pthread_t partner = start_on(own, hand_back, NULL);
    double each_ns = time_each(hand_over, 2 * HANDOVERS);
    stop(partner);
    /* The bound keeps a slow reading of `syscall_ns` from making a switch free. */
    return each_ns > 3 * syscall_ns ? each_ns - 2 * syscall_ns : each_ns / 3;
}

static double smt_slowdown(int sibling)
{
    double alone_ns = time_each(use_a_private_ring, ITEMS);
    pthread_t partner = start_on(sibling, keep_busy, NULL);
    while (turn != FOLLOWER)
        lfx_cpu_relax();
    double shared_ns = time_each(use_a_private_ring, ITEMS);
    stop(partner);
    return shared_ns / alone_ns;
}

json_t *measure_costs(int own, int sibling)
{
    json_t *costs = json_object();
    double syscall_ns = time_each(wake_nobody, CALLS);
    json_object_set_new(costs, "syscall_ns", json_real(syscall_ns));
    json_object_set_new(costs, "switch_ns", json_real(switch_ns(own, syscall_ns)));
    /* Only now, since a core that was idle takes a while to reach its clock. */
    json_object_set_new(costs, "pause_ns", json_real(time_each(pause_repeatedly, CALLS)));
    json_object_set_new(costs, "cycle_ns", json_real(time_each(add_in_a_chain, ADDITIONS)));
    if (sibling >= 0)
        json_object_set_new(costs, "smt_slowdown", json_real(smt_slowdown(sibling)));
    return costs;
}
