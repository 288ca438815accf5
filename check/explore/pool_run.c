/* Runs a script on a real pool: sets it up, makes each client's calls, and checks the end. */
#include "options.h"
#include "pool_ledger.h"

#include <lfx/stats.h>

#define TRY_NS (3 * MILLISECOND)
#define LONG_KEEP_ALIVE_NS (10 * SECOND)

enum { ROOMY_CAPACITY = 8 };

static size_t capacity_of(const lfx_queue *queue, uint32_t asked)
{
    if (asked || queue->order == LFX_ORDER_HANDOFF)
        return asked;
    if (queue->flags & LFX_QUEUE_UNBOUNDED)
        return LFX_UNBOUNDED;
    return queue->max_capacity && queue->max_capacity < ROOMY_CAPACITY ? queue->max_capacity
                                                                       : ROOMY_CAPACITY;
}

lfx_pool_config explored_config(const subject *tested, uint32_t capacity, unsigned variant,
                                uint32_t wait)
{
    /* A reading of the clock takes 1 us, so a spin is two polls, and after a sleep only one. */
#define SHORT_SPINS "spin_ns=1000,min_spin_ns=1,clock_polls=1,batch_delay_ns=2000"
    static const struct {
        lfx_wait strategy;
        const char *options;
    } waits[WAITS] = {
        [PARK] = {LFX_WAIT_PARK, NULL},
        [ADAPTIVE] = {LFX_WAIT_ADAPTIVE, SHORT_SPINS},
        [ADAPTIVE_WITHOUT_BARGING] = {LFX_WAIT_ADAPTIVE, SHORT_SPINS ",barging_ns=0"},
        [YIELD] = {LFX_WAIT_YIELD, NULL},
        [SPIN] = {LFX_WAIT_SPIN, NULL},
    };
    return (lfx_pool_config){
        .struct_size = sizeof(lfx_pool_config),
        .queue = tested->queue,
        .capacity = capacity_of(&tested->declared, capacity),
        .queue_options = small_options(variant),
        .wait = waits[wait].strategy,
        .wait_options = waits[wait].options,
    };
}

lfx_pool *start_pool(const lfx_pool_config *config, int prestarted)
{
    lfx_pool *pool;
    lfx_status status = lfx_pool_create(config, &pool);
    if (status == LFX_OK)
        status = lfx_prestart(pool, prestarted, NULL);
    if (status != LFX_OK) {
        const char *cause = lfx_config_error(config);
        vm_fail("contract", "a pool cannot be started: %s", cause ? cause : lfx_strerror(status));
    }
    return pool;
}

static void create_pool(ledger *book)
{
    const pool_script *script = &book->script;
    /* With 0 a worker retires and never sleeps, but a pool refuses that for core workers. */
    int64_t brief = script->core_timeout || count_calls(script, VERB_BITS, CORE_TIMEOUT);
    const int64_t keep_alives[KEEP_ALIVES] = {LFX_FOREVER, brief, LONG_KEEP_ALIVE_NS};
    lfx_pool_config config =
        explored_config(book->tested, script->capacity, variant_of_script(script), script->wait);
    config.core_workers = (int)script->core;
    config.max_workers = (int)(script->core + script->extra);
    config.keep_alive_ns = keep_alives[script->keep_alive];
    config.core_timeout = script->core_timeout;
    config.max_submitters = script->limited ? count_clients(script) : 0;
    keep_ledger(book, &config);
    book->pool = start_pool(&config, (int)script->prestarted);
}

static void expect_ok(lfx_status status, const char *call)
{
    if (status != LFX_OK)
        vm_fail("contract", "%s returned \"%s\"", call, lfx_strerror(status));
}

static void get_future(task *of, lfx_future *future, bool cancelled)
{
    void *value = NULL;
    lfx_status status = lfx_future_get(future, LFX_FOREVER, &value);
    vm_note("task %s's future says: %s", of->name, lfx_strerror(status));
    bool right = status == LFX_OK ? !cancelled && of->fate == RAN && value == &of->output
                                  : status == LFX_CANCELLED && (cancelled || of->fate != RAN);
    if (!right)
        vm_fail("contract", "task %s's future wrongly said \"%s\"", of->name, lfx_strerror(status));
    if (status == LFX_OK)
        vm_touch(&of->output, 1, false);
}

static void submit_future(client *self, task *submitted)
{
    lfx_future *future;
    begin_submission(submitted);
    end_submission(submitted, lfx_submit(self->book->pool, run_future, submitted, &future));
    signal_last_call(self); /* a future may outlive its pool */
    unsigned verb = verb_of(submitted->call);
    submitted->cancelled = future && verb == CANCEL_FUTURE;
    if (future && verb != RELEASE_FUTURE)
        get_future(submitted, future, submitted->cancelled && lfx_future_cancel(future, true));
    lfx_future_release(future);
}

