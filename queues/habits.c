#include "habits.h"

#include "common.h"
#include "sync/clock.h"

/* Set these with -D. */
#ifndef LFX_LEASE_PAYS_AFTER
/* Periods of `lease_calls`. By default 1,024 calls, which save what two system calls cost. */
#define LFX_LEASE_PAYS_AFTER 8
#endif
#ifndef LFX_LONGEST_ABSTENTION
/* Likewise. Where no lease pays, one is then tried in 65,536 calls: under 1% of their time. */
#define LFX_LONGEST_ABSTENTION 512
#endif
#ifndef LFX_CROWD_RIVALS
/* Others that back off beside this thread. With fewer, tickets have too few threads to overlap. */
#define LFX_CROWD_RIVALS 2
#endif
#ifndef LFX_CROWD_PERIODS
/* For which a quick thread then takes tickets: long beside the backoff that tries again. */
#define LFX_CROWD_PERIODS 16
#endif

enum {
    GAPS_TIMED = 2, /* a task that submits a task has a long gap and a short one */
    /* A thread is slow above 0. At either limit, one stray timing does not change that. */
    LEAST_SLOWNESS = -1,
    MOST_SLOWNESS = 2,
};

void lfx_end_init(lfx_end *end, int64_t *lease_options, const int64_t *backoff_options,
                  uint64_t (*read_position)(void *thread))
{
    lease_options[0] = end->leases = lease_options[0] && lfx_can_lease();
    end->lease_calls = (unsigned)lease_options[1];
    end->lease_call_ns = lease_options[2];
    end->backoff = lfx_backoff_from(backoff_options);
    end->read_position = read_position;
}

void lfx_habit_init(lfx_habit *habit, lfx_end *end, lfx_tempo *tempo, void *thread)
{
    *habit = (lfx_habit){.calls_left = 1, .end = end, .tempo = tempo, .thread = thread};
}

/* A thread that calls at least this often does more alone than a crowd would. */
static int64_t quick_call_ns(const lfx_habit *habit)
{
    return habit->end->backoff.call_ns + habit->tempo->crowd_lag_ns;
}

/* At most as much again, since a crowd also looks slow when it is short of items. */
static void note_crowd(const lfx_habit *habit, int64_t elapsed_ns, int64_t calls)
{
    int64_t most_ns = habit->end->backoff.call_ns;
    int64_t lag_ns = calls > 0 ? elapsed_ns / calls - most_ns : 0;
    habit->tempo->crowd_lag_ns = lag_ns < 0 ? 0 : lag_ns < most_ns ? lag_ns : most_ns;
}

static bool prefers_tickets(const lfx_habit *habit)
{
    return habit->end->tickets &&
           (habit->tempo->slowness > 0 || habit->crowded_periods || !habit->end->backoff.limit_ns);
}

static void time_gaps(const lfx_habit *habit)
{
    lfx_tempo *tempo = habit->tempo;
    if (tempo->gaps_left || !habit->end->tickets || !habit->end->backoff.limit_ns)
        return;
    tempo->gaps_left = GAPS_TIMED;
    tempo->left_at = tempo->longest_gap_ns = 0;
}

void lfx_habit_begin_call(lfx_habit *habit)
{
    lfx_tempo *tempo = habit->tempo;
    if (!tempo->gaps_left || !tempo->left_at)
        return;
    int64_t gap_ns = lfx_clock_ns() - tempo->left_at;
    if (gap_ns > tempo->longest_gap_ns)
        tempo->longest_gap_ns = gap_ns;
    if (--tempo->gaps_left > 0)
        return;
    if (tempo->longest_gap_ns > quick_call_ns(habit))
        tempo->slowness += tempo->slowness < MOST_SLOWNESS;
    else
        tempo->slowness -= tempo->slowness > LEAST_SLOWNESS;
}

