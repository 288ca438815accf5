/*
 * OpenMP's tasks, on the runtime of whichever compiler builds this file.
 *
 * Only a member of a team can make a task for it, and producers are not members. So the team has
 * one thread more than there are workers: the relay, which takes what producers leave in an inbox
 * and makes a task of each. The workers wait at the region's closing barrier, and run tasks there.
 *
 * A runtime that holds many tasks runs the next one at once, inside the construct that makes it.
 * `submit` must not, so such a task returns without doing its work, and the relay tries it again.
 */
#include <lfx/bench.h>

enum { OPTION_JOIN };
enum { JOIN_TASKWAIT, JOIN_TASKGROUP };

#if HAVE_LIBRARY
#include <dlfcn.h>
#include <link.h>
#include <omp.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* libomp frees no task while a descendant lives, so a chain starts afresh from the inbox after
 * this many steps. That keeps it under a megabyte, and sends one step in a thousand the slow way.
 */
#ifndef MOST_GENERATIONS
#define MOST_GENERATIONS 1024
#endif

struct items {
    lfx_item *at;
    size_t count, room;
};

struct pool {
    int workers, team_size;
    bool joins_by_taskgroup;
    cpu_set_t relay_cpus;

    _Alignas(LFX_ISOLATED) pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t filled;
    struct items inbox;
    bool closing;
};

/*
 * One thread founds every team, and never ends: libomp keeps a team's threads for the next, and
 * they point into memory that it frees when their founder ends. The harness has one pool at a time.
 */
static struct {
    bool exists;
    struct pool *pool;
    sem_t wanted, started, ended; /* each is posted once for a pool, in this order */
} founder;

/* Of the task that this thread runs: 1 if the relay made it. It stays 0 outside the workers. */
static _Thread_local int generation;
/* Set while this thread makes a task. A task that finds it set is being run at once. */
static _Thread_local bool is_making;

/* False if the runtime would not defer it. */
static bool make_task(lfx_fn fn, void *arg)
{
    int next = generation + 1;
    is_making = true;
#pragma omp task firstprivate(fn, arg, next)
    if (is_making) {
        is_making = false;
    } else {
        generation = next;
        fn(arg);
    }
    bool deferred = is_making;
    is_making = false;
    return deferred;
}

static bool append(struct items *items, const lfx_item *more, size_t count)
{
    if (items->count + count > items->room) {
        size_t room = 2 * (items->count + count);
        lfx_item *grown = realloc(items->at, room * sizeof *grown);
        if (!grown)
            return false;
        items->at = grown;
        items->room = room;
    }
    memcpy(items->at + items->count, more, count * sizeof *more);
    items->count += count;
    return true;
}

static lfx_status submit_bulk(void *handle, const lfx_item *items, size_t count)
{
    struct pool *pool = handle;
    pthread_mutex_lock(&pool->lock);
    bool stored = append(&pool->inbox, items, count);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->filled);
    return stored ? LFX_OK : LFX_NO_MEMORY;
}

static lfx_status submit(void *handle, lfx_fn fn, void *arg)
{
    if (generation > 0 && generation < MOST_GENERATIONS && make_task(fn, arg))
        return LFX_OK;
    return submit_bulk(handle, &(lfx_item){.fn = fn, .arg = arg}, 1);
}

/* Swaps the inbox for the spent batch. False once the pool is closing and the inbox empty. */
static bool take_batch(struct pool *pool, struct items *batch)
{
    struct items spent = {.at = batch->at, .room = batch->room};
    pthread_mutex_lock(&pool->lock);
    while (pool->inbox.count == 0 && !pool->closing)
        pthread_cond_wait(&pool->filled, &pool->lock);
    *batch = pool->inbox;
    pool->inbox = spent;
    pthread_mutex_unlock(&pool->lock);
    return batch->count > 0;
}

