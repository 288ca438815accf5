#include "inlined.h"

lfx_status lfx_vm_fork_join(lfx_pool *pool, lfx_child_fn fn, void *arguments, size_t size,
                            size_t count, int *error)
{
    return lfx_fork_join(pool, fn, arguments, size, count, error);
}
