/*
 * A small machine with round constants, on which times can be worked out by hand from
 * docs/simulation-model.md. Each case has a process of its own, since a simulation is never undone.
 */
#ifndef TESTS_MACHINE_TIMED_STAGE_H
#define TESTS_MACHINE_TIMED_STAGE_H

#include "machine/standins/locks.h"
#include "tests/testing.h"

/* The cores lie on a straight road, at 0, 40, 100 and 300 ns. The first has two CPUs. */
enum { HOME, SIBLING, NEAR, MIDDLE, FAR, CPUS, ANYWHERE = CPUS };

/* In ns. A request goes half of the distance, and four prefetches overlap. */
enum {
    STEP = 1,
    TO_SIBLING = 8,
    HANDOVER = 4,
    LOCKED = 10,
    PAUSE = 30,
    CLOCK = 20,
    SYSCALL = 100,
    WAKE_CALL = 1100,
    WAKE = 5100,
    SWITCH = 1000,
    DEEP_IDLE = 100000,
    SLICE = 20000,
    THREAD = 10000,
};

typedef struct scene {
    void (*play)(void); /* on a thread that is pinned to HOME */
    bool as_observer;   /* on the timing thread instead */
    const char *finding;
    unsigned cpus; /* the first so many; 0 for all */
    double jitter, hold_cycles;
    uint64_t seed;
} scene;

/* Fails the test unless it ends as `finding` says. Returns the time at its end, in ps. */
vm_time perform(const scene *given);
void perform_state(void **state);
/* A row of cmocka's table. */
#define SCENE(...) SCENE_OF(__VA_ARGS__, .seed = 1)
#define SCENE_OF(name, ...)                                                                        \
    {                                                                                              \
#name, perform_state, NULL, NULL, &(scene)                                                 \
        {                                                                                          \
            .play = name, __VA_ARGS__                                                              \
        }                                                                                          \
    }

void expect_between(int64_t value, int64_t least, int64_t most, const char *what, int line);
#define BETWEEN(value, least, most) expect_between((int64_t)(value), least, most, #value, __LINE__)
#define EQUAL(value, wanted) BETWEEN(value, (int64_t)(wanted), (int64_t)(wanted))
#define TAKES(ns, statement)                                                                       \
    do {                                                                                           \
        int64_t before = now();                                                                    \
        statement;                                                                                 \
        expect_between(now() - before, ns, ns, #statement, __LINE__);                              \
    } while (0)

/* In ns from the origin, which `set_origin` puts far enough ahead to start some threads. */
int64_t now(void);
void set_origin(void);
/* Keeps the CPU until then. */
void at(int64_t ns);
void steps(unsigned count);

vm_thread *start(unsigned cpu, void (*play)(void));
void join_all(void);
/* A line belongs to a CPU, so one thread that moves can play many. */
void move_to(unsigned cpu);

/* Lines that are in no cache, and too far from any others to be fetched ahead. */
char *new_lines(size_t count);

/* Each is of 8 bytes, and its place in the code is its line of source. */
#define WORD(address, order) ((vm_atomic){(uintptr_t)(address), 8, order, __LINE__})
#define LOAD(address) ((uint64_t)vm_atomic_load(WORD(address, VM_ACQUIRE)))
#define STORE(address, value) vm_atomic_store(WORD(address, VM_RELEASE), value)
#define ADD(address) ((uint64_t)vm_atomic_update(WORD(address, VM_RELAXED), VM_ADD, 1))
#define CAS(address, expected, desired)                                                            \
    vm_atomic_cas(WORD(address, VM_SEQ_CST), VM_SEQ_CST, false, &(vm_value){expected}, desired)

/* What instrumented code would get in place of the library's function. */
void (*stand_in_for(const char *name))(void);
#define CALL(function, ...) ((__typeof__(&(function)))stand_in_for(#function))(__VA_ARGS__)

int test_lines(void);
int test_threads(void);
int test_library(void);
int test_profile(void);

#endif
