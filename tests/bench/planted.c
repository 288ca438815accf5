/*
 * `default` with a planted cause of slowness: a slow offer, a slow poll or a late wake-up. The last
 * stands in for the C library's `syscall`, and so needs this file in LD_PRELOAD too.
 */
#include <lfx/lfx.h>

#include <dlfcn.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OFFER_NS, POLL_NS, WAKE_NS, DELAYS };

/* Exported, so that a sweep's copy of this file shares them with the preloaded one. */
LFX_API int64_t lfx_planted_ns[DELAYS];

static void dawdle(int delay)
{
    if (lfx_planted_ns[delay] == 0)
        return;
    for (int64_t end = lfx_now_ns() + lfx_planted_ns[delay]; lfx_now_ns() < end;)
        continue;
}

LFX_API long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long result = real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_futex && (int)words[1] == FUTEX_WAIT_BITSET_PRIVATE && result == 0)
        dawdle(WAKE_NS);
    return result;
}

static lfx_status create(const lfx_queue_setup *setup, void **queue)
{
    for (int i = 0; i < DELAYS; i++)
        lfx_planted_ns[i] = setup->options[i];
    return lfx_channel_create(lfx_queue_find("default"), setup->capacity, NULL,
                              (lfx_channel **)queue, setup->message);
}

static void destroy(void *queue)
{
    lfx_channel_destroy(queue);
}

static lfx_status attach(void *queue, unsigned id, void **thread)
{
    (void)id;
    *thread = malloc(sizeof(lfx_port));
    return *thread ? lfx_channel_attach(queue, *thread) : LFX_NO_MEMORY;
}

static void detach(void *queue, void *thread)
{
    lfx_channel_detach(queue, thread);
    free(thread);
}

static lfx_status offer(void *queue, void *thread, lfx_item item, int64_t key)
{
    (void)queue;
    dawdle(OFFER_NS);
    return lfx_port_offer(thread, item, key);
}

static bool poll(void *queue, void *thread, lfx_item *item)
{
    (void)queue;
    bool found = lfx_port_poll(thread, item);
    if (found)
        dawdle(POLL_NS);
    return found;
}

static size_t size(void *queue, void *thread)
{
    (void)queue;
    return lfx_port_size(thread);
}

static const lfx_queue_option options[] = {
    [OFFER_NS] = {"offer_ns", "added to each offer", 0, 0, 100000000, NULL},
    [POLL_NS] = {"poll_ns", "added to each poll that finds an item", 0, 0, 100000000, NULL},
    [WAKE_NS] = {"wake_ns", "added to each wake-up", 0, 0, 100000000, NULL},
    {0},
};

const lfx_queue lfx_queue_plugin = {
    .version = LFX_QUEUE_VERSION,
    .struct_size = sizeof(lfx_queue),
    .name = "planted",
    .summary = "default, slowed in one place",
    .order = LFX_ORDER_FIFO,
    .flags = LFX_QUEUE_BOUNDED | LFX_QUEUE_UNBOUNDED,
    .create = create,
    .destroy = destroy,
    .offer = offer,
    .poll = poll,
    .size = size,
    .options = options,
    .attach = attach,
    .detach = detach,
};
