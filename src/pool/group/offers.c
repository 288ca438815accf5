/*
 * A lock-free queue cannot remove, so an item points to a slot, and the slot's state says who runs
 * the child:
 *
 *   OFFERED    -> TAKEN_BACK   the forker, which then runs or drops the child itself
 *   TAKEN_BACK -> OFFERED      the forker, with another child: the item is still in the queue
 *   either     -> POLLED       whoever has the item, and then returns the slot to its forker
 *
 * Because of the second, a worker that nobody takes from leaves only a few items in the queue.
 */
#include "pool/group/offers.h"

#include "pool/group/child.h"
#include "pool/group/state.h"
#include "pool/task.h"
#include "sync/point.h"

/*
 * Of how many groups a worker offers the children while nobody is idle, unless `group_offers` says.
 * With two, a second taker need not wait for the worker to notice the first. The offers made in a
 * recursion of depth d grow as d to this power.
 */
#define DEFAULT_GROUP_OFFERS 2

/* The first block of slots: enough for a flat loop to feed a large machine. Set it with -D. */
#ifndef LFX_FIRST_SLOTS
#define LFX_FIRST_SLOTS 256
#endif

/* A worker adds blocks only up to this many slots for each of the pool's workers. Set it with -D.
 */
#ifndef LFX_SLOTS_PER_WORKER
#define LFX_SLOTS_PER_WORKER 4
#endif

enum { POLLED, OFFERED, TAKEN_BACK };

typedef struct lfx_slot {
    lfx_slot_list link; /* first; it points to itself while the slot is in no list */
    _Atomic int state;
    lfx_child child;
    lfx_forker *forker;
    uint64_t position; /* where the child was held */
    uint64_t rank;     /* how often the group changes along the live list, up to here */
    struct lfx_slot *next_returned;
} lfx_slot;

typedef struct lfx_slot_block {
    struct lfx_slot_block *next;
    lfx_slot slots[];
} lfx_slot_block;

static void make_empty(lfx_slot_list *list)
{
    list->older = list->newer = list;
}

static lfx_slot *newest(const lfx_slot_list *list)
{
    LFX_INVARIANT(list->older != NULL);
    return list->older == list ? NULL : (lfx_slot *)list->older;
}

static void unlist(lfx_slot *slot)
{
    slot->link.older->newer = slot->link.newer;
    slot->link.newer->older = slot->link.older;
    make_empty(&slot->link);
}

static void move_to(lfx_slot_list *list, lfx_slot *slot)
{
    unlist(slot);
    slot->link = (lfx_slot_list){.older = list->older, .newer = list};
    list->older = list->older->newer = &slot->link;
}

static void unlist_all(lfx_slot_list *list)
{
    for (lfx_slot *slot; (slot = newest(list));)
        unlist(slot);
}

void lfx_offers_init(lfx_forker *forker)
{
    make_empty(&forker->live);
    make_empty(&forker->stale);
    make_empty(&forker->spare);
    make_empty(&forker->dropping);
}

void lfx_offers_forget(lfx_forker *forker)
{
    unlist_all(&forker->live);
    unlist_all(&forker->stale);
    unlist_all(&forker->dropping);
}

void lfx_offers_destroy(lfx_forker *forker)
{
    while (forker->blocks) {
        lfx_slot_block *block = forker->blocks;
        forker->blocks = block->next;
        free(block);
    }
}

bool lfx_claim_offer(void *polled, lfx_child *child)
{
    lfx_slot *slot = polled;
    LFX_POINT("group.claiming");
    /* Acquire pairs with refill; the queue has published a slot's first child. */
    bool offered = atomic_exchange_explicit(&slot->state, POLLED, memory_order_acquire) == OFFERED;
    if (offered)
        *child = slot->child;
    /*
     * Pairs with collect_returned: we are done with the slot. seq_cst is for lfx_rouse_forker.
     * Slots are collected all at once, so this stack has no ABA problem.
     */
    lfx_forker *forker = slot->forker;
    lfx_slot *first = LFX_RELAXED(&forker->returned);
    do
        slot->next_returned = first;
    while (!atomic_compare_exchange_weak(&forker->returned, &first, slot));
    lfx_rouse_forker(forker);
    return offered;
}

