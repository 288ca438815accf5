/*
 * Makes a queue plug-in of a C++17 class that has `try_push` and `try_pop`:
 *
 *     #include <lfx/queue.hpp>
 *     #include "my_ring.hpp"
 *
 *     const lfx_queue lfx_queue_plugin =
 *         lfx::wrap<my_ring<lfx_item>>("my-ring", "a ring of my own").lock_free();
 *
 * docs/adding-a-queue.md lists the other members that are used if the class has them.
 */
#ifndef LFX_QUEUE_HPP
#define LFX_QUEUE_HPP

#if __cplusplus < 201703L
#error "<lfx/queue.hpp> needs C++17: compile with -std=c++17"
#endif

#include <lfx/detail/queue_calls.hpp>

namespace lfx
{

/* What a queue promises. Each method returns a changed copy, so calls chain. */
class [[nodiscard]] declaration
{
public:
    constexpr explicit declaration(const lfx_queue &queue) : queue_(queue)
    {
    }

    constexpr operator lfx_queue() const
    {
        return queue_;
    }

    /* Any field, as in `set(&lfx_queue::memory, "a node for each item")`. */
    template <class Field>
    constexpr declaration set(Field lfx_queue::*field, std::common_type_t<Field> value) const
    {
        declaration changed = *this;
        changed.queue_.*field = value;
        return changed;
    }

    constexpr declaration order(lfx_order value) const
    {
        return set(&lfx_queue::order, value);
    }

    constexpr declaration progress(lfx_progress offer, lfx_progress poll) const
    {
        return set(&lfx_queue::offer_progress, offer).set(&lfx_queue::poll_progress, poll);
    }

    constexpr declaration lock_free() const
    {
        return progress(LFX_LOCK_FREE, LFX_LOCK_FREE);
    }

    constexpr declaration wait_free() const
    {
        return progress(LFX_WAIT_FREE, LFX_WAIT_FREE);
    }

    /* Adds and removes values of lfx_queue_flag. */
    constexpr declaration with(uint32_t flags) const
    {
        return set(&lfx_queue::flags, queue_.flags | flags);
    }

    constexpr declaration without(uint32_t flags) const
    {
        return set(&lfx_queue::flags, queue_.flags & ~flags);
    }

    /* "Empty" and "full" were true at some moment of the call that says so. */
    constexpr declaration never_early() const
    {
        return without(LFX_QUEUE_EARLY_EMPTY | LFX_QUEUE_EARLY_FULL);
    }

    constexpr declaration max_capacity(size_t items) const
    {
        return set(&lfx_queue::max_capacity, items);
    }

    constexpr declaration max_threads(size_t threads) const
    {
        return set(&lfx_queue::max_threads, threads);
    }

    constexpr declaration options(const lfx_queue_option *table) const
    {
        return set(&lfx_queue::options, table);
    }

    constexpr declaration library(const char *name, const char *version) const
    {
        return set(&lfx_queue::library, name).set(&lfx_queue::library_version, version);
    }

private:
    lfx_queue queue_;
};

/*
 * Declares `Queue` as FIFO and blocking, with answers of "empty" and "full" that may be early.
 * `Element` is what it holds: lfx_item, or any pointer or 64-bit integer for a one-word queue.
 */
template <class Queue, class Element = detail::element_of<Queue>>
constexpr declaration wrap(const char *name, const char *summary = nullptr)
{
    lfx_queue queue{};
    queue.version = LFX_QUEUE_VERSION;
    queue.struct_size = sizeof queue;
    queue.name = name;
    queue.summary = summary ? summary : name;
    queue.order = LFX_ORDER_FIFO;
    queue.offer_progress = LFX_BLOCKING;
    queue.poll_progress = LFX_BLOCKING;
    /* Calls that are not instantiated cannot bury the message under errors of their own. */
    if constexpr (detail::require_wrappable<Queue, Element>())
        detail::calls<Queue, Element>::fill(queue);
    return declaration(queue);
}

} // namespace lfx

#endif
