/*
 * Task groups, and what is built on them. docs/groups.md has the guarantees and their limits.
 *
 *     lfx_group group = LFX_GROUP_INIT(pool);
 *     lfx_group_run(&group, child, &left);
 *     lfx_group_run(&group, child, &right);
 *     lfx_status status = lfx_group_wait(&group);
 */
#ifndef LFX_GROUP_H
#define LFX_GROUP_H

#include <lfx/future.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * It lives on the stack of its owner, the task or thread that first runs a child in it, and must
 * not be copied. The owner waits for it before its scope ends. Every field is lfx's own.
 */
typedef struct lfx_group {
    lfx_pool *pool;
    struct lfx_forker *owner;
    struct lfx_group *parent;
    uint64_t base, checked, outcome, pending, flags;
} lfx_group;

/* clang-format off */
#define LFX_GROUP_INIT(pool) {(pool), NULL, NULL, 0, 0, 0, 0, 0}
/* clang-format on */

/*
 * Adds a child. The owner may call it, and so may the group's descendants in the same pool.
 * After LFX_OK exactly one of `fn` and `on_drop` receives `arg`. Otherwise neither does, and the
 * group fails with that status unless it had already failed, so it is enough to check that of the
 * wait.
 *
 * A child never meets the rejection policy: a worker keeps what the queue has no room for, and any
 * other thread waits for room. After lfx_shutdown only workers may add children.
 */
LFX_API lfx_status lfx_group_run(lfx_group *group, lfx_child_fn fn, void *arg);

/*
 * For the owner. Returns once every child has ended or been dropped; a worker runs tasks meanwhile.
 * LFX_OK means that all ran and returned 0, and the group can then be used again. Otherwise it is
 * whichever came first: LFX_FAILED, LFX_CANCELLED, or the status of a failed lfx_group_run.
 */
LFX_API lfx_status lfx_group_wait(lfx_group *group);

/*
 * The same, or LFX_TIMEOUT, after which the owner must wait again. A worker notices the time only
 * between the tasks that it runs.
 */
LFX_API lfx_status lfx_group_wait_for(lfx_group *group, int64_t timeout_ns);

/*
 * From any thread, while the group exists. Children that have not started go to `on_drop`, as do
 * those of the same pool's groups nested in it. A child's error and lfx_shutdown_now cancel in the
 * same way.
 */
LFX_API void lfx_group_cancel(lfx_group *group);

/* For a long child that can stop early: true if this group, or one around it, is cancelled. */
LFX_API bool lfx_group_cancelled(lfx_group *group);

/* The first child's error code if the group's status is LFX_FAILED, else 0. */
LFX_API int lfx_group_error(const lfx_group *group);

/* These two are for lfx_fork_join alone. lfx's virtual machine has threads of its own making. */
#if !defined(LFX_EXPLORED) && !defined(LFX_SIMULATED)
__attribute__((tls_model("initial-exec")))
#endif
LFX_API extern __thread const uintptr_t *lfx_inline_permit;
LFX_API lfx_status lfx_fork_join_rest(lfx_pool *pool, lfx_child_fn fn, void *arguments, size_t size,
                                      size_t count, int *error);

/*
 * A group in one call, and far cheaper: a child for each of `count` arguments that lie `size` bytes
 * apart, and then the wait. A worker that already has enough children to share just calls these, in
 * order. `on_drop` gets none of them. `error` may be NULL; it receives what lfx_group_error would
 * give.
 */
static inline __attribute__((always_inline)) lfx_status lfx_fork_join(lfx_pool *pool,
                                                                      lfx_child_fn fn,
                                                                      void *arguments, size_t size,
                                                                      size_t count, int *error)
{
    int code = 0;
    /* An integer, so that `arguments` may be NULL when `size` is 0. */
    for (uintptr_t next = (uintptr_t)arguments; count > 0 && !code; count--, next += size) {
        /* Relaxed: the permit carries no data, and the next child reads it again. */
        uintptr_t permit = __atomic_load_n(lfx_inline_permit, __ATOMIC_RELAXED);
        if (__builtin_expect(permit != (uintptr_t)pool || !fn, false))
            return lfx_fork_join_rest(pool, fn, (void *)next, size, count, error);
        code = fn((void *)next);
    }
    if (error)
        *error = code;
    return code ? LFX_FAILED : LFX_OK;
}

/* Does the indices from `begin` up to `end`, and returns 0 or an error code. */
typedef int (*lfx_range_fn)(size_t begin, size_t end, void *arg);

/*
 * Calls `body` on disjoint ranges that cover `begin` up to `end`, and waits as lfx_group_wait does.
 * No range is longer than `grain`; 0 chooses one from the number of workers. After a failure some
 * ranges are left out. `error` may be NULL; it receives what lfx_group_error would give.
 */
LFX_API lfx_status lfx_parallel_for(lfx_pool *pool, size_t begin, size_t end, size_t grain,
                                    lfx_range_fn body, void *arg, int *error);

typedef struct lfx_call {
    lfx_callable fn;
    void *arg;
} lfx_call;

/*
 * Java's invokeAll. LFX_OK once every call has ended, however it ended. After `timeout_ns` the rest
 * are cancelled with an interrupt, and the status is LFX_TIMEOUT. None is running when it returns.
 * A call that the waiting worker itself runs is cancelled only if it asks for interrupts.
 *
 * After LFX_INVALID no call was made. Whatever the status, each of `futures[0]` to
 * `futures[count - 1]` is a finished future to release, or NULL if its call was never accepted.
 */
LFX_API lfx_status lfx_invoke_all(lfx_pool *pool, const lfx_call *calls, size_t count,
                                  int64_t timeout_ns, lfx_future **futures);

/*
 * Java's invokeAny: the first call to succeed cancels the others with an interrupt. Gives the
 * futures as lfx_invoke_all does, and returns LFX_OK with that call's index in `*winner`, or
 * LFX_FAILED if every call failed.
 */
LFX_API lfx_status lfx_invoke_any(lfx_pool *pool, const lfx_call *calls, size_t count,
                                  int64_t timeout_ns, lfx_future **futures, size_t *winner);

#ifdef __cplusplus
}
#endif
#endif
