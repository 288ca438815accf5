/*
 * Usage: blocked [QUEUE]...
 *
 * 64 submitters flood one worker under LFX_BLOCK. How evenly do they get in? Runs under `adaptive`
 * and `park` alternate, and each figure is the worst of its runs, except that the rate is a median.
 */
#include "support.h"

#include <stdalign.h>

enum { SUBMITTERS = 64, CAPACITY = 1023, TASK_NS = 1000, RUNS = 3 };
#define WINDOW_NS (2 * SECOND)

typedef struct submitter {
    alignas(128) int64_t accepted, longest_ns;
    pthread_t thread;
} submitter;

static lfx_pool *pool;
static pthread_barrier_t start;
static int64_t window_ends;

static void work(void *unused)
{
    (void)unused;
    for (int64_t end = lfx_now_ns() + TASK_NS; lfx_now_ns() < end;)
        continue;
}

static void *flood(void *arg)
{
    submitter *self = arg;
    pthread_barrier_wait(&start);
    for (int64_t began = lfx_now_ns(), ended; began < window_ends; began = ended) {
        execute(pool, work, NULL);
        ended = lfx_now_ns();
        self->accepted++;
        if (ended - began > self->longest_ns)
            self->longest_ns = ended - began;
    }
    return NULL;
}

typedef struct outcome {
    double least_share, longest_ms, rates[RUNS];
} outcome;

static void run(const lfx_queue *queue, lfx_wait wait, outcome *worst, int number)
{
    lfx_pool_config config = blocking_config(queue, 1, CAPACITY);
    config.wait = wait;
    pool = start_pool(&config);
    submitter submitters[SUBMITTERS] = {0};
    pthread_barrier_init(&start, NULL, SUBMITTERS + 1);
    for (int i = 0; i < SUBMITTERS; i++)
        submitters[i].thread = start_thread(flood, &submitters[i]);
    int64_t began = lfx_now_ns(), total = 0;
    window_ends = began + WINDOW_NS;
    pthread_barrier_wait(&start);
    for (int i = 0; i < SUBMITTERS; i++) {
        pthread_join(submitters[i].thread, NULL);
        total += submitters[i].accepted;
    }
    worst->rates[number] = 1e3 * (double)total / (double)(lfx_now_ns() - began);
    for (int i = 0; i < SUBMITTERS; i++) {
        double share = (double)(submitters[i].accepted * SUBMITTERS) / (double)total;
        double longest_ms = (double)submitters[i].longest_ns / 1e6;
        worst->least_share = share < worst->least_share ? share : worst->least_share;
        worst->longest_ms = longest_ms > worst->longest_ms ? longest_ms : worst->longest_ms;
    }
    pthread_barrier_destroy(&start);
    lfx_pool_destroy(pool);
}

int main(int argc, char **argv)
{
    static const lfx_wait waits[] = {LFX_WAIT_ADAPTIVE, LFX_WAIT_PARK};
    printf("%-13s %-9s %12s %10s %10s\n", "queue", "wait", "least/mean", "longest ms", "M tasks/s");
    const lfx_queue *queue;
    for (size_t index = 0; (queue = lfx_queue_at(index)); index++) {
        if (!is_chosen(queue, argc, argv) || nearest_capacity(queue, CAPACITY) == LFX_UNBOUNDED)
            continue;
        outcome worst[LENGTH(waits)] = {{.least_share = 1}, {.least_share = 1}};
        for (int number = 0; number < RUNS; number++)
            for (size_t i = 0; i < LENGTH(waits); i++)
                run(queue, waits[i], &worst[i], number);
        for (size_t i = 0; i < LENGTH(waits); i++)
            printf("%-13s %-9s %12.2f %10.0f %10.3f\n", queue->name, i ? "park" : "adaptive",
                   worst[i].least_share, worst[i].longest_ms, median(worst[i].rates, RUNS));
        (void)fflush(stdout);
    }
    return 0;
}
