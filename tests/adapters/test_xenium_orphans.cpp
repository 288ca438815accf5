// Threads retire nodes and end, while one is preempted in moving the epoch on and another is still
// reading a node. With the argument "stock", this runs on xenium's own policies, and fails.
#include <atomic>
#include <cstdio>
#include <functional>
#include <future>
#include <string_view>
#include <thread>
#include <utility>
#include <xenium/detail/port.hpp>

// What other threads do while this one is preempted, the next time that it gets there.
using Preemption = std::function<void()>;
static thread_local Preemption after_advancing, while_freeing;

static bool preempt_if(bool reached, Preemption &preemption)
{
    if (reached && preemption)
        std::exchange(preemption, nullptr)();
    return reached;
}

// The epochs use this macro once, on the CAS that advances them.
#undef XENIUM_LIKELY
#define XENIUM_LIKELY(advanced) preempt_if(advanced, after_advancing)

#include "../../queues/adapters/xenium-orphans.hpp"

namespace
{

template <class Epochs> class Departures
{
public:
    // Each returns what went wrong, or null.
    const char *after_an_advance()
    {
        return run(after_advancing, [this] { leave_a_reader_behind(); });
    }

    // The preempted thread then finds orphans of a later epoch than its own.
    const char *during_a_scan()
    {
        std::thread([this] { Guard(new Node(unfreed_)).reclaim(); }).join();
        return run(while_freeing, [this] {
            std::thread([this] { let_epochs_pass(); }).join();
            leave_a_reader_behind();
        });
    }

private:
    struct Node : Epochs::template enable_concurrent_ptr<Node> {
        explicit Node(std::atomic<int> &count) : count(count)
        {
            count++;
        }

        ~Node() override
        {
            count--;
            preempt_if(true, while_freeing);
        }

        std::atomic<int> &count;
    };
    using Guard = typename Epochs::template concurrent_ptr<Node>::guard_ptr;

    // A thread tries to advance once in about 100 critical regions.
    void let_epochs_pass()
    {
        for (int region = 0; region < 10'000; region++)
            Guard(&bystander_).reset();
    }

    void leave_a_reader_behind()
    {
        auto *node = new Node(being_read_);
        reader_ = std::thread([this, node] {
            Guard guard(node);
            reading_.set_value();
            finish_.get_future().wait();
        });
        reading_.get_future().wait();
        for (Node *first : {node, new Node(unfreed_)})
            std::thread([this, first] {
                Guard(first).reclaim();
                Guard(new Node(unfreed_)).reclaim();
            }).join();
    }

    const char *run(Preemption &place, Preemption meanwhile)
    {
        place = std::move(meanwhile);
        let_epochs_pass();
        if (std::exchange(place, nullptr))
            return "the thread was never preempted";
        bool freed_early = being_read_ == 0;
        finish_.set_value();
        reader_.join();
        let_epochs_pass();
        if (freed_early)
            return "a node was freed while another thread was reading it";
        return being_read_ + unfreed_ == 0 ? nullptr : "a node was never freed";
    }

    std::atomic<int> being_read_{0}, unfreed_{0}, never_retired_{0};
    Node bystander_{never_retired_};
    std::promise<void> reading_, finish_;
    std::thread reader_;
};

template <class Epochs> const char *first_fault()
{
    const char *fault = Departures<Epochs>().after_an_advance();
    return fault ? fault : Departures<Epochs>().during_a_scan();
}

} // namespace

int main(int argc, char **argv)
{
    bool stock = argc > 1 && std::string_view(argv[1]) == "stock";
    const char *fault = stock ? first_fault<xenium::reclamation::epoch_based<>>()
                              : first_fault<orphans::SafeEpochs>();
    std::puts(fault ? fault : "every node was freed, and none before its reader had finished");
    return fault ? 1 : 0;
}
