/*
 * Park against wake. SUBMITTERS each queue TASKS tasks and wait when the queue is full. WORKERS
 * take them, and any task may run for ever, so no worker can rely on another's coming back.
 *
 * When nothing can move, no worker sleeps beside a task and no submitter sleeps beside room.
 */
#include "eventcount.pml"

byte queued;
bool turn_taken; /* of the turnstile, which may pass the turn to any that waits for it */
byte in_line;
byte changing; /* offers and polls that have taken effect and not yet returned */

/* With EARLY_EMPTY, such a call may hide every task from a poll and from `size`. */
#ifdef EARLY_EMPTY
#define may_seem_empty (queued == 0 || changing > 0)
#define change(by) queued = queued + by; changing++
#define return_from_change changing--
#else
#define may_seem_empty (queued == 0)
#define change(by) queued = queued + by
#define return_from_change skip
#endif

/* offer and after_offer, or else the notify in admit_after_full */
inline offer() {
#ifdef NO_FENCE
    notify(idle); /* without the fence, the load of `waiters` may pass the offer's store */
#endif
    if
    :: atomic { queued < CAPACITY -> change(1); done = true }
        return_from_change
    :: else
    fi;
#ifndef NO_FENCE
    notify(idle)
#endif
}

proctype Submitter() {
    byte role, sent;
    bool done;
    do
    :: sent == TASKS -> break
    :: else ->
        offer();
        if
        :: done
        :: else -> /* lfx_admit_by: any number of tries out of line, and then in line */
            waiter_begin(room);
            do
            :: !done -> offer()
            :: break
            od;
            waiter_end(room);
#ifndef NO_PASS_ON_ROOM
            notify(room);
#endif
            if
            :: done
            :: else ->
                in_line++;
                atomic { !turn_taken -> turn_taken = true; in_line-- }
                do
                :: offer();
                    if
                    :: done -> break
                    :: else -> waiter_step(room, true, true, _)
                    fi
                od;
                waiter_end(room);
#ifndef NO_PASS_ON_ROOM
                notify(room);
#endif
#ifndef NO_PASS_ON_TURN
                turn_taken = false
#endif
            fi
        fi;
        d_step { done = false; sent++ }
    od
}

inline poll() {
    if
    :: atomic { queued > 0 -> change(-1); found = true }
        return_from_change
    :: may_seem_empty
    fi
}

inline pass_on_wakeup() {
    if
    :: queued > 0 -> notify(idle)
    :: may_seem_empty
    fi
}

proctype Worker() {
    byte role;
    bool found, leaving;

wait_for_task:
    waiter_begin(idle);
    do
    :: poll();
        if
        :: found -> break
#ifdef RETIRING
        :: !found -> leaving = true; break
#endif
        :: !found ->
            if
            :: role == SLEEPER -> notify(room)
            :: else
            fi;
            waiter_step(idle, true, true, _)
        fi
    od;
    waiter_end(idle);
    if
    :: leaving ->
#ifndef NO_PASS_ON_LEAVING
        pass_on_wakeup();
#endif
        goto gone
    :: else
    fi;

after_poll:
    notify(room);
#ifndef NO_PASS_ON
    if
    :: needs_wake(idle) -> pass_on_wakeup()
    :: else
    fi;
#endif
    if
    :: found = false
    :: goto gone /* the task never returns */
    fi;
    poll();
    if
    :: found -> goto after_poll
    :: else -> goto wait_for_task
    fi;
gone:
    skip
}

init {
    byte n;
    atomic {
        for (n : 1 .. WORKERS) { run Worker() }
        for (n : 1 .. SUBMITTERS) { run Submitter() }
    }
    timeout;
    bool no_worker_sleeps_beside_a_task = queued == 0 || idle.asleep == 0;
    bool no_submitter_sleeps_beside_room = queued == CAPACITY || (room.asleep == 0 && in_line == 0);
    assert(no_worker_sleeps_beside_a_task);
    assert(no_submitter_sleeps_beside_room)
}
