/* A pool on a queue that its user defines: here a locked ring that carries one word. */
#include "support.h"

#include <urcu/urcu-bp.h>

enum { MAX_SLOTS = 8, MAX_IDS = 8 };

static struct {
    pthread_mutex_t lock;
    void *slots[MAX_SLOTS];
    size_t capacity, head, count;
    int64_t flavour;
    atomic_bool out_of_memory, refuses_attach, misused;
    atomic_int attached, destroyed;
    atomic_bool id_in_use[MAX_IDS];
} ring = {.lock = PTHREAD_MUTEX_INITIALIZER};

static lfx_status ring_create(const lfx_queue_setup *setup, void **queue)
{
    ring.capacity = setup->capacity;
    ring.flavour = setup->options[0];
    ring.count = 0;
    ring.destroyed = 0;
    *queue = &ring;
    return LFX_OK;
}

static void ring_destroy(void *queue)
{
    ring.misused |= queue != &ring || ring.attached != 0;
    ring.destroyed++;
}

static lfx_status ring_attach(void *queue, unsigned id, void **thread)
{
    (void)queue;
    if (ring.refuses_attach)
        return LFX_INVALID;
    if (id >= MAX_IDS || atomic_exchange(&ring.id_in_use[id], true))
        ring.misused = true;
    ring.attached++;
    *thread = &ring.id_in_use[id % MAX_IDS];
    return LFX_OK;
}

static void ring_detach(void *queue, void *thread)
{
    (void)queue;
    *(atomic_bool *)thread = false;
    ring.attached--;
}

static void enter(void *thread)
{
    if (!thread || !*(atomic_bool *)thread)
        ring.misused = true;
    pthread_mutex_lock(&ring.lock);
}

static lfx_status ring_offer(void *queue, void *thread, lfx_item item, int64_t key)
{
    (void)queue, (void)key;
    if (ring.out_of_memory)
        return LFX_NO_MEMORY;
    enter(thread);
    bool room = ring.count < ring.capacity;
    if (room)
        ring.slots[(ring.head + ring.count++) % MAX_SLOTS] = item.arg;
    pthread_mutex_unlock(&ring.lock);
    return room ? LFX_OK : LFX_FULL;
}

static bool ring_poll(void *queue, void *thread, lfx_item *item)
{
    (void)queue;
    enter(thread);
    bool found = ring.count > 0;
    if (found) {
        item->arg = ring.slots[ring.head++ % MAX_SLOTS];
        ring.count--;
    }
    pthread_mutex_unlock(&ring.lock);
    return found;
}

static size_t ring_size(void *queue, void *thread)
{
    (void)queue;
    enter(thread);
    size_t count = ring.count;
    pthread_mutex_unlock(&ring.lock);
    return count;
}

static const lfx_queue_option options[] = {{"flavour", "means nothing", 1, 0, 9, NULL}, {0}};

static const lfx_queue one_word_ring = {
    .version = LFX_QUEUE_VERSION,
    .struct_size = sizeof(lfx_queue),
    .name = "own",
    .summary = "a locked ring of words",
    .order = LFX_ORDER_FIFO,
    .flags = LFX_QUEUE_BOUNDED | LFX_QUEUE_ONE_WORD,
    .create = ring_create,
    .destroy = ring_destroy,
    .offer = ring_offer,
    .poll = ring_poll,
    .size = ring_size,
    .max_capacity = MAX_SLOTS,
    .options = options,
    .attach = ring_attach,
    .detach = ring_detach,
};

static lfx_pool_config own_config(size_t capacity)
{
    lfx_pool_config config = config_of("default", 1, 1, capacity);
    config.queue = &one_word_ring;
    return config;
}

static void finish(lfx_pool *pool)
{
    assert_ok(lfx_pool_destroy(pool));
    assert_true(ring.destroyed == 1 && !ring.misused);
}

