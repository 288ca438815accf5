#include "pool/interrupt.h"

#include "pool/group/offers.h"
#include "sync/clock.h"

#include <lfx/future.h>

lfx_parker *lfx_own_parker(void)
{
    return lfx_self.worker ? &lfx_self.worker->parker : &lfx_self.parker;
}

void lfx_park_interruptibly(uint32_t seen, int64_t deadline)
{
    for (lfx_running_future *running = lfx_self.futures; running; running = running->outer)
        if (running->deadline < deadline)
            deadline = running->deadline;
    lfx_parker_park(lfx_own_parker(), seen, deadline);
}

bool lfx_interrupted(void)
{
    for (lfx_running_future *running = lfx_self.futures; running; running = running->outer) {
        if (atomic_load(&running->interrupted))
            return true;
        if (lfx_deadline_passed(running->deadline)) {
            lfx_future_cancel(running->future, true);
            return true;
        }
    }
    return lfx_self.worker && lfx_has_reached(atomic_load(&lfx_self.worker->pool->word), LFX_STOP);
}

lfx_status lfx_sleep(int64_t duration_ns)
{
    if (duration_ns < 0)
        return LFX_INVALID;
    int64_t deadline = lfx_deadline_after(duration_ns);
    lfx_offer_all_held();
    for (;;) {
        uint32_t seen = lfx_parker_read(lfx_own_parker());
        if (lfx_interrupted())
            return LFX_INTERRUPTED;
        if (lfx_deadline_passed(deadline))
            return LFX_OK;
        lfx_park_interruptibly(seen, deadline);
    }
}
