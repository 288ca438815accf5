// The published "OptimistAtomicQueueB2": a call takes a ticket by fetch-and-add and waits at that
// slot, and never reads the other end's counter.
//
// The library's pop waits for ever, and AtomicQueueB2 hides its slots. So this lays out the same
// ring on the library's base class, whose push it uses, and has a pop that can give up.
//
// It is no general queue: an offer waits for room, so in_flight must not exceed the capacity.
#include "variant.hpp"

#include <atomic_queue/atomic_queue.h>
#include <vector>

// Looks at an empty slot before a poll gives up: tens of microseconds of pauses, so that it happens
// when the producers have stopped, and not while they are merely slower than the consumers.
#ifndef PATIENCE
#define PATIENCE 2048
#endif

namespace
{

using atomic_queue::CACHE_LINE_SIZE;
constexpr auto relaxed = std::memory_order_relaxed;

// Counters are relaxed: they only deal out tickets. A slot's state orders the word in it.
class Queue : public atomic_queue::AtomicQueueCommon<Queue>
{
public:
    using value_type = void *;

    explicit Queue(unsigned capacity)
        : size_(std::max(atomic_queue::details::round_up_to_power_of_2(capacity),
                         1U << 2 * shuffle_bits)),
          states_(size_), words_(size_)
    {
    }

    void try_push(void *word)
    {
        push(word);
    }

    bool try_pop(void *&word)
    {
        const unsigned ticket = take_ticket(), slot = slot_of(ticket);
        for (unsigned looks = 0; !try_take(slot, word);) {
            do {
                if (++looks > PATIENCE && withdraw(ticket))
                    return false;
                if (!one_to_one)
                    atomic_queue::spin_loop_pause();
            } while (!one_to_one && states_[slot].load(relaxed) != STORED); // try_take acquires
        }
        return true;
    }

private:
    friend AtomicQueueCommon;
    static constexpr bool total_order_ = false, spsc_ = one_to_one;
    static constexpr bool maximize_throughput_ = !one_to_one;
    // Successive tickets have their states on different cache lines.
    static constexpr int shuffle_bits =
        atomic_queue::details::GetCacheLineIndexBits<CACHE_LINE_SIZE>::value;

    unsigned slot_of(unsigned ticket) const
    {
        return atomic_queue::details::remap_index<shuffle_bits>(ticket & (size_ - 1));
    }

    void do_push(void *word, unsigned ticket)
    {
        do_push_any(word, states_[slot_of(ticket)], words_[slot_of(ticket)]);
    }

    unsigned take_ticket()
    {
        if (!one_to_one)
            return tail_.fetch_add(1, relaxed);
        const unsigned ticket = tail_.load(relaxed);
        tail_.store(ticket + 1, relaxed);
        return ticket;
    }

    // Only the last ticket can go back. The next poll takes it again, so its item is not lost.
    bool withdraw(unsigned ticket)
    {
        unsigned next = ticket + 1;
        return tail_.load(relaxed) == next && tail_.compare_exchange_strong(next, ticket, relaxed);
    }

    bool try_take(unsigned slot, void *&word)
    {
        std::atomic<unsigned char> &state = states_[slot];
        unsigned char stored = STORED;
        // Pairs with the release of STORED in do_push_any.
        if (one_to_one ? state.load(std::memory_order_acquire) != STORED
                       : !state.compare_exchange_strong(stored, LOADING, std::memory_order_acquire,
                                                        relaxed))
            return false;
        word = words_[slot];
        state.store(EMPTY, std::memory_order_release); // pairs with the acquire in do_push_any
        return true;
    }

    alignas(CACHE_LINE_SIZE) const unsigned size_;
    std::vector<std::atomic<unsigned char>> states_;
    std::vector<void *> words_;
};

} // namespace

const lfx_queue lfx_queue_plugin =
    lfx::wrap<Queue>("optimist-b2", "Egorushkin's AtomicQueueB2, with push and a pop that gives up")
        .order(LFX_ORDER_RELAXED)
        .with(variant_flags);