static void submit_both(lfx_pool *pool, task tasks[2])
{
    const lfx_item items[2] = {{run_task, &tasks[0]}, {run_task, &tasks[1]}};
    size_t accepted;
    begin_submission(&tasks[0]);
    begin_submission(&tasks[1]);
    lfx_status status = lfx_execute_bulk(pool, items, 2, &accepted);
    for (size_t index = 0; index < 2; index++)
        end_submission(&tasks[index], index < accepted ? LFX_OK : status);
}

static void submit(client *self, task tasks[2])
{
    lfx_pool *pool = self->book->pool;
    unsigned verb = verb_of(tasks->call);
    tasks[0].in_last_call = self->in_last_call;
    if (verb == BULK) {
        submit_both(pool, tasks);
    } else if (verb == EXECUTE || verb == TRY) {
        begin_submission(tasks);
        end_submission(tasks, verb == TRY ? lfx_try_execute(pool, run_task, tasks, TRY_NS)
                                          : lfx_execute(pool, run_task, tasks));
    } else {
        submit_future(self, tasks);
    }
}

static void shut_down(ledger *book, bool now)
{
    book->shutdown_began = true;
    expect_ok(now ? lfx_shutdown_now(book->pool, receive_task, book) : lfx_shutdown(book->pool),
              "a shutdown");
    book->shutdown_known = true;
}

/* A setting may be refused, since another client may have changed the rest. */
static void act(client *self, uint32_t call)
{
    lfx_pool *pool = self->book->pool;
    int core = (int)self->book->script.core, most = core + (int)self->book->script.extra;
    vm_note("begins: %s", name_of_verb(call));
    switch (verb_of(call)) {
    case SHUTDOWN: shut_down(self->book, false); break;
    case SHUTDOWN_NOW: shut_down(self->book, true); break;
    case PRESTART: expect_ok(lfx_prestart(pool, 1, NULL), "lfx_prestart"); break;
    case RAISE_CORE: (void)lfx_set_core_workers(pool, most); break;
    case LOWER_CORE: (void)lfx_set_core_workers(pool, core - 1); break;
    case RAISE_MAX: (void)lfx_set_max_workers(pool, most + 1); break;
    case LOWER_MAX: (void)lfx_set_max_workers(pool, core ? core : 1); break;
    case CORE_TIMEOUT: (void)lfx_set_core_timeout(pool, true); break;
    case CUT_KEEP_ALIVE: (void)lfx_set_keep_alive(pool, 1); break;
    case AWAIT_TASKS: vm_await(&self->settled, self->submitted); break;
    default: (void)lfx_sleep(LONG_KEEP_ALIVE_NS); break;
    }
    vm_note("ends: %s", name_of_verb(call));
}

static void run_warm_task(void *record)
{
    vm_announce(&((task *)record)->of->book->warm_tasks);
}

/*
 * Starts the core workers, and sends enough tasks through the queue, one at a time, to earn this
 * client the lease of its tail, and a lone worker that of its head. They are not in the ledger.
 */
static void earn_leases(ledger *book)
{
    enum { QUEUED_TASKS = 2 };
    book->warm_task = (task){book->clients, .finished = true}; /* for the hooks */
    for (unsigned sent = 0; sent < book->script.core + QUEUED_TASKS; sent++) {
        expect_ok(lfx_try_execute(book->pool, run_warm_task, &book->warm_task, LFX_FOREVER),
                  "lfx_try_execute");
        vm_await(&book->warm_tasks, sent + 1);
    }
    vm_announce(&book->warm);
}

static void run_client(void *record)
{
    client *self = record;
    ledger *book = self->book;
    const uint32_t *calls = book->script.calls[self - book->clients];
    if (book->script.leased && self == book->clients)
        earn_leases(book);
    vm_await(&book->warm, book->script.leased ? 1 : 0);
    unsigned last = 0;
    for (unsigned index = 0; index < MOST_CALLS; index++)
        last = calls_the_pool(calls[index]) ? index : last;
    for (unsigned index = 0; index < MOST_CALLS && calls[index]; index++) {
        if (!(calls[index] & EARLY))
            vm_await(&book->search_began, 1);
        self->in_last_call = index == last;
        if (submits(calls[index]))
            submit(self, self->tasks[index]);
        else
            act(self, calls[index]);
        signal_last_call(self);
    }
    vm_announce(&book->clients_done);
    /*
     * Its end would cost steps, and its detaching might prod the queue. It would also order a
     * leased call before a destroy, which nothing else does. Only a destroyer announces twice.
     */
    bool may_end = book->script.ending == ENDS_DESTROYED && !book->script.leased;
    vm_await(&book->search_began, may_end ? 1 : 2);
}

