/*
 * What an access costs. A line is owned by one CPU, shared by some cores, or in no cache. A miss
 * travels to the line, waits there while it serves others, and brings it back. The access takes
 * effect when its wait ends.
 */
#include "machine/runtime.h"

enum {
    MISS_EFFORT = 24,  /* what one costs the host, in steps */
    STREAM_LENGTH = 2, /* misses in a row after which the processor fetches ahead */
    STREAM_STRIDE = 2, /* the most lines from one of them to the next */
};

static bool is_cached(const vm_line *line)
{
    uint64_t any = 0;
    for (unsigned word = 0; word < VM_MAX_CORES / 64; word++)
        any |= line->sharers[word];
    return any;
}

/* A read needs the nearest copy, and a write must reach them all. */
static vm_time distance_of(const vm_line *line, bool writes)
{
    unsigned cpu = vm_current->cpu;
    if (line->owner)
        return vm_distance(cpu, line->owner - 1U);
    if (!is_cached(line))
        return vm_distance_to_neighbour(cpu);
    vm_time distance = vm_distance_to(cpu, line->sharers, !writes);
    return distance ? distance : vm_distance_to_sibling(cpu);
}

static bool is_in_own_core(const vm_line *line)
{
    for (unsigned word = 0; word < VM_MAX_CORES / 64; word++)
        if (line->sharers[word] != (word == vm_hot.core_word ? vm_hot.core_bit : 0))
            return false;
    return true;
}

static void take(vm_line *line, bool writes)
{
    bool alone = writes || !is_cached(line);
    if (alone)
        memset(line->sharers, 0, sizeof line->sharers);
    line->sharers[vm_hot.core_word] |= vm_hot.core_bit;
    line->owner = alone ? (uint16_t)vm_hot.owner : 0;
}

/* `is_quiet`: nobody else has wanted the line for as long as it takes to come. */
static bool was_fetched_ahead(const vm_touch *touch, bool is_quiet)
{
    vm_thread *self = vm_current;
    uintptr_t line = touch->address / VM_LINE_BYTES;
    for (struct vm_stream *stream = self->streams; stream < self->streams + VM_STREAMS; stream++) {
        /* A sweep that writes what it reads gets its lines for writing. */
        if (line == stream->line)
            return stream->fetched_at == touch->line->free_at;
        if (line - stream->line <= STREAM_STRIDE) {
            bool is_ahead = ++stream->length > STREAM_LENGTH && is_quiet;
            stream->line = line;
            stream->fetched_at = is_ahead ? self->now : VM_NEVER;
            return is_ahead;
        }
    }
    self->streams[self->oldest_stream++ % VM_STREAMS] = (struct vm_stream){line, 1, VM_NEVER};
    return false;
}

/* Waiters are served in order. Only the first has a turn, for when the line is free. */
static void wait_at(vm_line *line)
{
    vm_thread *self = vm_current;
    if (!line->last_waiter && line->free_at <= self->now)
        return;
    vm_thread *ahead = line->last_waiter;
    line->last_waiter = self;
    if (ahead) {
        ahead->next_at_line = self;
        vm_block();
    } else {
        self->now = line->free_at;
        vm_wait_for_turn();
    }
    if (line->last_waiter == self)
        line->last_waiter = NULL;
}

static void free_line_at(vm_line *line, vm_time time)
{
    vm_thread *next = vm_current->next_at_line;
    line->free_at = time;
    if (next) {
        vm_current->next_at_line = NULL;
        next->now = time;
        vm_give_turn(next);
    }
}

/* Time that a miss takes, of which some may pass behind an earlier store's. */
static void travel(vm_time duration)
{
    vm_thread *self = vm_current;
    vm_time hidden = duration < self->credit ? duration : self->credit;
    self->credit -= hidden;
    self->now += duration - hidden;
}

