/*
 * Ways through a queue that its usual options make too rare to test. A queue is known to have one
 * by a counter's name, and that counter then shows whether a case reached it.
 */
#include "check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const rare_way rare_ways[WAYS] = {
    [WAY_LEASES] = {"leases",
                    "leases",
                    {"lease_calls=1", "lease_call_ns=1000000000", "backoff_ns=0"}},
    [WAY_TICKETS] = {"tickets", "spoiled_slots", {"lease=off", "backoff_ns=0", "patience=0"}},
};

/* Its index, or -1. */
static int find_counter(const lfx_queue *queue, way which)
{
    for (int index = 0; queue->counters && queue->counters[index].name; index++)
        if (strcmp(queue->counters[index].name, rare_ways[which].counter) == 0)
            return index;
    return -1;
}

/* A channel refuses an option that the queue lacks, and one that the user has given already. */
static void add_if_taken(lfx_channel_config config, char *options, const char *setting)
{
    char longer[OPTIONS_SIZE];
    if (snprintf(longer, sizeof longer, "%s,%s", options, setting) >= OPTIONS_SIZE)
        return;
    config.struct_size = sizeof config;
    config.options = longer;
    lfx_channel *channel;
    if (lfx_channel_open(&config, &channel, NULL) != LFX_OK)
        return;
    lfx_channel_destroy(channel);
    memcpy(options, longer, sizeof longer);
}

void find_rare_ways(const lfx_queue *queue, lfx_channel_config config, declaration *found)
{
    for (way which = WAY_USUAL + 1; which < WAYS; which++) {
        found->has_way[which] = find_counter(queue, which) >= 0;
        if (!found->has_way[which])
            continue;
        char *options = found->way_options[which];
        (void)snprintf(options, OPTIONS_SIZE, "%s", config.options ? config.options : "");
        for (size_t index = 0; index < COUNT(rare_ways[which].settings); index++)
            add_if_taken(config, options, rare_ways[which].settings[index]);
    }
}

uint64_t count_rare_way(const lfx_channel *channel, way which)
{
    uint64_t totals[LFX_MAX_QUEUE_COUNTERS];
    lfx_channel_read_counters(channel, totals);
    return totals[find_counter(lfx_channel_queue(channel), which)];
}

void judge_rare_way(check_case *passed)
{
    outcome *out = &passed->outcome;
    if (out->counts.provoked == 0)
        out->verdict = VERDICT_NOT_TESTED;
    size_t used = out->counts.provoked ? strlen(out->detail) : 0;
    (void)snprintf(out->detail + used, sizeof out->detail - used,
                   "%sthe queue counted %" PRIu64 " %s", used ? "; " : "", out->counts.provoked,
                   rare_ways[passed->way].counter);
}
