#include "bridge.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum method {
    DESTROY,
    BIND,
    SUBMIT,
    SUBMIT_RUN,
    ROUND_TRIPS,
    START_CHAIN,
    PUMP,
    COMPILE_MS,
    RUN_PROGRAM,
};

static jclass harness;
static struct {
    const char *name, *signature;
    jmethodID id;
} methods[] = {
    [DESTROY] = {"destroy", "()V", NULL},
    [BIND] = {"bind", "(Ljava/nio/ByteBuffer;IJZZJ)V", NULL},
    [SUBMIT] = {"submit", "(JJ)Z", NULL},
    [SUBMIT_RUN] = {"submitRun", "(JJ)V", NULL},
    [ROUND_TRIPS] = {"roundTrips", "(JJLjava/nio/ByteBuffer;)V", NULL},
    [START_CHAIN] = {"startChain", "(JJ)V", NULL},
    [PUMP] = {"pump", "(JJJ)V", NULL},
    [COMPILE_MS] = {"compileMs", "()J", NULL},
    [RUN_PROGRAM] = {"runProgram", "(IIIZ)J", NULL},
};

/* Harness.java keeps its pool in static fields, so there is one at a time. */
static struct pool {
    lfx_trial *trial;
    _Alignas(LFX_ISOLATED) _Atomic int64_t priming_backlog; /* seq_cst, and never timed */
} the_pool;

static void native_call(JNIEnv *env, jclass class, jlong function, jlong id)
{
    (void)env, (void)class;
    ((lfx_fn)function)((void *)id);
}

static jlong native_next_arrival(JNIEnv *env, jclass class, jlong function, jlong context,
                                 jboolean accepted)
{
    (void)env, (void)class;
    return (jlong)((lfx_arrivals)function)((void *)context, accepted);
}

static void native_perform_work(JNIEnv *env, jclass class, jlong id)
{
    (void)env, (void)class;
    lfx_trial_work(the_pool.trial, (uint64_t)id);
}

static jobject native_checksums(JNIEnv *env, jclass class)
{
    (void)class;
    if (!lfx_trial_task_begin(lfx_id(0, 1)))
        return NULL;
    return (*env)->NewDirectByteBuffer(
        env, lfx_this_thread.ran, (jlong)lfx_this_thread.sources * (jlong)sizeof(lfx_checksum));
}

static _Thread_local char thrown[sizeof(lfx_message)] = "a thread could not attach to the JVM";

static void note_exception(JNIEnv *env, jthrowable exception)
{
    jclass class = (*env)->GetObjectClass(env, exception);
    jmethodID describe = (*env)->GetMethodID(env, class, "toString", "()Ljava/lang/String;");
    jstring words = describe ? (*env)->CallObjectMethod(env, exception, describe) : NULL;
    (*env)->ExceptionClear(env); /* describing it may itself run out of memory */
    const char *text = words ? (*env)->GetStringUTFChars(env, words, NULL) : NULL;
    snprintf(thrown, sizeof thrown, "Java threw %s", text ? text : "an exception");
    if (text)
        (*env)->ReleaseStringUTFChars(env, words, text);
}

/* Prints the exception, if there was one, and leaves it in `thrown`. */
static bool went_well(JNIEnv *env)
{
    if (!(*env)->ExceptionCheck(env))
        return true;
    jthrowable exception = (*env)->ExceptionOccurred(env);
    (*env)->ExceptionDescribe(env);
    note_exception(env, exception);
    return false;
}

static bool load_harness(JNIEnv *env)
{
    static const JNINativeMethod natives[] = {
        {"call", "(JJ)V", (void *)native_call},
        {"nextArrival", "(JJZ)J", (void *)native_next_arrival},
        {"performWork", "(J)V", (void *)native_perform_work},
        {"checksums", "()Ljava/nio/ByteBuffer;", (void *)native_checksums},
    };
    jclass class = (*env)->FindClass(env, "Harness");
    if (class)
        (*env)->RegisterNatives(env, class, natives, LENGTH(natives));
    for (size_t i = 0; i < LENGTH(methods) && !(*env)->ExceptionCheck(env); i++)
        methods[i].id =
            (*env)->GetStaticMethodID(env, class, methods[i].name, methods[i].signature);
    if (went_well(env))
        harness = (*env)->NewGlobalRef(env, class);
    return harness != NULL;
}