/* True if there were any. */
static bool collect_returned(lfx_forker *forker)
{
    if (!LFX_RELAXED(&forker->returned))
        return false;
    lfx_slot *slot = atomic_exchange_explicit(&forker->returned, NULL, memory_order_acquire);
    for (; slot; slot = slot->next_returned)
        move_to(&forker->spare, slot);
    return true;
}

/* Relaxed: the forker wrote the child itself, and a poller that loses does not read it. */
static bool take_back(lfx_slot *slot)
{
    int offered = OFFERED;
    LFX_POINT("group.taking_back");
    return atomic_compare_exchange_strong_explicit(&slot->state, &offered, TAKEN_BACK,
                                                   memory_order_relaxed, memory_order_relaxed);
}

/* Release pairs with lfx_claim_offer. */
static bool refill(lfx_slot *slot, lfx_child child)
{
    int taken_back = TAKEN_BACK;
    slot->child = child;
    LFX_POINT("group.refilling");
    return atomic_compare_exchange_strong_explicit(&slot->state, &taken_back, OFFERED,
                                                   memory_order_release, memory_order_relaxed);
}

/* Doubles the slots. */
static void add_block(lfx_forker *forker)
{
    size_t count = forker->slots ? forker->slots : LFX_FIRST_SLOTS;
    lfx_slot_block *block = malloc(sizeof *block + count * sizeof *block->slots);
    if (!block)
        return;
    block->next = forker->blocks;
    forker->blocks = block;
    forker->slots += count;
    for (lfx_slot *slot = block->slots; slot < block->slots + count; slot++) {
        slot->forker = forker;
        make_empty(&slot->link);
        move_to(&forker->spare, slot);
    }
}

/* A slot that holds `child` and awaits its item, or NULL. */
static lfx_slot *fill_spare(lfx_forker *forker, lfx_child child, size_t most_slots)
{
    if (!newest(&forker->spare) && forker->slots < most_slots)
        add_block(forker);
    lfx_slot *slot = newest(&forker->spare);
    if (slot) {
        unlist(slot);
        slot->child = child;
        atomic_store_explicit(&slot->state, OFFERED, memory_order_relaxed); /* the offer releases */
    }
    return slot;
}

/* A worker's child is part of a task that has had its turn, so it goes first and is due at once. */
static int64_t first_key(const lfx_pool *pool)
{
    return pool->order == LFX_ORDER_DELAY ? 0 : INT64_MIN;
}

/* The slot in which other workers can now find `child`, or NULL. */
static lfx_slot *publish(lfx_forker *forker, lfx_child child)
{
    /* The last to be taken back was offered first, so the queue's order stays that of age. */
    for (lfx_slot *stale; (stale = newest(&forker->stale)); unlist(stale))
        if (refill(stale, child))
            return stale;

    lfx_pool *pool = forker->pool;
    size_t workers = (size_t)lfx_workers_in(atomic_load(&pool->word));
    lfx_slot *slot = fill_spare(forker, child, workers * LFX_SLOTS_PER_WORKER);
    /* An invocation's calls may block, and so get workers as tasks do. */
    int most = child.fn == lfx_run_call ? LFX_MAX_WORKERS : lfx_most_workers_for_children(pool);
    lfx_item item = {lfx_run_offer, slot};
    if (!slot ||
        lfx_admit_within(pool, &forker->worker->caller, item, first_key(pool), most) == LFX_OK)
        return slot;
    move_to(&forker->spare, slot);
    return NULL;
}

static uint64_t next_rank(const lfx_forker *forker, const lfx_group *group)
{
    const lfx_slot *last = newest(&forker->live);
    return last ? last->rank + (last->child.group != group) : 0;
}

