#include "probe/probe.h"

#include "harness/layout.h"
#include "harness/support.h"
#include "probe/median.h"

#include <lfx/placement.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/*
 * These define what a reading means, so results are comparable only while they stay as they are.
 * Each figure is the median of ROUNDS, which an interrupt does not move. A round goes through many
 * lines, since on a mesh a line's latency depends on its address.
 */
enum { ROUNDS = 5, LINES = 16, TRIPS = 128, STEPS = 8192, MOST_CPUS = 64 };

struct post {
    struct {
        _Alignas(LFX_ISOLATED) _Atomic bool pinged;
    } lines[LINES];
    _Alignas(LFX_ISOLATED) struct probe *probe;
    int cpu;
    double step_ns;
    pthread_t thread;
};

/* The first post is the calling thread's. Atomics without an explicit order are seq_cst. */
struct probe {
    size_t count;
    struct post *posts;
    pthread_barrier_t request;
    bool ended; /* published by `request` */
    _Atomic size_t awake, unbound;
};

static double median_round_ns(void (*round)(struct post *), struct post *post)
{
    int64_t times[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        int64_t start = now_ns();
        round(post);
        times[i] = now_ns() - start;
    }
    return median_ns(times, ROUNDS);
}

/* In assembly, and aligned, so that every build of lfx runs the same loop. */
static void add_independently(struct post *unused)
{
    (void)unused;
    uint64_t left = STEPS, a = 1, b = 2, c = 3, d = 4, addend = 5;
#if defined(__x86_64__)
#define FOUR_ADDITIONS "add %5, %1; add %5, %2; add %5, %3; add %5, %4\n"
#define AGAIN "dec %0; jnz 1b"
#else
#define FOUR_ADDITIONS "add %1, %1, %5; add %2, %2, %5; add %3, %3, %5; add %4, %4, %5\n"
#define AGAIN "subs %0, %0, 1; b.ne 1b"
#endif
    __asm__ volatile(".p2align 6\n1:\n" FOUR_ADDITIONS FOUR_ADDITIONS AGAIN
                     : "+&r"(left), "+&r"(a), "+&r"(b), "+&r"(c), "+&r"(d)
                     : "r"(addend)
                     : "cc");
}

static _Atomic bool *line_of(struct post *post, int trip)
{
    return &post->lines[trip * LINES / TRIPS].pinged;
}

/* Acquire pairs with the release in answer_pings, and so publishes the post's `step_ns`. */
static void send_pings(struct post *post)
{
    for (int trip = 0; trip < TRIPS; trip++) {
        _Atomic bool *pinged = line_of(post, trip);
        atomic_store_explicit(pinged, true, memory_order_relaxed);
        while (atomic_load_explicit(pinged, memory_order_acquire))
            continue;
    }
}

static void answer_pings(struct post *post)
{
    for (int trip = 0; trip < TRIPS; trip++) {
        _Atomic bool *pinged = line_of(post, trip);
        /* Relaxed: a ping carries no data. */
        while (!atomic_load_explicit(pinged, memory_order_relaxed))
            continue;
        atomic_store_explicit(pinged, false, memory_order_release);
    }
}

/* All at once, so that CPUs which share a core slow each other as they do in a trial. */
static void time_steps(struct post *self)
{
    struct probe *probe = self->probe;
    size_t everyone = (probe->awake++ / probe->count + 1) * probe->count;
    while (probe->awake < everyone)
        continue;
    self->step_ns = median_round_ns(add_independently, self) / STEPS;
}

static void take_post(struct post *self)
{
    if (!bind_to_cpu(0, self->cpu))
        self->probe->unbound++;
    pthread_barrier_wait(&self->probe->request);
}

static void *follow(void *argument)
{
    struct post *self = argument;
    take_post(self);
    for (;;) {
        pthread_barrier_wait(&self->probe->request);
        if (self->probe->ended)
            return NULL;
        time_steps(self);
        for (int round = 0; round < ROUNDS; round++)
            answer_pings(self);
    }
}

static json_t *take_reading(struct probe *probe)
{
    pthread_barrier_wait(&probe->request);
    time_steps(probe->posts);
    double line_ns = 0;
    for (size_t i = 1; i < probe->count; i++)
        line_ns += median_round_ns(send_pings, &probe->posts[i]) / TRIPS;
    json_t *steps = json_array();
    for (size_t i = 0; i < probe->count; i++)
        json_array_append_new(steps, json_real(probe->posts[i].step_ns));
    json_t *line = probe->count > 1 ? json_real(line_ns / (double)(probe->count - 1)) : NULL;
    return json_pack("{so? so}", "line_ns", line, "step_ns", steps);
}

static bool read_cpus(const char *text, int *cpus, size_t *count, lfx_message *error)
{
    if (lfx_placement_order(text, cpus, MOST_CPUS, count, error) != LFX_OK)
        return false;
    if (*count < 1 || *count > MOST_CPUS)
        return complain(error, "the probe takes from 1 to %d CPUs", MOST_CPUS);
    for (size_t i = 0; i < *count; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (cpus[earlier] == cpus[i])
                return complain(error, "the probe was given CPU %d twice", cpus[i]);
    return true;
}

bool probe_serve(const char *cpus, FILE *requests, struct output *answers, lfx_message *error)
{
    static struct probe probe; /* outlives the threads that a failed start leaves waiting */
    int numbers[MOST_CPUS];
    if (!read_cpus(cpus, numbers, &probe.count, error))
        return false;
    probe.posts = allocate(probe.count, sizeof *probe.posts);
    pthread_barrier_init(&probe.request, NULL, (unsigned)probe.count);
    for (size_t i = 0; i < probe.count; i++) {
        struct post *post = &probe.posts[i];
        post->probe = &probe;
        post->cpu = numbers[i];
        int failure = i > 0 ? pthread_create(&post->thread, NULL, follow, post) : 0;
        if (failure)
            return complain(error, "the probe cannot start a thread: %s", strerror(failure));
    }
    take_post(probe.posts);

    while (!probe.unbound && !answers->failed && fgetc(requests) != EOF)
        output_json(answers, take_reading(&probe), JSON_COMPACT | JSON_REAL_PRECISION(3));

    probe.ended = true;
    pthread_barrier_wait(&probe.request);
    for (size_t i = 1; i < probe.count; i++)
        pthread_join(probe.posts[i].thread, NULL);
    pthread_barrier_destroy(&probe.request);
    free(probe.posts);
    return !probe.unbound || complain(error, "the probe could not be bound to the CPUs %s", cpus);
}