/* The request goes part of the distance, waits its turn, and the line comes the rest. */
static void fetch(const vm_touch *touch, vm_time distance, vm_time use)
{
    const vm_costs *costs = vm_the_costs();
    vm_line *line = touch->line;
    travel(vm_with_jitter((vm_time)((double)distance * costs->request_share), costs->jitter));
    vm_wait_for_turn();
    wait_at(line);
    double back = (double)distance_of(line, touch->writes) * (1 - costs->request_share);
    vm_time transfer = vm_with_jitter((vm_time)back + vm_takes.handover, costs->jitter);
    /* A line that is shared already serves any number of readers at once. */
    bool changes_hands = touch->writes || line->owner;
    vm_time busy = changes_hands ? transfer + use + vm_with_jitter(vm_takes.hold, 1) : 0;
    free_line_at(line, vm_current->now + busy);
    travel(transfer);
}

/* `use` is how long the instruction needs the line once it has come. */
static void miss(const vm_touch *touch, vm_time use)
{
    vm_thread *self = vm_current;
    vm_line *line = touch->line;
    vm_time start = self->now, distance = distance_of(line, touch->writes);
    vm_time whole = distance + vm_takes.handover, at_rest = start - line->free_at;
    bool is_free = !line->last_waiter && at_rest >= 0;
    vm_effort += MISS_EFFORT;
    self->code = touch->code;

    if (is_free && is_in_own_core(line)) {
        line->free_at = start;
        travel(distance);
    } else if (was_fetched_ahead(touch, is_free && at_rest >= whole) && is_free) {
        line->free_at = start;
        travel((vm_time)((double)whole / vm_the_costs()->prefetch_depth));
    } else {
        fetch(touch, distance, use);
    }
    vm_count_miss(touch, is_cached(line), self->now - start);
    take(line, touch->writes);
}

/* It waits for the thread's earlier stores. */
static void pay_for_lock(void)
{
    vm_current->credit = 0;
    vm_current->now += vm_takes.locked;
    vm_counted.locked++;
}

static void access_line(const vm_touch *touch, unsigned manner)
{
    vm_thread *self = vm_current;
    bool is_locked = manner & VM_ATOMICALLY;
    vm_catch_up();
    vm_time start = self->now;
    if (vm_is_hit(touch->line, manner)) {
        vm_count_hit(touch);
    } else {
        self->credit = is_locked ? 0 : self->credit;
        miss(touch, is_locked ? vm_takes.locked : 0);
        /* A store's miss goes on in the store buffer. It is charged now, and paid back later. */
        if (manner == VM_WRITES)
            self->credit += self->now - start;
    }
    if (is_locked)
        pay_for_lock();
}

void vm_access_slowly(uintptr_t address, size_t size, unsigned manner, uintptr_t code)
{
    vm_hot.steps_left--;
    if (!vm_running || vm_is_observer(vm_current))
        return;
    for (size_t part; size > 0; address += part, size -= part) {
        size_t room = VM_LINE_BYTES - address % VM_LINE_BYTES;
        part = size < room ? size : room;
        vm_hot.steps_left -= (int64_t)((part - 1) / VM_BYTES_IN_A_STEP);
        vm_touch touch = {vm_line_of(address), address, code, part, manner & VM_WRITES};
        if (!touch.line)
            continue;
        if ((manner & VM_ATOMICALLY) || !vm_is_hit(touch.line, manner) ||
            touch.line->free_at >= vm_hot.calm_before)
            access_line(&touch, manner);
        else
            vm_count_hit(&touch);
    }
}

void vm_fence(vm_order order, uintptr_t code)
{
    (void)code;
    if (order != VM_SEQ_CST || !vm_running || vm_is_observer(vm_current))
        return;
    vm_settle();
    pay_for_lock();
}

/* queues/ck_model.h calls these for a copy that may be thrown away. Here it is any other copy. */
VM_EXPORT void lfx_vm_copy_tentatively(void *to, const void *from, size_t size);
VM_EXPORT void lfx_vm_settle_copy(bool kept);

void lfx_vm_copy_tentatively(void *to, const void *from, size_t size)
{
    vm_access((uintptr_t)from, size, VM_READS, VM_CALLER());
    memcpy(to, from, size);
}

void lfx_vm_settle_copy(bool kept)
{
    (void)kept;
}
