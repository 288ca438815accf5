/*
 * Lock-freedom. A thread is stopped at each step of a call that claims it, and the others must
 * finish their programs. Then each kind of call runs alone, as in Lincheck's test of
 * obstruction-freedom, and must also get its work done. Last, the stopped thread goes on, and may
 * find the world changed.
 */
#include "drawing.h"
#include "fixture.h"

enum {
    SALT_STOPS = 16,
    USUAL_LAPS = 3,
    MOST_LAPS = 16,
    EARLY_TRIES = 8, /* a stopped call excuses an early "empty" or "full", but not for ever */
};

static unsigned tries_allowed(const fixture *shared, uint32_t early_flag)
{
    return shared->tested->declared.flags & early_flag ? EARLY_TRIES : 1;
}

static const char *stopped_call(const fixture *shared)
{
    if (shared->plan.stoppable == OFFER)
        return "offer";
    return is_handoff(shared) ? "enlist or withdraw" : "poll";
}

/* Returns how many items are left, and so are held by the stopped polls. */
static unsigned poll_everything(fixture *shared, survivors left)
{
    unsigned excused = shared->plan.stoppable == POLL ? left.withheld : 0;
    for (unsigned misses = 0; misses < tries_allowed(shared, LFX_QUEUE_EARLY_EMPTY);) {
        misses = poll_once(left.consumer, true) ? 0 : misses + 1;
        if (misses && count_inside(shared) <= excused)
            return count_inside(shared);
    }
    vm_fail("stall",
            "a stopped %s hides items from the others: a poll found nothing, although %u that "
            "had been accepted had not come out. That is LFX_BLOCKING",
            stopped_call(shared), count_inside(shared));
}

/* The stopped polls are known to hold `held` items, whose places count as any other item's. */
static void offer_if_room(fixture *shared, survivors left, unsigned held)
{
    bool holds_places =
        shared->plan.stoppable == OFFER || (shared->tested->declared.flags & LFX_QUEUE_EARLY_FULL);
    size_t taken_up = count_inside(shared) + (holds_places ? left.withheld - held : 0);
    for (unsigned tries = tries_allowed(shared, LFX_QUEUE_EARLY_FULL); tries > 0; tries--)
        if (offer_once(left.producer) || taken_up >= shared->capacity)
            return;
    vm_fail("stall",
            "a stopped %s keeps the others from offering: at most %zu of %zu places were taken, "
            "and an offer was refused. That is LFX_BLOCKING",
            stopped_call(shared), taken_up, shared->capacity);
}

/* True if the offer was refused, although the receiver was still there to withdraw afterwards. */
static bool misses_a_receiver(fixture *shared, survivors left)
{
    if (left.consumer && !left.consumer->receiver)
        enlist_or_withdraw(left.consumer);
    shared->call_count = 0;
    if (left.producer)
        offer_to_receiver(left.producer);
    if (left.consumer)
        enlist_or_withdraw(left.consumer);
    const call_record *offer = &shared->calls[0], *withdrawal = &shared->calls[1];
    return shared->call_count == 2 && !offer->succeeded && withdrawal->succeeded;
}

static void pass_to_a_receiver(fixture *shared, survivors left)
{
    for (unsigned tries = tries_allowed(shared, LFX_QUEUE_EARLY_FULL); tries > 0; tries--)
        if (!misses_a_receiver(shared, left))
            return;
    vm_fail("stall",
            "a stopped %s hides receivers from the others: an offer was refused, although one was "
            "enlisted throughout. That is LFX_BLOCKING",
            stopped_call(shared));
}