/* Each lease that does not pay doubles the wait before the next. */
static void abstain(lfx_habit *habit)
{
    habit->last_lease_paid = false;
    if (habit->abstention < LFX_LONGEST_ABSTENTION)
        habit->abstention = habit->abstention ? 2 * habit->abstention : 1;
    habit->reviews_to_skip = habit->abstention;
}

static void take_lease(lfx_habit *habit, uint64_t position)
{
    lfx_end *end = habit->end;
    /* Relaxed: it only paces rivals. The change of the permit publishes it to them. */
    atomic_store_explicit(&end->leased_at, lfx_clock_ns(), memory_order_relaxed);
    uint64_t token = lfx_permit_take(&end->permit);
    if (!token) {
        abstain(habit);
        return;
    }
    lfx_tally(&end->leases_taken);
    habit->token = token;
    habit->calls_left = 1; /* so no call is routine, and each renews the lease */
    habit->position = habit->reached = position;
    habit->takes_tickets = false;
    habit->crowded_periods = 0;
    /* Calls under a lease are not seen here, and would pass for a gap. */
    habit->tempo->gaps_left = 0;
    habit->tempo->slowness = LEAST_SLOWNESS;
}

static void review(lfx_habit *habit, uint64_t position)
{
    const lfx_end *end = habit->end;
    int64_t now = lfx_clock_ns();
    bool alone = position - habit->position == end->lease_calls;
    bool quick = now - habit->reviewed_at <= end->lease_call_ns * end->lease_calls;
    if (habit->takes_tickets)
        note_crowd(habit, now - habit->reviewed_at, lfx_lead(position, habit->position));
    else /* it fades, so that tickets are tried again */
        habit->tempo->crowd_lag_ns -= habit->tempo->crowd_lag_ns > 0;
    habit->calls_left = end->lease_calls;
    habit->position = position;
    habit->reviewed_at = now;
    habit->crowded_periods -= habit->crowded_periods > 0;
    habit->takes_tickets &= !alone && prefers_tickets(habit);
    if (habit->takes_tickets)
        time_gaps(habit);
    else if (habit->reviews_to_skip)
        habit->reviews_to_skip--;
    else if (alone && quick && end->leases)
        take_lease(habit, position);
}

void lfx_habit_succeeded(lfx_habit *habit, uint64_t position)
{
    if (!lfx_habit_holds(habit) && --habit->calls_left == 0)
        review(habit, position);
    if (habit->tempo->gaps_left) {
        /* A gap includes one reading of the clock, so add what one takes. */
        int64_t before = lfx_clock_ns();
        habit->tempo->left_at = 2 * lfx_clock_ns() - before;
    }
}

static void note_revocation(lfx_habit *habit)
{
    habit->last_lease_paid = lfx_lead(habit->reached, habit->position) >=
                             (int64_t)habit->end->lease_calls * LFX_LEASE_PAYS_AFTER;
    if (habit->last_lease_paid)
        habit->abstention = 0;
    else
        abstain(habit);
    habit->token = 0; /* out of date, as the permit has changed */
    habit->calls_left = 1;
    habit->reviewed_at = 0;
}

void lfx_habit_insist(lfx_habit *habit)
{
    lfx_end *end = habit->end;
    uint64_t word = lfx_permit_read(&end->permit);
    if (word == habit->token)
        return;
    if (lfx_habit_holds(habit))
        note_revocation(habit);
    if (lfx_permit_state(word) == LFX_HELD)
        lfx_tally(&end->revocations);
    habit->token = lfx_permit_share(&end->permit);
}

/* What a thread sees of an end while it backs off. */
typedef struct watch {
    lfx_habit *habit;
    unsigned looks;
    int64_t began;
    uint64_t first_position, position, first_look, last_look;
} watch;

/* Its argument is a watch. Only running threads look, so counting looks tells how many those are.
 */
static uint64_t look(void *context)
{
    watch *seen = context;
    lfx_end *end = seen->habit->end;
    /* Relaxed: it only paces. */
    seen->last_look = atomic_fetch_add_explicit(&end->looks, 1, memory_order_relaxed);
    seen->position = end->read_position(seen->habit->thread);
    if (seen->looks++ == 0) {
        seen->began = lfx_clock_ns();
        seen->first_look = seen->last_look;
        seen->first_position = seen->position;
    }
    return seen->position;
}

