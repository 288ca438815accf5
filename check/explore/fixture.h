/* One execution of a script: the queue, its clients, and the record of what they did. */
#ifndef EXPLORE_FIXTURE_H
#define EXPLORE_FIXTURE_H

#include "options.h"
#include "script.h"

#include <lfx/channel.h>

#define MOST_ITEMS 640 /* after the warm-up, whose items have higher numbers and no record */
#define MOST_CALLS (MOST_CLIENTS * MOST_ACTIONS * BULK)
#define NEVER_DUE 3 /* in a delay queue, this key stands for one in the far future */
#define STILL_INSIDE UINT16_MAX

typedef enum fate { UNUSED, BEING_OFFERED, ACCEPTED, REFUSED } fate;

/* What a handoff holds is receivers, so there an item stands for a receiver. */
typedef struct item_record {
    int32_t offered_at;
    uint16_t drained_as; /* its place in the last emptying, from 1; 0 if it came out before that */
    uint8_t offered_by, fate, key;
    bool taken;
} item_record;

static inline bool is_inside(const item_record *record)
{
    return record->fate == ACCEPTED && !record->taken;
}

typedef enum call_kind { PUTS, TAKES, WITHDRAWS, LOOKS, CHANGES_HANDLE } call_kind;

/* A bulk call is one of these for each item, with the same moments. */
typedef struct call_record {
    vm_moment begin, end;
    call_kind kind;
    unsigned item;
    bool succeeded;
    bool continues;     /* it is part of the same bulk call as the record before it */
    bool precedes_flag; /* its thread later saw the flag down */
    bool follows_flag;  /* its thread had raised the flag */
} call_record;

typedef struct client {
    struct fixture *of;
    unsigned number;
    lfx_port port;
    bool attached;
    unsigned thread;
    bool raised_flag;
    unsigned withholds; /* items that its call in progress may have taken or made room for */
    struct receiver *receiver;
    unsigned receiver_reached; /* by the offer that it is making */
} client;

/* It lives on thread 0's stack, and so is restored with it. */
typedef struct fixture {
    const subject *tested;
    script plan;
    lfx_channel *channel;
    bool is_open; /* and every client has attached once */
    size_t capacity;
    bool words; /* only `arg` comes back */
    unsigned client_count;
    client clients[MOST_CLIENTS];
    unsigned stage;
    unsigned warm_items;
    uint64_t flag;
    char order_token;

    unsigned item_count, call_count; /* items are numbered from 1 */
    unsigned first_prefilled, prefilled;
    item_record items[MOST_ITEMS + 1];
    call_record calls[MOST_CALLS];
} fixture;

static inline bool is_handoff(const fixture *self)
{
    return self->tested->declared.order == LFX_ORDER_HANDOFF;
}

/* How a trace shows an item: by its `arg`. */
static inline unsigned shown(unsigned item)
{
    return item * 16;
}

/* fixture.c */
/* Declines the scenario if the queue's options rule it out. */
void open_fixture(fixture *self, const subject *tested, const script *plan);
void attach_client(client *self);
/* Prepares the queue, gives each program a thread to `run` it, and takes the checkpoint. */
void start_clients(fixture *self, void (*run)(client *self));
/* Runs the programs, and stops as many calls as the script says. Returns the stopped threads. */
uint32_t run_until_stopped(fixture *self);
/* Lets them finish their programs. */
void resume_stopped(void);
/* Makes sure that every item has come out, judges the calls if asked to, and destroys the queue. */
void finish_fixture(fixture *self, bool judged);
/* Offers an item through PRODUCER and polls it. `paths` gets the two calls' vm_call_path. */
void pass_one_through(fixture *self, uint64_t paths[2]);

typedef struct survivors {
    client *producer, *consumer; /* NULL if every handle that may is stopped */
    unsigned withheld;           /* items, or places for them, that the stopped calls may have */
} survivors;

/* `stopped` is a set of threads. */
survivors survivors_of(fixture *shared, uint32_t stopped);

/* order_cases.c. Runs the programs to their end, and judges the calls. It fits an explore_case. */
void run_script(const subject *tested, const scenario *values);

/* items.c */
lfx_item item_numbered(unsigned number);
unsigned begin_offer(fixture *self, bool keyed);
int64_t key_of(const fixture *self, unsigned item);
/* True if it was accepted. */
bool end_offer(fixture *self, unsigned item, lfx_status status);
/* The number of what a poll returned. Fails unless it is whole, and was offered. */
unsigned identify(const fixture *self, lfx_item polled);
/* Fails unless the item was inside, and its offer happens before `now`. */
void take_item(fixture *self, unsigned item, const vm_moment *now);
unsigned count_inside(const fixture *self);
unsigned first_inside(const fixture *self);

/* client.c. These record nothing for the judge, and return the item or 0. */
unsigned offer_once(client *self);
unsigned poll_once(client *self, bool even_if_not_due);
/* These two do. */
void perform_action(client *self, action what);
void run_program(client *self);
vm_moment begin_call(client *self, action what);
vm_moment end_call(client *self);
void record_call(client *self, call_record made);
/* These are for items above MOST_ITEMS, which have no record. The caller judges the answer. */
lfx_status offer_unrecorded(client *self, unsigned item);
bool poll_unrecorded(client *self, lfx_item *polled);

/* receivers.c */
void offer_to_receiver(client *self);
void enlist_or_withdraw(client *self);

/* judge.c. Fails unless some order of the recorded calls explains what each returned. */
void judge_calls(const fixture *self);

#endif
