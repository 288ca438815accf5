/* The resident memory of this process, as the kernel counts it. */
#ifndef BENCH_RESIDENT_H
#define BENCH_RESIDENT_H

#include <stdbool.h>
#include <stdint.h>

/* The reason if either of these is negative. */
#define RESIDENT_UNKNOWN "/proc/self/status does not give it"

int64_t resident_bytes(void);
int64_t resident_peak_bytes(void);

/* Lowers the peak to what is resident now. False if the kernel does not allow that. */
bool resident_reset_peak(void);

#endif