static void carry_on_without(fixture *shared, uint32_t stopped)
{
    survivors left = survivors_of(shared, stopped);
    vm_note("carries on alone, while the stopped stay stopped");
    size_t laps = shared->plan.laps < MOST_LAPS ? shared->plan.laps : MOST_LAPS;
    laps += USUAL_LAPS + (shared->capacity <= 4 ? shared->capacity : 0);
    unsigned held = 0;
    if (left.consumer && shared->plan.poll_first && !is_handoff(shared))
        held = poll_everything(shared, left);
    for (size_t lap = 0; lap < laps; lap++) {
        if (is_handoff(shared)) {
            pass_to_a_receiver(shared, left);
            continue;
        }
        if (left.producer)
            offer_if_room(shared, left, held);
        if (left.producer && lap == 0)
            offer_if_room(shared, left, held);
        if (left.consumer)
            held = poll_everything(shared, left);
    }
}

static void run_with_stops(const subject *tested, const scenario *values)
{
    script plan = script_of(values);
    fixture shared;
    open_fixture(&shared, tested, &plan);
    uint32_t stopped = run_until_stopped(&shared);
    vm_rules_in_force()->choice_steps = 0;
    if (stopped) {
        carry_on_without(&shared, stopped);
        resume_stopped();
    }
    finish_fixture(&shared, !stopped);
}

static bool plan_stops(const subject *tested, uint64_t seed, unsigned number, action stoppable,
                       scenario *made)
{
    /* With a rival, since a call may take a lock only once it has lost a race. */
    static const char *const classics[2][4] = {{"o", "o", "o o", "o p"},
                                               {" p", " p", "p p", "o p"}};
    dice die = dice_for(tested, seed, SALT_STOPS + stoppable, number);
    script plan = {0};
    if (number < COUNT(classics[0])) {
        write_programs(tested, &plan, classics[stoppable == POLL][number]);
        plan.capacity = tested->declared.flags & LFX_QUEUE_UNBOUNDED ? 0 : 3;
        plan.prefill = stoppable == POLL ? 2 : 0;
        plan.options = OPTIONS_SMALL;
        plan.poll_first = number == 1;
    } else {
        if (number % 2 || !draw_rare_path(&die, number / 2 - 2, &plan)) {
            draw_setting(&die, &plan);
            unsigned clients = 1 + roll(&die, 3);
            add_allowed(tested, &plan, stoppable == POLL, stoppable);
            for (unsigned each = 0; each < clients; each++)
                draw_program(&die, &plan, each, clients == 1 ? 3 : 1);
            plan.more_stops = clients == 3 && roll(&die, 2);
        }
        plan.poll_first = roll(&die, 2);
        plan.laps = roll(&die, 4) ? 0 : roll(&die, MOST_LAPS);
    }
    plan.stoppable = stoppable;
    *made = scenario_of(&plan);
    return true;
}

static bool plan_stopped_offer(const subject *tested, uint64_t seed, unsigned number,
                               scenario *made)
{
    return plan_stops(tested, seed, number, OFFER, made);
}

static bool plan_stopped_poll(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    return plan_stops(tested, seed, number, POLL, made);
}

static const char *unless_offer_is_lock_free(const subject *tested)
{
    return tested->declared.offer_progress == LFX_BLOCKING ? "its offer is declared blocking"
                                                           : unless_concurrent(tested);
}

static const char *unless_poll_is_lock_free(const subject *tested)
{
    return tested->declared.poll_progress == LFX_BLOCKING ? "its poll is declared blocking"
                                                          : unless_concurrent(tested);
}

#define OF_STOPS                                                                                   \
    .phase = "progress", .weight = 3, .exhaustive_limit = 1000, .least_scenarios = 3,              \
    .run = run_with_stops, .describe = describe_script, .simplify = simplify_script

const explore_case stopped_offer_case = {
    OF_STOPS, .name = "stopped in offer", .plan = plan_stopped_offer,
    .ruled_out = unless_offer_is_lock_free, .claim = "no stopped offer held up another call"};

const explore_case stopped_poll_case = {
    OF_STOPS, .name = "stopped in poll", .plan = plan_stopped_poll,
    .ruled_out = unless_poll_is_lock_free, .claim = "no stopped poll held up another call"};
