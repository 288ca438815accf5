/*
 * A queue plug-in in C++, with a thread handle and an option: deques under mutexes, one of which
 * takes each thread's offers.
 *
 *     lfx check ./my_queue.cpp --option shards=8
 *
 * lfx is C, so no exception may leave these functions.
 */
#include <lfx/queue.h>

#include <deque>
#include <mutex>
#include <new>
#include <vector>

namespace
{

struct alignas(128) Shard {
    std::mutex lock;
    std::deque<lfx_item> items;
};

using Shards = std::vector<Shard>;

struct Handle {
    size_t home; // takes this thread's offers
    size_t next; // where its next poll starts; it moves on, so that no shard starves
};

enum { OPTION_SHARDS };

constexpr lfx_queue_option options[] = {
    {"shards", "how many deques share the items", 4, 1, 1024, nullptr},
    {},
};

lfx_status create(const lfx_queue_setup *setup, void **queue) noexcept
{
    try {
        *queue = new Shards(static_cast<size_t>(setup->options[OPTION_SHARDS]));
        return LFX_OK;
    } catch (const std::bad_alloc &) {
        return LFX_NO_MEMORY;
    }
}

void destroy(void *queue) noexcept
{
    delete static_cast<Shards *>(queue);
}

lfx_status attach(void *queue, unsigned id, void **thread) noexcept
{
    size_t home = id % static_cast<Shards *>(queue)->size();
    *thread = new (std::nothrow) Handle{home, home};
    return *thread ? LFX_OK : LFX_NO_MEMORY;
}

void detach(void *, void *thread) noexcept
{
    delete static_cast<Handle *>(thread);
}

lfx_status offer(void *queue, void *thread, lfx_item item, int64_t) noexcept
{
    Shard &shard = (*static_cast<Shards *>(queue))[static_cast<Handle *>(thread)->home];
    std::lock_guard<std::mutex> held(shard.lock);
    try {
        shard.items.push_back(item);
        return LFX_OK;
    } catch (const std::bad_alloc &) {
        return LFX_NO_MEMORY;
    }
}

bool poll(void *queue, void *thread, lfx_item *item) noexcept
{
    Shards &shards = *static_cast<Shards *>(queue);
    Handle &handle = *static_cast<Handle *>(thread);
    for (size_t tried = 0; tried < shards.size(); tried++) {
        Shard &shard = shards[handle.next];
        handle.next = (handle.next + 1) % shards.size();
        std::lock_guard<std::mutex> held(shard.lock);
        if (!shard.items.empty()) {
            *item = shard.items.front();
            shard.items.pop_front();
            return true;
        }
    }
    return false;
}

size_t size(void *queue, void *) noexcept
{
    size_t total = 0;
    for (Shard &shard : *static_cast<Shards *>(queue)) {
        std::lock_guard<std::mutex> held(shard.lock);
        total += shard.items.size();
    }
    return total;
}

constexpr lfx_queue describe()
{
    lfx_queue queue{};
    queue.version = LFX_QUEUE_VERSION;
    queue.struct_size = sizeof(lfx_queue);
    queue.name = "sharded";
    queue.summary = "deques under mutexes, polled in turn";
    queue.order = LFX_ORDER_RELAXED;
    queue.offer_progress = LFX_BLOCKING;
    queue.poll_progress = LFX_BLOCKING;
    // A poll can miss an item that arrives in a shard it has already passed.
    queue.flags = LFX_QUEUE_UNBOUNDED | LFX_QUEUE_EARLY_EMPTY;
    queue.create = create;
    queue.destroy = destroy;
    queue.offer = offer;
    queue.poll = poll;
    queue.size = size;
    queue.options = options;
    queue.attach = attach;
    queue.detach = detach;
    return queue;
}

} // namespace

// The header declares this with C linkage.
const lfx_queue lfx_queue_plugin = describe();