static bool invoke(int method, ...)
{
    JNIEnv *env = jvm_env();
    if (!env)
        return false;
    va_list arguments;
    va_start(arguments, method);
    (*env)->CallStaticVoidMethodV(env, harness, methods[method].id, arguments);
    va_end(arguments);
    return went_well(env);
}

int64_t bridge_compile_ms(void)
{
    JNIEnv *env = jvm_env();
    jlong total = (*env)->CallStaticLongMethod(env, harness, methods[COMPILE_MS].id);
    return went_well(env) ? total : 0;
}

static bool call_create(JNIEnv *env, const char *class_name, const char *signature,
                        va_list arguments)
{
    jclass class = (*env)->FindClass(env, class_name);
    jmethodID create = class ? (*env)->GetStaticMethodID(env, class, "create", signature) : NULL;
    if (create)
        (*env)->CallStaticVoidMethodV(env, class, create, arguments);
    return went_well(env);
}

lfx_status bridge_create(lfx_message *error, void **pool, const char *class_name,
                         const char *signature, ...)
{
    lfx_status status = jvm_start(error);
    if (status != LFX_OK)
        return status;
    JNIEnv *env = jvm_env();
    va_list arguments;
    va_start(arguments, signature);
    bool created =
        env && (harness || load_harness(env)) && call_create(env, class_name, signature, arguments);
    va_end(arguments);
    if (!created)
        return lfx_bench_explain(error, LFX_FAILED, "%s", thrown);
    bridge_compile_ms(); /* loads its classes now, and not as the window opens */
    the_pool = (struct pool){0};
    *pool = &the_pool;
    return LFX_OK;
}

void bridge_destroy(void *pool)
{
    (void)pool;
    if (!invoke(DESTROY) && the_pool.trial)
        lfx_trial_fail(the_pool.trial, "%s", thrown);
}

lfx_status bridge_submit(void *handle, lfx_fn fn, void *arg)
{
    (void)handle;
    JNIEnv *env = jvm_env();
    if (!env)
        return LFX_NO_THREAD;
    bool accepted =
        (*env)->CallStaticBooleanMethod(env, harness, methods[SUBMIT].id, (jlong)fn, (jlong)arg);
    if (went_well(env))
        return accepted ? LFX_OK : LFX_REJECTED;
    if (the_pool.trial)
        lfx_trial_fail(the_pool.trial, "%s", thrown);
    return LFX_FAILED;
}

lfx_status bridge_begin(void *pool, lfx_trial *trial)
{
    (void)pool;
    the_pool.trial = trial;
    JNIEnv *env = jvm_env();
    jobject phase = (*env)->NewDirectByteBuffer(env, &trial->phase, sizeof trial->phase);
    if (!went_well(env) ||
        !invoke(BIND, phase, (jint)trial->sources, (jlong)trial->key, !trial->has_work,
                trial->work_is_uniform, (jlong)trial->work_steps))
        lfx_trial_fail(trial, "%s", thrown);
    (*env)->DeleteLocalRef(env, phase);
    return LFX_OK;
}

uint64_t bridge_submit_run(lfx_trial_thread *self, uint64_t first, uint64_t end)
{
    if (!invoke(SUBMIT_RUN, (jlong)first, (jlong)((end - first) / LFX_NEXT_ID)))
        lfx_trial_fail(self->trial, "%s", thrown);
    return end;
}

