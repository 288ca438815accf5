/*
 * Atomic accesses under weak memory; docs/memory-model.md states the model.
 *
 * Each access picks a store of its location: the one that it reads, or that its own is placed
 * after. Coherence and the rules for seq_cst come down to one limit on how old that store may be.
 * Keeping for each store when each thread first saw it is from Vyukov's Relacy.
 */
#include "locations.h"

vm_order (*vm_reorder)(uintptr_t code, vm_event_kind kind, vm_order written);

static VM_STATE bool was_weak;

typedef struct request {
    vm_atomic access;
    bool reads, writes, compares;
    bool may_fail;    /* a weak CAS */
    bool only_latest; /* the kernel's view */
    vm_order on_failure;
    vm_operation operation;
    vm_value operand, expected;
} request;

typedef struct result {
    vm_value read, written;
    bool wrote;
    int32_t source;
    unsigned behind;
} result;

bool vm_was_weak(void)
{
    return was_weak;
}

static bool acquires(vm_order order)
{
    return order != VM_RELAXED && order != VM_RELEASE;
}

static vm_value low_bytes(vm_value value, size_t size)
{
    return size == sizeof value ? value : value & (((vm_value)1 << 8 * size) - 1);
}

/*
 * The index of the oldest store that an access may pick. With C++20's [atomics.order] 4, it is the
 * latest store that one of these has written or read:
 * - an access that happens before this one (coherence);
 * - a seq_cst access, if this one is seq_cst too (4.1), or if it came before a seq_cst fence that
 *   happens before this one (4.3);
 * - an access that happens before a seq_cst fence, if this one is seq_cst (4.2), or if that fence
 *   is no later than one that happens before this access (4.4).
 */
static unsigned oldest_allowed(const vm_location *location, vm_order order)
{
    const vm_clock *known = &vm_current->clock;
    bool seq_cst = order == VM_SEQ_CST;
    const vm_fence_record *fence = seq_cst ? vm_last_fence() : vm_fence_record_at(known->fence);
    int32_t seq_cst_before = seq_cst ? VM_UNSEEN : fence->time;
    for (unsigned index = location->count - 1; index > 0; index--) {
        const vm_store *store = location->stores[index];
        if (store->seq_cst_at < seq_cst_before)
            return index;
        for (unsigned thread = 0; thread < vm_thread_count; thread++)
            if (store->seen_at[thread] <= known->of[thread] ||
                store->seen_at[thread] <= fence->visible.of[thread])
                return index;
    }
    return 0;
}

static bool would_write(const request *asked, vm_value read)
{
    return asked->writes && (!asked->compares || read == asked->expected);
}

static bool is_by_stopped_thread(const vm_store *store)
{
    for (unsigned thread = 0; thread < vm_thread_count; thread++)
        if (store->seen_at[thread] == store->time)
            return vm_threads[thread].state == VM_STOPPED;
    return false;
}

static unsigned overlook_the_stopped(const vm_location *location, unsigned oldest)
{
    unsigned index = location->count - 1;
    while (index > oldest && is_by_stopped_thread(location->stores[index]))
        index--;
    vm_rules_in_force()->blind_loads -= index < location->count - 1;
    return location->count - 1 - index;
}

/* How many stores back from the latest the access goes. */
static unsigned choose_store(const request *asked, const vm_location *location)
{
    unsigned last = location->count - 1;
    unsigned oldest = oldest_allowed(location, asked->access.order);
    if (!asked->writes && oldest < last && vm_rules_in_force()->blind_loads > 0)
        return overlook_the_stopped(location, oldest);
    unsigned oldest_on_failure =
        asked->compares ? oldest_allowed(location, asked->on_failure) : oldest;
    uint32_t options = 1;
    for (unsigned index = oldest < oldest_on_failure ? oldest : oldest_on_failure; index < last;
         index++) {
        bool allowed = would_write(asked, location->stores[index]->value)
                           ? index >= oldest && !location->stores[index + 1]->is_update
                           : index >= oldest_on_failure;
        options |= (uint32_t)allowed << (last - index);
    }
    return options == 1 ? 0 : vm_choose((vm_choice){VM_CHOOSE_STORE, .options = options});
}

/*
 * x86 may answer a seq_cst load from its thread's own store buffer, and let another thread's later
 * seq_cst store reach memory first. C++20 forbids that, though RC11 does not; to find what really
 * happens, such a load sets no limit for others.
 */
static void see(vm_store *store, vm_order order, int32_t time)
{
    int32_t *first_seen = &store->seen_at[vm_current->id];
    bool forwarded = *first_seen == store->time;
    if (*first_seen == VM_UNSEEN)
        *first_seen = time;
    if (order == VM_SEQ_CST && !forwarded && store->seq_cst_at == VM_UNSEEN)
        store->seq_cst_at = time;
}

static void read_from(vm_store *store, vm_order order, int32_t time)
{
    see(store, order, time);
    if (store->releases)
        vm_clock_join(acquires(order) ? &vm_current->clock : &vm_current->acquirable,
                      &store->released);
}

static void write_after(vm_location *location, unsigned index, vm_value value, const request *asked,
                        int32_t time)
{
    const vm_thread *self = vm_current;
    const vm_store *before = location->stores[index]; /* still whole, even if it is now dropped */
    vm_store *store = vm_insert_store(location, index, value);
    store->time = time;
    store->is_update = asked->reads;
    store->released = asked->access.order >= VM_RELEASE ? self->clock : self->fence_released;
    store->releases = store->released.of[self->id] != 0;
    /* Only a read-modify-write continues a release sequence. */
    if (asked->reads && before->releases) {
        vm_clock_join(&store->released, &before->released);
        store->releases = true;
    }
    see(store, asked->access.order, time);
}

