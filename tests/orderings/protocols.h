/*
 * Small programs that each put one primitive in one race, where the explorer's own cases would need
 * many more steps and preemptions to get there. A lost wake-up ends as a deadlock.
 */
#ifndef TESTS_ORDERINGS_PROTOCOLS_H
#define TESTS_ORDERINGS_PROTOCOLS_H

#define PROTOCOL_THREADS 4

/* Each function is optional. The first and last run alone; with no last, nothing is a leak. */
typedef struct protocol {
    void (*set_up)(void);
    void (*threads[PROTOCOL_THREADS])(void);
    void (*finish)(void);
} protocol;

#define EACH_PROTOCOL(X)                                                                           \
    X(notify_sleeper)                                                                              \
    X(notify_after_fence)                                                                          \
    X(wake_one)                                                                                    \
    X(wake_all)                                                                                    \
    X(searcher_leaves)                                                                             \
    X(sleeper_leaves)                                                                              \
    X(deliver)                                                                                     \
    X(take_turns)                                                                                  \
    X(guard_by_pointer)                                                                            \
    X(guard_by_count)                                                                              \
    X(join_and_guard)                                                                              \
    X(share_a_loan)                                                                                \
    X(borrow_twice)                                                                                \
    X(displace)                                                                                    \
    X(push_spare)                                                                                  \
    X(pop_spare)                                                                                   \
    X(size_in_segment)                                                                             \
    X(size_past_segment)                                                                           \
    X(poll_past_segment)                                                                           \
    X(offer_after_poll)                                                                            \
    X(unlink_head)                                                                                 \
    X(lease_delivers)                                                                              \
    X(revoke_lease)                                                                                \
    X(leased_offer)                                                                                \
    X(leased_poll)                                                                                 \
    X(close_gate)                                                                                  \
    X(offer_wakes)                                                                                 \
    X(full_offer_hides)                                                                            \
    X(discard_hides)                                                                               \
    X(worker_enlists)                                                                              \
    X(core_size_rises)                                                                             \
    X(last_worker_dies)

/* Their races lie deeper than the exhaustive search gets, so they have more random schedules. */
#define EACH_DEEP_PROTOCOL(X) X(lagging_tail) X(poll_makes_room) X(worker_passes_on)

#define DECLARE_PROTOCOL(name) extern const protocol name##_protocol;
EACH_PROTOCOL(DECLARE_PROTOCOL)
EACH_DEEP_PROTOCOL(DECLARE_PROTOCOL)

#endif