static void relay(struct pool *pool)
{
    /* This thread may have been a worker of an earlier pool. */
    generation = 0;
    sched_setaffinity(0, sizeof pool->relay_cpus, &pool->relay_cpus);
    struct items batch = {0};
    while (take_batch(pool, &batch))
        for (size_t i = 0; i < batch.count; i++)
            while (!make_task(batch.at[i].fn, batch.at[i].arg))
                sched_yield();
    free(batch.at);
}

static void run_team(struct pool *pool)
{
    omp_set_dynamic(false);
#pragma omp parallel num_threads(pool->workers + 1)
    if (omp_get_thread_num() == 0) {
        pool->team_size = omp_get_num_threads();
        sem_post(&founder.started);
        /* As a task, or libgomp takes the relay for idle, and makes a system call at every fork. */
#pragma omp task
        relay(pool);
    }
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *found_teams(void *unused)
{
    for (;;) {
        await(&founder.wanted);
        run_team(founder.pool);
        sem_post(&founder.ended);
    }
    return unused;
}

static bool start_founder(void)
{
    pthread_t thread;
    sem_init(&founder.wanted, 0, 0);
    sem_init(&founder.started, 0, 0);
    sem_init(&founder.ended, 0, 0);
    founder.exists = pthread_create(&thread, NULL, found_teams, NULL) == 0;
    return founder.exists;
}

static void destroy(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->filled);
    await(&founder.ended);
    free(pool->inbox.at);
    free(pool);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The variables that steer a runtime, as first seen, but for the number of threads: we set that. */
static const char *runtime_flags(void)
{
    static char *text;
    size_t length;
    FILE *stream = text ? NULL : open_memstream(&text, &length);
    if (!stream)
        return text;
    for (char **each = environ; *each; each++)
        if ((starts_with(*each, "OMP_") && !starts_with(*each, "OMP_NUM_THREADS=")) ||
            starts_with(*each, "GOMP_") || starts_with(*each, "KMP_"))
            fprintf(stream, "%s%s", ftell(stream) ? " " : "", *each);
    fclose(stream);
    return text;
}

/* libomp forks several times as fast when its threads never sleep. It reads the variable at its
 * first call; libgomp has read it by now, and gains nothing. */
static void default_to_active_waiting(void)
{
    runtime_flags(); /* which keeps the user's own settings */
    setenv("OMP_WAIT_POLICY", "active", false);
}

static lfx_status create(const lfx_executor_setup *setup, void **made)
{
    default_to_active_waiting();
    if (omp_get_proc_bind() != omp_proc_bind_false)
        return lfx_bench_explain(setup->message, LFX_INVALID,
                                 "lfx pins the threads itself: unset OMP_PROC_BIND, OMP_PLACES, "
                                 "GOMP_CPU_AFFINITY and KMP_AFFINITY, and use --pin");
    if (!founder.exists && !start_founder())
        return LFX_NO_THREAD;
    struct pool *pool = aligned_alloc(_Alignof(struct pool), sizeof *pool);
    if (!pool)
        return LFX_NO_MEMORY;
    *pool = (struct pool){
        .workers = setup->workers,
        .joins_by_taskgroup = setup->options[OPTION_JOIN] == JOIN_TASKGROUP,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .filled = PTHREAD_COND_INITIALIZER,
    };
    sched_getaffinity(0, sizeof pool->relay_cpus, &pool->relay_cpus);
    founder.pool = pool;
    sem_post(&founder.wanted);
    await(&founder.started);
    int team_size = pool->team_size;
    if (team_size != setup->workers + 1) {
        destroy(pool);
        return lfx_bench_explain(setup->message, LFX_NO_THREAD,
                                 "OpenMP gave %d of %d threads; see OMP_THREAD_LIMIT", team_size,
                                 setup->workers + 1);
    }
    *made = pool;
    return LFX_OK;
}

static inline void fork_children(lfx_child_fn fn, char *first, size_t size, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        char *argument = first + i * size;
#pragma omp task firstprivate(fn, argument)
        fn(argument);
    }
    fn(first);
}

