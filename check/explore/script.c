#include "script.h"

#include "options.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(script) <= sizeof(scenario), "a script must fit a token");

script script_of(const scenario *values)
{
    script plan;
    memcpy(&plan, values, sizeof plan);
    return plan;
}

scenario scenario_of(const script *plan)
{
    scenario values = {0};
    memcpy(&values, plan, sizeof *plan);
    return values;
}

void add_action(program *actions, action next)
{
    for (unsigned place = 0; place < MOST_ACTIONS; place++) {
        if (*actions >> 4 * place == 0) {
            *actions |= (program)next << 4 * place;
            return;
        }
    }
}

unsigned client_count(const subject *tested, const script *plan)
{
    unsigned count = MOST_CLIENTS;
    while (count > 2 && count > plan->handles && !plan->programs[count - 1])
        count--;
    size_t most = tested->declared.max_threads;
    return most && most < count ? (unsigned)most : count;
}

size_t asked_capacity(const subject *tested, const script *plan)
{
    const lfx_queue *queue = &tested->declared;
    if (!(queue->flags & (LFX_QUEUE_BOUNDED | LFX_QUEUE_UNBOUNDED)))
        return 0;
    if (!(queue->flags & LFX_QUEUE_BOUNDED) ||
        (!plan->capacity && (queue->flags & LFX_QUEUE_UNBOUNDED)))
        return LFX_UNBOUNDED;
    size_t capacity = plan->capacity ? plan->capacity : 1;
    return queue->max_capacity && queue->max_capacity < capacity ? queue->max_capacity : capacity;
}

bool may_do(const subject *tested, unsigned client, action what)
{
    const lfx_queue *queue = &tested->declared;
    bool only_producer = queue->flags & LFX_QUEUE_SINGLE_PRODUCER;
    bool only_consumer = queue->flags & LFX_QUEUE_SINGLE_CONSUMER;
    bool offers = !only_producer || client == PRODUCER,
         polls = !only_consumer || client == CONSUMER;
    bool stores = queue->order != LFX_ORDER_HANDOFF;
    switch (what) {
    case OFFER: return offers;
    case POLL: return polls;
    case OFFER_BULK: return offers && stores && queue->offer_bulk;
    case POLL_BULK: return polls && stores && queue->poll_bulk;
    case SIZE: return queue->size;
    case REATTACH: return queue->attach && !(only_producer && offers) && !(only_consumer && polls);
    default: return true;
    }
}

const char *unless_concurrent(const subject *tested)
{
    return tested->declared.max_threads == 1 ? "the queue takes only one thread" : NULL;
}

const char *unless_it_stores(const subject *tested)
{
    return tested->declared.order == LFX_ORDER_HANDOFF ? "a handoff stores nothing"
                                                       : unless_concurrent(tested);
}

typedef struct writer {
    char *text;
    size_t left;
} writer;

static void say(writer *to, const char *format, ...) VM_PRINTF_LIKE(2);

static void say(writer *to, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(to->text, to->left, format, arguments);
    va_end(arguments);
    length = length < to->left ? length : to->left - 1;
    to->text += length;
    to->left -= length;
}

static void describe_setting(const subject *tested, const script *plan, writer *to)
{
    size_t capacity = asked_capacity(tested, plan);
    if (capacity == LFX_UNBOUNDED)
        say(to, "unbounded");
    else
        say(to, "capacity %zu", capacity);
    if (strcmp(small_options(plan->options), tested->options) != 0)
        say(to, ", options %s", small_options(plan->options));
    if (plan->offers_raced)
        say(to, ", after a race of offers");
    if (plan->warm_up)
        say(to, ", after %u item%s passed through", plan->warm_up,
            plan->warm_up == 1 ? " has" : "s have");
    if (plan->warm_up && plan->warm_all)
        say(to, " each handle");
    if (plan->id_gap)
        say(to, ", with ids %u apart", plan->id_gap + 1);
    if (plan->swell)
        say(to, ", having held %u", plan->swell);
    if (plan->polls_raced)
        say(to, ", after a race of polls");
    if (plan->room)
        say(to, ", with room for %u", plan->room - 1);
    else if (plan->prefill)
        say(to, ", with %u inside", plan->prefill);
    say(to, "%s%s%s%s%s", plan->reuse ? ", malloc reuses memory" : "",
        plan->ordered ? ", each call is ordered after those that have ended" : "",
        plan->threads_unknown ? ", create is not told the number of threads" : "",
        plan->size_unused ? ", size unused" : "", plan->left_inside ? ", destroyed as it is" : "");
}

void describe_script(const subject *tested, const scenario *values, char *text, size_t size)
{
    static const char *const names[16] = {
        "",     "offer",    "poll",           "offer_bulk",    "poll_bulk",
        "size", "reattach", "raise the flag", "read the flag",
    };
    script plan = script_of(values);
    writer to = {text, size};
    describe_setting(tested, &plan, &to);
    bool handoff = tested->declared.order == LFX_ORDER_HANDOFF;
    unsigned races = (plan.offers_raced != 0) + (plan.polls_raced != 0);
    unsigned thread = (plan.warm_thread ? 1 : 0) + races * client_count(tested, &plan);
    for (unsigned client = 0; client < client_count(tested, &plan); client++) {
        if (plan.programs[client])
            say(&to, "; thread %u (handle %u):", client + 1 == plan.warm_thread ? 1 : ++thread,
                client * (plan.id_gap + 1));
        bool enlisted = false;
        for (program left = plan.programs[client]; left; left = after_first(left)) {
            const char *name = names[first_action(left)];
            if (handoff && first_action(left) == POLL) {
                name = enlisted ? "withdraw" : "enlist";
                enlisted = !enlisted;
            }
            say(&to, " %s%s", name ? name : "?", after_first(left) ? "," : "");
        }
    }
}

static program without(program actions, unsigned place)
{
    program before = actions & ((1U << 4 * place) - 1);
    return before | after_first(actions >> 4 * place) << 4 * place;
}

static bool is_a_count(size_t offset)
{
    return offset == offsetof(script, capacity) || offset == offsetof(script, warm_up) ||
           offset == offsetof(script, prefill) || offset == offsetof(script, id_gap) ||
           offset == offsetof(script, laps) || offset == offsetof(script, swell);
}

/* First each field at zero, then each program less one action, then smaller counts. */
bool simplify_script(const subject *tested, const scenario *values, unsigned number, scenario *made)
{
    (void)tested;
    enum { FIELDS = sizeof(script) / sizeof(uint32_t), ACTIONS = MOST_CLIENTS * MOST_ACTIONS };
    for (unsigned change = 0; change < FIELDS + ACTIONS + 2 * FIELDS; change++) {
        *made = *values;
        if (change < FIELDS) {
            made->values[change] = 0;
        } else if (change < FIELDS + ACTIONS) {
            uint32_t *actions = &made->values[(change - FIELDS) / MOST_ACTIONS];
            *actions = without(*actions, (change - FIELDS) % MOST_ACTIONS);
        } else {
            unsigned field = (change - FIELDS - ACTIONS) / 2;
            bool halves = (change - FIELDS - ACTIONS) % 2 == 0;
            if (is_a_count(field * sizeof(uint32_t)) && made->values[field] > (halves ? 3 : 1))
                made->values[field] -= halves ? made->values[field] / 2 : 1;
        }
        if (memcmp(made, values, sizeof *made) != 0 && number-- == 0)
            return true;
    }
    return false;
}
