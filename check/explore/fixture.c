/* What comes before and after the clients' programs. Nothing overlaps these calls. */
#include "fixture.h"

#include <string.h>

enum {
    /* Times the usual limit on steps, for create and destroy: each atomic of an array takes one. */
    PATIENCE = 50,
};

enum { STAGE_WARM = 1, STAGE_STARTED = 2 };

/* Options, the user's or the scenario's, may lower the queue's limits below what it declares. */
static void require_success(const fixture *self, lfx_status status, const char *call,
                            const char *cause)
{
    if (status != LFX_OK && status != LFX_NO_MEMORY && !self->is_open &&
        small_options(self->plan.options)[0])
        vm_decline();
    if (status != LFX_OK)
        vm_fail("contract", "%s failed within the declared limits: %s", call, cause);
}

static void attach_port(fixture *self, lfx_port *port)
{
    lfx_status status = lfx_channel_attach(self->channel, port);
    require_success(self, status, "attach", lfx_strerror(status));
}

void attach_client(client *self)
{
    attach_port(self->of, &self->port);
}

static void attach_clients(fixture *self, unsigned handles)
{
    static lfx_port idle[MOST_HANDLES]; /* in use only before the checkpoint */
    unsigned stride = self->plan.id_gap + 1;
    for (unsigned id = 0; id < handles; id++) {
        if (id % stride == 0) {
            self->clients[id / stride] = (client){.of = self, .number = id / stride};
            attach_client(&self->clients[id / stride]);
        } else {
            attach_port(self, &idle[id]);
        }
        vm_call_end(NULL); /* the limit on steps is for one call */
    }
    for (unsigned id = 0; id < handles; id++) {
        if (id % stride != 0)
            lfx_channel_detach(self->channel, &idle[id]);
        vm_call_end(NULL);
    }
}

void open_fixture(fixture *self, const subject *tested, const script *plan)
{
    memset(self, 0, sizeof *self);
    self->tested = tested;
    self->plan = *plan;
    self->client_count = client_count(tested, plan);
    uint64_t handles = (self->client_count - 1) * ((uint64_t)plan->id_gap + 1) + 1;
    if (handles > MOST_HANDLES)
        vm_fail(VM_CANNOT_EXPLORE, "a scenario of more than %d handles", MOST_HANDLES);
    vm_rules_in_force()->reuse_memory = plan->reuse;
    lfx_channel_config config = {
        .struct_size = sizeof config,
        .queue = tested->queue,
        .capacity = asked_capacity(tested, plan),
        .options = small_options(plan->options),
        .threads = plan->threads_unknown ? 0 : (unsigned)handles,
        .flags = LFX_CHANNEL_WORDS | (plan->size_unused ? LFX_CHANNEL_NO_SIZE : 0),
    };
    lfx_message message;
    vm_rules_in_force()->step_limit *= PATIENCE;
    require_success(self, lfx_channel_open(&config, &self->channel, &message), "create",
                    message.text);
    vm_call_end(NULL);
    vm_rules_in_force()->step_limit /= PATIENCE;
    self->capacity = lfx_channel_capacity(self->channel);
    self->words =
        (tested->declared.flags & LFX_QUEUE_ONE_WORD) && !lfx_channel_is_boxed(self->channel);
    attach_clients(self, (unsigned)handles);
    self->is_open = true;
}

static void pass_one(fixture *self, unsigned from, unsigned to, uint64_t paths[2])
{
    unsigned item = MOST_ITEMS + ++self->warm_items;
    lfx_status status = offer_unrecorded(&self->clients[from], item);
    paths[0] = vm_call_path();
    if (status != LFX_OK)
        vm_fail(status == LFX_FULL ? "false-full" : "contract",
                "an empty queue's offer returned \"%s\", and no other call was in progress",
                lfx_strerror(status));

    lfx_item polled;
    bool found = poll_unrecorded(&self->clients[to], &polled);
    paths[1] = vm_call_path();
    if (!found)
        vm_fail(
            "false-empty",
            "a poll found nothing although item %u was inside, and no other call was in progress",
            shown(item));
    if (identify(self, polled) != item)
        vm_fail("duplicate", "item %u came out twice", shown(identify(self, polled)));
}

