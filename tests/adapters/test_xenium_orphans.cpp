// One thread retires a node and ends, just after another has advanced the epoch. A third is still
// reading the node. With the argument "stock", this runs on xenium's own policies, and fails.
#include <atomic>
#include <cstdio>
#include <functional>
#include <future>
#include <string_view>
#include <thread>
#include <utility>
#include <xenium/detail/port.hpp>

// Stands in for a preemption. The epochs use this macro once, on the CAS that advances them.
static thread_local std::function<void()> after_next_advance;

static bool preempted_if(bool advanced)
{
    if (advanced && after_next_advance)
        std::exchange(after_next_advance, nullptr)();
    return advanced;
}

#undef XENIUM_LIKELY
#define XENIUM_LIKELY(condition) preempted_if(condition)

#include "../../queues/adapters/xenium-orphans.hpp"

namespace
{

std::atomic<bool> freed;

template <class Epochs> struct Node : Epochs::template enable_concurrent_ptr<Node<Epochs>> {
    ~Node() override
    {
        freed = true;
    }
};

// What went wrong, or null.
template <class Epochs> const char *leave_during_an_advance()
{
    using Link = typename Epochs::template concurrent_ptr<Node<Epochs>>;
    using Guard = typename Link::guard_ptr;
    static Node<Epochs> bystander;
    auto let_epochs_pass = [] {
        // A thread tries to advance once in about 100 critical regions.
        for (int region = 0; region < 10'000; region++)
            Guard(&bystander).reset();
    };

    freed = false;
    Link link(new Node<Epochs>);
    std::promise<void> reading, finish;
    std::thread reader;
    after_next_advance = [&] {
        reader = std::thread([&] {
            Guard guard;
            guard.acquire(link);
            reading.set_value();
            finish.get_future().wait();
        });
        reading.get_future().wait();
        std::thread([&] {
            Guard guard;
            guard.acquire(link);
            link.store(nullptr);
            guard.reclaim();
        }).join();
    };
    let_epochs_pass();
    if (std::exchange(after_next_advance, nullptr))
        return "the thread was never preempted";
    bool freed_early = freed;
    finish.set_value();
    reader.join();
    let_epochs_pass();
    if (freed_early)
        return "a node was freed while another thread was reading it";
    return freed ? nullptr : "a node was never freed";
}

} // namespace

int main(int argc, char **argv)
{
    bool stock = argc > 1 && std::string_view(argv[1]) == "stock";
    const char *fault = stock ? leave_during_an_advance<xenium::reclamation::epoch_based<>>()
                              : leave_during_an_advance<orphans::SafeEpochs>();
    std::puts(fault ? fault : "the node was freed after its reader had finished");
    return fault ? 1 : 0;
}
