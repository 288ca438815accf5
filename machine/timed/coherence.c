/*
 * What an access costs. A line is owned by one CPU, shared by some cores, or in no cache. A miss
 * travels to the line, waits there while it serves others, and brings it back. The access takes
 * effect when its wait ends.
 */
#include "machine/runtime.h"

enum {
    MISS_EFFORT = 24,     /* what one costs the host, in steps */
    STREAM_LENGTH = 2,    /* misses in a row after which the processor fetches ahead */
    STREAM_STRIDE = 2,    /* the most lines from one of them to the next */
    BYTES_IN_A_STEP = 16, /* of a copy */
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
    line->last = (uint16_t)vm_current->cpu;
}

static bool continues_stream(uintptr_t address)
{
    vm_thread *self = vm_current;
    uint32_t line = (uint32_t)(address / VM_LINE_BYTES);
    for (struct vm_stream *stream = self->streams; stream < self->streams + VM_STREAMS; stream++) {
        if (line == stream->line)
            return false;
        if (line - stream->line <= STREAM_STRIDE) {
            stream->line = line;
            return ++stream->length > STREAM_LENGTH;
        }
    }
    self->streams[self->oldest_stream++ % VM_STREAMS] = (struct vm_stream){line, 1};
    return false;
}

/* The longest waiter, unless that can wait a little more and another is much nearer. */
static vm_thread **next_waiter(vm_line *line)
{
    vm_thread **first = &line->waiters;
    if (line->free_at - (*first)->at_line_since >= vm_takes.bypass)
        return first;
    vm_time distance = vm_distance(line->last, (*first)->cpu);
    for (vm_thread **link = first; *link; link = &(*link)->next_at_line)
        if (2 * vm_distance(line->last, (*link)->cpu) < distance)
            return link;
    return first;
}

/* Only the first waiter has a turn, for when the line is free. It then chooses who gets it. */
static void wait_at(vm_line *line)
{
    vm_thread *self = vm_current, **link = &line->waiters;
    if (!line->waiters && line->free_at <= self->now)
        return;
    while (*link)
        link = &(*link)->next_at_line;
    *link = self;
    self->next_at_line = NULL;
    self->at_line_since = self->now;
    self->has_line = false;
    if (line->waiters == self) {
        self->now = line->free_at;
        vm_wait_for_turn();
    } else {
        vm_block();
    }
    while (!self->has_line) {
        link = next_waiter(line);
        vm_thread *chosen = *link;
        chosen->has_line = true;
        if (chosen != self) {
            chosen->now = self->now;
            vm_give_turn(chosen);
            vm_block();
        }
    }
    /* It stays in the list until now, so that none who comes meanwhile finds the line free. */
    for (link = &line->waiters; *link != self;)
        link = &(*link)->next_at_line;
    *link = self->next_at_line;
}

static void free_line_at(vm_line *line, vm_time time)
{
    line->free_at = time;
    if (line->waiters) {
        line->waiters->now = time;
        vm_give_turn(line->waiters);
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

static void miss(const vm_touch *touch)
{
    vm_thread *self = vm_current;
    vm_line *line = touch->line;
    const vm_costs *costs = &vm_the_machine->costs;
    vm_time start = self->now, distance = distance_of(line, touch->writes);
    vm_time whole = vm_takes.request + distance + vm_takes.handover;
    bool is_transfer = is_cached(line), is_free = !line->waiters;
    vm_effort += MISS_EFFORT;
    self->code = touch->code;

    if (is_free && line->free_at <= start && is_in_own_core(line)) {
        line->free_at = start;
        travel(distance);
    } else if (continues_stream(touch->address) && is_free && line->free_at + whole <= start) {
        /* It has been at rest for long enough to have been fetched ahead. */
        line->free_at = start;
        travel((vm_time)((double)whole / costs->prefetch_depth));
    } else {
        vm_time outward = (vm_time)((double)distance * costs->request_share);
        travel(vm_with_jitter(vm_takes.request + outward, costs->jitter));
        vm_wait_for_turn();
        wait_at(line);
        distance = distance_of(line, touch->writes);
        vm_time back = (vm_time)((double)distance * (1 - costs->request_share));
        vm_time rest = vm_with_jitter(vm_takes.handover + back, costs->jitter);
        /* A line that is shared already serves any number of readers at once. */
        bool changes_hands = touch->writes || line->owner;
        free_line_at(line,
                     self->now + (changes_hands ? rest + vm_with_jitter(vm_takes.hold, 1) : 0));
        travel(rest);
    }
    take(line, touch->writes);
    vm_count_miss(touch, is_transfer, self->now - start);
}

static void access_line(const vm_touch *touch, unsigned manner)
{
    vm_thread *self = vm_current;
    vm_catch_up();
    vm_time start = self->now;
    if (vm_is_hit(touch->line, manner)) {
        vm_count_hit(touch);
    } else {
        if (manner & VM_ATOMICALLY)
            self->credit = 0;
        miss(touch);
        /* A store's miss goes on in the store buffer. It is charged now, and paid back later. */
        if (manner == VM_WRITES)
            self->credit += self->now - start;
    }
    if (manner & VM_ATOMICALLY) {
        self->credit = 0;
        self->now += vm_takes.locked;
        vm_counted.locked++;
        /* No other core gets the line in the middle of a locked instruction. */
        if (touch->line->free_at > start && touch->line->free_at < self->now &&
            !touch->line->waiters)
            touch->line->free_at = self->now;
    }
}

void vm_access_slowly(uintptr_t address, size_t size, unsigned manner, uintptr_t code)
{
    vm_hot.steps_left--;
    if (!vm_running || vm_is_observer(vm_current))
        return;
    for (size_t part; size > 0; address += part, size -= part) {
        size_t room = VM_LINE_BYTES - address % VM_LINE_BYTES;
        part = size < room ? size : room;
        vm_hot.steps_left -= (int64_t)((part - 1) / BYTES_IN_A_STEP);
        vm_touch touch = {vm_line_of(address), address, code, part, manner & VM_WRITES};
        if (touch.line && ((manner & VM_ATOMICALLY) || !vm_is_hit(touch.line, manner) ||
                           touch.line->free_at >= vm_hot.calm_before))
            access_line(&touch, manner);
    }
}

void vm_fence(vm_order order, uintptr_t code)
{
    (void)code;
    if (order != VM_SEQ_CST || !vm_running)
        return;
    vm_settle();
    vm_current->credit = 0;
    vm_current->now += vm_takes.locked;
    vm_counted.locked++;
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
