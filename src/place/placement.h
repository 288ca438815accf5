/* Which CPUs a pool's workers may use. A placement never changes, so any thread may use it. */
#ifndef LFX_SRC_PLACEMENT_H
#define LFX_SRC_PLACEMENT_H

#include <lfx/placement.h>
#include <pthread.h>

typedef struct lfx_placement lfx_placement;

/*
 * NULL and "none" load no topology. A bad `pin` is LFX_INVALID, a topology that is not this
 * machine's is LFX_PIN_FAILED, and every message starts with "pin: ".
 */
lfx_status lfx_placement_create(const char *pin, lfx_placement **placement, lfx_message *message);

/* Accepts NULL. */
void lfx_placement_destroy(lfx_placement *placement);

/* How many CPUs the process could use when the placement was made. */
int lfx_placement_cpus(const lfx_placement *placement);

bool lfx_placement_pins(const lfx_placement *placement);

/*
 * Call before creating a worker. An unpinned one gets the process's mask, since it would otherwise
 * inherit that of a creator that may be pinned. Returns an errno value.
 */
int lfx_placement_prepare(const lfx_placement *placement, int worker, pthread_attr_t *attr);

/* Call once the worker's thread exists. Binds a pinned worker and checks that the kernel did. */
lfx_status lfx_placement_bind(const lfx_placement *placement, int worker, pthread_t thread);

#endif
