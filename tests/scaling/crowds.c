/*
 * Usage: crowds [QUEUE]...
 *
 * What does a task cost in a pool with a crowd of idle or departed threads? Each figure is the
 * median ratio of short runs, which alternate with runs on a twin that has no crowd. The submitter
 * is on the first CPU, and every worker on the last. First comes a thread with a crowd of pools.
 */
#include "support.h"

#include <malloc.h>
#include <sched.h>
#include <time.h>

enum { WORKERS = 2, PAIRS = 21, STREAM = 500, FEW_POOLS = 10, MOST_POOLS = 1000 };
#define RUN_NS (4 * MILLISECOND)
static const int crowds[] = {1000, 10000};

static cpu_set_t all_cpus, first_cpu;
static char last_cpu[16];
static atomic_bool done;

static void nothing(void *unused)
{
    (void)unused;
}

static void signal_done(void *unused)
{
    (void)unused;
    atomic_store(&done, true);
}

/* Submits `tasks` at a time, and waits for the last of them. */
static double ns_per_task(lfx_pool *pool, int tasks)
{
    int64_t began = lfx_now_ns(), count = 0;
    for (; lfx_now_ns() - began < RUN_NS; count += tasks) {
        for (int i = 1; i < tasks; i++)
            execute(pool, nothing, NULL);
        atomic_store(&done, false);
        execute(pool, signal_done, NULL);
        while (!atomic_load(&done))
            continue;
    }
    return (double)(lfx_now_ns() - began) / (double)count;
}

/* A crowd can take a long time to fall asleep. */
static void await_quiet(void)
{
    for (clock_t before = -CLOCKS_PER_SEC; clock() - before > CLOCKS_PER_SEC / 1000;) {
        before = clock();
        lfx_sleep(100 * MILLISECOND);
    }
}

static void print_ratios(lfx_pool *crowded, lfx_pool *twin)
{
    await_quiet();
    sched_setaffinity(0, sizeof first_cpu, &first_cpu);
    static const int tasks[] = {STREAM, 1};
    for (size_t kind = 0; kind < LENGTH(tasks); kind++) {
        double ratios[PAIRS];
        for (int pair = 0; pair < PAIRS; pair++) {
            bool twin_first = pair % 2;
            double first = ns_per_task(twin_first ? twin : crowded, tasks[kind]);
            double second = ns_per_task(twin_first ? crowded : twin, tasks[kind]);
            ratios[pair] = twin_first ? second / first : first / second;
        }
        printf(" %6.2f", median(ratios, PAIRS));
    }
    sched_setaffinity(0, sizeof all_cpus, &all_cpus);
}

static lfx_pool *start_pinned(const lfx_queue *queue, int workers)
{
    lfx_pool_config config = blocking_config(queue, workers, LFX_UNBOUNDED);
    config.pin = last_cpu;
    return start_pool(&config);
}

static pthread_barrier_t arrived, dismissed;
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER; /* or `ck` would collapse */

static void *submit_once(void *pool)
{
    pthread_mutex_lock(&one_at_a_time);
    execute(pool, nothing, NULL);
    pthread_mutex_unlock(&one_at_a_time);
    pthread_barrier_wait(&arrived);
    pthread_barrier_wait(&dismissed);
    return NULL;
}

static void measure_submitters(const lfx_queue *queue, int crowd)
{
    lfx_pool *twin = start_pinned(queue, WORKERS), *pool = start_pinned(queue, WORKERS);
    (void)ns_per_task(twin, STREAM);
    (void)ns_per_task(pool, STREAM);
    pthread_t *threads = calloc((size_t)crowd, sizeof *threads);
    if (!threads)
        errx(1, "out of memory");
    double bytes = (double)mallinfo2().uordblks;
    pthread_barrier_init(&arrived, NULL, (unsigned)crowd + 1);
    pthread_barrier_init(&dismissed, NULL, (unsigned)crowd + 1);
    for (int i = 0; i < crowd; i++)
        threads[i] = start_thread(submit_once, pool);
    pthread_barrier_wait(&arrived);
    print_ratios(pool, twin);
    pthread_barrier_wait(&dismissed);
    for (int i = 0; i < crowd; i++)
        pthread_join(threads[i], NULL);
    print_ratios(pool, twin);
    printf(" %8.0f", ((double)mallinfo2().uordblks - bytes) / 1024);
    pthread_barrier_destroy(&arrived);
    pthread_barrier_destroy(&dismissed);
    free(threads);
    lfx_pool_destroy(pool);
    lfx_pool_destroy(twin);
}

static void measure_workers(const lfx_queue *queue, int crowd)
{
    lfx_pool *twin = start_pinned(queue, WORKERS), *pool = start_pinned(queue, crowd);
    print_ratios(pool, twin);
    lfx_pool_destroy(pool);
    lfx_pool_destroy(twin);
}

/* Finds the thread's record for each pool in turn, as a submission does, and submits nothing. */
static double ns_per_lookup(lfx_pool **pools, int count)
{
    int64_t began = lfx_now_ns(), lookups = 0;
    for (; lfx_now_ns() - began < RUN_NS; lookups += MOST_POOLS)
        for (int i = 0; i < MOST_POOLS; i++)
            lfx_execute_bulk(pools[i % count], NULL, 0, NULL);
    return (double)(lfx_now_ns() - began) / (double)lookups;
}

static void measure_pools(int count)
{
    static lfx_pool *pools[MOST_POOLS];
    lfx_pool_config config = blocking_config(lfx_queue_find("default"), 1, LFX_UNBOUNDED);
    config.core_workers = 0;
    for (int i = 0; i < count; i++)
        pools[i] = start_pool(&config);
    double times[PAIRS];
    for (int run = 0; run < PAIRS; run++)
        times[run] = ns_per_lookup(pools, count);
    printf("%5d pools in turn: %.0f ns to find one's record\n", count, median(times, PAIRS));
    for (int i = 0; i < count; i++)
        lfx_pool_destroy(pools[i]);
}

static void choose_cpus(void)
{
    sched_getaffinity(0, sizeof all_cpus, &all_cpus);
    if (CPU_COUNT(&all_cpus) < 2)
        errx(1, "this needs two CPUs");
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &all_cpus))
            continue;
        if (CPU_COUNT(&first_cpu) == 0)
            CPU_SET(cpu, &first_cpu);
        (void)snprintf(last_cpu, sizeof last_cpu, "%d", cpu);
    }
}

int main(int argc, char **argv)
{
    choose_cpus();
    for (int count = FEW_POOLS; count <= MOST_POOLS; count *= 10)
        measure_pools(count);
    printf("\n%19s %13s %22s %13s\n", "", "idle", "departed", "idle workers");
    printf("%-13s %5s %6s %6s %6s %6s %8s %6s %6s\n", "queue", "crowd", "stream", "trip", "stream",
           "trip", "KiB left", "stream", "trip");
    const lfx_queue *queue;
    for (size_t index = 0; (queue = lfx_queue_at(index)); index++) {
        for (size_t size = 0; is_chosen(queue, argc, argv) && size < LENGTH(crowds); size++) {
            printf("%-13s %5d", queue->name, crowds[size]);
            measure_submitters(queue, crowds[size]);
            measure_workers(queue, crowds[size]);
            printf("\n");
            (void)fflush(stdout);
        }
    }
    return 0;
}