void pass_one_through(fixture *self, uint64_t paths[2])
{
    bool split = self->plan.split_warm_up || !may_do(self->tested, PRODUCER, POLL);
    pass_one(self, PRODUCER, split ? CONSUMER : PRODUCER, paths);
}

static void fill_to(fixture *self, size_t wanted)
{
    for (unsigned inside = 0; inside < wanted && inside < self->capacity; inside++)
        if (!offer_once(&self->clients[PRODUCER]))
            vm_fail("false-full",
                    "an offer was refused with %u items inside, and no other call was in progress",
                    inside);
}

static void poll_all(fixture *self)
{
    while (first_inside(self))
        if (!poll_once(&self->clients[CONSUMER], true))
            vm_fail("lost", "item %u was accepted, and never came out", shown(first_inside(self)));
}

static void offer_in_race(void *self)
{
    offer_once(self);
}

static void poll_in_race(void *self)
{
    poll_once(self, true);
}

/* The first to start is a step ahead. */
static void race(fixture *self, void (*call)(void *self), unsigned first)
{
    for (unsigned place = 0; place < self->client_count; place++)
        vm_spawn(call, &self->clients[(first + place) % self->client_count]);
    vm_rules_in_force()->lockstep = true;
    vm_join_all();
    vm_rules_in_force()->lockstep = false;
    poll_all(self);
}

static void warm_up(fixture *self)
{
    if (is_handoff(self))
        return;
    if (self->plan.offers_raced)
        race(self, offer_in_race, PRODUCER);
    uint64_t paths[2];
    for (unsigned round = 0; round < self->plan.warm_up; round++)
        pass_one_through(self, paths);
    for (unsigned other = 1; other < self->client_count && self->plan.warm_all; other++)
        if (may_do(self->tested, other, OFFER) && may_do(self->tested, other, POLL))
            for (unsigned round = 0; round < self->plan.warm_up; round++)
                pass_one(self, other, other, paths);
    fill_to(self, self->plan.swell < MOST_ACTIONS ? self->plan.swell : MOST_ACTIONS);
    poll_all(self);
    /* This brings the losers' handles to where the warm-up has left the tail. */
    for (unsigned other = 1; other < self->client_count && self->plan.offers_raced; other++)
        lfx_port_size(&self->clients[other].port);
    if (self->plan.polls_raced) {
        fill_to(self, self->client_count);
        race(self, poll_in_race, self->client_count - 1);
    }

    size_t wanted = self->plan.prefill, room = self->plan.room;
    if (room && self->capacity <= MOST_PREFILL)
        wanted = self->capacity + 1 > room ? self->capacity + 1 - room : 0;
    self->first_prefilled = self->item_count + 1;
    fill_to(self, wanted < MOST_PREFILL ? wanted : MOST_PREFILL);
    self->prefilled = self->item_count + 1 - self->first_prefilled;
}

static void (*client_body)(client *self); /* the same for every execution of a scenario */

static void enter_client(void *opaque)
{
    client *self = opaque;
    fixture *shared = self->of;
    if (shared->plan.warm_thread == self->number + 1) {
        warm_up(shared);
        vm_release(&shared->stage);
        vm_announce(&shared->stage);
        vm_await(&shared->stage, STAGE_STARTED);
    }
    if (shared->plan.whole_calls == self->number + 1)
        vm_keep_calls_whole();
    client_body(self);
}

void start_clients(fixture *self, void (*run)(client *self))
{
    client_body = run;
    unsigned warmer = self->plan.warm_thread - 1;
    if (warmer < self->client_count) {
        self->clients[warmer].thread = vm_spawn(enter_client, &self->clients[warmer]);
        vm_await(&self->stage, STAGE_WARM);
        vm_acquire(&self->stage);
    } else {
        warm_up(self);
    }
    for (unsigned number = 0; number < self->client_count; number++)
        if (self->plan.programs[number] && number != warmer)
            self->clients[number].thread = vm_spawn(enter_client, &self->clients[number]);
    vm_announce(&self->stage);
    vm_checkpoint();
}

