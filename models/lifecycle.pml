/*
 * Submit, seal, retire and terminate: src/pool/execute.c, start.c, worker.c, idle.c and shutdown.c.
 * Inlines and labels carry the names of the functions that they follow.
 *
 * SUBMITTERS each execute TASKS tasks on a pool of CORE to MAX workers, while SHUTDOWNS threads
 * call lfx_shutdown and STOPS threads call lfx_shutdown_now. With BLOCK the policy is LFX_BLOCK,
 * and with DYING any task may end its thread. Any idle worker may outlast its keep-alive, and with
 * CORE_TIMEOUT core workers then retire too. With ENDLESS any task may never return.
 */
#include "eventcount.pml"

#define RUNNING 0
#define SHUTDOWN 1
#define STOP 2
#define TIDYING 3
#define TERMINATED 4

#define OK 0
#define FULL 1
#define REJECTED 2

#define NO_TASK 0
#define ALL_TASKS (SUBMITTERS * TASKS)
#define SHUTDOWN_CALLS (SHUTDOWNS + STOPS)

byte state, count; /* the one state word */
bool sealed;
chan queue = [CAPACITY] of { byte };

bool locked;
byte listed, shutdowns; /* guarded by the lock */

short reading;    /* threads in a read section */
short awaited[2]; /* those that each shutdown's grace period still waits for */

/* Not in the code: what the properties are stated in. */
bool settled[ALL_TASKS + 1];
byte fates, termination_hooks, shutdown_hooks;

/* Spin reports the text of a failed assertion, so each property passes through its name. */
hidden byte one_fate, finished_before_termination, no_offer_after_seal, core_workers_stay;

inline settle(task) {
    d_step {
        one_fate = !settled[task];
        assert(one_fate);
        settled[task] = true;
        fates++;
        task = NO_TASK
    }
}

/* A task that was accepted is run or handed back, and that before the pool terminates. */
inline finish(task) {
    atomic {
        finished_before_termination = state < TIDYING;
        assert(finished_before_termination);
        settle(task)
    }
}

inline lock() {
    atomic { !locked -> locked = true }
}

inline unlock() {
    locked = false
}

inline try_terminate() {
#ifdef NO_TIDY_ONCE
#define untidied true
#else
#define untidied (state < TIDYING)
#endif
#ifdef NO_WAIT_FOR_DRAIN
#define no_shutdown_call true
#else
#define no_shutdown_call (shutdowns == 0)
#endif
    if
    :: sealed ->
        lock();
        /* Under the lock the state cannot rise to TIDYING, so the CAS tests only the count. */
        if
        :: untidied && count == 0 && listed == 0 && no_shutdown_call ->
            if
            :: len(queue) == 0 ->
                if
                :: atomic { count == 0 -> state = TIDYING }
                    unlock();
                    termination_hooks++;
                    state = TERMINATED
                :: else -> unlock()
                fi
            :: else -> unlock()
            fi
        :: else -> unlock()
        fi
    :: else
    fi
}

#define may_reserve(limit, latest) (state <= latest && count < limit)

/* A critical section of one step is that step, taken while the lock is free. */
inline start_reserved_worker(first) {
    atomic { !locked -> listed++; run Worker(first) }
}

inline add_worker(limit) {
    if
    :: atomic { may_reserve(limit, RUNNING) -> count++; status = OK }
        start_reserved_worker(task)
    :: else
    fi
}

inline pass_on_wakeup() {
    if
    :: len(queue) > 0 -> notify(idle)
    :: else
    fi
}

inline poll() {
    if
    :: atomic { len(queue) > 0 -> queue ? task }
    :: else
    fi
}

/* keep_alive_deadline; `aged` means that this wait has outlasted the keep-alive. */
#ifdef CORE_TIMEOUT
#define ALWAYS_WANTED 0
#else
#define ALWAYS_WANTED CORE
#endif
#define surplus (seen_count > ALWAYS_WANTED)
#define expired (aged && surplus)

