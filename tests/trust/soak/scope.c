/* Random groups, loops and invocations, nested in each other, and what their children do. */
#include "scope.h"

#include "sync/cpu.h"

enum { DEEPEST = 4, FEW_CHILDREN = 4 };

#define BRIEFLY (40 * MICROSECOND)

static void run_nested(soak_round *round, scope *outer, uint64_t *random);
static int run_child(void *arg);

/* NULL if the scope has no room for another. */
static child *prepare_child(scope *of, uint64_t *random)
{
    int index = atomic_fetch_add_explicit(&of->count, 1, memory_order_relaxed);
    if (index >= MOST_CHILDREN)
        return NULL;
    child *made = &of->children[index];
    made->line.round = of->line.round;
    made->line.prepared = true;
    made->line.key = ONE_IN(random, 8) ? (int64_t)random_below(random, BRIEFLY) : 0;
    made->of = of;
    made->random = random_below(random, UINT64_MAX);
    made->heard_when_added = hear_of_cancellations(of->line.round);
    return made;
}

static void add_child(scope *to, uint64_t *random)
{
    child *added = prepare_child(to, random);
    if (!added)
        return;
    added->line.accepted = true; /* first, since it may run in place and end the thread */
    lfx_status status = lfx_group_run(&to->group, run_child, added);
    if (status != LFX_OK) {
        added->line.accepted = false;
        audit_status(to, status, 0);
        REQUIRE(status != LFX_CANCELLED && lfx_group_cancelled(&to->group));
    }
}

/* The nearest, or sometimes one further out. NULL if there is none. */
static scope *group_around(const child *self, uint64_t *random)
{
    scope *around = self->of;
    while (around && (around->shape != GROUP || ONE_IN(random, 4)))
        around = around->outer;
    return around;
}

static void act(child *self)
{
    soak_round *round = self->line.round;
    uint64_t *random = &self->random;
    scope *around = group_around(self, random);
    if (around && ONE_IN(random, 5))
        add_child(around, random);
    if (self->of->depth < DEEPEST && ONE_IN(random, 1 + (unsigned)self->of->depth))
        run_nested(round, self->of, random);
    if (around && round->troubles_groups && ONE_IN(random, 40))
        cancel_scope(around);
    if (round->kills_workers && ONE_IN(random, 100))
        end_this_worker(round);
    if (ONE_IN(random, 40)) {
        lfx_status status = lfx_sleep(BRIEFLY);
        REQUIRE(status == LFX_OK || (status == LFX_INTERRUPTED && lfx_interrupted()));
    } else {
        lfx_cpu_relax_for((unsigned)random_below(random, 40));
    }
}

static int run_started(child *self)
{
    scope *of = self->of;
    soak_round *round = self->line.round;
    self->line.answered = true;
    atomic_fetch_add_explicit(&self->line.runs, 1, memory_order_relaxed);
    self->error = LFX_ERROR_THREAD_DIED; /* unless it comes back */
    act(self);
    bool fails = of->shape >= INVOKE_ALL ? ONE_IN(&self->random, 2)
                                         : round->troubles_groups && ONE_IN(&self->random, 40);
    self->error = fails ? (int)(self - of->children) + 1 : 0;
    if (of->shape != INVOKE_ALL && fails != (of->shape == INVOKE_ANY))
        doom(of);
    hear_of_cancellations(round);
    return self->error;
}

static int run_child(void *arg)
{
    check_start(arg, cancellations_heard());
    return run_started(arg);
}

static int run_call(void *arg, void **value)
{
    *value = arg;
    return run_child(arg);
}

/* A range that has started goes on, whatever its thread hears meanwhile. */
static int run_range(size_t begin, size_t end, void *arg)
{
    scope *loop = arg;
    REQUIRE(begin < end && (loop->grain == 0 || end - begin <= loop->grain));
    check_start(&loop->children[begin], 0);
    int error = 0;
    for (size_t i = begin; i < end && !error; i++)
        error = run_started(&loop->children[i]);
    return error;
}

/* Without a worker to be had, the children of any other thread stay queued until it cancels. */
static bool may_never_start(const soak_round *round)
{
    return round->injects_faults && !on_worker;
}

