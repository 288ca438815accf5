#include "harness/attaching.h"

#include "harness/support.h"

#include <lfx/catalog.h>

static lfx_queue original, observed;
static struct first_message failure;

static lfx_status attach(void *queue, unsigned id, void **thread)
{
    lfx_status status = original.attach(queue, id, thread);
    if (status != LFX_OK) {
        lfx_message message;
        complain(&message, "queue '%s': attach failed for thread id %u: %s", original.name, id,
                 lfx_strerror(status));
        first_message_offer(&failure, &message);
    }
    return status;
}

const lfx_queue *attaching_observe(const lfx_queue *queue)
{
    failure = (struct first_message){0};
    if (!queue)
        return NULL;
    lfx_queue_read(queue, &original, sizeof original);
    if (!original.attach)
        return queue;
    observed = original;
    observed.struct_size = sizeof observed;
    observed.attach = attach;
    return &observed;
}

const char *attaching_failure(void)
{
    return first_message_read(&failure);
}
