/*
 * Which thread takes each step. The usual answer is the running one, until it sleeps, ends, spins
 * or has had a long turn; then it is the next in a circle. So a schedule that departs from the
 * usual only a few times is fair, and a spin costs the search a few steps, not a branch at each
 * (Musuvathi and Qadeer, PLDI 2008, treat yields in that spirit).
 */
#include "machine/runtime.h"
#include "machine/x86_64.h"

#include <errno.h>
#include <stdio.h>

enum {
    /* Longer than a usual scenario's thread, and short enough to end a spin that went unseen. */
    TURN_STEPS = 300,
    /* Once nothing is chosen, turns are up to this long, and uneven so as to break a lockstep. */
    LATE_TURN_STEPS = 64,
    /* A call that has not ended after this many is taken to wait for a stopped thread. */
    AWAITING_STEPS = 1000,
    /* An access that sees the same again gains weight: quickly, unless its thread wrote between. */
    IDLE_REPEAT = 4,
    BUSY_REPEAT = 1,
    SPIN_WEIGHT = 8,
    /* A yield takes this long, and doubles after each few in which no thread changed anything. */
    YIELD_NS = 1000,
    YIELDS_TO_DOUBLE = 8,
    MOST_DOUBLINGS = 20,
};

static VM_STATE vm_rules rules = {.choice_steps = 3000, .step_limit = 1000000};

static VM_STATE struct {
    bool choosing, departed, outran_choices;
    uint64_t steps, steps_at_checkpoint, steps_at_progress;
    unsigned turn_left;
    unsigned stops;
    unsigned idle_yields;
    int64_t now_ns, idle_ns;
} schedule = {.turn_left = TURN_STEPS, .now_ns = INT64_C(1000000000000)};

vm_rules *vm_rules_in_force(void)
{
    return &rules;
}

int64_t vm_now_ns(void)
{
    return schedule.now_ns;
}

int64_t vm_idle_ns(void)
{
    return schedule.idle_ns;
}

void vm_pass_time(int64_t duration_ns)
{
    int64_t most = VM_NEVER - 1 - schedule.now_ns;
    schedule.now_ns += duration_ns < most ? duration_ns : most;
}

void vm_begin_choices(void)
{
    schedule.choosing = true;
    schedule.steps_at_checkpoint = schedule.steps_at_progress = schedule.steps;
    schedule.turn_left = TURN_STEPS;
}

uint64_t vm_steps_explored(void)
{
    return schedule.steps - schedule.steps_at_checkpoint;
}

static bool is_late(void)
{
    return schedule.choosing && vm_steps_explored() > rules.choice_steps;
}

unsigned vm_choose(vm_choice choice)
{
    if (!(choice.options & (choice.options - 1)) || !schedule.choosing || !vm_chooser_in_use)
        return choice.usual;
    if (is_late()) {
        schedule.outran_choices |= rules.choice_steps > 0;
        return choice.usual;
    }
    choice.thread = vm_current->id;
    choice.step = vm_current->steps;
    choice.natural |= 1U << choice.usual;
    unsigned answer = vm_chooser_in_use->choose(vm_chooser_in_use, &choice);
    schedule.departed |= answer != choice.usual;
    return answer;
}

bool vm_has_departed(void)
{
    return schedule.departed;
}

bool vm_outran_choices(void)
{
    return schedule.outran_choices;
}

/* With a thread stopped, whatever keeps the others from finishing is a stall. */
static _Noreturn void fail_stuck(const char *finding, const char *summary)
{
    char text[900] = "";
    size_t used = 0;
    for (const vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++) {
        bool asleep = thread->state == VM_ASLEEP, stopped = thread->state == VM_STOPPED;
        if (stopped)
            finding = "stall";
        if (thread->state == VM_ENDED || (asleep && !thread->sleep.what) || used >= sizeof text)
            continue;
        used += (size_t)snprintf(text + used, sizeof text - used, "%s thread %u %s%s at %s",
                                 used ? ";" : ":", thread->id,
                                 asleep    ? "waits for "
                                 : stopped ? "is stopped"
                                           : "keeps running",
                                 asleep ? thread->sleep.what : "", vm_name_code(thread->code).text);
    }
    vm_fail(finding, "%s%s", summary, text);
}

static void end_sleep(vm_thread *thread, vm_waking why)
{
    if (why == VM_TIMED_OUT && thread->sleep.deadline > schedule.now_ns)
        schedule.now_ns = thread->sleep.deadline;
    thread->state = VM_RUNNABLE;
    thread->waking = why;
}

/* The first member of `set` after the current thread, going round. */
static unsigned next_in_circle(uint32_t set)
{
    uint32_t later = set & ~((2U << vm_current->id) - 1);
    return (unsigned)__builtin_ctz(later ? later : set);
}