TEST(boxed_tasks_meet_every_fate_as_themselves)
{
    lfx_pool_config config = own_config(2);
    config.policy = LFX_DISCARD_OLDEST;
    lfx_pool *pool = create(&config);
    assert_true(lfx_pool_stats(pool).boxed);
    assert_ok(lfx_prestart(pool, 1, NULL));
    struct gate gate = {0};
    struct job ran = {0}, dropped = {0}, returned = {0}, refused = {0};
    lfx_future *future;
    occupy(pool, &ran, &gate);
    assert_ok(lfx_execute(pool, run_job, &dropped));
    assert_ok(lfx_submit(pool, call_job, &returned, &future));
    assert_int_equal(lfx_try_execute(pool, run_job, &refused, 0), LFX_TIMEOUT);
    assert_ok(lfx_execute(pool, run_job, &returned));
    assert_ok(lfx_shutdown_now(pool, count_return, NULL));
    lfx_future_release(future);
    gate.open = true;
    finish(pool);
    assert_true(ran.runs == 1 && dropped.drops == 1 && returned.returns == 2 && !refused.runs);
}

TEST(the_pool_copies_the_declaration_and_passes_on_options)
{
    lfx_queue copy = one_word_ring;
    char text[] = "flavour=7";
    lfx_pool_config config = own_config(4);
    config.queue = &copy;
    config.queue_options = text;
    config.policy = LFX_BLOCK;
    lfx_pool *pool = create(&config);
    memset(&copy, 0, sizeof copy);
    text[0] = 'X';
    assert_int_equal(ring.flavour, 7);
    assert_string_equal(lfx_pool_queue_options(pool), "flavour=7");
    atomic_int count = 0;
    for (int i = 0; i < 100; i++)
        assert_ok(lfx_execute(pool, increment, &count));
    finish(pool);
    assert_int_equal(count, 100);
}

TEST(a_bad_declaration_is_refused)
{
    lfx_queue broken[3] = {one_word_ring, one_word_ring, one_word_ring};
    broken[0].version++;
    broken[1].poll = NULL;
    broken[2].max_capacity = 3;
    for (size_t i = 0; i < LENGTH(broken); i++) {
        lfx_pool_config config = own_config(4);
        config.queue = &broken[i];
        lfx_pool *pool;
        assert_int_equal(lfx_pool_create(&config, &pool), LFX_INVALID);
        assert_non_null(lfx_config_error(&config));
    }
}

TEST(a_queue_out_of_memory_leaves_the_task_with_its_caller)
{
    lfx_pool_config config = own_config(4);
    config.policy = LFX_DISCARD;
    lfx_pool *pool = create(&config);
    assert_ok(lfx_prestart(pool, 1, NULL));
    struct job job = {0};
    lfx_future *future;
    ring.out_of_memory = true;
    assert_int_equal(lfx_execute(pool, run_job, &job), LFX_NO_MEMORY);
    assert_int_equal(lfx_submit(pool, call_job, &job, &future), LFX_NO_MEMORY);
    ring.out_of_memory = false;
    finish(pool);
    assert_int_equal(job.runs + job.drops, 0);
}

static void check_context(void *arg)
{
    if (!urcu_bp_read_ongoing())
        increment(arg);
}

static void *submit_one(void *pool)
{
    lfx_execute(pool, check_context, lfx_pool_context(pool));
    return NULL;
}

TEST(passing_threads_reuse_ids_and_tasks_run_outside_read_sections)
{
    atomic_int count = 0;
    lfx_pool_config config = own_config(4);
    config.policy = LFX_CALLER_RUNS;
    config.context = &count;
    lfx_pool *pool = create(&config);
    for (int i = 0; i < 5 * MAX_IDS; i++)
        pthread_join(start_thread(submit_one, pool), NULL);
    finish(pool);
    assert_int_equal(count, 5 * MAX_IDS);
}

TEST(a_refused_attach_is_named_as_the_cause)
{
    lfx_pool_config config = own_config(2);
    lfx_pool *pool;
    ring.refuses_attach = true;
    assert_int_equal(lfx_pool_create(&config, &pool), LFX_INVALID);
    const char *message = lfx_config_error(&config);
    ring.refuses_attach = false;
    assert_true(message && strstr(message, "`attach`") && strstr(message, one_word_ring.name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refused_attach_is_named_as_the_cause),
        cmocka_unit_test(boxed_tasks_meet_every_fate_as_themselves),
        cmocka_unit_test(the_pool_copies_the_declaration_and_passes_on_options),
        cmocka_unit_test(a_bad_declaration_is_refused),
        cmocka_unit_test(a_queue_out_of_memory_leaves_the_task_with_its_caller),
        cmocka_unit_test(passing_threads_reuse_ids_and_tasks_run_outside_read_sections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
