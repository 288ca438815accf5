#ifndef BENCH_PEERS_LFX_PROGRAMS_H
#define BENCH_PEERS_LFX_PROGRAMS_H

#include <lfx/bench.h>

extern const char *const lfx_pool_programs[];

lfx_status lfx_pool_run_program(void *pool, const char *name, int64_t size, int64_t cutoff,
                                bool serial, uint64_t *answer);

#endif
