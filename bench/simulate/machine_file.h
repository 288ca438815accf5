/* The machine as `lfx` hands it over: JSON, from a file of the user's that it has already checked.
 */
#ifndef BENCH_SIMULATE_MACHINE_FILE_H
#define BENCH_SIMULATE_MACHINE_FILE_H

#include "machine/timed/simulator.h"

#include <jansson.h>
#include <lfx/base.h>

/* Returns the machine's name, or NULL with the cause. */
json_t *machine_read(const char *path, vm_machine *machine, lfx_message *error);

/* The model's number, and each constant's default, range and meaning. */
json_t *describe_constants(void);

#endif
