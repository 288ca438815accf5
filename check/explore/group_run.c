/*
 * Runs a script for groups on a real pool, and keeps the record of each actor. It is not
 * instrumented, so it orders no memory, except where it says that a cancellation happened before.
 */
#include "group_script.h"
#include "options.h"

#include "machine/inlined.h"

enum { ERROR_CODE = 7, BRIEF_WAIT_NS = 3000 };

/* What an actor may wait for: its group, the group after STEP_WAIT, and each lfx_fork_join. */
enum { FIRST_GROUP, SECOND_GROUP, FORK_JOINS, SCOPES };

/* A set of scopes has a bit for each, and one for the pool, which is around them all. */
enum { WHOLE_POOL = 1 << ACTORS * SCOPES };

typedef struct actor {
    struct play *of;
    char name;
    lfx_group groups[FORK_JOINS];
    unsigned waits; /* which of those is in use */

    lfx_group *group;        /* that it is a child of, or NULL */
    uint32_t scope, within;  /* its own, if it is a child; and that with all around it */
    uint32_t known_to_maker; /* cancellations that happened before it was made */
    bool refused, ran, dropped, failed, finished;
    unsigned awaited;
    char input, output; /* stand for plain data, through vm_touch */
} actor;

/* On the main thread's stack, which a checkpoint saves. Each `unsigned` is a count to await. */
typedef struct play {
    group_script script;
    lfx_pool *pool;
    unsigned search_began, made, finished;
    bool shutdown_began;
    uint32_t doomed;                /* scopes that something has begun to cancel or fail */
    uint32_t cancelled;             /* those for which such a call has returned */
    uint32_t known[VM_MAX_THREADS]; /* those for which it happened before a thread's next call */
    actor actors[ACTORS];
} play;

static uint32_t scope_of(const actor *owner, unsigned which)
{
    return UINT32_C(1) << ((unsigned)(owner - owner->of->actors) * SCOPES + which);
}

static void tell_of_cancellation(play *all, uint32_t scope)
{
    vm_release(&all->cancelled);
    all->cancelled |= scope;
}

static uint32_t hear_of_cancellations(play *all)
{
    if (all->cancelled)
        vm_acquire(&all->cancelled);
    return all->known[vm_thread_id()] = all->cancelled;
}

static void make(actor *made, lfx_group *group, uint32_t scope, uint32_t around)
{
    play *all = made->of;
    made->group = group;
    made->scope = scope;
    made->within = scope ? scope | around | WHOLE_POOL : 0;
    made->known_to_maker = all->known[vm_thread_id()];
    all->made++;
    vm_touch(&made->input, 1, true);
}

static void meet_fate(actor *self, bool *fate)
{
    if (self->ran || self->dropped || self->refused)
        vm_fail("duplicate", "%c met a second fate", self->name);
    if (self->finished)
        vm_fail("contract", "%c met its fate after the wait for it", self->name);
    *fate = true;
    vm_touch(&self->input, 1, false);
    vm_announce(&self->awaited);
}

static void finish(actor *self)
{
    vm_touch(&self->output, 1, true);
    self->finished = true;
    vm_announce(&self->of->finished);
}

static void note_status(actor *made, lfx_status status)
{
    const play *all = made->of;
    if (status == LFX_OK)
        return;
    vm_note("%c is refused: %s", made->name, lfx_strerror(status));
    bool found_no_room = !made->scope && (status == LFX_WOULD_DEADLOCK ||
                                          (status == LFX_REJECTED && all->script.evicts));
    if (!found_no_room && !(status == LFX_REJECTED && all->shutdown_began))
        vm_fail("contract", "%c was refused with \"%s\"", made->name, lfx_strerror(status));
    meet_fate(made, &made->refused);
    finish(made);
}

static bool has_cause_to_cancel(const play *all, uint32_t within)
{
    return (all->doomed & (within | WHOLE_POOL)) || all->script.evicts || all->shutdown_began;
}

