/*
 * Data races, as C11 defines them: two accesses to one byte, by different threads, at least one a
 * write and at least one not atomic, of which neither happens before the other. The end of a
 * block's life counts as a write to all of it.
 */
#include "heap.h"
#include "shadow.h"

typedef struct vm_past_access {
    struct vm_past_access *next;
    uintptr_t code;
    int32_t time;
    uint16_t bytes;
    uint8_t thread;
    uint8_t manner;
} vm_past_access;

static VM_STATE vm_past_access *spare;

static const char *const manner_names[] = {"read", "write", "atomic load", "atomic write"};

static bool conflict(unsigned one, unsigned other)
{
    return ((one | other) & VM_WRITES) && !(one & other & VM_ATOMICALLY);
}

/* Whatever would conflict with `earlier` would conflict with `later` too. */
static bool covers(unsigned later, unsigned earlier)
{
    return ((later & VM_WRITES) || !(earlier & VM_WRITES)) &&
           (!(later & VM_ATOMICALLY) || (earlier & VM_ATOMICALLY));
}

static void drop(vm_past_access **link)
{
    vm_past_access *past = *link;
    *link = past->next;
    past->next = spare;
    spare = past;
}

static void check_granule(vm_granule *granule, uintptr_t start, vm_past_access access)
{
    for (vm_past_access **link = &granule->accesses, *past; (past = *link);) {
        unsigned shared = past->bytes & access.bytes;
        if (shared && !vm_is_ordered(past->thread, past->time)) {
            uintptr_t address = start + (unsigned)__builtin_ctz(shared);
            if (conflict(past->manner, access.manner))
                vm_fail_at(address, "data-race",
                           "nothing orders thread %u's %s of %s at %s after thread %u's %s at %s",
                           access.thread, manner_names[access.manner],
                           vm_name_address(address).text, vm_name_code(access.code).text,
                           past->thread, manner_names[past->manner], vm_name_code(past->code).text);
        } else if (covers(access.manner, past->manner)) {
            past->bytes &= ~access.bytes;
        }
        if (past->bytes)
            link = &past->next;
        else
            drop(link);
    }
    vm_past_access *kept = spare ? spare : vm_arena_take(sizeof *kept);
    spare = kept->next;
    access.next = granule->accesses;
    *kept = access;
    granule->accesses = kept;
}

void vm_access(uintptr_t address, size_t size, unsigned manner, uintptr_t code)
{
    bool atomic = manner & VM_ATOMICALLY;
    if (vm_tracing && !atomic)
        vm_record(manner & VM_WRITES ? VM_EVENT_WRITE : VM_EVENT_READ, code, address, size);
    vm_check_heap_access(address, size, manner_names[manner], code);
    if (vm_is_alone())
        return;
    vm_past_access access = {.code = code,
                             .time =
                                 atomic ? vm_current->clock.of[vm_current->id] : vm_plain_time(),
                             .thread = (uint8_t)vm_current->id,
                             .manner = (uint8_t)manner};
    for (uintptr_t start = address & -VM_GRANULE; start < address + size; start += VM_GRANULE) {
        vm_granule *granule = vm_granule_of(start, true);
        access.bytes = (uint16_t)vm_bytes_within(start, address, address + size);
        if (atomic || !vm_current->races_ignored)
            check_granule(granule, start, access);
        if (manner == VM_WRITES && granule->locations)
            vm_forget_stores(granule, access.bytes);
    }
}

/*
 * A relaxed store after a release fence does not itself happen before its acquirer's next step. But
 * a store that has been seen is over, so the acquirer may free it, as after a release store.
 */
static bool is_over(const vm_granule *granule, uintptr_t address, const vm_past_access *past)
{
    return vm_is_ordered(past->thread, past->time) ||
           (past->manner == (VM_ATOMICALLY | VM_WRITES) &&
            vm_has_acquired(granule, address, past->thread, past->time));
}

void vm_access_by_free(uintptr_t address, size_t size, uintptr_t code)
{
    for (uintptr_t start = address; start < address + size && !vm_is_alone(); start += VM_GRANULE) {
        vm_granule *granule = vm_granule_of(start, false);
        if (!granule) {
            start |= VM_SHADOW_PAGE - VM_GRANULE; /* nor is there one in the rest of its page */
            continue;
        }
        while (granule->accesses) {
            const vm_past_access *past = granule->accesses;
            uintptr_t used = start + (unsigned)__builtin_ctz(past->bytes);
            if (!is_over(granule, used, past))
                vm_fail_at(used, "use-after-free",
                           "nothing orders thread %u's free at %s after thread %u's %s of %s at %s",
                           vm_current->id, vm_name_code(code).text, past->thread,
                           manner_names[past->manner], vm_name_address(used).text,
                           vm_name_code(past->code).text);
            drop(&granule->accesses);
        }
        granule->locations = NULL;
        granule->tokens = NULL;
    }
}

void vm_touch(const void *address, size_t size, bool writes)
{
    vm_access((uintptr_t)address, size, writes ? VM_WRITES : VM_READS, 0);
}
