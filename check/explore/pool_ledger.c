#include "pool_ledger.h"

/*
 * While there is work to do, all threads may sleep for this long, as for a queue's own timer. Any
 * longer and a wake-up was lost, which some later timeout would hide.
 */
#define LONGEST_IDLE_NS (100 * MILLISECOND)

enum { TASKS = MOST_CLIENTS * MOST_CALLS * 2 };

static const char *const fate_names[] = {"", "ran", "was dropped", "was handed back",
                                         "was refused"};

static const task *task_at(const ledger *book, unsigned index)
{
    return &book->clients[index / (2 * MOST_CALLS)].tasks[index / 2 % MOST_CALLS][index % 2];
}

static client *running_client(ledger *book)
{
    for (client *each = book->clients; each < book->clients + MOST_CLIENTS; each++)
        if (each->book && each->thread == vm_thread_id())
            return each;
    return NULL;
}

void signal_last_call(client *self)
{
    if (!self || !self->in_last_call || self->has_signalled)
        return;
    self->has_signalled = true;
    if (self->book->script.ending == ENDS_DESTROYED) {
        vm_release(self->book);
        vm_announce(&self->book->clients_signalled);
    }
}

static void check_long_sleep(const ledger *book)
{
    const task *due = NULL, *blocked = NULL;
    size_t queued = 0, running = 0;
    for (unsigned index = 0; index < TASKS; index++) {
        const task *each = task_at(book, index);
        running += each->fate == RAN && !each->finished;
        if (!each->begun || each->fate != NO_FATE)
            continue;
        if (each->accepted && vm_idle_ns() > each->excused_idle_ns + LONGEST_IDLE_NS)
            due = each;
        /* Of a bulk call that has not returned, either task may be inside. */
        if (each->accepted || verb_of(each->call) == BULK)
            queued++;
        else
            blocked = each;
    }
    if (due && running == 0)
        vm_fail("lost-wake-up", "every thread slept while task %s was due, until a later timeout",
                due->name);
    if (blocked && queued < book->capacity)
        vm_fail("lost-wake-up", "every thread slept while there was room for task %s",
                blocked->name);
}

/* Call before each change. If all threads have slept since the last, they should have had cause. */
static void begin_entry(ledger *book)
{
    if (vm_idle_ns() > book->idle_at_last_entry + LONGEST_IDLE_NS)
        check_long_sleep(book);
    book->idle_at_last_entry = vm_idle_ns();
}

static void meet_fate(task *self, fate met)
{
    ledger *book = self->of->book;
    begin_entry(book);
    if (self->fate != NO_FATE)
        vm_fail("duplicate", "task %s %s, and then it %s", self->name, fate_names[self->fate],
                fate_names[met]);
    if (met != REFUSED)
        vm_touch(&self->input, 1, false);
    self->fate = met;
    if ((self->call & KIND_BITS) == MEETING)
        vm_announce(&book->met);
}

static void settle(task *self)
{
    begin_entry(self->of->book);
    self->finished = true;
    vm_announce(&self->of->settled);
    vm_announce(&self->of->book->settled);
}

void begin_submission(task *submitted)
{
    static const int64_t delays[] = {0, 4 * MICROSECOND, 2 * MILLISECOND, SECOND};
    ledger *book = submitted->of->book;
    begin_entry(book);
    submitted->begun = true;
    book->submitted++;
    submitted->of->submitted++;
    submitted->after_shutdown = book->shutdown_known;
    submitted->due = (submitted->call & DUE_BITS) / DUE_IN_A_MOMENT;
    if (book->tested->declared.order == LFX_ORDER_DELAY)
        submitted->due = vm_now_ns() + delays[submitted->due];
    vm_note("submits task %s by %s", submitted->name, name_of_verb(submitted->call));
    vm_touch(&submitted->input, 1, true);
}

static bool can_be_full(const ledger *book)
{
    return book->capacity != LFX_UNBOUNDED;
}

