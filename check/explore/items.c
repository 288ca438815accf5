/* The ledger of an execution's items. */
#include "fixture.h"

#include <inttypes.h>

#define FUNCTION_OFFSET ((uintptr_t)0x10000000) /* an item's `fn` is its `arg` plus this */

lfx_item item_numbered(unsigned number)
{
    return (lfx_item){(lfx_fn)(FUNCTION_OFFSET + shown(number)), lfx_word(number)};
}

/* Each has the key 0, which is a bulk offer's. */
static const int64_t *key_range(const fixture *self)
{
    static const int64_t ranges[][4] = {
        {0, 1, 2, 3},
        {INT64_MIN, 0, INT64_C(1) << 32, INT64_MAX},
        {-1, 0, INT64_C(1) << 31, (INT64_C(1) << 32) + 1},
    };
    lfx_order order = self->tested->declared.order;
    bool ranks = order == LFX_ORDER_PRIORITY || order == LFX_ORDER_RELAXED_PRIORITY;
    return ranges[ranks ? self->plan.key_range % COUNT(ranges) : 0];
}

unsigned begin_offer(fixture *self, bool keyed)
{
    if (self->item_count == MOST_ITEMS)
        vm_fail(VM_CANNOT_EXPLORE, "a scenario of more than %d items", MOST_ITEMS);
    unsigned item = ++self->item_count;
    keyed &= lfx_order_is_keyed(self->tested->declared.order);
    self->items[item] = (item_record){.offered_at = vm_mark().time,
                                      .offered_by = (uint8_t)vm_thread_id(),
                                      .fate = BEING_OFFERED,
                                      .key = keyed ? self->plan.keys >> 2 * (item % 16) & 3
                                                   : key_range(self)[0] != 0};
    return item;
}

int64_t key_of(const fixture *self, unsigned item)
{
    unsigned rank = self->items[item].key;
    if (self->tested->declared.order == LFX_ORDER_DELAY)
        return rank == NEVER_DUE ? INT64_MAX / 2 : rank;
    return key_range(self)[rank];
}

bool end_offer(fixture *self, unsigned item, lfx_status status)
{
    if (status != LFX_OK && status != LFX_FULL)
        vm_fail("contract", "offer(%u) returned \"%s\", though no allocation had failed",
                shown(item), lfx_strerror(status));
    self->items[item].fate = status == LFX_OK ? ACCEPTED : REFUSED;
    if (status != LFX_OK && self->items[item].taken)
        vm_fail("invented", "item %u came out, although its offer was refused", shown(item));
    return status == LFX_OK;
}

unsigned identify(const fixture *self, lfx_item polled)
{
    uint64_t number = lfx_word_number(polled.arg);
    bool of_warm_up = number > MOST_ITEMS && number - MOST_ITEMS <= self->warm_items;
    if (polled.arg != lfx_word(number) || number == 0 || (number > self->item_count && !of_warm_up))
        vm_fail("invented",
                "a poll returned an item whose arg is %#" PRIxPTR ", which nobody offered",
                (uintptr_t)polled.arg);
    if (!self->words && polled.fn != item_numbered((unsigned)number).fn)
        vm_fail("torn",
                "a poll returned the arg of item %u with the fn %#" PRIxPTR
                ", which is not that item's",
                shown((unsigned)number), (uintptr_t)polled.fn);
    return (unsigned)number;
}

void take_item(fixture *self, unsigned item, const vm_moment *now)
{
    if (item > MOST_ITEMS || self->items[item].taken)
        vm_fail("duplicate", "item %u came out twice", shown(item));
    item_record *record = &self->items[item];
    if (record->fate == REFUSED)
        vm_fail("invented", "item %u came out, although its offer was refused", shown(item));
    if (!vm_happens_before(&(vm_moment){record->offered_by, record->offered_at, {{0}, 0}}, now))
        vm_fail(
            "data-race",
            "nothing orders thread %u's taking of item %u after thread %u's offer of it, so a "
            "task could miss what its submitter wrote; an offer must release, and a poll acquire",
            now->thread, shown(item), record->offered_by);
    record->taken = true;
}

unsigned count_inside(const fixture *self)
{
    unsigned count = 0;
    for (unsigned item = 1; item <= self->item_count; item++)
        count += is_inside(&self->items[item]);
    return count;
}

unsigned first_inside(const fixture *self)
{
    for (unsigned item = 1; item <= self->item_count; item++)
        if (is_inside(&self->items[item]))
            return item;
    return 0;
}