/* Backing off has failed if several do it, and the end is still slower than tickets would be. */
static void judge_backoff(const watch *seen, int64_t limit_ns)
{
    lfx_habit *habit = seen->habit;
    int64_t elapsed_ns = lfx_clock_ns() - seen->began;
    int64_t calls = lfx_lead(seen->position, seen->first_position);
    bool was_preempted = elapsed_ns > 2 * limit_ns;
    if (seen->looks > 1 && !was_preempted &&
        (seen->last_look - seen->first_look) / (seen->looks - 1) > LFX_CROWD_RIVALS && calls > 0 &&
        elapsed_ns / calls > habit->end->backoff.call_ns / 2) {
        habit->crowded_periods = LFX_CROWD_PERIODS;
        habit->takes_tickets = habit->end->tickets;
    }
}

static void back_off(lfx_habit *habit)
{
    lfx_backoff_policy policy = habit->end->backoff;
    if (!policy.limit_ns)
        return;
    policy.call_ns = quick_call_ns(habit);
    watch seen = {.habit = habit};
    lfx_backoff(&policy, look(&seen), look, &seen);
    judge_backoff(&seen, policy.limit_ns);
}

/* A backoff for another thread's lease, which goes on for the tenure if the holder stays quick. */
static void give_way(lfx_habit *habit)
{
    lfx_end *end = habit->end;
    int64_t longest_ns = end->backoff.limit_ns / 2; /* as the last pause of a backoff */
    if (!longest_ns)
        return;
    /* A new holder looks idle while it is in the system call, for this end and then the other. */
    int64_t age_ns = lfx_clock_ns() - LFX_RELAXED(&end->leased_at), waited_ns = 0;
    if (age_ns < longest_ns)
        waited_ns = lfx_busy_wait(age_ns > 0 ? longest_ns - age_ns : longest_ns);

    int64_t limit_ns =
        end->tenure_ns > end->backoff.limit_ns ? end->tenure_ns : end->backoff.limit_ns;
    int64_t pause_ns = end->backoff.first_ns;
    watch seen = {.habit = habit};
    for (look(&seen); waited_ns < limit_ns && !habit->takes_tickets; pause_ns *= 4) {
        pause_ns = pause_ns < longest_ns ? pause_ns : longest_ns;
        int64_t paused_ns = lfx_busy_wait(pause_ns);
        uint64_t before = seen.position;
        bool is_quick = lfx_lead(look(&seen), before) > paused_ns / quick_call_ns(habit);
        if (pause_ns == longest_ns)
            judge_backoff(&seen, waited_ns + pause_ns);
        if (!is_quick)
            return;
        waited_ns += paused_ns;
    }
}

void lfx_habit_failed(lfx_habit *habit, lfx_attempts *attempts, uint64_t position)
{
    uint64_t word = lfx_permit_read(&habit->end->permit);
    if (word == habit->token) {
        if (lfx_habit_holds(habit)) /* it was only preempted */
            return;
        time_gaps(habit);
        habit->takes_tickets = prefers_tickets(habit);
        if (!habit->takes_tickets)
            back_off(habit);
        return;
    }
    if (lfx_habit_holds(habit))
        note_revocation(habit);
    if (lfx_permit_state(word) != LFX_SHARED && !attempts->gave_way) {
        attempts->gave_way = true;
        habit->takes_tickets = false; /* the holder was alone, so the crowd had gone */
        give_way(habit);
    } else if (lfx_permit_state(word) == LFX_HELD && habit->last_lease_paid &&
               !habit->takes_tickets && !attempts->took_over) {
        /* Once in a call, or two rivals could take it from each other for ever. */
        attempts->took_over = true;
        lfx_tally(&habit->end->revocations);
        take_lease(habit, position);
    } else {
        lfx_habit_insist(habit);
    }
}