/* Of the actors from `first` up to `end`, those in `scope` are the children. */
static void check_wait(actor *owner, uint32_t scope, const actor *first, const actor *end,
                       lfx_status status, int error)
{
    const play *all = owner->of;
    vm_note("%c's wait says: %s", owner->name, lfx_strerror(status));
    bool all_succeeded = true, any_failed = false;
    for (const actor *child = first; child < end; child++) {
        if (child->scope != scope)
            continue;
        if (!child->finished)
            vm_fail("lost", "%c's wait ended, but its child %c %s", owner->name, child->name,
                    child->ran ? "was still running" : "had had no fate");
        vm_touch(&child->output, 1, false);
        all_succeeded &= child->ran && !child->failed;
        any_failed |= child->failed;
    }
    bool right = status == LFX_OK          ? all_succeeded
                 : status == LFX_FAILED    ? any_failed
                 : status == LFX_CANCELLED ? has_cause_to_cancel(all, scope | owner->within)
                                           : status == LFX_REJECTED && all->shutdown_began;
    if (!right || error != (status == LFX_FAILED ? ERROR_CODE : 0))
        vm_fail("contract", "%c's wait wrongly said \"%s\", with error %d", owner->name,
                lfx_strerror(status), error);
}

static void wait_for_group(actor *self)
{
    play *all = self->of;
    lfx_group *group = &self->groups[self->waits];
    uint32_t scope = scope_of(self, self->waits);
    if (!group->owner)
        return;
    vm_note("%c waits", self->name);
    bool was_cancelled = hear_of_cancellations(all) & scope;
    lfx_status status = lfx_group_wait(group);
    if (was_cancelled && status == LFX_OK)
        vm_fail("contract", "%c's wait succeeded, though its group was cancelled", self->name);
    check_wait(self, scope, all->actors, all->actors + ACTORS, status, lfx_group_error(group));
    /* Its owner may now use the memory for something else, unless a stranger is to look at it. */
    if (!has_step(&all->script, STEP_CANCEL) && !has_step(&all->script, STEP_ASK))
        vm_touch(group, sizeof *group, true);
}

static int run_actor(void *record);

static void run_as_task(void *record)
{
    run_actor(record);
}

static void fork_and_join(actor *self, actor pair[2])
{
    uint32_t scope = scope_of(self, FORK_JOINS);
    make(&pair[0], NULL, scope, self->within);
    make(&pair[1], NULL, scope, self->within);
    int error;
    lfx_status status = lfx_vm_fork_join(self->of->pool, run_actor, pair, sizeof *pair, 2, &error);
    for (actor *child = pair; child < pair + 2; child++) {
        if (child->dropped)
            vm_fail("contract", "on_drop got %c, an argument of lfx_fork_join", child->name);
        if (!child->ran)
            finish(child);
    }
    check_wait(self, scope, pair, pair + 2, status, error);
}

static void cancel(actor *owner)
{
    uint32_t scope = scope_of(owner, owner->waits);
    vm_note("cancels the group of %c", owner->name);
    owner->of->doomed |= scope;
    lfx_group_cancel(&owner->groups[owner->waits]);
    vm_note("has cancelled it");
    tell_of_cancellation(owner->of, scope);
}

static void ask(actor *owner)
{
    const play *all = owner->of;
    uint32_t scope = scope_of(owner, owner->waits);
    bool must_be = all->known[vm_thread_id()] & scope;
    bool is = lfx_group_cancelled(&owner->groups[owner->waits]);
    if (is ? !has_cause_to_cancel(all, scope | owner->within) : must_be)
        vm_fail("contract", "lfx_group_cancelled was wrong about the group of %c", owner->name);
}

static void shut_down(play *all, bool now)
{
    vm_note("begins: %s", now ? "shutdown_now" : "shutdown");
    all->shutdown_began = true;
    if ((now ? lfx_shutdown_now(all->pool, NULL, NULL) : lfx_shutdown(all->pool)) != LFX_OK)
        vm_fail("contract", "a shutdown failed");
    if (now)
        tell_of_cancellation(all, WHOLE_POOL);
}

static void take_step(actor *self, uint8_t step)
{
    play *all = self->of;
    actor *named = &all->actors[actor_of_step(step)];
    lfx_group *group = &self->groups[self->waits];
    unsigned verb = verb_of_step(step);
    if (verb >= STEP_RUN && verb <= STEP_FORK_JOIN)
        vm_note("%c makes %c", self->name, named->name);
    switch (verb) {
    case STEP_RUN:
        make(named, group, scope_of(self, self->waits), self->within);
        note_status(named, lfx_group_run(group, run_actor, named));
        break;
    case STEP_SIBLING:
        make(named, self->group, self->scope, self->within);
        note_status(named, lfx_group_run(self->group, run_actor, named));
        break;
    case STEP_EXECUTE:
        make(named, NULL, 0, 0);
        note_status(named, lfx_execute(all->pool, run_as_task, named));
        break;
    case STEP_FORK_JOIN: fork_and_join(self, named); break;
    case STEP_CANCEL: cancel(named); break;
    case STEP_ASK: ask(named); break;
    case STEP_AWAIT: vm_await(&named->awaited, 1); break;
    case STEP_WAIT:
        wait_for_group(self);
        self->waits++;
        break;
    case STEP_WAIT_BRIEFLY: (void)lfx_group_wait_for(group, BRIEF_WAIT_NS); break;
    case STEP_FAIL:
        self->failed = true;
        all->doomed |= self->scope;
        break;
    case STEP_GATE: vm_await(&all->search_began, 1); break;
    default: shut_down(all, verb == STEP_SHUTDOWN_NOW); break;
    }
}

