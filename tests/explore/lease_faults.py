"""Bugs to plant in permits, gates and the queue `leased`. pool_faults.py builds them."""

from pool_faults import FENCE, Fault

CLOSE_IDLE = "lfx_gate_close(&pool->idle.gate);"
LEASED = "../queues/leased.c"
SPOILT = "lost duplicate invented order size false-empty"


def in_pool(name: str, path: str, after: str, old: str, new: str = "{}", **rest: str) -> Fault:
    return Fault(name, "gates", "leased", path, after, old, new, **rest)


def in_queue(name: str, path: str, after: str, old: str, new: str = "{}", **rest: str) -> Fault:
    return Fault(name, "leases", "leased", path, after, old, new, **{"findings": SPOILT, **rest})


# fmt: off
LEASE_FAULTS = [
    in_pool("a sleeper leaves the gate open", "sync/eventcount.c",
            "void lfx_eventcount_prepare_wait(", "lfx_gate_close(&entry->events->gate);"),
    in_pool("the last searcher leaves the gate open", "pool/idle.c",
            "void lfx_pass_on_wakeup(", CLOSE_IDLE),
    in_pool("the last searcher does not look again", "pool/idle.c",
            CLOSE_IDLE, "has_work = has_work_to_pass_on(worker);"),
    in_pool("a shutdown leaves the gate open", "pool/shutdown.c",
            "shutdown_call begin_shutdown(", CLOSE_IDLE, findings="lost contract"),
    in_pool("a shutdown closes the gate after its change of state", "pool/shutdown.c",
            "shutdown_call begin_shutdown(", CLOSE_IDLE,
            "uint32_t old = atomic_load(&pool->word);"
            "atomic_compare_exchange_strong(&pool->word, &old, lfx_with_state(old, target));"
            + CLOSE_IDLE, findings="contract"),
    in_pool("a setting leaves the gate open", "pool/settings.c",
            "lfx_status commit_sizes(", CLOSE_IDLE),
    in_pool("the gate opens after a shutdown", "pool/leasing.c",
            "void lfx_open_gate_for_offers(", "!atomic_load(&pool->closing)", "true",
            findings="lost contract"),
    in_pool("the gate opens with no worker", "pool/leasing.c",
            "void lfx_open_gate_for_offers(", "core ? core : 1", "core"),
    in_pool("the gate opens without the core workers", "pool/leasing.c",
            "void lfx_open_gate_for_offers(", "core ? core : 1", "1"),
    in_pool("the gate opens beside a sleeping worker", "pool/leasing.c",
            "void lfx_open_gate_for_offers(", "!lfx_eventcount_needs_wake(&pool->idle)", "true"),
    in_pool("the gate opens beside a sleeping submitter", "pool/leasing.c",
            "void lfx_open_gate_for_polls(", "!lfx_eventcount_needs_wake(&pool->room)", "true"),
    in_pool("a leased poll passes no gate", "pool/leasing.h",
            "bool lfx_poll_leased(", "&pool->room.gate", "leases->polls.permit",
            users="pool/worker.c"),
    in_pool("an opening overrides a closing", "sync/permit.c",
            "void lfx_gate_end_opening(", "change(gate, opening,",
            "change(gate, lfx_permit_read(gate),"),
    in_pool("a leased offer reads the gate after its commit", "sync/permit.h",
            "bool lfx_lease_offer_through(", "return true;", "return lfx_permit_read(gate), true;",
            users="pool/execute.c", findings="use-after-free data-race"),

    in_queue("a lease is taken with no restart", "sync/permit.c", "uint64_t lfx_permit_take(",
             "restart_and_settle(permit, word, LFX_HELD)",
             "change(permit, word, with_state(word, LFX_HELD))"),
    in_queue("a lease is revoked with no restart", "sync/permit.c", "uint64_t lfx_permit_share(",
             "restart_and_settle(permit, word, LFX_SHARED)",
             "change(permit, word, with_state(word, LFX_SHARED))"),
    in_queue("a helper does not restart", "sync/permit.c", "uint64_t lfx_permit_share(",
             "if (lfx_permit_state(word) == LFX_HELD)",
             "if (lfx_permit_state(word) == LFX_CHANGING)"
             " change(permit, word, with_state(word, LFX_SHARED)), word = 0; else"),
    Fault("nobody helps a changing permit", "stopped in offer", "leased", "sync/permit.c",
          "uint64_t lfx_permit_share(", "if (lfx_permit_state(word) == LFX_HELD)",
          "if (lfx_permit_state(word) == LFX_CHANGING) word = 0; else", findings="stall"),
    in_queue("a token comes back", "sync/permit.c", "uint64_t begin_change(",
             "word + ONE_CHANGE", "word"),
    in_queue("a lease is renewed beside tickets", LEASED, "void renew_offer_lease(",
             "self->saw_tickets || ", ""),
    in_queue("a lease is renewed before a spoiled slot", LEASED, "void renew_offer_lease(",
             "slots_claimed(self->tail) > position - self->tail->base", "false"),
    in_queue("a lease goes past the capacity", LEASED, "void renew_offer_lease(",
             "= self->room_ends", "= slot_at(self->tail, self->slots)", findings="capacity size"),
    in_queue("a quick offer ignores tickets", LEASED, "bool offer_routinely(",
             "atomic_load(&self->tail->tickets)", "self->saw_tickets"),
    in_queue("the search for the tail ignores tickets", LEASED, "uint64_t find_tail(",
             "atomic_load(&tail->tickets)", "0", findings=SPOILT + " livelock"),
    in_queue("a quick poll ignores tickets", LEASED, "bool leased_poll(",
             "atomic_load(&head->tickets)", "0"),
    in_queue("a slow poll ignores tickets", LEASED, "bool poll_slowly(",
             "atomic_load(&self->head->tickets) <= index", "true"),
    in_queue("the search strides over a spoiled slot", LEASED, "size_t first_empty(",
             "(fn != spoiled || probe == index)", "true"),
    in_queue("a segment is linked beside a holder", LEASED, "lfx_status offer_by_ticket(",
             "lfx_habit_insist(&self->offering);"),
    in_queue("a poll that spoils keeps its own run", LEASED, "bool take_drawn(",
             "self->leases.offers.end = NULL;"),
    in_queue("a poll that draws keeps its own run", LEASED, "bool poll_slowly(",
             "end_run(&self->leases.polls, self->head, habit);"),
    in_queue("a poll does not mark the slot that it spoils", LEASED, "bool take_drawn(",
             "!fill_drawn(queue, self, self->head, index, (lfx_item){spoiled, NULL})", "false"),
    in_queue("a bounded queue's offers draw tickets", LEASED, "lfx_status leased_create(",
             " && !bounded", "", findings="capacity size"),
    in_queue("no fence after a leased offer", LEASED, "lfx_status leased_offer(", FENCE,
             findings="seq-cst"),
    in_queue("no fence after a leased bulk", LEASED, "size_t leased_offer_bulk(", FENCE,
             findings="seq-cst"),
    in_queue("no fence after a leased poll", LEASED, "bool poll_by_lease_or_slowly(", FENCE,
             findings="seq-cst"),
    in_queue("a segment is linked before its item is inside", LEASED, "lfx_status append_segment(",
             "*slot_at(fresh, 0) = item;",
             "fresh->cursor = slot_at(fresh, 0);"
             "atomic_store(&fresh->tickets, self->offering.takes_tickets);"
             "if (atomic_compare_exchange_strong(&self->tail->next, &(lfx_segment *){0}, fresh))"
             " return lfx_slot_fill(fresh->slots, item), LFX_OK;",
             findings=SPOILT + " use-after-free data-race"),
]
# fmt: on
