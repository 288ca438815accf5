"""Bugs to plant in task groups. The case "groups" must find each."""

from pool_faults import Fault

ASLEEP = "deadlock livelock"
RACE = "data-race"
LATE_START = "contract"
TWO_FATES = "duplicate contract data-race"
EVERY_SOURCE = "child fork fork_join forker join offers pending state"


def fault(name: str, queue: str, path: str, *edit: str, findings: str = ASLEEP) -> Fault:
    headed = path.endswith(".h")
    users = " ".join(f"pool/group/{stem}.c" for stem in EVERY_SOURCE.split()) if headed else ""
    return Fault(name, "groups", queue, f"pool/group/{path}", *edit, findings=findings, users=users)


# fmt: off
GROUP_FAULTS = [
    fault("a take-back is not atomic", "default", "offers.c", "bool take_back(",
          "return atomic_compare",
          "return slot->state == OFFERED && (slot->state = TAKEN_BACK); atomic_compare",
          findings=TWO_FATES),
    fault("a claim is not atomic", "default", "offers.c", "bool lfx_claim_offer(",
          "atomic_exchange_explicit(&slot->state, POLLED, memory_order_acquire) == OFFERED;",
          "slot->state == OFFERED; slot->state = POLLED;", findings=TWO_FATES),
    fault("a claim does not acquire", "default", "offers.c", "bool lfx_claim_offer(",
          "memory_order_acquire", "memory_order_relaxed", findings=RACE),
    fault("a refill does not release", "default", "offers.c", "bool refill(",
          "memory_order_release", "memory_order_relaxed", findings=RACE),
    fault("a refill ignores a claim", "default", "offers.c", "bool refill(",
          "return atomic_compare", "return (slot->state = OFFERED); atomic_compare",
          findings=f"{TWO_FATES} {ASLEEP}"),
    fault("collecting slots does not acquire", "default", "offers.c", "bool collect_returned(",
          "memory_order_acquire", "memory_order_relaxed", findings=RACE),

    fault("a child's end does not release", "default", "state.c", "void lfx_group_end_child(",
          "__ATOMIC_SEQ_CST", "__ATOMIC_RELAXED", findings=RACE),
    fault("a wait does not acquire", "default", "state.h", "bool lfx_group_has_pending(",
          "__ATOMIC_ACQUIRE", "__ATOMIC_RELAXED", findings=RACE),
    fault("the last child reads its group", "default", "state.c", "void lfx_group_end_child(",
          "wake_owner(owner,", "wake_owner(group->owner,", findings=RACE),
    fault("a child's end precedes on_drop", "default", "child.c", "void lfx_drop_child(",
          "discard(dropped);",
          "end_child(&dropped); discard(dropped); lfx_group_count_child(child.group);",
          findings=f"lost {RACE}"),
    fault("a sibling is not counted in time", "default", "child.c", "bool lfx_run_newest(",
          "lfx_run_child(forker, child, counted);",
          "if (counted) lfx_group_end_child(child.group); lfx_run_child(forker, child, false);",
          findings=f"lost {RACE}"),
    fault("a wait misses a child below others", "default", "join.c", "bool raise_own_child(",
          "*sunk < forker->top;", "0;", findings="lost"),
    fault("on_drop gets a lent argument", "default", "fork_join.c", "lfx_status run_as_group(",
          "group.flags = LFX_GROUP_LENDS_ARGUMENTS;", findings="contract"),

    fault("no wake of an idle owner", "default", "state.c", "void wake_owner(",
          "pending & LFX_OWNER_ON_IDLE", "0"),
    fault("no wake of a parked owner", "default", "state.c", "void wake_owner(",
          "pending & LFX_OWNER_ON_PARKER", "0"),
    fault("an owner sleeps under another tag", "default", "pending.c", "bool await_on_queue(",
          "= lfx_forker_tag(forker)", "= ~lfx_forker_tag(forker)"),
    fault("no recheck as an idle owner sleeps", "default", "pending.c", "bool await_on_queue(",
          "break;\n            lfx_eventcount_notify", "{}\nlfx_eventcount_notify"),
    fault("no recheck as an owner parks", "default", "pending.c", "bool lfx_await_pending(",
          "announce_sleep(group, LFX_OWNER_ON_PARKER)",
          "(announce_sleep(group, LFX_OWNER_ON_PARKER), 1)"),
    fault("no recheck as an enlisted owner parks", "handoff", "pending.c", "bool await_on_handoff(",
          "announce_sleep(group, LFX_OWNER_ON_PARKER)",
          "(announce_sleep(group, LFX_OWNER_ON_PARKER), 1)"),
    fault("an owner passes no wake on", "default", "pending.c", "bool await_on_queue(",
          "lfx_after_poll(pool, worker);", "if (found) lfx_after_poll(pool, worker);"),
    fault("an owner takes its withdrawal for granted", "handoff", "pending.c",
          "bool await_on_handoff(", "&forker->receiver))", "&forker->receiver) + 1)"),
    fault("a cancel does not wake a client", "default", "state.c", "lfx_status lfx_group_fail(",
          "lfx_parker_unpark(&group->owner->parker);"),
    fault("a client parks on a cancelled group", "default", "pending.c", "bool lfx_await_pending(",
          "!(or_outcome && lfx_group_outcome(group))", "1"),

    fault("the epoch is read after the outcomes", "default", "state.c", "bool is_doomed(",
          "&group->checked, epoch,", "&group->checked, pool->cancel_epoch,", findings=LATE_START),
    fault("a cancel leaves the epoch alone", "default", "forker.c", "void lfx_groups_recheck(",
          "atomic_fetch_add(&pool->cancel_epoch, 1);", findings=LATE_START),
    fault("a cancel revokes no permit", "default", "forker.c", "void lfx_groups_recheck(",
          "lfx_rouse_forker(forker);", findings=LATE_START),
    fault("no recheck after a permit", "default", "fork_join.c", "bool renew_permit(",
          "atomic_load(&forker->pool->cancel_epoch) != epoch", "0", findings=LATE_START),
    fault("a permit is granted without a fence", "default", "fork_join.c", "bool renew_permit(",
          "__ATOMIC_SEQ_CST", "__ATOMIC_RELEASE", findings=LATE_START),
    fault("groups ignore lfx_shutdown_now", "default", "state.c", "bool is_doomed(",
          "lfx_has_reached(atomic_load(&pool->word), LFX_STOP)", "0", findings=LATE_START),
    fault("a drain loses a child", "default", "child.c", "void lfx_drop_offer(",
          "lfx_drop_child(child);"),
    fault("a dropped child leaves its group sound", "default", "child.c", "void lfx_drop_child(",
          "lfx_group_fail(child.group, LFX_CANCELLED, 0);", findings="contract"),
]
# fmt: on
