#include "harness/standard.h"
#include "harness/trial.h"

#include <lfx/catalog.h>

static bool has_lfx_pool(const struct trial *trial)
{
    return trial->cell->queue && trial->cell->executor;
}

static lfx_counters read_counters(const struct trial *trial)
{
    lfx_counters counters = {0};
    if (has_lfx_pool(trial))
        lfx_pool_read_counters(trial->pool, &counters);
    else if (trial->shared.channel)
        lfx_channel_read_counters(trial->shared.channel, counters.queue);
    return counters;
}

void events_open(struct trial *trial)
{
    trial->events.opening = read_counters(trial);
}

void events_pause(struct trial *trial)
{
    lfx_counters last = read_counters(trial), *sum = &trial->events.sum;
    const lfx_counters *first = &trial->events.opening;
    sum->parks += last.parks - first->parks;
    sum->wakeups += last.wakeups - first->wakeups;
    for (size_t i = 0; i < LFX_MAX_QUEUE_COUNTERS; i++)
        sum->queue[i] += last.queue[i] - first->queue[i];
}

static void report_queue(struct trial *trial)
{
    lfx_queue queue;
    lfx_queue_read(trial->cell->queue, &queue, sizeof queue);
    /* The virtual machine leaves the built-in queues' counting out. */
    if (!queue.counters || trial->cell->request->technique.window_ns)
        return;
    double tasks = (double)trial->shared.progressed;
    json_t *counted = json_object();
    for (size_t i = 0; queue.counters[i].name; i++) {
        uint64_t total = trial->events.sum.queue[i];
        json_object_set_new(counted, queue.counters[i].name,
                            json_pack("{sI so?}", "total", (json_int_t)total, "per_task",
                                      tasks > 0 ? json_real((double)total / tasks) : NULL));
    }
    json_object_set_new(trial->outcome->details, "queue_counters", counted);
}

void events_report(struct trial *trial)
{
    static const char *const metrics[] = {EVENT_METRICS};
    const uint64_t totals[] = {trial->events.sum.parks, trial->events.sum.wakeups};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        if (has_lfx_pool(trial))
            outcome_ratio(trial->outcome, metrics[i], (double)totals[i],
                          (double)trial->shared.completed, NOTHING_FINISHED);
        else
            outcome_absent(trial->outcome, metrics[i],
                           "only lfx's pool counts these; see context_switches");
    if (trial->cell->queue)
        report_queue(trial);
}
