/* Every case, in the order in which they run: those with the simplest failures first. */
#include "explore.h"

extern const explore_case two_threads_case;
extern const explore_case more_threads_case;
extern const explore_case long_rival_case;
extern const explore_case rare_paths_case;
extern const explore_case pause_case;
extern const explore_case distant_ids_case;
extern const explore_case seq_cst_case;
extern const explore_case leases_case;
extern const explore_case backlog_case;
extern const explore_case stopped_offer_case;
extern const explore_case stopped_poll_case;
extern const explore_case lockstep_case;
extern const explore_case wait_free_offer_case;
extern const explore_case wait_free_poll_case;
extern const explore_case pool_parking_case;
extern const explore_case pool_blocking_case;
extern const explore_case pool_alarm_case;
extern const explore_case pool_shutdown_case;
extern const explore_case pool_retiring_case;
extern const explore_case pool_destroy_case;
extern const explore_case pool_gates_case;
extern const explore_case pool_groups_case;

const explore_case *const all_cases[] = {
    /* clang-format off */
    &two_threads_case,
    &more_threads_case,
    &long_rival_case,
    &rare_paths_case,
    &pause_case,
    &distant_ids_case,
    &seq_cst_case,
    &leases_case,
    &backlog_case,
    &stopped_offer_case,
    &stopped_poll_case,
    &lockstep_case,
    &wait_free_offer_case,
    &wait_free_poll_case,
    &pool_parking_case,
    &pool_blocking_case,
    &pool_alarm_case,
    &pool_shutdown_case,
    &pool_retiring_case,
    &pool_destroy_case,
    &pool_gates_case,
    &pool_groups_case,
    /* clang-format on */
};

const size_t case_count = COUNT(all_cases);
