#include "shadow.h"

enum { PAGE_GRANULES = VM_SHADOW_PAGE / VM_GRANULE, BUCKET_BITS = 10 };

typedef struct page {
    struct page *next;
    uintptr_t number;
    vm_granule granules[PAGE_GRANULES];
} page;

static VM_STATE page *buckets[1 << BUCKET_BITS];

vm_granule *vm_granule_of(uintptr_t address, bool make)
{
    uintptr_t number = address / VM_GRANULE / PAGE_GRANULES;
    page **bucket = &buckets[number * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
    page *found = *bucket;
    while (found && found->number != number)
        found = found->next;
    if (!found && make) {
        found = vm_arena_take(sizeof *found);
        found->next = *bucket;
        found->number = number;
        *bucket = found;
    }
    return found ? &found->granules[address / VM_GRANULE % PAGE_GRANULES] : NULL;
}
