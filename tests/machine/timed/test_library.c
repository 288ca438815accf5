/* The C library's locks and heap, and liburcu. */
#include "stage.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

enum { THREADS = 12, ROUNDS = 200, ROOM = 2 };

static struct shared {
    _Alignas(VM_LINE_BYTES) pthread_mutex_t mutex;
    _Alignas(VM_LINE_BYTES) pthread_cond_t changed;
    _Alignas(VM_LINE_BYTES) pthread_rwlock_t rwlock;
    _Alignas(VM_LINE_BYTES) sem_t semaphore;
    _Alignas(VM_LINE_BYTES) pthread_barrier_t barrier;
    _Alignas(VM_LINE_BYTES) int spin;
    _Alignas(VM_LINE_BYTES) uint64_t count, inside, most_inside, block;
} * shared;

static void make_shared(void)
{
    shared = (struct shared *)new_lines(sizeof *shared / VM_LINE_BYTES);
    shared->spin = VM_SPIN_FREE;
    CALL(sem_init, &shared->semaphore, 0, ROOM);
    CALL(pthread_barrier_init, &shared->barrier, NULL, THREADS);
}

static void (*round_of_each)(void);

static void do_rounds(void)
{
    CALL(pthread_barrier_wait, &shared->barrier);
    for (int round = 0; round < ROUNDS; round++)
        round_of_each();
}

/* There are more threads than CPUs, so some lose theirs while they hold a lock. */
static void crowd(void (*round)(void))
{
    make_shared();
    round_of_each = round;
    for (int each = 0; each < THREADS; each++)
        start(ANYWHERE, do_rounds);
    join_all();
}

static void stay_inside(void)
{
    uint64_t inside = ADD(&shared->inside) + 1;
    shared->most_inside = inside > shared->most_inside ? inside : shared->most_inside;
    lfx_vm_work(200);
    vm_atomic_update(WORD(&shared->inside, VM_RELAXED), VM_SUB, 1);
}

static void use_mutex(void)
{
    EQUAL(vm_mutex_lock(&shared->mutex, NULL, 1), 0);
    stay_inside();
    EQUAL(vm_mutex_unlock(&shared->mutex, 1), 0);
}

static void a_mutex_admits_one(void)
{
    crowd(use_mutex);
    EQUAL(shared->most_inside, 1);
}

static void use_spin_lock(void)
{
    vm_spin_lock(&shared->spin, 1);
    stay_inside();
    vm_spin_unlock(&shared->spin, 1);
}

static void a_spin_lock_admits_one(void)
{
    crowd(use_spin_lock);
    EQUAL(shared->most_inside, 1);
}

static void use_semaphore(void)
{
    EQUAL(CALL(sem_wait, &shared->semaphore), 0);
    stay_inside();
    CALL(sem_post, &shared->semaphore);
}

static void a_semaphore_admits_its_count(void)
{
    crowd(use_semaphore);
    EQUAL(shared->most_inside, ROOM);
}

static void use_rwlock(void)
{
    bool writes = vm_current->id % 3 == 0;
    EQUAL(vm_rwlock_lock(&shared->rwlock, writes, NULL, 1), 0);
    uint64_t count = LOAD(&shared->count);
    stay_inside();
    EQUAL(LOAD(&shared->count), count);
    if (writes) {
        EQUAL(LOAD(&shared->inside), 0);
        STORE(&shared->count, count + 1);
    }
    vm_rwlock_unlock(&shared->rwlock, 1);
}

static void a_rwlock_admits_readers_or_one_writer(void)
{
    crowd(use_rwlock);
    BETWEEN(shared->most_inside, 2, THREADS);
    EQUAL(shared->count, THREADS / 3 * ROUNDS);
}

/* A wake that is lost ends as a deadlock. */
static void take_own_turn(void)
{
    vm_mutex_lock(&shared->mutex, NULL, 1);
    while (LOAD(&shared->count) % THREADS != vm_current->id % THREADS)
        EQUAL(vm_condition_wait(&shared->changed, &shared->mutex, NULL, 1), 0);
    STORE(&shared->count, shared->count + 1);
    vm_mutex_unlock(&shared->mutex, 1);
    vm_condition_wake(&shared->changed, VM_MAX_THREADS, 1);
}

static void a_broadcast_reaches_every_waiter(void)
{
    crowd(take_own_turn);
    EQUAL(shared->count, THREADS * ROUNDS);
}

static void give_or_take(void)
{
    bool gives = vm_current->id % 2;
    lfx_vm_work(gives ? 1000 : 0);
    vm_mutex_lock(&shared->mutex, NULL, 1);
    while (!gives && LOAD(&shared->count) == 0)
        vm_condition_wait(&shared->changed, &shared->mutex, NULL, 1);
    STORE(&shared->count, gives ? shared->count + 1 : shared->count - 1);
    vm_mutex_unlock(&shared->mutex, 1);
    if (gives)
        vm_condition_wake(&shared->changed, 1, 1);
}

static void no_signal_is_lost(void)
{
    crowd(give_or_take);
    EQUAL(shared->count, 0);
}

static struct timespec *soon(void)
{
    static struct timespec deadline;
    int64_t ns = vm_now_ns() + DEEP_IDLE;
    deadline = (struct timespec){ns / VM_NS_PER_S, ns % VM_NS_PER_S};
    return &deadline;
}

