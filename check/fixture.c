/* Setting the queue up, and what must hold when it comes to rest. */
#include "fixture.h"

#include "boxguard.h"
#include "threadstate.h"

#include <lfx/catalog.h>

#include <stdio.h>
#include <string.h>
#include <time.h>

#define MOST_LEDGER_ENTRIES ((size_t)1 << 22) /* 64 MB, which each audit reads */
#define SMALL_STACK ((size_t)256 << 10)
/* CPU time for an offer and a poll. Above this a queue is slow by design, as a sorted list is. */
#define SLOW_PAIR (20 * MICROSECOND)
#define TIMED_PAIRS 32
#define BARE_FLAGS (LFX_CHANNEL_WORDS | LFX_CHANNEL_NO_SIZE)

static const lfx_queue *load_queue(const char *name)
{
    const lfx_queue *queue;
    lfx_message message = {{0}};
    atomic_store(&shared->heartbeats[0].inside, CALL_LOAD);
    if (lfx_queue_load(name, &queue, &message) != LFX_OK)
        give_up("%s", message.text);
    return queue;
}

static lfx_status open_channel(lfx_channel_config config, lfx_channel **channel,
                               lfx_message *message)
{
    config.struct_size = sizeof config;
    atomic_store(&shared->heartbeats[0].inside, CALL_CREATE);
    lfx_status status = lfx_channel_open(&config, channel, message);
    atomic_store(&shared->heartbeats[0].inside, CALL_NONE);
    return status;
}

static lfx_channel *open_or_give_up(lfx_channel_config config)
{
    lfx_channel *channel;
    lfx_message message = {{0}};
    if (open_channel(config, &channel, &message) != LFX_OK)
        give_up("%s", message.text);
    return channel;
}

static void copy_text(char *copy, size_t size, const char *text)
{
    (void)snprintf(copy, size, "%s", text ? text : "");
}

/* Inconclusive means that the user's queue or options are unusable. */
void run_load(const check_case *self)
{
    const lfx_queue *loaded = load_queue(self->settings->queue);
    lfx_queue queue;
    lfx_queue_read(loaded, &queue, sizeof queue);

    declaration *copy = &shared->declaration;
    *copy = (declaration){
        .order = queue.order,
        .offer_progress = queue.offer_progress,
        .poll_progress = queue.poll_progress,
        .flags = queue.flags,
        .max_capacity = queue.max_capacity,
        .max_threads = queue.max_threads,
        .has_size = queue.size != NULL,
        .has_offer_bulk = queue.offer_bulk != NULL,
        .has_poll_bulk = queue.poll_bulk != NULL,
        .has_enter_thread = queue.enter_thread != NULL,
    };
    lfx_channel_config config = {.queue = loaded, .options = self->settings->options};
    if (queue.flags & LFX_QUEUE_UNBOUNDED)
        config.capacity = LFX_UNBOUNDED;
    else if (queue.flags & LFX_QUEUE_BOUNDED)
        config.capacity = copy->max_capacity < 1000 ? copy->max_capacity : 1000;

    /* A queue that needs to know its threads gets a finding for that from a later case. */
    lfx_channel *channel;
    if (open_channel(config, &channel, NULL) != LFX_OK) {
        config.threads = 1;
        channel = open_or_give_up(config);
    }
    copy->boxed = lfx_channel_is_boxed(channel);
    copy_text(copy->name, sizeof copy->name, queue.name);
    copy_text(copy->options, sizeof copy->options, lfx_channel_options(channel));
    copy_text(copy->library, sizeof copy->library, queue.library);
    copy_text(copy->library_version, sizeof copy->library_version, queue.library_version);
    find_rare_ways(&queue, config, copy);
    if (queue.flags & LFX_QUEUE_ONE_WORD) {
        config.flags = BARE_FLAGS;
        copy->bare_words = !lfx_channel_is_boxed(open_or_give_up(config));
    }
    pass("loaded");
}

static bool passes_words(const check_case *spec)
{
    return spec->bare && spec->queue->bare_words;
}

static lfx_channel *open_for_case(const check_case *spec, unsigned handles)
{
    lfx_channel_config config = {
        .queue = load_queue(spec->settings->queue),
        .capacity = spec->capacity,
        .options = spec->way ? spec->queue->way_options[spec->way] : spec->settings->options,
        .threads = spec->threads_unknown ? 0 : handles,
        .flags = passes_words(spec) ? BARE_FLAGS
                 : spec->bare       ? LFX_CHANNEL_NO_SIZE
                                    : 0,
    };
    if (spec->queue->boxed && !passes_words(spec) && spec->queue->order != LFX_ORDER_HANDOFF)
        config.queue = guard_boxes(config.queue);

    lfx_channel *channel;
    lfx_message message = {{0}};
    lfx_status status = open_channel(config, &channel, &message);
    if (status == LFX_OK)
        return channel;
    if (status == LFX_NO_MEMORY)
        lack("create ran out of memory");

    /* Is the number of threads the cause? */
    unsigned refused = config.threads;
    config.threads = 1;
    if (refused == 1 || open_channel(config, &channel, NULL) != LFX_OK)
        fail("capacity", "create refused a capacity that the queue declares: %s", message.text);
    if (refused == 0)
        fail("threads", "create refused setup->threads = 0, which means unknown: %s", message.text);
    /* A limit that an option sets cannot be declared, and a refusal harms nobody. */
    if (spec->scale != SCALE_NONE && spec->queue->max_threads == 0)
        not_tested("create refused %u threads (%s); declare max_threads to be tested up to it",
                   refused, message.text);
    fail("threads", "create refused %u threads; max_threads must give the limit: %s", refused,
         message.text);
}

