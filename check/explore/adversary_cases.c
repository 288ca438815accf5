/*
 * Schedules that repeat. A victim takes a few steps, then a rival takes a few or makes whole calls,
 * and so on. If the victim's call never ends, it is not wait-free; if nobody's does, the queue is
 * only obstruction-free. No finite run proves "never", so a limit stands for it.
 */
#include "drawing.h"
#include "fixture.h"
#include "machine/inspect.h"

#include <stdio.h>
#include <string.h>

enum {
    /* Far beyond the patience of any published fast path, times the threads that it may help. */
    ENDLESS_STEPS = 50000,
    STARVING_CALLS = 100, /* a lock-free call may starve, and there is no more to see */
    VICTIM_ROUNDS = 3,
    LONGEST_TURN = 12,
    SALT_ADVERSARY = 32,
};

/* Set anew for each execution. */
static struct adversary {
    vm_chooser chooser;
    script plan;
    bool claims_wait_free;
    unsigned victim, threads[2]; /* a client's number, and each client's thread */
    unsigned running, turn_left;
    bool round_ended;
    uint64_t victim_steps, rival_calls; /* since the victim's last call ended */
    uint64_t steps_without_an_end, calls_since_victim_ran;
    unsigned items;
} adversary;

static void check_limits(const struct adversary *self)
{
    unsigned victim = self->threads[self->victim], rival = self->threads[1 - self->victim];
    if (!self->claims_wait_free && self->steps_without_an_end > ENDLESS_STEPS)
        vm_fail(
            "livelock",
            "two calls undo each other's work, and neither ended in %d steps: thread %u is at %s "
            "and thread %u at %s. That is not lock-free",
            ENDLESS_STEPS, victim, vm_place_of(victim).text, rival, vm_place_of(rival).text);
    if (!self->claims_wait_free && self->rival_calls > STARVING_CALLS)
        vm_succeed();
    if (self->claims_wait_free && self->victim_steps > ENDLESS_STEPS)
        vm_fail(
            "unbounded",
            "thread %u's %s is still retrying at %s after %d steps of its own, while %llu other "
            "calls have ended. That is not wait-free",
            victim, self->plan.stoppable == OFFER ? "offer" : "poll", vm_place_of(victim).text,
            ENDLESS_STEPS, (unsigned long long)self->rival_calls);
    if (self->claims_wait_free && self->calls_since_victim_ran > ENDLESS_STEPS)
        vm_fail("unbounded",
                "thread %u's %s has slept at %s through %d other calls. That is not wait-free",
                victim, self->plan.stoppable == OFFER ? "offer" : "poll", vm_place_of(victim).text,
                ENDLESS_STEPS);
}

static void call(client *self, action what)
{
    bool is_victim = self->number == adversary.victim;
    vm_call_begin(false, NULL);
    const char *name = what == OFFER ? "offer" : "poll";
    vm_note("%s begins", name);
    lfx_item item = item_numbered(MOST_ITEMS + ++adversary.items);
    bool done = what == OFFER ? lfx_port_offer(&self->port, item, 0) == LFX_OK
                              : lfx_port_poll(&self->port, &item);
    vm_call_end(NULL);
    vm_note("%s returns %s", name, done ? "ok" : what == OFFER ? "full" : "empty");
    adversary.steps_without_an_end = 0;
    if (is_victim) {
        adversary.victim_steps = adversary.rival_calls = 0;
    } else {
        adversary.rival_calls++;
        adversary.calls_since_victim_ran++;
        check_limits(&adversary); /* while the victim sleeps, there is no choice to do it at */
    }
}

static void repeat_program(client *self)
{
    bool is_victim = self->number == adversary.victim;
    for (unsigned round = 0; !is_victim || round < VICTIM_ROUNDS; round++) {
        for (program left = self->of->plan.programs[self->number]; left; left = after_first(left))
            call(self, first_action(left));
        adversary.round_ended = !is_victim;
    }
    vm_succeed();
}

static unsigned choose_in_turns(vm_chooser *chooser, const vm_choice *choice)
{
    struct adversary *self = (struct adversary *)chooser;
    if (choice->kind != VM_CHOOSE_THREAD)
        return choice->usual;
    bool in_rounds = self->running != self->victim && self->plan.turns[1] == 0;
    /* A rival that spins may be waiting for the victim. */
    if (in_rounds ? self->round_ended || choice->yields : self->turn_left == 0) {
        self->running = 1 - self->running;
        self->turn_left =
            self->running == self->victim ? self->plan.turns[0] + 1 : self->plan.turns[1];
        self->round_ended = false;
    }
    self->turn_left -= self->turn_left > 0;
    unsigned thread = self->threads[self->running];
    /* The victim's sleep ends at its turn if it can, since a sleep with a limit is only a step. */
    uint32_t left_asleep = self->running == self->victim ? 0 : choice->asleep;
    if (!((choice->options & ~left_asleep) >> thread & 1)) {
        self->round_ended = true;
        thread = choice->usual;
    }
    if (thread == self->threads[self->victim]) {
        self->victim_steps++;
        self->calls_since_victim_ran = 0;
    }
    self->steps_without_an_end++;
    check_limits(self);
    return thread;
}

