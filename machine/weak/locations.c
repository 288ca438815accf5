#include "locations.h"

#include <string.h>

vm_value vm_read_memory(uintptr_t address, size_t size)
{
    switch (size) {
    case 1: return *(volatile uint8_t *)address;
    case 2: return *(volatile uint16_t *)address;
    case 4: return *(volatile uint32_t *)address;
    case 8: return *(volatile uint64_t *)address;
    default: return *(volatile vm_value *)address;
    }
}

void vm_write_memory(uintptr_t address, size_t size, vm_value value)
{
    switch (size) {
    case 1: *(volatile uint8_t *)address = (uint8_t)value; break;
    case 2: *(volatile uint16_t *)address = (uint16_t)value; break;
    case 4: *(volatile uint32_t *)address = (uint32_t)value; break;
    case 8: *(volatile uint64_t *)address = (uint64_t)value; break;
    default: *(volatile vm_value *)address = value; break;
    }
}

static vm_store *put_at(vm_location *location, unsigned index, vm_value value)
{
    vm_store **stores = location->stores;
    vm_store *store =
        stores[location->count] ? stores[location->count] : vm_arena_take(sizeof *store);
    for (unsigned at = location->count++; at > index; at--)
        stores[at] = stores[at - 1];
    stores[index] = store;
    *store = (vm_store){.value = value, .seq_cst_at = VM_UNSEEN};
    for (unsigned thread = 0; thread < VM_MAX_THREADS; thread++)
        store->seen_at[thread] = VM_UNSEEN;
    return store;
}

vm_store *vm_insert_store(vm_location *location, unsigned index, vm_value value)
{
    vm_store *store = put_at(location, index + 1, value);
    if (index + 2 == location->count)
        vm_write_memory(location->address, location->size, value);
    if (location->count > VM_STORES_KEPT) {
        vm_store *oldest = location->stores[0];
        memmove(location->stores, location->stores + 1, --location->count * sizeof oldest);
        location->stores[location->count] = oldest;
    }
    return store;
}

static vm_location *add_location(vm_granule *granule, uintptr_t address, unsigned size)
{
    vm_location *location = vm_arena_take(sizeof *location);
    location->next = granule->locations;
    location->address = address;
    location->size = size;
    return granule->locations = location;
}

/* Each half inherits every store. From then on the halves are coherent only each by itself. */
static void split(vm_granule *granule, vm_location *low)
{
    low->size /= 2;
    vm_location *high = add_location(granule, low->address + low->size, low->size);
    for (unsigned index = 0; index < low->count; index++) {
        vm_store *whole = low->stores[index], *upper = put_at(high, index, 0);
        *upper = *whole;
        upper->value >>= 8 * low->size;
        whole->value ^= upper->value << 8 * low->size;
    }
}

static vm_location *overlapping(const vm_granule *granule, uintptr_t address, unsigned size)
{
    vm_location *location = granule->locations;
    while (location &&
           (location->address >= address + size || address >= location->address + location->size))
        location = location->next;
    return location;
}

/* Memory can also change unseen, as when a stack is used again. */
static void start_from_memory_if_need_be(vm_location *location)
{
    vm_value held = vm_read_memory(location->address, location->size);
    if (location->count == 0 || location->stores[location->count - 1]->value != held) {
        location->count = 0;
        put_at(location, 0, held);
    }
}

unsigned vm_locations_of(uintptr_t address, unsigned size, vm_location *found[VM_GRANULE])
{
    vm_granule *granule = vm_granule_of(address, true);
    unsigned count = 0;
    for (uintptr_t at = address; at < address + size; at += found[count++]->size) {
        /* The widest aligned part that starts here, and holds no narrower location. */
        unsigned width = at == address ? size : (unsigned)(at & -at);
        vm_location *location;
        while ((location = overlapping(granule, at, width)) && location->size != width) {
            if (location->size > width)
                split(granule, location);
            else
                width /= 2;
        }
        found[count] = location ? location : add_location(granule, at, width);
        start_from_memory_if_need_be(found[count]);
    }
    return count;
}

static unsigned bytes_of(const vm_location *location)
{
    return ((1U << location->size) - 1) << location->address % VM_GRANULE;
}

void vm_forget_stores(vm_granule *granule, unsigned bytes)
{
    for (vm_location *location = granule->locations; location;) {
        unsigned written = bytes & bytes_of(location);
        if (written && written != bytes_of(location) && location->count > 0) {
            /* The bytes that are left keep their stores, which a later load may acquire. */
            split(granule, location);
            location = granule->locations;
        } else {
            location->count = written ? 0 : location->count;
            location = location->next;
        }
    }
}

bool vm_has_acquired(const vm_granule *granule, uintptr_t address, unsigned writer, int32_t time)
{
    const vm_location *location = overlapping(granule, address, 1);
    const vm_clock *known = &vm_current->clock;
    bool seen = false;
    for (unsigned index = location ? location->count : 0; index-- > 0;) {
        const vm_store *store = location->stores[index];
        for (unsigned thread = 0; thread < vm_thread_count; thread++)
            seen |= store->seen_at[thread] <= known->of[thread];
        /* If it is no longer kept, the oldest stands for it, as the next of a release sequence. */
        if (store->time == time || index == 0)
            return seen && store->released.of[writer] != 0 &&
                   store->released.of[writer] <= known->of[writer];
    }
    return false;
}