static void take_steps(actor *self)
{
    const uint8_t *steps = self->of->script.steps[self - self->of->actors];
    for (unsigned index = 0; index < MOST_STEPS && steps[index]; index++) {
        hear_of_cancellations(self->of);
        take_step(self, steps[index]);
    }
    wait_for_group(self);
    hear_of_cancellations(self->of);
    vm_note("%c ends", self->name);
    finish(self);
}

static int run_actor(void *record)
{
    actor *self = record;
    vm_note("runs %c", self->name);
    meet_fate(self, &self->ran);
    if (self->within & (self->known_to_maker | self->of->known[vm_thread_id()]))
        vm_fail("contract", "%c started after it was cancelled", self->name);
    take_steps(self);
    return self->failed ? ERROR_CODE : 0;
}

static void run_client(void *record)
{
    actor *self = record;
    take_steps(self);
    vm_announce(&self->awaited);
    vm_await(&self->of->search_began, 2); /* for good, since its end would cost steps */
}

static void on_drop(lfx_task given, void *context)
{
    actor *self = given.arg;
    vm_yield(); /* a callback may be slow, and the wait must outlast it */
    vm_note("drops %c", self->name);
    meet_fate(self, &self->dropped);
    if (!has_cause_to_cancel(context, self->within))
        vm_fail("lost", "%c was dropped, though it could have run", self->name);
    finish(self);
}

static void before_task(lfx_task given, void *context)
{
    (void)context;
    vm_touch(&((actor *)given.arg)->input, 1, false);
}

static void after_task(lfx_task given, bool worker_died, void *context)
{
    (void)context;
    actor *self = given.arg;
    if (worker_died || !self->finished)
        vm_fail("contract", "after_task was told that %c did not finish", self->name);
    vm_touch(&self->output, 1, true);
}

static int64_t due_at_once(lfx_task given, void *context)
{
    (void)given;
    (void)context;
    return 0;
}

static void create_pool(const subject *tested, play *all)
{
    const group_script *script = &all->script;
    lfx_pool_config config =
        explored_config(tested, script->capacity, variant_of(script->options), script->wait);
    config.core_workers = config.max_workers = (int)script->workers;
    config.keep_alive_ns = LFX_FOREVER;
    config.policy = script->evicts ? LFX_DISCARD_OLDEST : LFX_BLOCK;
    config.group_help_bytes = script->confined;
    config.group_offers = script->offers;
    config.context = all;
    config.key = due_at_once;
    config.on_drop = on_drop;
    config.before_task = script->hooked ? before_task : NULL;
    config.after_task = script->hooked ? after_task : NULL;
    all->pool = start_pool(&config, 0);
}

void run_group_scenario(const subject *tested, const scenario *numbers)
{
    play all = {.script = group_script_of(numbers)};
    if (!is_sound_group_script(tested, &all.script))
        vm_fail(VM_CANNOT_EXPLORE, "a scenario from another version of lfx");
    create_pool(tested, &all);
    for (unsigned number = 0; number < ACTORS; number++)
        all.actors[number] =
            (actor){&all, name_of_actor(number),
                    .groups = {LFX_GROUP_INIT(all.pool), LFX_GROUP_INIT(all.pool)}};
    for (unsigned number = 0; number < CLIENT_ACTORS; number++) {
        if (all.script.steps[number][0]) {
            all.made++;
            vm_spawn(run_client, &all.actors[number]);
        }
    }
    (void)lfx_sleep(POOL_SETTLING_NS);

    vm_rules_in_force()->step_limit = POOL_STEP_LIMIT;
    vm_checkpoint();
    vm_announce(&all.search_began);
    while (all.finished < all.made)
        vm_await(&all.finished, all.made);
    vm_succeed();
}
