#include "sync/futex.h"

#include "sync/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Relaxed: it points to a constant, and those who must see it were handed a pool after it was set.
 */
static const lfx_futex_observer *_Atomic installed;

void lfx_futex_observe(const lfx_futex_observer *observer)
{
    atomic_store_explicit(&installed, observer, memory_order_relaxed);
}

static long call_futex(_Atomic uint32_t *word, int operation, uint32_t value,
                       const struct timespec *until, uint32_t tags)
{
#ifdef LFX_EXPLORED
    const lfx_futex_observer *observer = NULL; /* the load would be one more step to explore */
#else
    const lfx_futex_observer *observer = atomic_load_explicit(&installed, memory_order_relaxed);
#endif
    bool wakes = operation == FUTEX_WAKE_BITSET_PRIVATE;
    int saved = errno, from_before = observer ? observer->before(word, wakes) : 0;
    long result = syscall(SYS_futex, word, operation, value, until, NULL, tags);
    if (observer)
        observer->after(word, wakes, result >= 0, from_before);
    errno = saved;
    return result;
}

void lfx_futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline, uint32_t tags)
{
    if (deadline <= 0)
        return;
    struct timespec until = {deadline / LFX_NS_PER_S, deadline % LFX_NS_PER_S};
    /* EAGAIN, EINTR, ETIMEDOUT and success all tell a caller to check its condition again. */
    call_futex(word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline == LFX_NEVER ? NULL : &until,
               tags);
}

int lfx_futex_wake(_Atomic uint32_t *word, int count, uint32_t tags)
{
    long woken = call_futex(word, FUTEX_WAKE_BITSET_PRIVATE, (uint32_t)count, NULL, tags);
    return woken > 0 ? (int)woken : 0;
}