size_t window_above(size_t items)
{
    size_t window = 1;
    while (window <= items + MAX_BULK)
        window *= 2;
    return window;
}

static size_t window_to_fill(const fixture *test, size_t window)
{
    if (test->spec->capacity >= window || test->capacity == test->spec->capacity)
        return window;
    size_t wider = window;
    for (; wider - MAX_BULK <= test->capacity; wider *= 2)
        if (2 * wider * test->client_count > MOST_LEDGER_ENTRIES)
            return window;
    return wider;
}

void fixture_create(fixture *test, const check_case *spec, unsigned clients, size_t window)
{
    clients = fit_handles(spec->queue, clients);
    unsigned handles = spec->handles ? spec->handles : clients;
    *test = (fixture){
        .spec = spec,
        .client_count = clients,
        .producer = &test->clients[0],
        .consumer = &test->clients[clients - 1],
        .channel = open_for_case(spec, handles),
    };
    test->queue = lfx_channel_queue(test->channel);
    test->capacity = lfx_channel_capacity(test->channel);
    shared->outcome.counts.real_capacity = test->capacity;
    shared->outcome.counts.handles = handles;

    ledger_open(&test->ledger, clients, window_to_fill(test, window), spec->seed,
                passes_words(spec));
    for (unsigned index = 0; index < clients; index++) {
        client *each = &test->clients[index];
        each->fixture = test;
        each->index = index;
        each->last_serial = allocate(MAX_THREADS + 1, sizeof *each->last_serial);
        each->heartbeat = &shared->heartbeats[index];
        each->random = scramble(spec->seed + index);
    }
}

void fixture_open(fixture *test, const check_case *spec, unsigned clients, size_t window)
{
    fixture_create(test, spec, clients, window);
    for (unsigned index = 0; index < test->client_count; index++)
        client_attach(&test->clients[index]);
}

void require_two_handles(const check_case *spec)
{
    if (spec->queue->max_threads == 1)
        not_tested("the case needs two handles, and max_threads is 1");
}

static void collect_deliveries(fixture *test)
{
    for (unsigned index = 0; index < test->client_count; index++) {
        item_id received;
        client *each = &test->clients[index];
        if (!client_collect(each, &received) && atomic_load(&each->mailbox.state) != MAILBOX_IDLE)
            fail("lost", "withdraw returned false, yet nothing was delivered to thread %u", index);
    }
}

void fixture_drain(fixture *test)
{
    collect_deliveries(test);
    size_t claimed = test->spec->bare ? 0 : client_size(test->consumer);
    size_t found = 0;
    for (item_id received; client_drain(test->consumer, &received);)
        found++;
    ledger_audit(&test->ledger);
    if (!test->spec->bare && claimed != found)
        fail("size", "at rest, size said %zu with %zu inside", claimed, found);
}

void fixture_check_at_rest(fixture *test)
{
    fixture_drain(test);

    client *self = test->producer;
    size_t capacity = test->capacity;
    if (capacity >= test->ledger.window)
        return;
    size_t held = 0;
    bool out_of_time = false;
    while (held <= capacity && !out_of_time && client_offer(self, client_issue(self), 0))
        out_of_time = ++held % 16 == 0 && lfx_now_ns() > test->spec->deadline;
    if (held != capacity && !out_of_time)
        fail("capacity", "at rest after use, a queue of capacity %zu took %zu%s", capacity, held,
             held > capacity ? suggest_for_excess(test->queue->flags) : "");
    fixture_drain(test);
}

void fixture_abandon_backlog(fixture *test, size_t inside, size_t wanted)
{
    int64_t start = read_cpu_clock(CLOCK_THREAD_CPUTIME_ID);
    for (unsigned pair = 0; pair < TIMED_PAIRS; pair++) {
        item_id seen;
        client_poll(test->consumer, &seen);
        client_produce(test->producer, fixture_is_keyed(test) ? pair % 2 : 0);
    }
    int64_t each = (read_cpu_clock(CLOCK_THREAD_CPUTIME_ID) - start) / TIMED_PAIRS;
    if (each > SLOW_PAIR)
        not_tested(
            "with %zu inside, an offer and a poll take %d us, too slow for a backlog of %zu; "
            "lower --backlog or raise --seconds",
            inside, (int)(each / MICROSECOND), wanted);
    give_up("time ran out with %zu of %zu items inside", inside, wanted);
}

uint64_t fixture_items_received(const fixture *test)
{
    uint64_t items = 0;
    for (unsigned index = 0; index < test->client_count; index++)
        items += test->clients[index].received;
    return items;
}

void fixture_destroy(fixture *test)
{
    if (test->spec->way)
        shared->outcome.counts.provoked = count_rare_way(test->channel, test->spec->way);
    client_enter(&test->clients[0], CALL_DESTROY);
    lfx_channel_destroy(test->channel);
    client_leave(&test->clients[0]);
    ledger_close(&test->ledger);
    for (unsigned index = 0; index < test->client_count; index++)
        release(test->clients[index].last_serial);
}

void fixture_close(fixture *test)
{
    for (unsigned index = 0; index < test->client_count; index++)
        client_detach(&test->clients[index]);
    fixture_destroy(test);
}

static void require_started(int error)
{
    if (error != 0)
        lack("cannot start a thread: %s", strerror(error));
}

void start_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    require_started(pthread_create(thread, NULL, body, argument));
}

void start_small_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    require_started(pthread_create(thread, &attributes, body, argument));
    pthread_attr_destroy(&attributes);
}

void nap(int64_t duration)
{
    nanosleep(&(struct timespec){duration / SECOND, duration % SECOND}, NULL);
}
