#include "options.h"

#include <inttypes.h>
#include <lfx/catalog.h>
#include <lfx/channel.h>
#include <stdio.h>
#include <string.h>

#define KEPT INT64_MIN

/* By name, since nothing else says what an option does. A plug-in may use these names too. */
typedef struct option_row {
    const char *name;
    int64_t values[OPTION_VARIANTS - 1];
} option_row;

static const option_row small_values[] = {
    {"segment", {2, 1, 4}},
    {"batch", {2, 1, 2}},
    {"run", {2, 2, 4}},
    {"spare", {1, 0, KEPT}},
    {"spare_kib", {KEPT, 0, KEPT}},
    {"private_threads", {KEPT, 1, 2}},
    {"cursor", {KEPT, KEPT, -2}},
    {"patience", {1, 0, 2}},
    {"put_tries", {1, 0, 0}},
    {"take_tries", {1, 0, 1}},
    {"help_delay", {1, 1, 2}},
    {"redraws", {1, 0, 2}},
    {"heaps", {2, 2, 3}},
    {"lock_tries", {0, 0, 1}},
    {"spins", {1, 0, 1}},
    {"spin_ns", {0, 0, 1000}},
    {"rest_ns", {0, 0, KEPT}},
    {"backoff_ns", {0, 0, 1000}},
    {"lease_calls", {1, KEPT, 1}},
    {"lease_call_ns", {1000000000, KEPT, 1000000000}},
};

static const option_row leasing_values[] = {
    {"segment", {LEASING_SEGMENT, LEASING_SEGMENT}},
    {"cursor", {100, 100}}, /* at 0, a handle's first call may pass for one in a row */
    {"patience", {0, 0}},
    {"backoff_ns", {0, 0}},
    {"lease_calls", {1, KEPT}},
    {"lease_call_ns", {1000000000, KEPT}},
};

static char variants[ALL_OPTION_VARIANTS][2048];

static struct {
    const subject *tested;
    const char *options;
    lfx_status status;
    lfx_message message;
} attempt;

static void try_to_open(void *unused)
{
    (void)unused;
    uint32_t flags = attempt.tested->declared.flags;
    size_t capacity = flags & LFX_QUEUE_BOUNDED     ? 1
                      : flags & LFX_QUEUE_UNBOUNDED ? LFX_UNBOUNDED
                                                    : 0;
    lfx_channel *channel;
    attempt.status = lfx_channel_create(attempt.tested->queue, capacity, attempt.options, &channel,
                                        &attempt.message);
    vm_succeed();
}

/* If the execution itself fails, so will the first scenario, which can show why. */
static bool accepts(const subject *tested, const char *options)
{
    attempt.tested = tested;
    attempt.options = options;
    attempt.status = LFX_OK;
    vm_open(try_to_open, NULL);
    vm_execute(NULL, false);
    vm_close();
    return attempt.status == LFX_OK;
}

/* The queue refuses a name that is given twice, and so the user's value stands. */
static void add_if_accepted(const subject *tested, const lfx_queue_option *option, int64_t value,
                            char *text)
{
    value = value < option->min ? option->min : value > option->max ? option->max : value;
    size_t used = strlen(text);
    (void)snprintf(text + used, sizeof variants[0] - used, "%s%s=%" PRId64, used ? "," : "",
                   option->name, value);
    if (!accepts(tested, text))
        text[used] = '\0';
}

/* The rows' values are for the variants from `first` up to `end`. */
static void add_rows(const subject *tested, const option_row *rows, size_t count, unsigned first,
                     unsigned end)
{
    for (const lfx_queue_option *option = tested->declared.options; option && option->name;
         option++)
        for (const option_row *row = rows; row < rows + count; row++)
            for (unsigned variant = first; variant < end; variant++)
                if (strcmp(option->name, row->name) == 0 && !option->words &&
                    row->values[variant - first] != KEPT)
                    add_if_accepted(tested, option, row->values[variant - first],
                                    variants[variant]);
}

const char *prepare_options(const subject *tested)
{
    if (strlen(tested->options) >= sizeof variants[0] / 2)
        return "the options are longer than 1023 bytes";
    if (!accepts(tested, tested->options))
        return attempt.message.text;
    for (unsigned variant = 0; variant < ALL_OPTION_VARIANTS; variant++)
        (void)snprintf(variants[variant], sizeof variants[0], "%s", tested->options);
    add_rows(tested, small_values, COUNT(small_values), OPTIONS_SMALL, OPTION_VARIANTS);
    if (tested->declared.leasing)
        add_rows(tested, leasing_values, COUNT(leasing_values), OPTIONS_LEASING,
                 ALL_OPTION_VARIANTS);
    return NULL;
}

const char *small_options(unsigned variant)
{
    return variants[variant % ALL_OPTION_VARIANTS];
}