static bool make_round_trips(lfx_trial_thread *self, int64_t *latencies, size_t count)
{
    JNIEnv *env = jvm_env();
    if (!env)
        return false;
    jobject buffer =
        (*env)->NewDirectByteBuffer(env, latencies, (jlong)count * (jlong)sizeof *latencies);
    bool well =
        went_well(env) && invoke(ROUND_TRIPS, (jlong)lfx_id(self->index, self->submitted + 1),
                                 (jlong)lfx_trial_yield_after_ns(self->trial), buffer);
    (*env)->DeleteLocalRef(env, buffer);
    self->submitted += count;
    return well;
}

void bridge_round_trips(lfx_trial_thread *self, int64_t gap_ns, lfx_histogram *histogram)
{
    /* About a millisecond of work at most, so that the edges of the window stay sharp. */
    int64_t latencies[64];
    size_t count = gap_ns ? 1 : LENGTH(latencies);
    while (count > 1 && (int64_t)count * self->trial->longest_task_ns > 1000000)
        count /= 2;
    for (;;) {
        if (gap_ns)
            lfx_bench_sleep(gap_ns);
        lfx_phase phase = lfx_trial_trip_phase(self);
        if (phase == LFX_PHASE_STOPPING)
            return;
        int64_t start_ns = lfx_now_ns();
        if (!make_round_trips(self, latencies, count)) {
            lfx_trial_fail(self->trial, "%s", thrown);
            return;
        }
        for (size_t i = 0; phase == LFX_PHASE_MEASURING && i < count; start_ns += latencies[i++])
            if (lfx_trial_trip_counts(self->trial, start_ns))
                lfx_histogram_add(histogram, latencies[i]);
    }
}

lfx_status bridge_start_chain(lfx_trial_thread *self, uint64_t first, lfx_fn on_end)
{
    if (!invoke(START_CHAIN, (jlong)first, (jlong)on_end))
        lfx_trial_fail(self->trial, "%s", thrown);
    return LFX_OK;
}

static void priming_task(void *unused)
{
    (void)unused;
    the_pool.priming_backlog--;
}

/* Runs of tasks at full speed, each ending when enough are waiting or one is refused. */
static uint64_t next_priming_task(void *context, bool accepted)
{
    int *left = context;
    if (!accepted)
        the_pool.priming_backlog--;
    if (!accepted || --*left < 0 || the_pool.priming_backlog > 1000)
        return 0;
    the_pool.priming_backlog++;
    return 1;
}

/* A low rate would never make the JIT compiler compile the executor, so it is driven hard first. */
static bool prime(const lfx_trial *trial)
{
    for (int run = 0; lfx_now_ns() < trial->start_ns - JIT_WARMUP_NS / 8; run++) {
        int length = 1 << (run % 8);
        if (!invoke(PUMP, (jlong)next_priming_task, (jlong)&length, (jlong)priming_task))
            return false;
        if (run % 4 == 0)
            lfx_bench_sleep(20000); /* lets the workers park, so that waking is compiled too */
    }
    return true;
}

void bridge_pump(lfx_trial_thread *self, lfx_arrivals next, void *context, lfx_fn task)
{
    if (!prime(self->trial) || !invoke(PUMP, (jlong)next, (jlong)context, (jlong)task))
        lfx_trial_fail(self->trial, "%s", thrown);
}

const char *const bridge_programs[] = {"fib", "nqueens", NULL};

lfx_status bridge_run_program(void *pool, const char *name, int64_t size, int64_t cutoff,
                              bool serial, uint64_t *answer)
{
    (void)pool;
    jint program = 0;
    while (bridge_programs[program] && strcmp(bridge_programs[program], name) != 0)
        program++;
    if (!bridge_programs[program])
        return LFX_INVALID;
    JNIEnv *env = jvm_env();
    if (!env)
        return LFX_NO_THREAD;
    *answer = (uint64_t)(*env)->CallStaticLongMethod(env, harness, methods[RUN_PROGRAM].id, program,
                                                     (jint)size, (jint)cutoff, serial);
    if (went_well(env))
        return LFX_OK;
    lfx_trial_fail(the_pool.trial, "%s", thrown);
    return LFX_FAILED;
}