/* The victim's call is in `stoppable`, and with none no call claims to be wait-free. */
static vm_chooser *start_adversary(const subject *tested, const scenario *values)
{
    (void)tested;
    script plan = script_of(values);
    adversary = (struct adversary){.chooser = {choose_in_turns},
                                   .plan = plan,
                                   .claims_wait_free = plan.stoppable,
                                   .victim = plan.stoppable == POLL ? CONSUMER : PRODUCER,
                                   .turn_left = plan.turns[0] + 1 + plan.head_start};
    adversary.running = adversary.victim;
    return &adversary.chooser;
}

static void run_against_adversary(const subject *tested, const scenario *values)
{
    script plan = script_of(values);
    fixture shared;
    open_fixture(&shared, tested, &plan);
    vm_rules_in_force()->choice_steps = UINT64_MAX;
    start_clients(&shared, repeat_program);
    if (!plan.programs[0] || !plan.programs[1])
        vm_succeed();
    for (unsigned number = 0; number < 2; number++)
        adversary.threads[number] = shared.clients[number].thread;
    vm_join_all();
}

static void describe_adversary(const subject *tested, const scenario *values, char *text,
                               size_t size)
{
    describe_script(tested, values, text, size);
    script plan = script_of(values);
    size_t used = strlen(text);
    char rival[32] = "all its calls";
    if (plan.turns[1])
        (void)snprintf(rival, sizeof rival, "%u", plan.turns[1]);
    (void)snprintf(text + used, size - used,
                   "; over and over, handle %u takes %u step%s and the other %s",
                   plan.stoppable == POLL ? CONSUMER : PRODUCER, plan.turns[0] + 1,
                   plan.turns[0] ? "s" : "", rival);
}

static bool plan_starving(const subject *tested, uint64_t seed, unsigned number, action victim_call,
                          scenario *made)
{
    static const char *const rounds[] = {"op", "po", "o", "p", "oopp", "ppoo", "opp", "oop"};
    dice die = dice_for(tested, seed, SALT_ADVERSARY + victim_call, number);
    script plan = {.capacity = tested->declared.flags & LFX_QUEUE_UNBOUNDED ? 0 : 4,
                   .prefill = number / COUNT(rounds) % 3};
    if (number >= 3 * COUNT(rounds)) {
        draw_setting(&die, &plan);
        plan.turns[0] = roll(&die, 2) ? roll(&die, LONGEST_TURN) : 0;
        plan.turns[1] = roll(&die, 2) ? 1 + roll(&die, 2 * LONGEST_TURN) : 0;
        plan.head_start = roll(&die, LONGEST_TURN);
    }
    plan.stoppable = victim_call;
    unsigned victim = victim_call == POLL ? CONSUMER : PRODUCER;
    add_action(&plan.programs[victim], victim_call);
    for (const char *round = rounds[number % COUNT(rounds)]; *round; round++)
        add_allowed(tested, &plan, 1 - victim, *round == 'o' ? OFFER : POLL);
    *made = scenario_of(&plan);
    return true;
}

static bool plan_starved_offer(const subject *tested, uint64_t seed, unsigned number,
                               scenario *made)
{
    return plan_starving(tested, seed, number, OFFER, made);
}

static bool plan_starved_poll(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    return plan_starving(tested, seed, number, POLL, made);
}

/* To undo each other for ever, two loops must keep in step, so try each pair of lengths. */
static bool plan_lockstep(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    static const char *const pairs[] = {"o p", "o p", "o o", "p p"};
    dice die = dice_for(tested, seed, SALT_ADVERSARY, number);
    script plan = {0};
    draw_setting(&die, &plan);
    write_programs(tested, &plan, pairs[number % COUNT(pairs)]);
    if (number % COUNT(pairs) == 0)
        plan.prefill = plan.room = 0;
    unsigned longest = 2 + roll(&die, LONGEST_TURN - 1);
    plan.turns[0] = roll(&die, longest);
    plan.turns[1] = 1 + roll(&die, longest);
    plan.head_start = roll(&die, longest);
    *made = scenario_of(&plan);
    return true;
}

static const char *unless_both_are_lock_free(const subject *tested)
{
    const lfx_queue *queue = &tested->declared;
    return queue->offer_progress == LFX_BLOCKING || queue->poll_progress == LFX_BLOCKING
               ? "a call is declared blocking"
               : unless_it_stores(tested);
}

static const char *unless_offer_is_wait_free(const subject *tested)
{
    return tested->declared.offer_progress == LFX_WAIT_FREE ? unless_it_stores(tested)
                                                            : "its offer is not declared wait-free";
}

static const char *unless_poll_is_wait_free(const subject *tested)
{
    return tested->declared.poll_progress == LFX_WAIT_FREE ? unless_it_stores(tested)
                                                           : "its poll is not declared wait-free";
}

#define OF_ADVERSARY                                                                               \
    .phase = "progress", .weight = 1, .least_scenarios = 24, .run = run_against_adversary,         \
    .describe = describe_adversary, .simplify = simplify_script, .adversary = start_adversary

const explore_case lockstep_case = {OF_ADVERSARY, .name = "lockstep", .plan = plan_lockstep,
                                    .ruled_out = unless_both_are_lock_free,
                                    .claim = "no two calls kept each other from ending"};

const explore_case wait_free_offer_case = {
    OF_ADVERSARY, .name = "wait-free offer", .plan = plan_starved_offer,
    .ruled_out = unless_offer_is_wait_free, .claim = "no rival kept an offer retrying"};

const explore_case wait_free_poll_case = {
    OF_ADVERSARY, .name = "wait-free poll", .plan = plan_starved_poll,
    .ruled_out = unless_poll_is_wait_free, .claim = "no rival kept a poll retrying"};
