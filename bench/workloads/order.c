/*
 * What a relaxed queue gains in speed and gives up in order. The window times the loop with nothing
 * logged. Then the same threads run it again with every call logged (order_log.c), and the log is
 * replayed (order_replay.c). docs/order.md defines the figures.
 */
#include "order_log.h"
#include "order_replay.h"
#include "order_run.h"

/* About what logging and replaying an item take, for the estimate of a trial's length. */
enum { NS_PER_LOGGED_ITEM = 600 };

enum { MOST_PREFILL = 1 << 24, MOST_LOG_POLLS = 100000000 };
_Static_assert(MOST_PREFILL + MOST_LOG_POLLS <= MAX_LOGGED_ITEMS, "the log must fit its replay");

struct order {
    struct runner *runners;
    struct order_log *log;
};

static lfx_status prepare(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
    (void)message;
    plan->offerers = plan->pollers = plan->threads;
    plan->prefill = (size_t)lfx_param_int(params, "prefill");
    plan->longest_pause_ns =
        NS_PER_LOGGED_ITEM * (lfx_param_int(params, "log_polls") + (int64_t)plan->prefill);
    return LFX_OK;
}

static void setup(lfx_trial *trial)
{
    struct order *order = lfx_trial_allocate(trial, 1, sizeof *order);
    order->runners = lfx_trial_allocate(trial, trial->producers, sizeof *order->runners);
    order->log = order_log_create(trial);
    trial->state = order;
}

static void arrive(lfx_trial_thread *self)
{
    struct order *order = self->trial->state;
    struct runner *runner = &order->runners[self->index];
    order_log_arrive(self, order->log);
    if (!runner_attach(self, runner, self->trial->channel))
        return;
    uint64_t prefill = (uint64_t)lfx_param_int(self->trial->params, "prefill");
    for (uint64_t number = self->index + 1; number <= prefill; number += self->trial->producers) {
        uint64_t key = next_key(&runner->keys, number);
        if (!runner_prefill(self, runner, key, key))
            return;
    }
}

/*
 * In the timed run an item's word is its key, so that no table has to be shared. Monotonic keys
 * outgrow a word, and the bits that it lacks are those that bring it nearest to a recent key.
 */
static uint64_t key_in(const void *word, uint64_t recent_key)
{
    const uint64_t half = LFX_MAX_WORD_NUMBER / 2 + 1;
    return recent_key + ((lfx_word_number(word) - recent_key + half) & LFX_MAX_WORD_NUMBER) - half;
}

static bool timed_run_is_over(const lfx_trial *trial, const int *summons)
{
    return __atomic_load_n(summons, __ATOMIC_RELAXED) || lfx_trial_stopping(trial);
}

static void timed_run(lfx_trial_thread *self, struct runner *runner, const int *summons)
{
    uint64_t key = 1, work = lfx_id(self->index, 0);
    lfx_item item = {order_item_function, lfx_word(key)}; /* a stand-in leaves it as it is */
    while (!timed_run_is_over(self->trial, summons)) {
        if (!lfx_port_poll(&runner->port, &item))
            continue;
        lfx_checksum_add(&runner->polled, runner->checksum_key, (uintptr_t)item.arg);
        count_call(self);
        lfx_trial_task_work(work += LFX_NEXT_ID);

        key = next_key(&runner->keys, key_in(item.arg, key));
        uint64_t number = key & LFX_MAX_WORD_NUMBER;
        while (!runner_offer(runner, number, key))
            if (timed_run_is_over(self->trial, summons))
                return;
        lfx_checksum_add(&runner->offered, runner->checksum_key, (uintptr_t)lfx_word(number));
        count_call(self);
        lfx_trial_task_work(work += LFX_NEXT_ID);
    }
}

static void produce(lfx_trial_thread *self)
{
    struct order *order = self->trial->state;
    timed_run(self, &order->runners[self->index], order_log_summons(order->log));
    order_log_take_part(self, order->log);
}

static uint64_t items_polled(const lfx_trial *trial)
{
    const struct order *order = trial->state;
    uint64_t items = 0;
    /* Relaxed: only the number matters. */
    for (size_t i = 0; i < trial->producers; i++)
        items += __atomic_load_n(&order->runners[i].polled.count, __ATOMIC_RELAXED);
    return items;
}

static void linger(lfx_trial *trial)
{
    order_log_conduct(trial, ((struct order *)trial->state)->log);
}

