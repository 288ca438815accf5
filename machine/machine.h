/*
 * The machine that explores. One thread runs at a time, and wherever more than one thing may happen
 * it asks a chooser. The same answers give the same execution.
 *
 * A *step* is an atomic access, a fence or a call that synchronizes. Threads change only between
 * steps. That hides nothing, since plain accesses that could tell are reported as a data race.
 *
 * The host opens a program and executes it again and again. The program's body need not be
 * instrumented; what is not is invisible, and may keep shared records with no lock.
 * docs/memory-model.md states the model.
 */
#ifndef MACHINE_MACHINE_H
#define MACHINE_MACHINE_H

#include "base.h"

/* In one execution. With one more word, a vector clock then fills a cache line. */
#define VM_MAX_THREADS 15

/* ---- Choices */

typedef enum vm_choice_kind {
    VM_CHOOSE_THREAD,  /* the thread that takes the next step */
    VM_CHOOSE_STORE,   /* how many stores back from the latest an access reads, or is inserted */
    VM_CHOOSE_FAILURE, /* 1: a weak CAS fails for no reason */
    VM_CHOOSE_STOP,    /* 1: the thread stops here, and stays stopped */
    VM_CHOOSE_WAKE,    /* which of several sleeping threads a wake reaches */
    VM_CHOICE_KINDS
} vm_choice_kind;

/* `thread`, `step` and `kind` together name a choice within an execution. */
typedef struct vm_choice {
    vm_choice_kind kind;
    unsigned thread; /* the running one */
    uint32_t step;   /* its own count */
    unsigned usual;  /* always taking this is fair and sequentially consistent */
    /* Sets of answers, a bit for each. */
    uint32_t options;
    uint32_t natural; /* those that need no preemption, stale value or other ill luck */
    uint32_t asleep;  /* threads that would time out, or wake for no reason */
    bool yields;      /* the running thread spins, or has had a long turn */
} vm_choice;

typedef struct vm_chooser {
    /* Returns one of the options. It is asked only if there are two or more. */
    unsigned (*choose)(struct vm_chooser *self, const vm_choice *choice);
} vm_chooser;

/* ---- For the host */

/*
 * Between these two, instrumented code may run only inside vm_execute, which starts `body` as
 * thread 0. Each execution starts from the memory as it was at vm_open, and vm_close puts it back.
 */
void vm_open(void (*body)(void *argument), void *argument);
void vm_close(void);

/* A NULL chooser always takes the usual answer. The outcome lasts until the next call. */
const vm_outcome *vm_execute(vm_chooser *chooser, bool traced);

/* ---- For a program */

/*
 * Ends the set-up: nothing is chosen before this call, so later executions resume from it. They get
 * back the threads' stacks and all that instrumented code owns, but not the host's variables.
 */
void vm_checkpoint(void);

typedef struct vm_rules {
    unsigned stops;    /* how many threads may be stopped inside a stoppable call */
    bool reuse_memory; /* malloc returns the block just freed: shows ABA, hides a late use */
    /* After so many steps nothing is chosen, and threads take fair turns. 0 turns choices off. */
    uint64_t choice_steps;
    uint64_t step_limit; /* so many steps in which no call ends are a livelock */
    /* If threads run out after an unusual answer, the execution just ends, with no finding. */
    bool threads_may_run_out;
    /* The stopped go on as soon as the others wait for them, so there is no stall. */
    bool stops_end_if_awaited;
    /* So many loads are as stale as they may be about the stores of stopped threads, unasked. */
    unsigned blind_loads;
    bool lockstep; /* a fair turn is one step */
} vm_rules;

/* The program may change these at any time. */
vm_rules *vm_rules_in_force(void);

/* Threads are numbered in order of creation, from 1. */
unsigned vm_spawn(void (*run)(void *argument), void *argument);
unsigned vm_thread_id(void);
/* All threads' steps since the checkpoint. */
uint64_t vm_steps_explored(void);
/* From now on this thread is preempted only between its calls, where that is no departure. */
void vm_keep_calls_whole(void);

/* Waits until each thread of vm_spawn has ended or been stopped. Returns the set of the stopped. */
uint32_t vm_join_all(void);
bool vm_any_stopped(void);
/* Returns the set of them. */
uint32_t vm_resume_stopped(void);

/* A step that lets the others go first, for a loop that waits. */
void vm_yield(void);

/* Sleeps until `*count` is at least `least`; vm_announce raises it. Neither orders any memory. */
void vm_await(const unsigned *count, unsigned least);
void vm_announce(unsigned *count);

/* What precedes a release of `token` happens before what follows a later acquire. Not steps. */
void vm_release(const void *token);
void vm_acquire(const void *token);

/* Accesses on behalf of code that is not instrumented. vm_touch is a plain one, and moves no data.
 */
void vm_touch(const void *address, size_t size, bool writes);
uint64_t vm_load_word(const uint64_t *word, vm_order order);
void vm_store_word(uint64_t *word, uint64_t value, vm_order order);
uint64_t vm_add_word(uint64_t *word, uint64_t amount, vm_order order);
void vm_thread_fence(vm_order order);

typedef struct vm_clock {
    int32_t of[VM_MAX_THREADS]; /* the time of each thread's last step that happens before */
    int32_t fence;              /* the last seq_cst fence that does, as a place in the arena */
} vm_clock;

typedef struct vm_moment {
    unsigned thread;
    int32_t time; /* grows through the execution, in the order in which things really ran */
    vm_clock clock;
} vm_moment;

vm_moment vm_mark(void);

static inline bool vm_happens_before(const vm_moment *earlier, const vm_moment *later)
{
    return earlier->time <= later->clock.of[earlier->thread];
}

/*
 * Bracket a call under test. Threads may change before the beginning, but not between it and the
 * call's first step. If `token` is set, the one acquires it and the other releases it.
 */
vm_moment vm_call_begin(bool stoppable, const void *token);
vm_moment vm_call_end(const void *token);

/* A digest of the basic blocks that this thread has run since vm_call_begin. */
uint64_t vm_call_path(void);

/* The basic blocks that all threads have run: a measure of work that no clock disturbs. */
uint64_t vm_blocks_run(void);

/* False until some access of this execution has departed from sequential consistency. */
bool vm_was_weak(void);

/* Time passes when it is read or waited for. So much has because every thread slept. */
int64_t vm_idle_ns(void);

/* A line in the trace. It costs nothing in an execution that is not traced. */
void vm_note(const char *format, ...) VM_PRINTF_LIKE(1);

/* vm_succeed, before the checkpoint, for a program that cannot be set up and so tests nothing. */
_Noreturn void vm_decline(void);

#endif
