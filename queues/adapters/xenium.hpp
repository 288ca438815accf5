// What xenium's linked queues share: a reclaimer that is chosen by an option.
#ifndef LFX_ADAPTERS_XENIUM_HPP
#define LFX_ADAPTERS_XENIUM_HPP

#include <lfx/queue.hpp>

#include <array> // which xenium uses, and forgets to include
#include <variant>
#include <xenium/policy.hpp>
#include <xenium/reclamation/hazard_pointer.hpp>

#include "xenium-orphans.hpp"
#include "xenium_version.h"

// Each keeps its state in thread_local objects that register and release themselves.
using Epochs = xenium::policy::reclaimer<orphans::SafeEpochs>;
using HazardPointers = xenium::policy::reclaimer<xenium::reclamation::hazard_pointer<>>;

inline constexpr const char *reclaimers[] = {"epoch", "hazard", nullptr};
inline constexpr lfx_queue_option reclaimer_option = {
    "reclaimer", "epochs, under which a stopped thread keeps all garbage, or hazard pointers",
    0,           0,
    1,           reclaimers};

// One of several configurations of a queue. Choosing it costs each call a predictable branch.
template <class... Queues> class OneOf
{
    using Variant = std::variant<Queues...>;

public:
    using value_type = typename std::variant_alternative_t<0, Variant>::value_type;

    template <class... Arguments>
    explicit OneOf(int64_t index, Arguments... arguments) : queue_(make<0>(index, arguments...))
    {
    }

    void try_push(value_type element)
    {
        std::visit([&](auto &queue) { queue.push(element); }, queue_);
    }

    bool try_pop(value_type &element)
    {
        return std::visit([&](auto &queue) { return queue.try_pop(element); }, queue_);
    }

private:
    template <size_t Index, class... Arguments>
    static Variant make([[maybe_unused]] int64_t index, Arguments... arguments)
    {
        if constexpr (Index + 1 < sizeof...(Queues))
            if (index != Index)
                return make<Index + 1>(index, arguments...);
        return Variant(std::in_place_index<Index>, arguments...);
    }

    Variant queue_;
};

#endif
