/* A client's calls on a queue that stores items. */
#include "fixture.h"

static const void *token_of(const client *self)
{
    return self->of->plan.ordered ? &self->of->order_token : NULL;
}

vm_moment begin_call(client *self, action what)
{
    action kind = what == OFFER_BULK ? OFFER : what == POLL_BULK ? POLL : what;
    vm_moment now =
        vm_call_begin(kind <= POLL && (kind & self->of->plan.stoppable), token_of(self));
    self->withholds = kind == what ? 1 : BULK;
    return now;
}

vm_moment end_call(client *self)
{
    self->withholds = 0;
    return vm_call_end(token_of(self));
}

void record_call(client *self, call_record made)
{
    made.follows_flag = self->raised_flag;
    if (self->of->call_count < MOST_CALLS)
        self->of->calls[self->of->call_count++] = made;
}

static call_record offer(client *self)
{
    call_record call = {.kind = PUTS, .begin = begin_call(self, OFFER)};
    call.item = begin_offer(self->of, true);
    int64_t key = key_of(self->of, call.item);
    if (lfx_order_is_keyed(self->of->tested->declared.order))
        vm_note("offer(%u, key %lld) begins", shown(call.item), (long long)key);
    else
        vm_note("offer(%u) begins", shown(call.item));
    lfx_status status = lfx_port_offer(&self->port, item_numbered(call.item), key);
    call.end = end_call(self);
    vm_note("offer(%u) returns %s", shown(call.item), status == LFX_OK ? "ok" : "full");
    call.succeeded = end_offer(self->of, call.item, status);
    return call;
}

static unsigned accept(client *self, lfx_item polled, const vm_moment *now, bool even_if_not_due)
{
    unsigned item = identify(self->of, polled);
    take_item(self->of, item, now);
    bool delay = self->of->tested->declared.order == LFX_ORDER_DELAY;
    if (delay && self->of->items[item].key == NEVER_DUE && !even_if_not_due)
        vm_fail("due-time", "a poll returned item %u, which is not due for a century", shown(item));
    return item;
}

static call_record poll(client *self, bool even_if_not_due)
{
    call_record call = {.kind = TAKES, .begin = begin_call(self, POLL)};
    vm_note("poll begins");
    lfx_item polled = {0};
    call.succeeded = (even_if_not_due ? lfx_port_drain : lfx_port_poll)(&self->port, &polled);
    call.end = end_call(self);
    if (call.succeeded) {
        vm_note("poll returns %llu", (unsigned long long)(uintptr_t)polled.arg);
        call.item = accept(self, polled, &call.end, even_if_not_due);
    } else {
        vm_note("poll returns empty");
    }
    return call;
}

unsigned offer_once(client *self)
{
    call_record call = offer(self);
    return call.succeeded ? call.item : 0;
}

unsigned poll_once(client *self, bool even_if_not_due)
{
    return poll(self, even_if_not_due).item;
}

lfx_status offer_unrecorded(client *self, unsigned item)
{
    vm_call_begin(false, NULL);
    vm_note("offer(%u) begins", shown(item));
    lfx_status status = lfx_port_offer(&self->port, item_numbered(item), 0);
    vm_call_end(NULL);
    return status;
}

bool poll_unrecorded(client *self, lfx_item *polled)
{
    *polled = (lfx_item){0};
    vm_call_begin(false, NULL);
    vm_note("poll begins");
    bool found = lfx_port_poll(&self->port, polled);
    vm_call_end(NULL);
    return found;
}