static void switch_to(vm_thread *next)
{
    vm_thread *self = vm_current;
    if (next == self)
        return;
    self->saved_errno = errno;
    vm_current = next;
    vm_switch_stack(&self->stack_pointer, next->stack_pointer);
    errno = self->saved_errno;
}

static void choose_thread(bool yields)
{
    vm_choice choice = {.kind = VM_CHOOSE_THREAD, .yields = yields};
    vm_thread *first_due = NULL;
    for (vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++) {
        if (thread->state == VM_ASLEEP && thread->sleep.deadline <= schedule.now_ns)
            end_sleep(thread, VM_TIMED_OUT);
        if (thread->state == VM_RUNNABLE)
            choice.options |= 1U << thread->id;
        if (thread->state != VM_ASLEEP)
            continue;
        bool timed = thread->sleep.deadline != VM_NEVER;
        if (timed || thread->sleep.spurious)
            choice.asleep |= 1U << thread->id;
        if (timed && (!first_due || thread->sleep.deadline < first_due->sleep.deadline))
            first_due = thread;
    }
    bool awaited = !choice.options || schedule.steps - schedule.steps_at_progress > AWAITING_STEPS;
    if (awaited && rules.stops_end_if_awaited)
        choice.options |= vm_resume_stopped();
    if (!choice.options && !first_due)
        fail_stuck("deadlock", "no thread can run");
    bool all_sleep = !choice.options;
    if (all_sleep)
        choice.options = 1U << first_due->id;

    bool can_go_on = vm_current->state == VM_RUNNABLE;
    choice.usual = can_go_on && !yields ? vm_current->id : next_in_circle(choice.options);
    choice.natural = can_go_on && (yields || !vm_current->keeps_calls_whole) ? 0 : choice.options;
    choice.options |= choice.asleep;
    vm_thread *next = &vm_threads[vm_choose(choice)];
    if (all_sleep && next->sleep.deadline != VM_NEVER)
        schedule.idle_ns += first_due->sleep.deadline - schedule.now_ns;
    if (next->state == VM_ASLEEP)
        end_sleep(next, next->sleep.deadline != VM_NEVER ? VM_TIMED_OUT : VM_WOKEN_SPURIOUSLY);
    if (yields || next != vm_current) {
        uint64_t uneven = schedule.steps * UINT64_C(0x9e3779b97f4a7c15) >> 40;
        schedule.turn_left = is_late() ? 1 + (unsigned)(uneven % LATE_TURN_STEPS) : TURN_STEPS;
    }
    switch_to(next);
}

void vm_give_way(void)
{
    vm_current->steps++;
    choose_thread(false);
}

static void count_steps(uintptr_t code, unsigned steps)
{
    vm_current->steps++;
    vm_current->blocks_since_step = 0;
    vm_current->code = code ? code : vm_current->code;
    schedule.steps += steps;
    if (schedule.steps - schedule.steps_at_progress > rules.step_limit) {
        char summary[80];
        (void)snprintf(summary, sizeof summary, "no call ended in %llu steps of fair turns",
                       (unsigned long long)rules.step_limit);
        fail_stuck("livelock", summary);
    }
}

static bool stops_here(void)
{
    /* The first stop is natural, so that even the shallowest search tries it at every step. */
    return vm_current->stoppable && schedule.stops < rules.stops &&
           vm_choose((vm_choice){VM_CHOOSE_STOP, .options = 3, .natural = schedule.stops ? 1 : 3});
}

static void stop(uintptr_t code, const char *what)
{
    schedule.stops++;
    vm_record_system(code, NULL, what);
    vm_current->state = VM_STOPPED;
    vm_thread_left();
    vm_give_way();
}

void vm_step(uintptr_t code)
{
    if (!vm_running)
        return;
    vm_thread *self = vm_current;
    if (self->committing) {
        self->committing = false;
        return;
    }
    count_steps(code, 1);
    bool undisturbed = self->undisturbed;
    bool yields = self->yielding || rules.lockstep || --schedule.turn_left == 0;
    self->undisturbed = self->yielding = false;
    if (yields) {
        unsigned doublings = schedule.idle_yields++ / YIELDS_TO_DOUBLE;
        vm_pass_time((int64_t)YIELD_NS
                     << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS));
    }
    if (!undisturbed && stops_here()) {
        stop(code, "is stopped before this");
    } else if (yields || (!undisturbed && vm_thread_count > 1 &&
                          !(self->keeps_calls_whole && self->in_call))) {
        choose_thread(yields);
    }
}