static void time_out(void)
{
    EQUAL(vm_mutex_lock(&shared->mutex, soon(), 1), ETIMEDOUT);
    EQUAL(vm_rwlock_lock(&shared->rwlock, true, soon(), 1), ETIMEDOUT);
    for (int each = 0; each <= ROOM; each++)
        EQUAL(CALL(sem_timedwait, &shared->semaphore, soon()), each < ROOM ? 0 : -1);
}

static void only_a_sleep_or_its_wake_is_a_system_call(void)
{
    make_shared();
    lfx_vm_begin_profile();
    use_mutex();
    vm_condition_wake(&shared->changed, 1, 1);
    use_semaphore();
    vm_mutex_lock(&shared->mutex, NULL, 1);
    vm_rwlock_lock(&shared->rwlock, false, NULL, 1);
    EQUAL(vm_counted.syscalls, 0);
    start(FAR, time_out);
    join_all();
    EQUAL(vm_counted.syscalls, 3);
    EQUAL(vm_condition_wait(&shared->changed, &shared->mutex, soon(), 1), ETIMEDOUT);
    EQUAL(vm_mutex_unlock(&shared->mutex, 1), 0);
}

static void read_until_the_origin(void)
{
    stand_in_for("urcu_bp_read_lock")();
    at(0);
    stand_in_for("urcu_bp_read_unlock")();
}

static void a_grace_period_waits_for_the_readers(void)
{
    set_origin();
    lfx_vm_begin_profile();
    start(FAR, read_until_the_origin);
    at(-SLICE);
    stand_in_for("urcu_bp_synchronize_rcu")();
    BETWEEN(now(), 0, 2L * WAKE);
    EQUAL(vm_counted.syscalls, 2);
    EQUAL(vm_counted.counts.transfers, 0);
}

static void blocks_are_packed_and_reused_as_in_glibc(void)
{
    char *first = CALL(malloc, 24), *second = CALL(malloc, 25), *third = CALL(malloc, 0);
    EQUAL(second - first, 32);
    EQUAL(third - second, 48);
    memset(first, 1, 24);
    lfx_vm_begin_profile();
    CALL(free, first);
    EQUAL(CALL(calloc, 3, 8), first);
    EQUAL(first[23], 0);
    EQUAL(vm_counted.locked, 0);
    EQUAL(CALL(malloc, SIZE_MAX / 2), NULL);
}

static void a_cache_keeps_seven_blocks_and_the_rest_go_home(void)
{
    void *blocks[10];
    for (int each = 0; each < 10; each++)
        blocks[each] = CALL(malloc, 16);
    lfx_vm_begin_profile();
    for (int each = 0; each < 10; each++)
        CALL(free, blocks[each]);
    EQUAL(vm_counted.locked, 3);
}

static void realloc_keeps_the_bytes_and_pays_for_them(void)
{
    char *block = memset(CALL(malloc, 6400), 7, 6400);
    int64_t before = now();
    block = CALL(realloc, block, (size_t)1 << 30);
    BETWEEN(now() - before, 100 * 40 / 4, 200L * 50);
    EQUAL(block[6399], 7);
    block[((size_t)1 << 30) - 1] = 1;
}

/* It frees a block that another thread made, which holds its size and is filled with it. */
static void trade_a_block(void)
{
    static uint64_t drawn;
    drawn = drawn * 6364136223846793005 + 1;
    size_t size = (size_t)8 << (drawn >> 61), alignment = (size_t)4 << (drawn >> 40 & 7);
    size_t *block = vm_allocate(size, alignment, false, 1);
    EQUAL((uintptr_t)block % alignment, 0);
    for (size_t word = 0; word < size / sizeof *block; word++)
        block[word] = size;
    block = (size_t *)(uintptr_t)vm_atomic_update(WORD(&shared->block, VM_ACQ_REL), VM_EXCHANGE,
                                                  (uintptr_t)block);
    size = block ? vm_allocated_size(block, 1) : 0;
    for (size_t word = 0; word < size / sizeof *block; word++)
        EQUAL(block[word], size);
    vm_free(block, 1);
}

static void live_blocks_never_overlap(void)
{
    crowd(trade_a_block);
}

static void free_twice(void)
{
    void *block = CALL(malloc, 8);
    CALL(free, block);
    CALL(free, block);
}

static void run_out_of_memory(void)
{
    for (int each = 0; each < 4; each++)
        EQUAL(!CALL(malloc, VM_HEAP_BYTES / 4), false);
}

int test_library(void)
{
    const struct CMUnitTest library[] = {
        SCENE(a_mutex_admits_one, .jitter = 0.5),
        SCENE(a_spin_lock_admits_one, .jitter = 0.5),
        SCENE(a_semaphore_admits_its_count, .jitter = 0.5),
        SCENE(a_rwlock_admits_readers_or_one_writer, .jitter = 0.5),
        SCENE(a_broadcast_reaches_every_waiter, .jitter = 0.5),
        SCENE(no_signal_is_lost, .jitter = 0.5),
        SCENE(only_a_sleep_or_its_wake_is_a_system_call),
        SCENE(a_grace_period_waits_for_the_readers),
        SCENE(blocks_are_packed_and_reused_as_in_glibc),
        SCENE(a_cache_keeps_seven_blocks_and_the_rest_go_home),
        SCENE(realloc_keeps_the_bytes_and_pays_for_them),
        SCENE(live_blocks_never_overlap, .jitter = 0.5),
        SCENE(free_twice, .finding = "crash"),
        SCENE(run_out_of_memory, .finding = VM_CANNOT_EXPLORE),
    };
    return cmocka_run_group_tests(library, NULL, NULL);
}
