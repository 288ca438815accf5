// atomic_queue's benchmark takes another variant of its own queues for one producer with one
// consumer: it has no locked instructions, and does not pause while it waits at a slot.
#ifndef LFX_VALIDATION_VARIANT_HPP
#define LFX_VALIDATION_VARIANT_HPP

#include <lfx/queue.hpp>

#ifdef ONE_TO_ONE
constexpr bool one_to_one = true;
#else
constexpr bool one_to_one = false;
#endif

constexpr uint32_t variant_flags =
    one_to_one ? LFX_QUEUE_SINGLE_PRODUCER | LFX_QUEUE_SINGLE_CONSUMER : 0;

#endif
