// Policies for xenium's epochs that take over its orphans: the nodes that a thread has retired, and
// not yet freed, when it ends. xenium 0.0.2 advances the epoch and only then frees the orphans of
// three epochs before. They share a list with those of the new epoch, so what a thread retires and
// leaves between the two steps is freed while others still read it.
//
// While no thread ends, these policies write nothing, and add two loads to a successful scan.
#ifndef LFX_ADAPTERS_XENIUM_ORPHANS_HPP
#define LFX_ADAPTERS_XENIUM_ORPHANS_HPP

#include <array> // which xenium uses, and forgets to include
#include <cstddef>
#include <type_traits>
#include <xenium/policy.hpp>
#include <xenium/reclamation/generic_epoch_based.hpp>

namespace orphans
{

namespace internals = xenium::reclamation::detail;

// A thread in epoch e can find an orphan of e + 1, which xenium's rule frees three epochs later.
inline constexpr size_t epochs_to_wait = 4;

inline internals::orphan_list<> unsorted;
// By the epoch in which they were found. One list more keeps those being filled and freed apart.
inline std::array<internals::orphan_list<>, epochs_to_wait + 1> waiting;

// The caller is in a critical region and has seen every other thread in `epoch`. So no call for an
// earlier epoch is still running, and none for a later one can start. Its acquire of the epoch
// pairs with the release that advanced it, and orders these frees after the last reads.
inline void age(size_t epoch)
{
    auto *expired = waiting[(epoch + 1) % waiting.size()].adopt();
    internals::delete_objects(expired);
    if (auto *first = unsorted.adopt()) {
        auto *last = first;
        while (last->next)
            last = last->next;
        waiting[epoch % waiting.size()].add({first, last});
    }
}

struct Abandon {
    struct retire_list : internals::retire_list<> {
        // xenium asks only as a thread ends, and so finds nothing for its own lists of orphans.
        static bool empty()
        {
            return true;
        }

        ~retire_list()
        {
            if (auto left = steal(); left.first)
                unsorted.add(left);
        }
    };

    // Called after each critical region. As by default, a living thread keeps its nodes.
    static void apply(retire_list &, internals::orphan_list<> &)
    {
    }
};

struct Scan;
// Given to epoch_based directly, the scan would lose to its default: the first policy counts.
using SafeEpochs = xenium::reclamation::epoch_based<>::with<xenium::policy::abandon<Abandon>,
                                                            xenium::policy::scan<Scan>>;

struct Scan {
    template <class Reclaimer>
    struct type : xenium::reclamation::scan::all_threads::type<Reclaimer> {
        static_assert(std::is_same_v<Reclaimer, SafeEpochs>, "the lists serve one count of epochs");

        bool scan(size_t epoch)
        {
            if (!xenium::reclamation::scan::all_threads::type<Reclaimer>::scan(epoch))
                return false;
            age(epoch);
            return true;
        }
    };
};

} // namespace orphans

#endif