proctype Worker(byte task) {
    byte role, seen_state, seen_count, wanted;
    bool seen_sealed, aged, died;

    if
    :: task != NO_TASK -> goto run_task
    :: else
    fi;

wait_for_task:
    waiter_begin(idle);
wait_on_queue:
    atomic { seen_state = state; seen_count = count; seen_sealed = false }
    if
    :: seen_state >= STOP -> goto uncount
    :: else
    fi;
    seen_sealed = sealed;
    poll();
    if
    :: task != NO_TASK ->
        d_step { waiter_end(idle); aged = false; seen_state = 0; seen_count = 0; seen_sealed = 0 }
        goto after_poll
    :: else
    fi;
    if
    :: surplus -> aged = true /* the keep-alive may also run out during a spin */
    :: skip
    fi;
    if
    :: expired && seen_count > 1 -> goto uncount
    :: !(expired && seen_count > 1) && (seen_sealed || expired) ->
        if
        :: len(queue) == 0 -> goto uncount
        :: else -> goto wait_on_queue
        fi
    :: else
    fi;
#ifdef BLOCK
    if
    :: role == SLEEPER -> notify(room)
    :: else
    fi;
#endif
    waiter_step(idle, false, surplus, aged);
    goto wait_on_queue;

run_task:
    finish(task);
#ifdef ENDLESS
    if
    :: goto gone
    :: skip
    fi;
#endif
#ifdef DYING
    if
    :: died = true; goto end_worker
    :: skip
    fi;
#endif
    if
    :: state == RUNNING -> poll()
    :: else
    fi;
    if
    :: task == NO_TASK -> goto wait_for_task
    :: else
    fi;
after_poll:
#ifdef BLOCK
    notify(room);
#endif
    if
    :: needs_wake(idle) -> pass_on_wakeup()
    :: else
    fi;
    goto run_task;

uncount:
    atomic {
        if
#ifndef NO_RETIRE_CAS
        :: state != seen_state || count != seen_count -> goto wait_on_queue
#endif
        :: else ->
            count--;
            core_workers_stay = state != RUNNING || count >= ALWAYS_WANTED;
            assert(core_workers_stay);
            aged = false; seen_state = 0; seen_count = 0; seen_sealed = false
        fi
    }
    waiter_end(idle);

end_worker:
    pass_on_wakeup();
    atomic { lock(); count = count - died; listed-- }
    wanted = len(queue) > 0; /* workers_wanted */
    d_step {
        if
        :: state != RUNNING && !wanted
        :: else ->
#ifdef NO_CORE_REPLACEMENT
            wanted = (died -> MAX : (wanted && ALWAYS_WANTED == 0 -> 1 : ALWAYS_WANTED))
#else
            wanted = (died -> MAX : (wanted -> (CORE == 0 -> 1 : CORE) : ALWAYS_WANTED))
#endif
        fi;
        died = false
    }
#ifdef NO_REPLACEMENT
    wanted = 0;
#endif
    if
    :: atomic { may_reserve(wanted, SHUTDOWN) -> count++; wanted = 0; unlock() }
        start_reserved_worker(NO_TASK)
    :: atomic { !may_reserve(wanted, SHUTDOWN) -> wanted = 0; unlock() }
    fi;
    if
    :: state != RUNNING -> wake_all(idle)
    :: else
    fi;
#ifdef BLOCK
    notify(room);
#endif
#ifndef NO_WORKER_TERMINATES
    try_terminate();
#endif
gone:
    skip
}

inline after_offer() {
    notify(idle);
#ifndef NO_ONLY_WORKER
    if
    :: count < CORE || count == 0 -> /* start_missing_workers */
#ifdef NO_CORE_RECHECK
        wanted = 1;
#else
        wanted = (CORE > 1 && len(queue) > 0 -> CORE : 1);
#endif
        if
        :: atomic { may_reserve(wanted, SHUTDOWN) -> count++; wanted = 0 }
            start_reserved_worker(NO_TASK)
        :: atomic { !may_reserve(wanted, SHUTDOWN) -> wanted = 0 }
        fi
    :: else
    fi
#endif
}