static bool offer_oldest(lfx_forker *forker)
{
    lfx_child child = *lfx_held_at(forker, forker->bottom);
    bool was_counted = child.group->owner != forker;
    if (!was_counted)
        lfx_group_count_child(child.group);
    lfx_slot *slot = publish(forker, child);
    if (!slot) {
        if (!was_counted)
            lfx_group_end_child(child.group);
        return false;
    }
    slot->position = forker->bottom++;
    slot->rank = next_rank(forker, child.group);
    move_to(&forker->live, slot);
    return true;
}

static bool oldest_is_wanted(lfx_forker *forker)
{
    lfx_pool *pool = forker->pool;
    if (lfx_someone_is_idle(pool))
        return true;
    /* A pool's only worker has nobody to offer to, unless the user asks what offers cost. */
    if (forker->refused || (atomic_load(&pool->max_workers) == 1 && !pool->config.group_offers))
        return false;
    /* A handoff takes a child only if a worker wants it, and a missing core worker would. */
    if (!newest(&forker->live) || pool->order == LFX_ORDER_HANDOFF ||
        lfx_workers_in(atomic_load(&pool->word)) < atomic_load(&pool->core_workers))
        return true;
    uint64_t rank = next_rank(forker, lfx_held_at(forker, forker->bottom)->group);
    size_t groups = pool->config.group_offers ? pool->config.group_offers : DEFAULT_GROUP_OFFERS;
    return rank - ((const lfx_slot *)forker->live.newer)->rank < groups;
}

static void offer_held(lfx_forker *forker, bool all)
{
    if (forker->offering)
        return;
    forker->offering = true;
    lfx_revoke_permit(forker);
    if (collect_returned(forker))
        forker->refused = false;
    while (forker->bottom < forker->top && (all || oldest_is_wanted(forker))) {
        forker->refused = !offer_oldest(forker);
        if (forker->refused)
            break;
    }
    forker->short_of_offers = forker->bottom == forker->top;
    forker->offering = false;
}

void lfx_offer_wanted(lfx_forker *forker)
{
    offer_held(forker, false);
}

void lfx_offer_all_held(void)
{
    if (lfx_self.forker)
        offer_held(lfx_self.forker, true);
}

bool lfx_take_back_newest(lfx_forker *forker, uint64_t floor, const lfx_group *group,
                          lfx_child *child)
{
    for (lfx_slot_list *link = forker->live.older; link != &forker->live;) {
        lfx_slot *slot = (lfx_slot *)link;
        link = link->older;
        if (slot->position < floor)
            break;
        if (group && slot->child.group != group)
            continue;
        forker->short_of_offers = true;
        lfx_revoke_permit(forker);
        if (take_back(slot)) {
            *child = slot->child;
            move_to(&forker->stale, slot);
            return true;
        }
        unlist(slot);
    }
    return false;
}

lfx_status lfx_offer_from_outside(lfx_forker *forker, lfx_caller *caller, lfx_child child,
                                  int64_t deadline)
{
    lfx_pool *pool = forker->pool;
    int64_t key =
        pool->keyed ? pool->config.key(lfx_child_as_task(child), pool->config.context) : 0;
    collect_returned(forker);
    lfx_slot *slot = fill_spare(forker, child, SIZE_MAX);
    if (!slot)
        return LFX_NO_MEMORY;
    move_to(&forker->live, slot);
    lfx_item item = {lfx_run_offer, slot};
    lfx_status status = lfx_admit(pool, caller, item, key);
    if (status == LFX_FULL)
        status = lfx_admit_by(pool, caller, item, key, deadline);
    if (status != LFX_OK)
        move_to(&forker->spare, slot);
    return status;
}

void lfx_drop_offers(lfx_forker *forker, const lfx_group *group)
{
    /*
     * They leave the live list first, since `on_drop` may use groups and so change it. Their list
     * is the forker's, since `on_drop` may also unwind this call and leave the rest to the next.
     */
    for (lfx_slot_list *link = forker->live.older, *next; link != &forker->live; link = next) {
        next = link->older;
        if (((lfx_slot *)link)->child.group == group)
            move_to(&forker->dropping, (lfx_slot *)link);
    }
    for (lfx_slot *slot; (slot = newest(&forker->dropping));) {
        unlist(slot);
        if (take_back(slot))
            lfx_drop_child(slot->child);
    }
}
