/*
 * A scenario's tasks, and the record of what became of each. It is not instrumented, so it orders
 * no memory and takes no step: all that passes between threads is the pool's doing.
 */
#ifndef EXPLORE_POOL_LEDGER_H
#define EXPLORE_POOL_LEDGER_H

#include "pool_script.h"

#include <lfx/future.h>

/* Times are the machine's, and cost nothing while every thread sleeps. Only their order matters. */
#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

typedef enum fate { NO_FATE, RAN, DROPPED, HANDED_BACK, REFUSED } fate;

typedef struct client client;
typedef struct ledger ledger;

typedef struct task {
    client *of;
    uint32_t call;
    char name[4];        /* "A1", and "A1+" for the second of a call */
    bool in_last_call;   /* its client's last call of the pool submits it */
    bool after_shutdown; /* its submission began after a shutdown was known of */
    bool begun, accepted, cancelled, ran_in_worker, finished;
    fate fate;
    int64_t due;
    int64_t excused_idle_ns; /* what vm_idle_ns may come to before it is due */
    char input, output;      /* stand for plain data, through vm_touch */
} task;

struct client {
    ledger *book;
    unsigned thread;
    bool in_last_call, has_signalled;
    unsigned submitted, settled;
    task tasks[MOST_CALLS][2];
};

/* On the main thread's stack, which a checkpoint saves. Each `unsigned` is a count to await. */
struct ledger {
    const subject *tested;
    pool_script script;
    lfx_pool *pool;
    size_t capacity;
    int64_t idle_at_last_entry; /* of vm_idle_ns */
    unsigned warm_tasks, warm;  /* of a script that is `leased`: those that have run, and all */
    unsigned search_began;
    unsigned submitted, settled; /* tasks; one that runs is settled when it returns */
    unsigned met;                /* meeting tasks that have started, or never will */
    unsigned clients_signalled, clients_done;
    bool shutdown_began, destroy_began;
    bool shutdown_known; /* one has returned, or caused a refusal */
    bool on_shutdown_ran, on_terminated_ran;
    char last_words; /* what `on_terminated` writes */
    task warm_task;
    client clients[MOST_CLIENTS];
};

/* Sets `context`, the policy and every callback. */
void keep_ledger(ledger *book, lfx_pool_config *config);

/* Bracket a submission. `outcome` is LFX_OK or the refusal. */
void begin_submission(task *submitted);
void end_submission(task *submitted, lfx_status outcome);

void run_task(void *record);
int run_future(void *record, void **value);
void receive_task(lfx_task given, void *context);

/* Tells a destroyer, once, that the client will begin no more calls. It releases `book`. */
void signal_last_call(client *self);

/* What the workers wrote must be visible to whoever has seen the pool terminate. */
void read_results(ledger *book);
void check_every_fate(const ledger *book);

#endif