inline offer(workers) {
    /* Entering earlier than the load, or leaving later than the offer, only delays a shutdown. */
    atomic {
        if
        :: state == RUNNING && count >= workers -> reading = reading | ME; status = FULL
        :: else -> status = REJECTED
        fi
    }
    if
    :: status == FULL ->
        d_step {
            if
            :: len(queue) < CAPACITY ->
                no_offer_after_seal = !sealed;
                assert(no_offer_after_seal);
                queue ! task;
                status = OK
            :: else
            fi;
            reading = reading & ~ME;
            awaited[0] = awaited[0] & ~ME;
            awaited[1] = awaited[1] & ~ME
        }
        if
        :: status == OK -> after_offer()
        :: else -> admit_after_full()
        fi
    :: else
    fi
}

inline admit_after_full() {
    notify(idle);
    add_worker(MAX);
    if
    :: status != OK -> status = (state == RUNNING -> FULL : REJECTED)
    :: else
    fi
}

inline admit() {
    add_worker(CORE);
    if
    :: status != OK -> offer(0)
    :: else
    fi
}

proctype Submitter(byte next) {
    byte role, task, status, wanted;
    do
    :: d_step { task = next; next++ }
        offer(CORE);
        if
        :: status == REJECTED -> admit() /* NEEDS_ADMIT */
        :: else
        fi;
#ifdef BLOCK
        if
        :: status != OK && state == RUNNING -> /* lfx_admit_by, whose line is in parking.pml */
            waiter_begin(room);
            do
            :: admit();
                if
                :: status == FULL -> waiter_step(room, false, false, _)
                :: else -> break
                fi
            od;
            waiter_end(room)
        :: else
        fi;
#endif
        if
        :: status != OK -> settle(task) /* the caller keeps it */
        :: else
        fi;
        if
        :: (next - 1) % TASKS == 0 -> break
        :: else
        fi
    od
}

inline wake_everyone() {
#ifdef BLOCK
    wake_all(room);
#endif
    wake_all(idle)
}

/* shut_down */
proctype Shutdown(byte id; byte target) {
    byte task;
    bool first;
    atomic {
        !locked -> shutdowns++;
        first = state == RUNNING;
        state = (state < target -> target : state)
    }
    if
    :: target == STOP -> wake_everyone()
    :: else
    fi;
    if
    :: !sealed ->
#ifndef NO_GRACE_PERIOD
        awaited[id] = reading;
        awaited[id] == 0;
#endif
        sealed = true
    :: else
    fi;
#ifndef NO_WAKE_AT_SEAL
    wake_everyone();
#endif
    d_step { shutdown_hooks = shutdown_hooks + first; first = false }
    do /* drain */
    :: target == STOP ->
        atomic { !locked -> poll() }
        if
        :: task != NO_TASK -> finish(task)
        :: else -> break
        fi
    :: else -> break
    od;
    atomic { !locked -> shutdowns-- }
#ifndef NO_SHUTDOWN_TERMINATES
    try_terminate()
#endif
}

init {
    byte n;
    atomic {
        for (n : 0 .. SHUTDOWN_CALLS - 1) { run Shutdown(n, (n < SHUTDOWNS -> SHUTDOWN : STOP)) }
        for (n : 0 .. SUBMITTERS - 1) { run Submitter(n * TASKS + 1) }
    }
    timeout;
    /* Whatever is still queued waits for a busy core worker, and not for one that is missing. */
    bool no_task_stranded = len(queue) == 0 || count >= CORE;
#ifdef ENDLESS
    bool no_task_lost = fates + len(queue) == ALL_TASKS;
#else
    bool no_task_lost = fates == ALL_TASKS;
#endif
    bool terminated = SHUTDOWN_CALLS == 0 || (state == TERMINATED && count == 0 && listed == 0);
    bool hooks_ran_once = termination_hooks == (SHUTDOWN_CALLS > 0) &&
                          shutdown_hooks == (SHUTDOWN_CALLS > 0);
    assert(no_task_lost);
    assert(no_task_stranded);
    assert(terminated);
    assert(hooks_ran_once)
}
