/* Whether the system has restartable sequences, and the call that restarts them. */
#include "sync/sequence.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of Linux 5.10, whose headers a build may lack. */
enum { RESTART_SEQUENCES = 1 << 7, REGISTER_TO_RESTART = 1 << 8 };

bool lfx_try_restart_sequences(void)
{
    return syscall(SYS_membarrier, RESTART_SEQUENCES, 0, 0) == 0;
}

void lfx_restart_sequences(void)
{
    while (!lfx_try_restart_sequences()) {
        /* A filter has since forbidden the call. Going on could lose a task or run one twice. */
        if (errno != ENOMEM)
            abort();
        sched_yield();
    }
}

#if LFX_HAS_SEQUENCES && !defined(LFX_EXPLORED)

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's, from 2.35, which registers every thread */
extern const ptrdiff_t __rseq_offset __attribute__((weak, visibility("default")));
extern const unsigned __rseq_size __attribute__((weak, visibility("default")));
/* NOLINTEND(bugprone-reserved-identifier) */

enum { CURRENT_SEQUENCE = 8 }; /* the offset of `rseq_cs` in the kernel's struct rseq */

ptrdiff_t lfx_sequence_offset;
static bool can_lease;

/*
 * At load time, since registering takes milliseconds once a process has threads, and with a
 * priority, since a statically linked program's own constructors may make a pool.
 */
__attribute__((constructor(101))) static void find_sequences(void)
{
    /* Where the kernel reads no such word, sequences write this one, and so need no branch. */
    /* Its TLS model gives it the same offset in every thread. */
    static _Thread_local void *unread __attribute__((tls_model("initial-exec")));
    char *thread_pointer;
    __asm__("movq %%fs:0, %0" : "=r"(thread_pointer));
    __builtin_cpu_init();
    can_lease = &__rseq_size && __rseq_size > 0 && __builtin_cpu_supports("avx") &&
                syscall(SYS_membarrier, REGISTER_TO_RESTART, 0, 0) == 0 &&
                lfx_try_restart_sequences();
    lfx_sequence_offset = can_lease ? __rseq_offset + CURRENT_SEQUENCE
                                    : (ptrdiff_t)((uintptr_t)&unread - (uintptr_t)thread_pointer);
}

#else
static const bool can_lease = LFX_HAS_SEQUENCES;
#endif

bool lfx_can_lease(void)
{
    return can_lease;
}
