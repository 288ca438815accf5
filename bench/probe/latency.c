/*
 * The method of the CAS benchmark in Nicolas Viennot's core-to-core-latency, so that a measured
 * machine compares with the published ones: each of two pinned threads spins on a compare-and-swap
 * of one flag, one from PING to PONG and the other back. The latency is half the round trip.
 *
 * Every access is relaxed, as there: the flag's value is the whole message.
 */
#include "harness/support.h"
#include "probe/measure.h"
#include "probe/median.h"

#include <stdatomic.h>

/*
 * Each round takes another flag, since on a mesh a line's latency depends on its address. TRIPS
 * outweigh the clock's reading even between SMT siblings, and let 256 CPUs finish in a minute.
 */
enum { FLAGS = 16, TRIPS = 100, FEWEST_ROUNDS = 7, MOST_ROUNDS = 4096 };

enum { PONG, PING, NEXT_FLAG, STOP };

static struct {
    _Alignas(LFX_ISOLATED) _Atomic uint32_t value;
} flags[FLAGS];

/* What the flag held, which is `from` if it was changed. */
static uint32_t swap_if(_Atomic uint32_t *flag, uint32_t from, uint32_t to)
{
    atomic_compare_exchange_strong_explicit(flag, &from, to, memory_order_relaxed,
                                            memory_order_relaxed);
    return from;
}

static void *answer(void *unused)
{
    uint32_t seen = NEXT_FLAG;
    for (size_t round = 0; seen != STOP; round++) {
        _Atomic uint32_t *flag = &flags[round % FLAGS].value;
        do
            seen = swap_if(flag, PING, PONG);
        while (seen <= PING);
        atomic_store_explicit(flag, PONG, memory_order_relaxed);
    }
    return unused;
}

static void send(_Atomic uint32_t *flag, uint32_t message)
{
    while (swap_if(flag, PONG, message) != PONG)
        continue;
}

double measure_latency(int other, int64_t span_ns)
{
    static int64_t times[MOST_ROUNDS];
    pthread_t partner = start_on(other, answer, NULL);
    int64_t end = now_ns() + span_ns;
    size_t rounds = 0;
    for (bool last = false; !last;) {
        _Atomic uint32_t *flag = &flags[rounds % FLAGS].value;
        /* The second returns once the partner has come to this flag. */
        send(flag, PING);
        send(flag, PING);
        int64_t start = now_ns();
        for (int trip = 0; trip < TRIPS; trip++)
            send(flag, PING);
        int64_t finish = now_ns();
        times[rounds++] = finish - start;
        last = rounds == MOST_ROUNDS || (rounds >= FEWEST_ROUNDS && finish >= end);
        send(flag, last ? STOP : NEXT_FLAG);
    }
    pthread_join(partner, NULL);
    return median_ns(times, rounds) / TRIPS / 2;
}
