/*
 * Writes that take effect only while a permit has a given value. Each is a restartable sequence
 * (Linux's rseq): a comparison, and then one instruction that commits. A thread that is interrupted
 * between the two does not commit, and lfx_restart_sequences interrupts every thread. So once a
 * permit has changed and that call has returned, each write under the old value is either visible
 * or will never happen.
 *
 * Each returns false, or NULL, if it did not commit. The comparison is a seq_cst load.
 */
#ifndef LFX_SYNC_SEQUENCE_H
#define LFX_SYNC_SEQUENCE_H

#include "sync/cpu.h"

#include <lfx/lease.h>

/* A permit's word is one of these in its low byte, under a count of changes. */
enum { LFX_SHARED, LFX_CHANGING, LFX_HELD };

static LFX_INLINE unsigned lfx_permit_state(uint64_t word)
{
    return (uint8_t)word;
}

/* seq_cst: pairs with each change in permit.c. */
static LFX_INLINE uint64_t lfx_permit_read(const lfx_permit *permit)
{
    return __atomic_load_n(&permit->word, __ATOMIC_SEQ_CST);
}

/* Also a full fence in every thread. Call it only if lfx_can_lease. */
void lfx_restart_sequences(void);
/* The same, but false if the system refuses. */
bool lfx_try_restart_sequences(void);

typedef union lfx_whole_item {
    lfx_item item;
    lfx_double_word whole;
} lfx_whole_item;

#if defined(LFX_EXPLORED)
#include "sync/sequence_modelled.h"
#elif defined(__x86_64__) && !defined(LFX_TSAN) && !defined(__clang_analyzer__)
#include "sync/sequence_x86_64.h"
#else
#include "sync/sequence_absent.h"
#endif

#endif
