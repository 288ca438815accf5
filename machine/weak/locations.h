/* An atomic variable's recent stores, in modification order. */
#ifndef MACHINE_LOCATIONS_H
#define MACHINE_LOCATIONS_H

#include "shadow.h"

/* How stale a load can be. Forgetting older stores loses behaviours, and invents none. */
#ifndef VM_STORES_KEPT
#define VM_STORES_KEPT 8
#endif

_Static_assert(VM_STORES_KEPT <= 16, "a token has four bits for an answer");

#define VM_UNSEEN INT32_MAX

typedef struct vm_store {
    vm_value value;
    vm_clock released;               /* what an acquire of it gains */
    int32_t seen_at[VM_MAX_THREADS]; /* when each thread first wrote or read it, or VM_UNSEEN */
    int32_t seq_cst_at;              /* when a seq_cst access first did, or VM_UNSEEN */
    int32_t time;                    /* 0 for the value that plain code left */
    bool releases;                   /* `released` is not empty */
    bool is_update;                  /* it read the store before it, so none may come between */
} vm_store;

typedef struct vm_location {
    struct vm_location *next;
    uintptr_t address;
    unsigned size;
    unsigned count;                       /* the last is the latest, and is in memory */
    vm_store *stores[VM_STORES_KEPT + 1]; /* those past `count` are spare, or NULL */
} vm_location;

/*
 * The locations that make up an aligned access, in order of address; returns their number. There
 * are several if narrower accesses have used parts of it, and a wider one is split to match.
 */
unsigned vm_locations_of(uintptr_t address, unsigned size, vm_location *found[VM_GRANULE]);

/* A blank store, placed just after the one at `index`. It changes the indexes of the others. */
vm_store *vm_insert_store(vm_location *location, unsigned index, vm_value value);

vm_value vm_read_memory(uintptr_t address, size_t size);
void vm_write_memory(uintptr_t address, size_t size, vm_value value);

/* fences.c. What all seq_cst fences up to one have made visible, and when that one ran. */
typedef struct vm_fence_record {
    vm_clock visible;
    int32_t time;
} vm_fence_record;

/* `fence` is from a vm_clock. */
const vm_fence_record *vm_fence_record_at(int32_t fence);
const vm_fence_record *vm_last_fence(void);

#endif