static void depart(lfx_trial_thread *self)
{
    struct order *order = self->trial->state;
    runner_depart(self, order->runners, self->trial->channel);
    order_log_depart(self, order->log);
}

static void report(lfx_trial *trial)
{
    lfx_report_rate(trial, "items_per_s", (double)trial->progressed);
    order_log_report(trial, ((struct order *)trial->state)->log);
}

static void teardown(lfx_trial *trial)
{
    order_log_destroy(((struct order *)trial->state)->log);
}

static const char *const key_patterns[] = {
    [KEYS_MONOTONIC] = "monotonic", [KEYS_UNIFORM] = "uniform", NULL};

static const lfx_parameter parameters[] = {
    LFX_TIMING_PARAMETERS,
    LFX_WORK_PARAMETERS,
    {"workers", .initial = "2"},
    {.name = "capacity"},
    {"prefill", "1024", "Items in the queue, which go round and round", LFX_PARAMETER_INT, .min = 1,
     .max = MOST_PREFILL},
    {"keys", "monotonic",
     "For a keyed queue: a new key is the polled one plus a random step, or is drawn afresh",
     LFX_PARAMETER_CHOICE, .choices = key_patterns},
    {"key_range", "1024", "A monotonic key rises by one of this many equally likely steps",
     LFX_PARAMETER_INT, .min = 1, .max = 1 << 16},
    {"log_polls", "1000000",
     "Polls in the logged run, which follows the window; each takes up to 80 bytes",
     LFX_PARAMETER_INT, .min = 1, .max = MOST_LOG_POLLS},
    {"log_seconds", "5", "The logged run ends after this long, even if polls remain",
     LFX_PARAMETER_FLOAT, .min = 0.001, .max = 3600},
    {.name = "pin"},
    {.name = "worker_cpus"},
    {.name = "memory"},
    {0},
};

static const lfx_metric metrics[] = {
    {"items_per_s", "1/s", LFX_BETTER_HIGHER,
     "Items that came out of the queue per second; each took an offer and a poll",
     .title = "throughput"},
    {"rank_error_mean", "items", LFX_BETTER_LOWER,
     "Better items that a poll certainly left inside, on average", "mean rank error",
     LFX_SHOW_IN_TABLE | LFX_SHOW_IN_LABEL},
    {"rank_error_mean_upper", "items", LFX_BETTER_LOWER,
     "The same with those that it may have left: the true mean lies between the two",
     "mean rank error at most", LFX_SHOW_IN_TABLE | LFX_SHOW_IN_LABEL},
    {"rank_error_max", "count", LFX_BETTER_LOWER,
     "Most better items that one poll certainly left inside", "largest rank error",
     LFX_SHOW_IN_TABLE | LFX_SHOW_IN_LABEL},
    {"delay_mean", "items", LFX_BETTER_LOWER,
     "Worse items that were certainly taken while an item was inside, on average over all items",
     "mean delay", LFX_SHOW_IN_LABEL},
    {"delay_max", "count", LFX_BETTER_LOWER,
     "The most for one item, even one that never came out; near logged_polls, it starved",
     "longest delay", LFX_SHOW_IN_TABLE | LFX_SHOW_IN_LABEL},
    {"logged_polls", "count", LFX_BETTER_NEITHER, .help = "Polls that the logged run made"},
    {"log_cut_short", "bool", LFX_BETTER_LOWER,
     .help = "Whether log_seconds ended the logged run before log_polls did"},
    {"logged_items_per_s", "1/s", LFX_BETTER_NEITHER,
     "The pace of the logged run, which includes the logging and is not the queue's speed",
     .title = "pace while logged"},
    LFX_COST_METRICS,
    {.name = "work_rate"},
    {0},
};

const lfx_workload order_workload = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_workload),
    .name = "order",
    .summary = "What a relaxed queue gives up: its speed, and then its rank error and delay",
    .subject = LFX_SUBJECT_QUEUE,
    .flags = LFX_WORKLOAD_SLICES | LFX_WORKLOAD_CROWDED_SLICES | LFX_WORKLOAD_WORDS,
    .parameters = parameters,
    .metrics = metrics,
    .prepare = prepare,
    .setup = setup,
    .produce = produce,
    .linger = linger,
    .report = report,
    .teardown = teardown,
    .progress = items_polled,
    .arrive = arrive,
    .depart = depart,
};
