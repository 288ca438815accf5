/* The basic blocks that run. */
#include "machine/modules.h"

enum {
    /* A loop with no step in it gives way after this many basic blocks, in case it is a spin. */
    BLOCKS_IN_A_LONG_STEP = 20000,
    COST_OF_A_LONG_STEP = 200, /* so that a hundred million blocks are a livelock */
};

static VM_STATE uint64_t blocks_run;

uint64_t vm_blocks_run(void)
{
    return blocks_run;
}

void vm_enter_block(uintptr_t code)
{
    static const vm_module *module = vm_modules;
    uintptr_t offset = code - module->base;
    if (offset >= module->end - module->base) {
        unsigned number;
        if (!vm_module_of(code, &number, &offset))
            return;
        module = &vm_modules[number];
    }
    module->covered[offset] = 1;
    blocks_run++;
    vm_thread *self = vm_current;
    self->path = (self->path ^ offset) * UINT64_C(0x100000001b3);
    if (++self->blocks_since_step == BLOCKS_IN_A_LONG_STEP)
        vm_long_step(code, COST_OF_A_LONG_STEP);
}

void vm_each_covered(void (*visit)(unsigned module, uintptr_t offset, void *context), void *context)
{
    for (unsigned number = 0; number < vm_module_count(); number++) {
        const vm_module *module = &vm_modules[number];
        for (uintptr_t offset = 0; offset < module->end - module->base; offset++)
            if (module->covered[offset])
                visit(number, offset, context);
    }
}
