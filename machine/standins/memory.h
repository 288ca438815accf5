#ifndef MACHINE_STANDINS_MEMORY_H
#define MACHINE_STANDINS_MEMORY_H

#include "machine/runtime.h"

/* vm_free, except that memory of the host's heap is not taken for a bad free. */
void vm_free_for_program(void *memory, uintptr_t code);

#endif
