/*
 * Included ahead of every source file of a library built with -Dcounts=true. Each macro has the
 * name of the operation that it wraps, which the preprocessor does not expand a second time.
 *
 * "Locked" has x86-64's meaning on every processor: a read-modify-write, a seq_cst store (xchg) or
 * a full fence. A new kind of atomic or system call on the task path needs a line here.
 */
#if !defined(LFX_SYNC_COUNTING_H) && !defined(__clang_analyzer__)
#define LFX_SYNC_COUNTING_H

/* Whatever declares a wrapped name comes first. */
#include "sync/counters.h"
#include "sync/cpu.h"
#include "sync/sequence.h"

#include <sched.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>
#include <urcu/arch.h>
#include <urcu/uatomic.h>
#ifdef LFX_HAVE_CK
#include <ck_pr.h>
#endif

/* Counts after the CAS, so as not to widen the window in which it can lose. */
static inline bool lfx_counted_cas(bool succeeded)
{
    lfx_count_event(LFX_EVENT_LOCKED);
    if (!succeeded)
        lfx_count_event(LFX_EVENT_FAILED_CAS);
    return succeeded;
}

static inline void lfx_count_if_seq_cst(int order)
{
    if (order == __ATOMIC_SEQ_CST)
        lfx_count_event(LFX_EVENT_LOCKED);
}

#define LFX_COUNTED_LOCK(call)                                                                     \
    __extension__({                                                                                \
        lfx_count_event(LFX_EVENT_LOCKED);                                                         \
        call;                                                                                      \
    })
#define LFX_COUNTED_SYSCALL(call)                                                                  \
    __extension__({                                                                                \
        lfx_count_event(LFX_EVENT_SYSCALL);                                                        \
        call;                                                                                      \
    })

/* The builtins behind gcc's <stdatomic.h>. */
#define __atomic_fetch_add(...) LFX_COUNTED_LOCK(__atomic_fetch_add(__VA_ARGS__))
#define __atomic_fetch_sub(...) LFX_COUNTED_LOCK(__atomic_fetch_sub(__VA_ARGS__))
#define __atomic_fetch_and(...) LFX_COUNTED_LOCK(__atomic_fetch_and(__VA_ARGS__))
#define __atomic_fetch_or(...) LFX_COUNTED_LOCK(__atomic_fetch_or(__VA_ARGS__))
#define __atomic_fetch_xor(...) LFX_COUNTED_LOCK(__atomic_fetch_xor(__VA_ARGS__))
#define __atomic_exchange(...) LFX_COUNTED_LOCK(__atomic_exchange(__VA_ARGS__))
#define __atomic_compare_exchange(...) lfx_counted_cas(__atomic_compare_exchange(__VA_ARGS__))
#define __atomic_store(at, value, order)                                                           \
    (lfx_count_if_seq_cst(order), __atomic_store(at, value, order))
#define __atomic_thread_fence(order) (lfx_count_if_seq_cst(order), __atomic_thread_fence(order))

/* Those behind clang's. */
#define __c11_atomic_fetch_add(...) LFX_COUNTED_LOCK(__c11_atomic_fetch_add(__VA_ARGS__))
#define __c11_atomic_fetch_sub(...) LFX_COUNTED_LOCK(__c11_atomic_fetch_sub(__VA_ARGS__))
#define __c11_atomic_fetch_and(...) LFX_COUNTED_LOCK(__c11_atomic_fetch_and(__VA_ARGS__))
#define __c11_atomic_fetch_or(...) LFX_COUNTED_LOCK(__c11_atomic_fetch_or(__VA_ARGS__))
#define __c11_atomic_fetch_xor(...) LFX_COUNTED_LOCK(__c11_atomic_fetch_xor(__VA_ARGS__))
#define __c11_atomic_exchange(...) LFX_COUNTED_LOCK(__c11_atomic_exchange(__VA_ARGS__))
#define __c11_atomic_compare_exchange_strong(...)                                                  \
    lfx_counted_cas(__c11_atomic_compare_exchange_strong(__VA_ARGS__))
#define __c11_atomic_compare_exchange_weak(...)                                                    \
    lfx_counted_cas(__c11_atomic_compare_exchange_weak(__VA_ARGS__))
#define __c11_atomic_store(at, value, order)                                                       \
    (lfx_count_if_seq_cst(order), __c11_atomic_store(at, value, order))
#define __c11_atomic_thread_fence(order)                                                           \
    (lfx_count_if_seq_cst(order), __c11_atomic_thread_fence(order))

#define lfx_full_fence() LFX_COUNTED_LOCK(lfx_full_fence())
#define lfx_sequence_fill(...) lfx_counted_cas(lfx_sequence_fill(__VA_ARGS__))
#define lfx_sequence_cas(...) lfx_counted_cas(lfx_sequence_cas(__VA_ARGS__))
#define lfx_sequence_advance(...) LFX_COUNTED_LOCK(lfx_sequence_advance(__VA_ARGS__))
#define __atomic_compare_exchange_n(...) lfx_counted_cas(__atomic_compare_exchange_n(__VA_ARGS__))
#define __sync_bool_compare_and_swap(...) lfx_counted_cas(__sync_bool_compare_and_swap(__VA_ARGS__))
#define __sync_val_compare_and_swap(at, old, new)                                                  \
    __extension__({                                                                                \
        __typeof__(*(at)) cas_expected = (old);                                                    \
        __typeof__(*(at)) cas_found = __sync_val_compare_and_swap(at, cas_expected, new);          \
        lfx_counted_cas(cas_found == cas_expected);                                                \
        cas_found;                                                                                 \
    })

/* The inline assembly in Concurrency Kit's ring. */
#define ck_pr_cas_uint(...) lfx_counted_cas(ck_pr_cas_uint(__VA_ARGS__))
#define ck_pr_cas_uint_value(...) lfx_counted_cas(ck_pr_cas_uint_value(__VA_ARGS__))

/* The fence that liburcu's readers use if the kernel lacks membarrier. */
#undef cmm_smp_mb
#define cmm_smp_mb() LFX_COUNTED_LOCK(cmm_mb())

#define syscall(...) LFX_COUNTED_SYSCALL(syscall(__VA_ARGS__))
#define nanosleep(...) LFX_COUNTED_SYSCALL(nanosleep(__VA_ARGS__))
#define sched_yield() LFX_COUNTED_SYSCALL(sched_yield())

#endif