/* The contract lets it stop short for any reason, so only what it accepts is judged. */
static void offer_bulk(client *self)
{
    call_record call = {.kind = PUTS, .succeeded = true, .begin = begin_call(self, OFFER_BULK)};
    unsigned first = self->of->item_count + 1;
    lfx_item items[BULK];
    for (unsigned part = 0; part < BULK; part++)
        items[part] = item_numbered(begin_offer(self->of, false));
    vm_note("offer_bulk(%u, %u) begins", shown(first), shown(first + 1));
    size_t accepted = lfx_port_offer_bulk(&self->port, items, BULK);
    call.end = end_call(self);
    vm_note("offer_bulk returns %zu", accepted);
    if (accepted > BULK)
        vm_fail("contract", "offer_bulk accepted %zu of %d items", accepted, BULK);
    for (unsigned part = 0; part < BULK; part++) {
        call.item = first + part;
        call.continues = part > 0;
        call.succeeded = end_offer(self->of, call.item, part < accepted ? LFX_OK : LFX_FULL);
        call.kind = call.succeeded ? PUTS : LOOKS;
        record_call(self, call);
    }
}

static void poll_bulk(client *self)
{
    call_record call = {.kind = TAKES, .begin = begin_call(self, POLL_BULK)};
    vm_note("poll_bulk begins");
    lfx_item polled[BULK] = {{0}};
    size_t found = lfx_port_poll_bulk(&self->port, polled, BULK);
    call.end = end_call(self);
    vm_note("poll_bulk returns %zu items: %llu, %llu", found,
            (unsigned long long)(found > 0 ? (uintptr_t)polled[0].arg : 0),
            (unsigned long long)(found > 1 ? (uintptr_t)polled[1].arg : 0));
    if (found > BULK)
        vm_fail("contract", "poll_bulk returned %zu items when asked for %d", found, BULK);
    if (found == 0)
        record_call(self, call);
    for (unsigned part = 0; part < found; part++) {
        call.succeeded = true;
        call.continues = part > 0;
        call.item = accept(self, polled[part], &call.end, false);
        record_call(self, call);
    }
}

/* Among other calls a size is only a hint, so this can only crash or race. */
static void look(client *self)
{
    call_record call = {.kind = LOOKS, .begin = begin_call(self, SIZE)};
    vm_note("size begins");
    size_t size = lfx_port_size(&self->port);
    if (self->of->tested->declared.order == LFX_ORDER_DELAY)
        self->port.calls->next_due(self->port.queue, self->port.thread);
    call.end = end_call(self);
    vm_note("size returns %zu", size);
    record_call(self, call);
}

static void reattach(client *self)
{
    if (self->receiver)
        enlist_or_withdraw(self);
    call_record call = {.kind = CHANGES_HANDLE, .begin = begin_call(self, REATTACH)};
    vm_note("detach begins");
    lfx_channel_detach(self->of->channel, &self->port);
    vm_note("attach begins");
    attach_client(self);
    call.end = end_call(self);
    vm_note("attach returns handle %u", self->port.id);
    record_call(self, call);
}

static void raise_flag(client *self)
{
    vm_note("raises the flag, as a thread does before its last try and its sleep");
    vm_add_word(&self->of->flag, 1, VM_SEQ_CST);
    self->raised_flag = true;
}

static void read_flag(client *self)
{
    fixture *shared = self->of;
    bool raised = vm_load_word(&shared->flag, VM_SEQ_CST);
    vm_note(raised ? "sees the flag raised" : "sees the flag down, and so would wake nobody");
    for (unsigned index = 0; index < shared->call_count && !raised; index++)
        shared->calls[index].precedes_flag |= shared->calls[index].end.thread == vm_thread_id();
}

void perform_action(client *self, action what)
{
    bool handoff = is_handoff(self->of);
    switch (what) {
    case OFFER: handoff ? offer_to_receiver(self) : record_call(self, offer(self)); break;
    case POLL: handoff ? enlist_or_withdraw(self) : record_call(self, poll(self, false)); break;
    case OFFER_BULK: offer_bulk(self); break;
    case POLL_BULK: poll_bulk(self); break;
    case SIZE: look(self); break;
    case REATTACH: reattach(self); break;
    case RAISE_FLAG: raise_flag(self); break;
    case READ_FLAG: read_flag(self); break;
    default: break;
    }
}

void run_program(client *self)
{
    for (program left = self->of->plan.programs[self->number]; left; left = after_first(left))
        perform_action(self, first_action(left));
}
