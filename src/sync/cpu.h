/* What the hot paths need from the processor and the compiler. */
#ifndef LFX_SYNC_CPU_H
#define LFX_SYNC_CPU_H

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Two 64-byte lines: x86 prefetches them in pairs, and some Arm cores have 128-byte lines. */
#define LFX_LINE 128

/* What a 16-byte CAS works on. */
__extension__ typedef unsigned __int128 lfx_double_word;

#define LFX_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LFX_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LFX_NOINLINE __attribute__((noinline))
#define LFX_INLINE inline __attribute__((always_inline))

#if defined(LFX_EXPLORED)
/* `lfx explore` borrows ThreadSanitizer's instrumentation, and runs the code as it is shipped. */
#elif defined(__SANITIZE_THREAD__)
#define LFX_TSAN 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define LFX_TSAN 1
#endif
#endif

/* One step of a busy wait: 10 to 50 ns on current cores. */
static inline void lfx_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb" ::: "memory"); /* `yield` takes no time on most cores */
#else
    atomic_signal_fence(memory_order_seq_cst);
#endif
}

static inline void lfx_cpu_relax_for(unsigned steps)
{
    for (unsigned step = 0; step < steps; step++)
        lfx_cpu_relax();
}

/* Orders earlier stores before later loads. */
static inline void lfx_full_fence(void)
{
#if defined(LFX_TSAN)
    /* TSan rejects fences; a locked instruction has the same effect on the hardware it runs on. */
    atomic_int local = 0;
    atomic_fetch_add(&local, 1);
#elif defined(__x86_64__) && !defined(LFX_SIMULATED)
    /* What gcc emits. clang's `mfence` costs several times as much, which would skew results. */
    __asm__ volatile("lock orq $0, (%%rsp)" ::: "memory", "cc");
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

/*
 * The order for a store that must act as seq_cst only from its thread's next read-modify-write on.
 * On x86 that is a full fence, so the store need not be another. C11 promises no such thing, and
 * `lfx explore` runs what other processors do.
 */
#if defined(__x86_64__) && (!defined(LFX_EXPLORED) || defined(LFX_SIMULATED))
#define LFX_SEQ_CST_BY_NEXT_RMW memory_order_release
#else
#define LFX_SEQ_CST_BY_NEXT_RMW memory_order_seq_cst
#endif

/* Zeroed memory that shares no cache line with anything else. Release it with free. */
static inline void *lfx_alloc_lines(size_t size)
{
    size_t rounded = (size + LFX_LINE - 1) / LFX_LINE * LFX_LINE;
    void *memory = aligned_alloc(LFX_LINE, rounded);
    return memory ? memset(memory, 0, rounded) : NULL;
}

#endif
