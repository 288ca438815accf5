/* On Linux each of these calls applies to the calling thread alone. */
#include "place/traits.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

/* From <linux/ioprio.h>, which kernels before 5.15 do not export. */
enum { IO_PRIORITY_OF_THREAD = 1, IO_CLASS_SHIFT = 13 };

static bool get_niceness(lfx_trait_value *value)
{
    errno = 0;
    value->number = getpriority(PRIO_PROCESS, 0);
    return errno == 0;
}

static bool set_niceness(const lfx_trait_value *value)
{
    return setpriority(PRIO_PROCESS, 0, (int)value->number) == 0;
}

static bool get_scheduling(lfx_trait_value *value)
{
    struct sched_param param;
    value->scheduling.policy = sched_getscheduler(0);
    if (value->scheduling.policy < 0 || sched_getparam(0, &param) != 0)
        return false;
    value->scheduling.priority = param.sched_priority;
    return true;
}

static bool set_scheduling(const lfx_trait_value *value)
{
    struct sched_param param = {.sched_priority = value->scheduling.priority};
    return pthread_setschedparam(pthread_self(), value->scheduling.policy, &param) == 0;
}

static bool get_timer_slack(lfx_trait_value *value)
{
    value->number = prctl(PR_GET_TIMERSLACK, 0L, 0L, 0L, 0L);
    return value->number >= 0;
}

static bool set_timer_slack(const lfx_trait_value *value)
{
    return prctl(PR_SET_TIMERSLACK, value->number, 0L, 0L, 0L) == 0;
}

static bool get_io_priority(lfx_trait_value *value)
{
    long priority = syscall(SYS_ioprio_get, IO_PRIORITY_OF_THREAD, 0);
    /* With no class, some kernels report a level that they would not accept back. */
    value->number = priority >> IO_CLASS_SHIFT ? priority : 0;
    return priority >= 0;
}

static bool set_io_priority(const lfx_trait_value *value)
{
    return syscall(SYS_ioprio_set, IO_PRIORITY_OF_THREAD, 0, value->number) == 0;
}

/* Both calls take one more than the number of bits. */
static bool get_memory_policy(lfx_trait_value *value)
{
    int mode = 0;
    long error =
        syscall(SYS_get_mempolicy, &mode, value->memory.nodes, LFX_MOST_NODES + 1L, NULL, 0L);
    value->memory.mode = mode;
    return !error;
}

static bool set_memory_policy(const lfx_trait_value *value)
{
    return !syscall(SYS_set_mempolicy, value->memory.mode, value->memory.nodes,
                    LFX_MOST_NODES + 1L);
}

/* Rounding, traps and flush-to-zero. <fenv.h> would make static users of lfx link libm. */
static bool get_floating_point(lfx_trait_value *value)
{
    _FPU_GETCW(value->floating_point.control);
#ifdef __x86_64__
    value->floating_point.sse_control = _mm_getcsr() & ~(unsigned)_MM_EXCEPT_MASK;
#endif
    return true;
}

static bool set_floating_point(const lfx_trait_value *value)
{
    _FPU_SETCW(value->floating_point.control);
#ifdef __x86_64__
    _mm_setcsr(value->floating_point.sse_control);
#endif
    return true;
}

static const struct {
    const char *name;
    bool (*get)(lfx_trait_value *value);
    bool (*set)(const lfx_trait_value *value);
} calls[LFX_TRAITS] = {
    [LFX_TRAIT_NICENESS] = {"niceness", get_niceness, set_niceness},
    [LFX_TRAIT_SCHEDULING] = {"scheduling class", get_scheduling, set_scheduling},
    [LFX_TRAIT_TIMER_SLACK] = {"timer slack", get_timer_slack, set_timer_slack},
    [LFX_TRAIT_IO_PRIORITY] = {"I/O priority", get_io_priority, set_io_priority},
    [LFX_TRAIT_MEMORY_POLICY] = {"memory policy", get_memory_policy, set_memory_policy},
    [LFX_TRAIT_FLOATING_POINT] = {"floating-point mode", get_floating_point, set_floating_point},
};

static bool get(lfx_trait trait, lfx_trait_value *value)
{
    memset(value, 0, sizeof *value);
    return calls[trait].get(value);
}

/* As sched(7) describes it: such a thread hands down no privileged class or niceness. */
static void apply_reset_on_fork(lfx_traits *traits)
{
    lfx_trait_value *class = &traits->values[LFX_TRAIT_SCHEDULING];
    long *niceness = &traits->values[LFX_TRAIT_NICENESS].number;
    int policy = class->scheduling.policy & ~SCHED_RESET_ON_FORK;
    bool real_time = policy != SCHED_OTHER && policy != SCHED_BATCH && policy != SCHED_IDLE;
    class->scheduling.policy = real_time ? SCHED_OTHER : policy;
    class->scheduling.priority = 0;
    if (real_time || *niceness < 0)
        *niceness = 0;
}

void lfx_traits_handed_down(lfx_traits *traits)
{
    int saved = errno;
    traits->known = 0;
    for (lfx_trait trait = 0; trait < LFX_TRAITS; trait++)
        traits->known |= (unsigned)get(trait, &traits->values[trait]) << trait;
    int policy = traits->values[LFX_TRAIT_SCHEDULING].scheduling.policy;
    if (policy > 0 && (policy & SCHED_RESET_ON_FORK))
        apply_reset_on_fork(traits);
    pthread_sigmask(SIG_BLOCK, NULL, &traits->signal_mask);
    errno = saved;
}

void lfx_traits_add_niceness(lfx_traits *traits, int amount)
{
    long *niceness = &traits->values[LFX_TRAIT_NICENESS].number, sum = *niceness + amount;
    *niceness = sum < PRIO_MIN ? PRIO_MIN : sum >= PRIO_MAX ? PRIO_MAX - 1 : sum;
}

void lfx_traits_add_awaited_signals(lfx_traits *traits)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigismember(&blocked, number) == 1 && !sigismember(&traits->signal_mask, number) &&
            sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaddset(&traits->signal_mask, number);
    }
}

static bool differs(const lfx_traits *traits, lfx_trait trait)
{
    lfx_trait_value own;
    return (traits->known >> trait & 1) && get(trait, &own) &&
           /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): `get` zeroes every byte */
           memcmp(&own, &traits->values[trait], sizeof own) != 0;
}

unsigned lfx_traits_differing(const lfx_traits *traits)
{
    unsigned differing = 0;
    for (lfx_trait trait = 0; trait < LFX_TRAITS; trait++)
        differing |= (unsigned)differs(traits, trait) << trait;
    return differing;
}

const char *lfx_traits_adopt(const lfx_traits *traits, unsigned except)
{
    const char *refused = NULL;
    for (lfx_trait trait = 0; trait < LFX_TRAITS; trait++)
        if (!(except >> trait & 1) && differs(traits, trait) &&
            !calls[trait].set(&traits->values[trait]) && !refused)
            refused = calls[trait].name;
    return refused;
}
