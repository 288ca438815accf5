/*
 * A C++ class made into a plug-in by <lfx/queue.hpp>. The class knows nothing of lfx, and would
 * usually come from a header; the plug-in is the last statement.
 *
 *     lfx check ./wrapped_queue.cpp
 */
#include <lfx/queue.hpp>

#include <deque>
#include <mutex>

template <class T> class LockedQueue
{
public:
    explicit LockedQueue(size_t capacity) : capacity_(capacity)
    {
    }

    bool try_push(const T &value)
    {
        std::lock_guard<std::mutex> held(lock_);
        if (values_.size() == capacity_)
            return false;
        values_.push_back(value);
        return true;
    }

    bool try_pop(T &value)
    {
        std::lock_guard<std::mutex> held(lock_);
        if (values_.empty())
            return false;
        value = values_.front();
        values_.pop_front();
        return true;
    }

private:
    const size_t capacity_;
    std::mutex lock_;
    std::deque<T> values_;
};

const lfx_queue lfx_queue_plugin =
    lfx::wrap<LockedQueue<lfx_item>>("wrapped", "a deque under a mutex").never_early();