uint32_t run_until_stopped(fixture *self)
{
    vm_rules_in_force()->stops = 1 + self->plan.more_stops;
    start_clients(self, run_program);
    uint32_t stopped = vm_join_all();
    vm_rules_in_force()->stops = 0;
    return stopped;
}

void resume_stopped(void)
{
    vm_note("lets the stopped go on");
    vm_resume_stopped();
    vm_join_all();
}

survivors survivors_of(fixture *shared, uint32_t stopped)
{
    survivors left = {0};
    for (unsigned number = 0; number < shared->client_count; number++) {
        client *each = &shared->clients[number];
        if (each->thread && (stopped >> each->thread & 1)) {
            left.withheld += each->withholds;
            continue;
        }
        if (may_do(shared->tested, number, OFFER) && !left.producer)
            left.producer = each;
        if (may_do(shared->tested, number, POLL))
            left.consumer = each;
    }
    return left;
}

static size_t size_at_rest(fixture *self)
{
    if (self->plan.size_unused)
        return is_handoff(self) ? 0 : count_inside(self);
    vm_note("size begins");
    size_t size = lfx_port_size(&self->clients[CONSUMER].port);
    vm_note("size returns %zu", size);
    return size;
}

static void require_size(size_t size, size_t inside)
{
    if (size != inside)
        vm_fail("size", "size returned %zu with %zu inside, and no other call was in progress",
                size, inside);
}

static void check_size(fixture *self)
{
    require_size(size_at_rest(self), is_handoff(self) ? 0 : count_inside(self));
    const lfx_port *port = &self->clients[CONSUMER].port;
    if (self->tested->declared.order != LFX_ORDER_DELAY)
        return;
    int64_t lowest = LFX_FOREVER, due = port->calls->next_due(port->queue, port->thread);
    for (unsigned item = 1; item <= self->item_count; item++)
        if (is_inside(&self->items[item]) && key_of(self, item) < lowest)
            lowest = key_of(self, item);
    if (due != lowest)
        vm_fail("due-time", "next_due returned %lld, although the lowest key inside is %lld",
                (long long)due, (long long)lowest);
}

static void empty_out(fixture *self)
{
    lfx_order order = self->tested->declared.order;
    bool by_key = order == LFX_ORDER_PRIORITY || order == LFX_ORDER_DELAY;
    unsigned place = 0;
    for (unsigned item, earlier = 0; (item = poll_once(&self->clients[CONSUMER], true));) {
        self->items[item].drained_as = (uint16_t)++place;
        if (by_key && earlier && self->items[earlier].key > self->items[item].key)
            vm_fail("order", "item %u came out before item %u, which has a lower key",
                    shown(earlier), shown(item));
        earlier = item;
    }
    if (first_inside(self))
        vm_fail("lost", "item %u was accepted, and never came out", shown(first_inside(self)));
}

void finish_fixture(fixture *self, bool judged)
{
    /* With no other thread in a call, the search has nothing to find here. */
    uint64_t choice_steps = vm_rules_in_force()->choice_steps;
    vm_rules_in_force()->choice_steps = 0;
    for (unsigned number = 0; number < self->client_count; number++)
        if (self->clients[number].receiver)
            enlist_or_withdraw(&self->clients[number]);
    /* lfx cannot empty a single consumer's queue of words, so its owner must. */
    bool stays = self->plan.left_inside && may_do(self->tested, PRODUCER, POLL);
    if (stays || is_handoff(self)) {
        check_size(self);
        for (unsigned item = 1; item <= self->item_count; item++)
            self->items[item].drained_as = self->items[item].taken ? 0 : STILL_INSIDE;
    } else {
        /* A lost or doubled item also spoils the size, and is the better finding. */
        size_t inside = count_inside(self), size = size_at_rest(self);
        empty_out(self);
        require_size(size, inside);
        check_size(self);
    }
    if (judged)
        judge_calls(self);

    vm_rules_in_force()->choice_steps = choice_steps;
    vm_note("every handle is detached, and the queue destroyed");
    for (unsigned number = 0; number < self->client_count; number++)
        lfx_channel_detach(self->channel, &self->clients[number].port);
    vm_rules_in_force()->step_limit *= PATIENCE;
    lfx_channel_destroy(self->channel);
}