static result outcome_of(const request *asked, vm_value read)
{
    result done = {.read = read, .wrote = would_write(asked, read)};
    done.written = low_bytes(vm_apply(asked->operation, read, asked->operand), asked->access.size);
    return done;
}

static result perform_alone(const request *asked)
{
    result done = outcome_of(asked, vm_read_memory(asked->access.address, asked->access.size));
    if (done.wrote && asked->may_fail)
        done.wrote = !vm_choose((vm_choice){VM_CHOOSE_FAILURE, .options = 3});
    if (done.wrote)
        vm_write_memory(asked->access.address, asked->access.size, done.written);
    return done;
}

/* C11 has no accesses of mixed sizes. One that spans several locations takes the latest of each. */
static result perform_among_others(const request *asked, int32_t time)
{
    uintptr_t address = asked->access.address;
    vm_location *parts[VM_GRANULE];
    unsigned count = vm_locations_of(address, (unsigned)asked->access.size, parts);
    unsigned behind = count == 1 && !asked->only_latest ? choose_store(asked, parts[0]) : 0;
    was_weak |= behind > 0;

    const vm_store *source = parts[0]->stores[parts[0]->count - 1 - behind];
    result done =
        outcome_of(asked, behind ? source->value : vm_read_memory(address, asked->access.size));
    done.source = source->time;
    done.behind = behind;
    if (done.wrote && asked->may_fail && !behind)
        done.wrote = !vm_choose((vm_choice){VM_CHOOSE_FAILURE, .options = 3});

    vm_order order = asked->compares && !done.wrote ? asked->on_failure : asked->access.order;
    for (unsigned part = 0; part < count && asked->reads; part++)
        read_from(parts[part]->stores[parts[part]->count - 1 - behind], order, time);
    for (unsigned part = 0; part < count && done.wrote; part++) {
        vm_location *location = parts[part];
        vm_value share =
            low_bytes(done.written >> 8 * (location->address - address), location->size);
        write_after(location, location->count - 1 - behind, share, asked, time);
    }
    return done;
}

static vm_event_kind kind_of(const request *asked, bool wrote)
{
    if (!asked->writes)
        return VM_EVENT_LOAD;
    return !asked->reads ? VM_EVENT_STORE : wrote ? VM_EVENT_UPDATE : VM_EVENT_FAILED_CAS;
}

static void weaken(request *asked)
{
    vm_order order = vm_reorder(asked->access.code, kind_of(asked, true), asked->access.order);
    if (order != asked->access.order && order != VM_SEQ_CST && asked->on_failure != VM_RELAXED)
        asked->on_failure = acquires(order) ? VM_ACQUIRE : VM_RELAXED;
    asked->access.order = order;
}

static result perform(request *asked)
{
    const vm_atomic *access = &asked->access;
    vm_step(access->code);
    if (vm_reorder)
        weaken(asked);
    if (access->address % access->size)
        vm_fail_at(access->address, "crash",
                   "thread %u's %zu-byte atomic on %s at %s is not aligned", vm_current->id,
                   access->size, vm_name_address(access->address).text,
                   vm_name_code(access->code).text);
    int32_t time = vm_tick(vm_current);
    /* Recorded first, so that a trace ends with the access that fails. */
    vm_event *event = vm_record(kind_of(asked, true), access->code, access->address, access->size);
    result done = vm_is_alone() ? perform_alone(asked) : perform_among_others(asked, time);
    if (event) {
        event->kind = kind_of(asked, done.wrote);
        event->order = event->kind == VM_EVENT_FAILED_CAS ? asked->on_failure : access->order;
        event->read = done.read;
        event->written = done.written;
        event->source = done.source;
        event->behind = done.behind;
    }
    /* After the access, since what it acquired may be what orders it. */
    vm_access(access->address, access->size, VM_ATOMICALLY | (done.wrote ? VM_WRITES : VM_READS),
              access->code);
    if (done.wrote && done.written != done.read)
        vm_changed();
    else
        vm_saw(access->code, access->address, done.read);
    return done;
}

vm_value vm_atomic_load(vm_atomic access)
{
    return perform(&(request){access, .reads = true}).read;
}

vm_value vm_atomic_load_latest(vm_atomic access)
{
    return perform(&(request){access, .reads = true, .only_latest = true}).read;
}

void vm_atomic_store(vm_atomic access, vm_value value)
{
    perform(&(request){access, .writes = true, .operand = value});
}

vm_value vm_atomic_update(vm_atomic access, vm_operation operation, vm_value operand)
{
    request asked = {access, .reads = true, .writes = true, .operation = operation,
                     .operand = operand};
    return perform(&asked).read;
}

bool vm_atomic_cas(vm_atomic access, vm_order on_failure, bool weak, vm_value *expected,
                   vm_value desired)
{
    request asked = {access,
                     .reads = true,
                     .writes = true,
                     .compares = true,
                     .may_fail = weak,
                     .on_failure = on_failure,
                     .operand = desired,
                     .expected = *expected};
    result done = perform(&asked);
    *expected = done.read;
    return done.wrote;
}

uint64_t vm_load_word(const uint64_t *word, vm_order order)
{
    return (uint64_t)vm_atomic_load((vm_atomic){(uintptr_t)word, sizeof *word, order, 0});
}

void vm_store_word(uint64_t *word, uint64_t value, vm_order order)
{
    vm_atomic_store((vm_atomic){(uintptr_t)word, sizeof *word, order, 0}, value);
}

uint64_t vm_add_word(uint64_t *word, uint64_t amount, vm_order order)
{
    return (uint64_t)vm_atomic_update((vm_atomic){(uintptr_t)word, sizeof *word, order, 0}, VM_ADD,
                                      amount);
}