static void run_group(scope *self, int count, uint64_t *random)
{
    soak_round *round = self->line.round;
    for (int i = 0; i < count; i++) {
        if (round->troubles_groups && ONE_IN(random, 60))
            cancel_scope(self);
        add_child(self, random);
        /* A group that has succeeded can be used again. */
        if (!may_never_start(round) && ONE_IN(random, 12))
            lfx_group_wait(&self->group);
    }
    hear_of_cancellations(round);
    lfx_status status = LFX_TIMEOUT;
    if (may_never_start(round) || ONE_IN(random, 5)) {
        status = lfx_group_wait_for(&self->group, (int64_t)random_below(random, 10 * BRIEFLY));
        if (status == LFX_TIMEOUT && (may_never_start(round) || ONE_IN(random, 3)))
            cancel_scope(self);
    }
    if (status == LFX_TIMEOUT)
        status = lfx_group_wait(&self->group);
    audit_status(self, status, lfx_group_error(&self->group));
}

static void invoke(scope *self, size_t count, uint64_t *random)
{
    lfx_call calls[MOST_CHILDREN];
    for (size_t i = 0; i < count; i++)
        calls[i] = (lfx_call){run_call, &self->children[i]};
    soak_round *round = self->line.round;
    int64_t timeout = LFX_FOREVER;
    if (may_never_start(round) || ONE_IN(random, 4)) {
        timeout = (int64_t)random_below(random, 10 * BRIEFLY);
        doom(self);
    }
    size_t winner = count;
    lfx_status status =
        self->shape == INVOKE_ALL
            ? lfx_invoke_all(round->pool, calls, count, timeout, self->futures)
            : lfx_invoke_any(round->pool, calls, count, timeout, self->futures, &winner);
    REQUIRE(status != LFX_TIMEOUT || timeout != LFX_FOREVER);
    if (self->shape == INVOKE_ANY && status == LFX_OK)
        REQUIRE(winner < count && lfx_future_poll(self->futures[winner], NULL) == LFX_OK);
    audit_status(self, status, 0);
}

static void run_in_one_call(scope *self, size_t count, uint64_t *random)
{
    lfx_pool *pool = self->line.round->pool;
    for (size_t i = 0; i < count; i++)
        prepare_child(self, random);
    if (self->shape >= INVOKE_ALL) {
        invoke(self, count, random);
        return;
    }
    int error;
    lfx_status status =
        self->shape == LOOP
            ? lfx_parallel_for(pool, 0, count, self->grain, run_range, self, &error)
            : lfx_fork_join(pool, run_child, self->children, sizeof(child), count, &error);
    audit_status(self, status, error);
}

/* Also runs as the thread unwinds, when it is for the owner to finish its group. */
static void end_scope(scope *self)
{
    if (dying && self->shape == GROUP) {
        cancel_scope(self);
        lfx_status status = lfx_group_wait(&self->group);
        REQUIRE(status != LFX_OK && status != LFX_INVALID);
    }
    audit_fates(self);
    for (int i = 0; i < MOST_CHILDREN; i++)
        lfx_future_release(self->futures[i]);
    /* Nobody may touch the group now, and ThreadSanitizer would see this race with it. */
    self->group = (lfx_group)LFX_GROUP_INIT(NULL);
    __asm__ volatile("" : : "r"(&self->group) : "memory");
}

static void run_nested(soak_round *round, scope *outer, uint64_t *random)
{
    static const shape shapes[] = {GROUP,     GROUP,     GROUP, GROUP,      FORK_JOIN,
                                   FORK_JOIN, FORK_JOIN, LOOP,  INVOKE_ALL, INVOKE_ANY};
    __attribute__((cleanup(end_scope))) scope self = {
        .line = {.round = round, .prepared = true},
        .outer = outer,
        .shape = shapes[random_below(random, LENGTH(shapes))],
        .on_worker = on_worker,
        .depth = outer ? outer->depth + 1 : 1,
        .grain = random_below(random, 3),
        .group = LFX_GROUP_INIT(round->pool),
    };
    if (may_never_start(round) && self.shape < INVOKE_ALL)
        self.shape = GROUP;
    size_t count = 1 + random_below(random, ONE_IN(random, 6) ? MOST_CHILDREN : FEW_CHILDREN);
    if (self.shape == GROUP)
        run_group(&self, (int)count, random);
    else
        run_in_one_call(&self, count, random);
}

void run_scope(soak_round *round, uint64_t seed)
{
    run_nested(round, NULL, &seed);
}
