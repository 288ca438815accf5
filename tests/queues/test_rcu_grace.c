/* The case in which one grace period is too few for liburcu's queue. Built with pause points. */
#include "builtin.h"
#include "support.h"
#include "sync/point.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Ample for the reclaimer's next step. Were it not, the test would prove less but still pass. */
enum { RECLAIMER_STEP_US = 100000 };

/* Only a pause point that is never reached takes this long. */
enum { PATIENCE_S = 30 };

typedef struct producer {
    pthread_t thread;
    lfx_port port;
    uint64_t number;
    int stops_at_cas;
    sem_t stopped, resumed;
} producer;

static _Thread_local producer *this_producer;
static atomic_bool freeing_began;

void lfx_point_reached(const char *name)
{
    if (strcmp(name, "rcu.freeing") == 0)
        atomic_store(&freeing_began, true);
    if (strcmp(name, "rcu.cas") == 0 && this_producer && --this_producer->stops_at_cas == 0) {
        sem_post(&this_producer->stopped);
        sem_wait(&this_producer->resumed);
    }
}

static void *produce(void *argument)
{
    this_producer = argument;
    (void)lfx_port_offer(&this_producer->port, item_for(this_producer->number), 0);
    return NULL;
}

static void start_and_stop(producer *self, const fixture *open)
{
    self->port = attach_port(open);
    sem_init(&self->stopped, 0, 0);
    sem_init(&self->resumed, 0, 0);
    assert_int_equal(pthread_create(&self->thread, NULL, produce, self), 0);
    if (sem_timedwait(&self->stopped, &(struct timespec){.tv_sec = time(NULL) + PATIENCE_S}) != 0)
        fail_msg("no thread reached the pause point rcu.cas");
}

static void finish(producer *self, const fixture *open)
{
    sem_post(&self->resumed);
    pthread_join(self->thread, NULL);
    lfx_channel_detach(open->channel, &self->port);
}

TEST(a_node_outlives_an_offer_that_began_after_it_was_taken)
{
    fixture open = open_queue(&lfx_rcu_queue, LFX_UNBOUNDED, "batch=1");
    offer_number(&open.port, 0, 0);

    /* This one links its node, but leaves the tail at node 0, which is then taken and retired. */
    producer early = {.number = 1, .stops_at_cas = 2};
    start_and_stop(&early, &open);
    assert_int_equal(poll_number(&open.port), 0);
    usleep(RECLAIMER_STEP_US);

    /* This one reads the tail after the first grace period has begun. */
    producer late = {.number = 2, .stops_at_cas = 1};
    start_and_stop(&late, &open);
    finish(&early, &open);
    usleep(RECLAIMER_STEP_US);
    bool freed_under_it = atomic_load(&freeing_began);
    finish(&late, &open);

    assert_false(freed_under_it);
    for (time_t limit = time(NULL) + PATIENCE_S; !atomic_load(&freeing_began); usleep(1000))
        if (time(NULL) > limit)
            fail_msg("no thread reached the pause point rcu.freeing");
    assert_int_equal(poll_number(&open.port), 1);
    assert_int_equal(poll_number(&open.port), 2);
    close_queue(&open);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_outlives_an_offer_that_began_after_it_was_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
