/* The inline functions of lfx's headers, instrumented, for programs that are not. */
#ifndef MACHINE_INLINED_H
#define MACHINE_INLINED_H

#include <lfx/group.h>

LFX_API lfx_status lfx_vm_fork_join(lfx_pool *pool, lfx_child_fn fn, void *arguments, size_t size,
                                    size_t count, int *error);

#endif
