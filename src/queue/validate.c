#include "queue/validate.h"

#include "base/message.h"
#include "base/options.h"

#include <lfx/catalog.h>
#include <string.h>

static const char *missing_field(const lfx_queue *queue)
{
    bool delay = queue->order == LFX_ORDER_DELAY;
    bool handoff = queue->order == LFX_ORDER_HANDOFF;
    const struct {
        const char *name;
        bool missing;
    } fields[] = {
        {"name", !queue->name},
        {"create", !queue->create},
        {"destroy", !queue->destroy},
        {"offer", !queue->offer},
        {"poll", !queue->poll},
        {"drain", delay && !queue->drain},
        {"next_due", delay && !queue->next_due},
        {"enlist", handoff && !queue->enlist},
        {"withdraw", handoff && !queue->withdraw},
        {"counters", queue->read_counters && !queue->counters},
        {"read_counters", queue->counters && !queue->read_counters},
        {"LFX_QUEUE_BOUNDED or LFX_QUEUE_UNBOUNDED in its flags",
         !handoff && !(queue->flags & (LFX_QUEUE_BOUNDED | LFX_QUEUE_UNBOUNDED))},
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        if (fields[i].missing)
            return fields[i].name;
    return NULL;
}

static lfx_status check_counters(const lfx_queue *queue, lfx_message *message)
{
    for (size_t i = 0; queue->counters && queue->counters[i].name; i++) {
        const char *name = queue->counters[i].name;
        if (i == LFX_MAX_QUEUE_COUNTERS)
            return LFX_FAIL(message, LFX_INVALID, "queue: '%s' declares more than %d counters",
                            queue->name, LFX_MAX_QUEUE_COUNTERS);
        if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] ||
            !queue->counters[i].help)
            return LFX_FAIL(message, LFX_INVALID,
                            "queue: its counter '%.64s' needs help, and a name of a-z, 0-9 and _",
                            name);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(queue->counters[earlier].name, name) == 0)
                return LFX_FAIL(message, LFX_INVALID, "queue: declares the counter '%.64s' twice",
                                name);
    }
    return LFX_OK;
}

lfx_status lfx_read_declaration(const lfx_queue *given, lfx_queue *queue, lfx_message *message)
{
    if (!given)
        return LFX_FAIL(message, LFX_INVALID,
                        "queue: is NULL (lfx_queue_find returns that for an unknown name)");
    if (given->version != LFX_QUEUE_VERSION)
        return LFX_FAIL(message, LFX_INVALID,
                        "queue: has interface version %u, but this lfx takes %d", given->version,
                        LFX_QUEUE_VERSION);
    if (given->struct_size < offsetof(lfx_queue, max_capacity))
        return LFX_FAIL(message, LFX_INVALID,
                        "queue: struct_size is %u; set it to sizeof(lfx_queue)",
                        given->struct_size);
    lfx_queue_read(given, queue, sizeof *queue);

    if (!lfx_order_name(queue->order) || !lfx_progress_name(queue->offer_progress) ||
        !lfx_progress_name(queue->poll_progress))
        return LFX_FAIL(message, LFX_INVALID, "queue: declares an unknown order or progress");
    const char *missing = missing_field(queue);
    if (missing)
        return LFX_FAIL(message, LFX_INVALID, "queue: its declaration lacks %s", missing);
    if (lfx_options_count(queue->options) > LFX_MAX_QUEUE_OPTIONS)
        return LFX_FAIL(message, LFX_INVALID, "queue: '%s' declares more than %d options",
                        queue->name, LFX_MAX_QUEUE_OPTIONS);
    if (queue->order == LFX_ORDER_HANDOFF && (queue->flags & LFX_QUEUE_ONE_WORD))
        return LFX_FAIL(message, LFX_INVALID,
                        "queue: a handoff stores nothing, so it cannot be one-word");
    if (!queue->drain)
        queue->drain = queue->poll;
    return check_counters(queue, message);
}

lfx_status lfx_check_capacity(const lfx_queue *queue, size_t capacity, lfx_message *message)
{
    bool unbounded = queue->flags & LFX_QUEUE_UNBOUNDED;
    if (queue->order == LFX_ORDER_HANDOFF)
        return capacity == 0
                   ? LFX_OK
                   : LFX_FAIL(message, LFX_INVALID,
                              "capacity: must be 0, since queue '%s' stores nothing", queue->name);
    if (capacity == LFX_UNBOUNDED && unbounded)
        return LFX_OK;
    if (!(queue->flags & LFX_QUEUE_BOUNDED))
        return LFX_FAIL(message, LFX_INVALID,
                        "capacity: must be LFX_UNBOUNDED, since queue '%s' cannot be bounded",
                        queue->name);
    if (capacity == LFX_UNBOUNDED)
        return LFX_FAIL(message, LFX_INVALID,
                        "capacity: queue '%s' cannot be unbounded; give 1 to %zu", queue->name,
                        queue->max_capacity);
    if (capacity == 0 || capacity > queue->max_capacity)
        return LFX_FAIL(message, LFX_INVALID, "capacity: is %zu, but queue '%s' takes 1 to %zu%s",
                        capacity, queue->name, queue->max_capacity,
                        unbounded ? " or LFX_UNBOUNDED" : "");
    return LFX_OK;
}