bool vm_reach_commit(vm_atomic access)
{
    vm_step(access.code);
    if (vm_current->restarted)
        vm_record_system(access.code, NULL, "has its sequence restarted");
    vm_current->committing = vm_running && !vm_current->restarted;
    return !vm_current->restarted;
}

void vm_long_step(uintptr_t code, unsigned steps)
{
    if (!vm_running)
        return;
    count_steps(code, steps);
    vm_yield();
}

void vm_yield(void)
{
    vm_current->yielding = true;
    vm_step(0);
}

void vm_saw(uintptr_t code, uintptr_t address, vm_value value)
{
    vm_thread *self = vm_current;
    /* Where a module lies varies, and must not decide which sightings share a slot. */
    uint64_t key = ((code & 0xfff) << 48 ^ address % 4096) * UINT64_C(0x9e3779b97f4a7c15);
    vm_sighting *earlier = &self->sightings[(key >> 40) % VM_SIGHTINGS];
    uint64_t mixed = code ^ address << 13 ^ (uint64_t)(value >> 64) * 31;
    uint32_t digest = (uint32_t)((mixed * UINT64_C(0xbf58476d1ce4e5b9) + (uint64_t)value) *
                                     UINT64_C(0x94d049bb133111eb) >>
                                 32);
    unsigned weight = 0;
    if (earlier->digest == digest)
        weight = earlier->weight + (earlier->changes == self->changes ? IDLE_REPEAT : BUSY_REPEAT);
    *earlier = (vm_sighting){digest, (uint16_t)weight, self->changes};
    if (weight >= SPIN_WEIGHT) {
        self->yielding = true;
        /* One yield for each time round the loop, not one for each access in it. */
        for (unsigned index = 0; index < VM_SIGHTINGS; index++)
            self->sightings[index].weight = 0;
        earlier->weight = SPIN_WEIGHT - IDLE_REPEAT;
    }
}

void vm_changed(void)
{
    vm_current->changes++;
    schedule.idle_yields = 0;
}

vm_waking vm_wait(vm_sleep sleep, uintptr_t code)
{
    if (!vm_running)
        vm_fail("deadlock", "a constructor waits for %s", sleep.what);
    vm_thread *self = vm_current;
    count_steps(code, 1);
    self->sleep = sleep;
    self->clock_watching = 0;
    self->state = VM_ASLEEP;
    if (sleep.what)
        vm_record_system(code, NULL, "sleeps");
    vm_give_way();
    if (self->waking != VM_WOKEN)
        vm_record_system(code, NULL,
                         self->waking == VM_TIMED_OUT ? "times out" : "wakes for no reason");
    return self->waking;
}

unsigned vm_wake(const void *key, uint32_t tags, unsigned most)
{
    uint32_t sleepers = 0;
    for (const vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++)
        if (thread->state == VM_ASLEEP && thread->sleep.key == key && (thread->sleep.tags & tags))
            sleepers |= 1U << thread->id;
    bool all = (unsigned)__builtin_popcount(sleepers) <= most;
    unsigned woken = 0;
    for (; sleepers && woken < most; woken++) {
        unsigned chosen = next_in_circle(sleepers);
        if (!all) {
            vm_current->steps++;
            chosen = vm_choose((vm_choice){VM_CHOOSE_WAKE, .usual = chosen, .options = sleepers,
                                           .natural = sleepers});
        }
        end_sleep(&vm_threads[chosen], VM_WOKEN);
        sleepers &= ~(1U << chosen);
    }
    return woken;
}

vm_moment vm_mark(void)
{
    int32_t time = vm_tick(vm_current);
    return (vm_moment){vm_current->id, time, vm_current->clock};
}

vm_moment vm_call_begin(bool stoppable, const void *token)
{
    vm_thread *self = vm_current;
    vm_step(0);
    if (token)
        vm_acquire(token);
    self->stoppable = stoppable;
    self->undisturbed = self->in_call = true;
    self->path = 0;
    self->clock_watching = 0;
    for (unsigned index = 0; index < VM_SIGHTINGS; index++)
        self->sightings[index].digest = 0;
    return vm_mark();
}

vm_moment vm_call_end(const void *token)
{
    /* Such a stop cannot cause a stall. It shows a race with the call's last plain accesses. */
    if (rules.stops_end_if_awaited && vm_current->stoppable) {
        vm_current->steps++;
        if (stops_here())
            stop(0, "is stopped before it returns");
    }
    vm_current->stoppable = vm_current->undisturbed = vm_current->in_call = false;
    schedule.steps_at_progress = schedule.steps;
    vm_moment end = vm_mark();
    if (token)
        vm_release(token);
    return end;
}

uint64_t vm_call_path(void)
{
    return vm_current->path;
}
