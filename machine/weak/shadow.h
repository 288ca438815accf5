/* What the machine remembers about each 16 bytes of the program's memory. */
#ifndef MACHINE_SHADOW_H
#define MACHINE_SHADOW_H

#include "machine/runtime.h"

#define VM_GRANULE ((uintptr_t)16)
#define VM_SHADOW_PAGE (16 * VM_GRANULE) /* granules are made so many bytes at a time */

typedef struct vm_granule {
    struct vm_past_access *accesses; /* races.c */
    struct vm_location *locations;   /* locations.c */
    struct vm_token *tokens;         /* clocks.c */
} vm_granule;

/* The granule that holds `address`. Without `make`, it may be NULL if nothing is remembered. */
vm_granule *vm_granule_of(uintptr_t address, bool make);

/* A bit for each byte of the granule at `start` that lies in [from, to). */
static inline unsigned vm_bytes_within(uintptr_t start, uintptr_t from, uintptr_t to)
{
    unsigned first = from > start ? (unsigned)(from - start) : 0;
    unsigned end = to - start < VM_GRANULE ? (unsigned)(to - start) : VM_GRANULE;
    return (1U << end) - (1U << first);
}

/* A lone thread's past happens before all that any later thread does, so none is kept. */
static inline bool vm_is_alone(void)
{
    return vm_thread_count == 1;
}

/* locations.c: after a plain write, no atomic load can see an earlier store to these bytes. */
void vm_forget_stores(vm_granule *granule, unsigned bytes);
/* Whether this thread has seen the store that `writer` made at `time`, and acquired its release. */
bool vm_has_acquired(const vm_granule *granule, uintptr_t address, unsigned writer, int32_t time);

#endif