static lfx_status fork_join(void *handle, lfx_child_fn fn, void *arguments, size_t size,
                            size_t count)
{
    const struct pool *pool = handle;
    if (count == 1) {
        fn(arguments);
    } else if (pool->joins_by_taskgroup) {
#pragma omp taskgroup
        fork_children(fn, arguments, size, count);
    } else {
        fork_children(fn, arguments, size, count);
#pragma omp taskwait
    }
    return LFX_OK;
}

/* The GNU build ID of the loaded file at this path, as `readelf -n` shows it. */
struct build_id {
    const char *path;
    char text[41];
};

static int read_build_id(struct dl_phdr_info *file, size_t size, void *argument)
{
    (void)size;
    struct build_id *id = argument;
    if (strcmp(file->dlpi_name, id->path) != 0)
        return 0;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        const ElfW(Nhdr) *note = (const void *)(file->dlpi_addr + segment->p_vaddr);
        if (segment->p_type != PT_NOTE || note->n_type != NT_GNU_BUILD_ID)
            continue;
        const unsigned char *bytes = (const unsigned char *)(note + 1) + sizeof "GNU";
        for (size_t at = 0; at < note->n_descsz && 2 * at + 2 < sizeof id->text; at++)
            snprintf(id->text + 2 * at, 3, "%02x", bytes[at]);
    }
    return 1;
}

#ifdef __clang__
#define TEXT(number) #number
#define DOTTED(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)
#define COMPILER "clang " DOTTED(__clang_major__, __clang_minor__, __clang_patchlevel__)
#else
#define COMPILER "gcc " __VERSION__
#endif

/* Neither runtime tells its version. This names the file that was really loaded, and its build. */
static const char *version(void)
{
    static char text[256];
    Dl_info runtime;
    if (!dladdr((void *)omp_get_num_threads, &runtime))
        return NULL;
    struct build_id id = {runtime.dli_fname, "unknown"};
    dl_iterate_phdr(read_build_id, &id);
    snprintf(text, sizeof text, "%s (build %.12s), " COMPILER, basename(runtime.dli_fname),
             id.text);
    return text;
}

#define WITH_LIBRARY                                                                               \
    .create = create, .destroy = destroy, .submit = submit, .submit_bulk = submit_bulk,            \
    .fork_join = fork_join, .library_version = version, .runtime_flags = runtime_flags
#else
#define WITH_LIBRARY
#endif

static const char *const join_words[] = {"taskwait", "taskgroup", NULL};
static const lfx_queue_option options[] = {
    {"join", "How a task waits for its children", JOIN_TASKWAIT, 0, 1, join_words},
    {0},
};

static const char method[] =
    "Tied tasks, with one child run in place. libomp waits actively unless `OMP_WAIT_POLICY` is "
    "set. Producers cannot make tasks, so one more thread relays theirs, at a cost that the pool "
    "workloads include.";

#define OPENMP_EXECUTOR(peer_name, peer_summary, peer_package)                                     \
    {                                                                                              \
        .version = LFX_BENCH_VERSION, .struct_size = sizeof(lfx_executor), .name = (peer_name),    \
        .summary = (peer_summary), .package = (peer_package), .library = (peer_name),              \
        .method = method, .order = LFX_ORDER_RELAXED, .progress = LFX_BLOCKING,                    \
        .flags = LFX_EXECUTOR_UNBOUNDED, .options = options, WITH_LIBRARY                          \
    }

const lfx_executor openmp_executor = OPENMP_EXECUTOR(
    "openmp", "OpenMP tasks, on the runtime of the build's compiler: libgomp for gcc", "libgomp1");
const lfx_executor openmp_llvm_executor = OPENMP_EXECUTOR(
    "openmp-llvm", "OpenMP tasks, compiled by clang, on LLVM's libomp", "libomp-dev");