static bool may_be_refused(const task *submitted, lfx_status status)
{
    ledger *book = submitted->of->book;
    uint32_t policy = book->script.policy;
    if (status == LFX_REJECTED && book->shutdown_began)
        return true;
    if (!can_be_full(book))
        return false;
    if (verb_of(submitted->call) == TRY)
        return status == LFX_TIMEOUT;
    if (policy == BLOCK)
        return status == LFX_WOULD_DEADLOCK && !running_client(book);
    return status == LFX_REJECTED &&
           (policy == ABORT ||
            (policy == DISCARD_OLDEST && book->tested->declared.order == LFX_ORDER_HANDOFF));
}

void end_submission(task *submitted, lfx_status outcome)
{
    ledger *book = submitted->of->book;
    begin_entry(book);
    if (outcome == LFX_OK) {
        vm_note("task %s is accepted", submitted->name);
        submitted->accepted = true;
        int64_t delay = submitted->due - vm_now_ns(); /* a rank is long past */
        submitted->excused_idle_ns = vm_idle_ns() + (delay > 0 ? delay : 0);
        return;
    }
    vm_note("task %s is refused: %s", submitted->name, lfx_strerror(outcome));
    if (!may_be_refused(submitted, outcome))
        vm_fail("contract", "task %s was refused with \"%s\", by a pool that %s", submitted->name,
                lfx_strerror(outcome), book->shutdown_began ? "had no such cause" : "was running");
    book->shutdown_known |= outcome == LFX_REJECTED && !can_be_full(book);
    meet_fate(submitted, REFUSED);
    settle(submitted);
}

static void check_start(const task *self)
{
    const ledger *book = self->of->book;
    if (self->after_shutdown)
        vm_fail("contract",
                "task %s ran, though it was submitted after a shutdown had taken effect",
                self->name);
    if (self->ran_in_worker && book->on_terminated_ran)
        vm_fail("contract", "task %s started after the pool had terminated", self->name);
}

static void submit_from_task(task *parent)
{
    task *child = parent + 1;
    begin_submission(child);
    end_submission(child, lfx_execute(parent->of->book->pool, run_task, child));
}

void run_task(void *record)
{
    task *self = record;
    ledger *book = self->of->book;
    vm_note("runs task %s", self->name);
    meet_fate(self, RAN);
    self->ran_in_worker = !running_client(book);
    check_start(self);
    if (self->in_last_call)
        signal_last_call(self->of);
    switch (self->call & KIND_BITS) {
    case GATED: vm_await(&book->search_began, 1); break;
    case MEETING: vm_await(&book->met, count_calls(&book->script, KIND_BITS, MEETING)); break;
    case NESTING: submit_from_task(self); break;
    case SLOW: (void)lfx_sleep(SECOND); break;
    case ASLEEP:
        if (lfx_sleep(LFX_FOREVER) != LFX_INTERRUPTED)
            vm_fail("contract", "task %s's endless sleep ended with no interrupt", self->name);
        break;
    default: break;
    }
    if ((self->call & KIND_BITS) != PLAIN)
        vm_note("task %s returns", self->name);
    vm_touch(&self->output, 1, true);
    settle(self);
}

int run_future(void *record, void **value)
{
    run_task(record);
    *value = &((task *)record)->output;
    return 0;
}

static bool may_be_dropped(const task *dropped)
{
    const ledger *book = dropped->of->book;
    switch (book->script.policy) {
    case DISCARD:
    case DISCARD_OLDEST:
        if (can_be_full(book) || book->shutdown_began)
            return true;
        break;
    case CALLER_RUNS:
        if (book->shutdown_began && !dropped->accepted)
            return true;
        break;
    default: break;
    }
    bool not_yet_due =
        book->tested->declared.order == LFX_ORDER_DELAY && (dropped->call & DUE_BITS);
    return dropped->cancelled || (book->destroy_began && not_yet_due);
}

