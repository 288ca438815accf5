// The published "AtomicQueueB2": a call claims a position by CAS, and pauses once if it finds the
// ring full or empty.
#include "variant.hpp"

#include <atomic_queue/atomic_queue.h>

namespace
{

using Ring =
    atomic_queue::AtomicQueueB2<void *, std::allocator<void *>, !one_to_one, false, one_to_one>;

bool pause_unless(bool succeeded)
{
    if (!succeeded)
        atomic_queue::spin_loop_pause();
    return succeeded;
}

struct Queue : Ring {
    using Ring::Ring;

    bool try_push(void *word)
    {
        return pause_unless(Ring::try_push(word));
    }

    bool try_pop(void *&word)
    {
        return pause_unless(Ring::try_pop(word));
    }
};

} // namespace

// A slot has no lap number, so a call that stalls for a lap trades places with another.
const lfx_queue lfx_queue_plugin =
    lfx::wrap<Queue>("atomic-queue-b2", "Egorushkin's AtomicQueueB2, with try_push and try_pop")
        .order(LFX_ORDER_RELAXED)
        .with(variant_flags);
