/* JBoss Threads' EnhancedQueueExecutor, which JbossPool.java creates. */
#include <lfx/bench.h>

enum { SPINS, YIELDS, FULL_YIELDS, FULL_SLEEP_NS };

#if HAVE_LIBRARY
#include "bridge.h"
#include "java_config.h"

static lfx_status create(const lfx_executor_setup *setup, void **pool)
{
    lfx_status status = jvm_start(setup->message);
    if (status != LFX_OK)
        return status;
    JNIEnv *env = jvm_env();
    jstring built_version = env ? (*env)->NewStringUTF(env, JBOSS_VERSION) : NULL;
    if (!built_version)
        return LFX_NO_MEMORY;
    const int64_t *options = setup->options;
    return bridge_create(setup->message, pool, "JbossPool", "(Ljava/lang/String;IIZIIIJ)V",
                         built_version, setup->workers, bridge_capacity(setup), setup->reject,
                         (jint)options[SPINS], (jint)options[YIELDS], (jint)options[FULL_YIELDS],
                         (jlong)options[FULL_SLEEP_NS]);
}

static const char *version(void)
{
    return JBOSS_VERSION;
}
#endif

/* docs/peers.md has the measurements behind these defaults. */
static const lfx_queue_option options[] = {
    [SPINS] = {"spins", "Its `park-spins`: how often an idle worker looks before it parks", 4096, 0,
               INT32_MAX, NULL},
    [YIELDS] = {"yields", "Its `park-yields`: it yields between that many of the last looks", 64, 0,
                INT32_MAX, NULL},
    [FULL_YIELDS] = {"full_yields", "Retries after a yield, when the queue is full", 128, 0,
                     INT32_MAX, NULL},
    [FULL_SLEEP_NS] = {"full_sleep_ns", "The sleep before each later retry", 20000, 1, INT32_MAX,
                       NULL},
    {0},
};

const lfx_executor jboss_executor = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_executor),
    .name = "jboss",
    .summary = "JBoss Threads' EnhancedQueueExecutor",
    .method = "A fixed, prestarted pool with no statistics and no MBean. Unbounded, it has "
              "`unlimited-queue`, which spares a shared counter. Idle workers spin and yield for "
              "longer than its default, with which they park between round trips. It cannot wait "
              "for room, so a submitter retries, at a cost in CPU.",
    .order = LFX_ORDER_FIFO,
    /*
     * It takes no lock. But a submitter unlinks an idle worker before it hands over its task, and
     * if it stops in between, that worker sleeps through everyone else's tasks.
     */
    .progress = LFX_BLOCKING,
    .flags = LFX_EXECUTOR_HOSTED | LFX_EXECUTOR_HOSTED_SLICES | LFX_EXECUTOR_BOUNDED |
             LFX_EXECUTOR_UNBOUNDED,
    .options = options,
    .package = "libjboss-threads-java",
#if HAVE_LIBRARY
    .create = create,
    .library = "jboss-threads",
    .library_version = version,
    BRIDGE_CALLS,
#endif
};
