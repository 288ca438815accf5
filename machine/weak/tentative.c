/*
 * A copy that may prove to be garbage, as Concurrency Kit's ring makes before its CAS. It takes
 * part in data races only if it is kept, and then as a read at the time when it was made.
 */
#include "heap.h"

#include <string.h>

__attribute__((visibility("default"))) void lfx_vm_copy_tentatively(void *to, const void *from,
                                                                    size_t size);
__attribute__((visibility("default"))) void lfx_vm_settle_copy(bool kept);

typedef struct tentative_read {
    uintptr_t address, code;
    size_t size; /* 0 once it is settled */
    vm_clock clock;
} tentative_read;

static VM_STATE tentative_read unsettled[VM_MAX_THREADS];

void lfx_vm_copy_tentatively(void *to, const void *from, size_t size)
{
    uintptr_t code = VM_CALLER();
    vm_check_heap_access((uintptr_t)from, size, "read", code);
    vm_access((uintptr_t)to, size, VM_WRITES, code);
    unsettled[vm_current->id] = (tentative_read){(uintptr_t)from, code, size, vm_current->clock};
    memcpy(to, from, size);
}

/* Settles the thread's last copy, if it has not been. */
void lfx_vm_settle_copy(bool kept)
{
    tentative_read *read = &unsettled[vm_current->id];
    if (kept && read->size) {
        vm_clock now = vm_current->clock;
        vm_current->clock = read->clock;
        vm_access(read->address, read->size, VM_READS, read->code);
        vm_current->clock = now;
    }
    read->size = 0;
}