static void start_client(ledger *book, unsigned number)
{
    client *self = &book->clients[number];
    self->book = book;
    for (unsigned index = 0; index < MOST_CALLS; index++) {
        uint32_t call = book->script.calls[number][index];
        char letter = (char)('A' + number), digit = (char)('1' + index);
        self->tasks[index][0] = (task){self, call, .name = {letter, digit}};
        self->tasks[index][1] =
            (task){self, verb_of(call) == BULK ? call : EXECUTE, .name = {letter, digit, '+'}};
    }
    self->thread = vm_spawn(run_client, self);
}

static void await_every_fate(ledger *book)
{
    vm_await(&book->clients_done, count_clients(&book->script));
    while (book->settled < book->submitted)
        vm_await(&book->settled, book->submitted);
}

/* The search may cut any sleep short, so this repeats one until the others slept through it too. */
static lfx_stats stats_at_rest(lfx_pool *pool)
{
    int64_t idle_before;
    do {
        idle_before = vm_idle_ns();
        (void)lfx_sleep(10 * LONG_KEEP_ALIVE_NS);
    } while (vm_idle_ns() - idle_before < 9 * LONG_KEEP_ALIVE_NS);
    return lfx_pool_stats(pool);
}

static bool may_start_workers(const pool_script *script)
{
    for (unsigned number = 0; number < MOST_CLIENTS; number++) {
        for (unsigned index = 0; index < MOST_CALLS; index++) {
            uint32_t call = script->calls[number][index];
            if (verb_of(call) == PRESTART || verb_of(call) == RAISE_CORE ||
                (submits(call) && !(call & EARLY)))
                return true;
        }
    }
    return false;
}

static void check_workers(const ledger *book, const lfx_stats *before, bool had_backlog)
{
    lfx_stats now = stats_at_rest(book->pool);
    int needed = now.core_timeout ? 0 : now.core_workers;
    int most = now.keep_alive_ns == LFX_FOREVER ? now.max_workers : needed;
    if (now.workers > most)
        vm_fail("contract", "an idle pool kept %d workers, where it should have at most %d",
                now.workers, most);
    if (had_backlog || may_start_workers(&book->script))
        return;
    if (now.threads_started > before->threads_started ||
        (now.workers < needed && now.workers < before->workers))
        vm_fail("contract", "a worker retired that was not surplus: of %d, with %d needed, %s",
                before->workers, needed,
                now.workers < needed ? "fewer are left" : "one was replaced");
}

static void destroy(ledger *book)
{
    vm_await(&book->clients_signalled, count_clients(&book->script));
    vm_acquire(book);
    vm_note("begins: destroy");
    book->shutdown_began = book->destroy_began = true;
    expect_ok(lfx_pool_destroy(book->pool), "lfx_pool_destroy");
    vm_note("ends: destroy");
    vm_announce(&book->search_began);
    read_results(book);
    vm_join_all();
    check_every_fate(book);
}

void run_pool_scenario(const subject *tested, const scenario *numbers)
{
    ledger book = {tested, .script = pool_script_of(numbers)};
    const pool_script *script = &book.script;
    if (!is_sound(tested, script))
        vm_fail(VM_CANNOT_EXPLORE, "a scenario from another version of lfx");
    create_pool(&book);
    for (unsigned number = 0; number < count_clients(script); number++)
        start_client(&book, number);
    vm_await(&book.warm, script->leased ? 1 : 0);
    if (!script->unsettled)
        (void)lfx_sleep(POOL_SETTLING_NS);
    lfx_stats before = {0};
    if (script->ending == ENDS_AT_REST)
        before = lfx_pool_stats(book.pool);
    bool had_backlog = book.submitted - book.settled > (unsigned)before.active ||
                       count_calls(script, KIND_BITS, NESTING);

    vm_rules_in_force()->step_limit = POOL_STEP_LIMIT;
    /* For as long as an offer is held up, workers may time out and be replaced for its task. */
    vm_rules_in_force()->threads_may_run_out = true;
    vm_checkpoint();
    vm_announce(&book.search_began);
    if (script->ending == ENDS_DESTROYED) {
        destroy(&book);
        return; /* to the check for leaks */
    }
    if (script->ending == ENDS_TERMINATED) {
        expect_ok(lfx_await_termination(book.pool, LFX_FOREVER), "lfx_await_termination");
        vm_note("has seen the pool terminate");
        read_results(&book);
        vm_await(&book.clients_done, count_clients(script));
        check_every_fate(&book);
    }
    await_every_fate(&book);
    if (script->ending == ENDS_AT_REST)
        check_workers(&book, &before, had_backlog);
    vm_succeed(); /* a destroy would triple the steps, and has a case of its own */
}