static void on_drop(lfx_task given, void *context)
{
    (void)context;
    task *self = given.arg;
    vm_yield(); /* a callback may be slow, and the pool must wait for it */
    vm_note("drops task %s", self->name);
    meet_fate(self, DROPPED);
    if (!may_be_dropped(self))
        vm_fail("lost", "task %s was dropped, though it could have run", self->name);
    settle(self);
}

void receive_task(lfx_task given, void *context)
{
    const ledger *book = context;
    task *self = given.arg;
    vm_note("gets task %s back", self->name);
    meet_fate(self, HANDED_BACK);
    if (book->on_terminated_ran)
        vm_fail("contract", "task %s was handed back after the pool had terminated", self->name);
    settle(self);
    lfx_task_drop(given);
}

static lfx_status apply_policy(lfx_pool *pool, lfx_task given)
{
    static const lfx_policy policies[POLICIES] = {LFX_BLOCK, LFX_ABORT, LFX_CALLER_RUNS,
                                                  LFX_DISCARD, LFX_DISCARD_OLDEST};
    task *self = given.arg;
    vm_note("task %s goes to the policy", self->name);
    if (self->in_last_call)
        signal_last_call(self->of);
    return policies[self->of->book->script.policy](pool, given);
}

static int64_t key_of(lfx_task given, void *context)
{
    (void)context;
    return ((const task *)given.arg)->due;
}

static void before_task(lfx_task given, void *context)
{
    (void)context;
    vm_touch(&((task *)given.arg)->input, 1, false);
}

static void after_task(lfx_task given, bool worker_died, void *context)
{
    (void)context;
    const task *self = given.arg;
    if (worker_died || !self->finished)
        vm_fail("contract", "after_task was told that task %s did not finish", self->name);
}

static void on_shutdown(lfx_pool *pool, void *context)
{
    (void)pool;
    ledger *book = context;
    vm_note("runs on_shutdown");
    if (book->on_shutdown_ran || book->on_terminated_ran)
        vm_fail("contract", "on_shutdown ran %s",
                book->on_shutdown_ran ? "twice" : "after on_terminated");
    book->on_shutdown_ran = true;
    signal_last_call(running_client(book));
}

static void read_outputs(const ledger *book)
{
    for (unsigned index = 0; index < TASKS; index++) {
        const task *each = task_at(book, index);
        if (each->accepted && !each->finished)
            vm_fail("lost", "the pool terminated, but task %s %s", each->name,
                    each->fate == RAN ? "was still running" : "was accepted and has had no fate");
        if (each->ran_in_worker)
            vm_touch(&each->output, 1, false);
    }
}

static void on_terminated(lfx_pool *pool, void *context)
{
    (void)pool;
    ledger *book = context;
    vm_note("runs on_terminated");
    if (book->on_terminated_ran || !book->on_shutdown_ran)
        vm_fail("contract", "on_terminated ran %s",
                book->on_terminated_ran ? "twice" : "before on_shutdown");
    book->on_terminated_ran = true;
    vm_touch(&book->last_words, 1, true);
    read_outputs(book);
}

void read_results(ledger *book)
{
    if (!book->on_terminated_ran)
        vm_fail("contract", "the wait for termination ended before on_terminated had run");
    vm_touch(&book->last_words, 1, false);
    read_outputs(book);
}

void check_every_fate(const ledger *book)
{
    for (unsigned index = 0; index < TASKS; index++)
        if (task_at(book, index)->accepted && task_at(book, index)->fate == NO_FATE)
            vm_fail("lost", "task %s was accepted, and never ran, was dropped or was handed back",
                    task_at(book, index)->name);
}

void keep_ledger(ledger *book, lfx_pool_config *config)
{
    book->capacity = config->capacity;
    config->context = book;
    config->policy = apply_policy;
    config->key = key_of;
    config->on_drop = on_drop;
    config->on_shutdown = on_shutdown;
    config->on_terminated = on_terminated;
    config->before_task = book->script.hooked ? before_task : NULL;
    config->after_task = book->script.hooked ? after_task : NULL;
}
