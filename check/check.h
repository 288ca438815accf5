/* What the checker's parts share: the cases it runs and what comes of each. */
#ifndef CHECK_CHECK_H
#define CHECK_CHECK_H

#include "common.h"

#include <lfx/channel.h>

#include <stdalign.h>
#include <stdatomic.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

#define MAX_THREADS 256
#define MAX_CASES 112

/* ThreadSanitizer is there for races, and makes threads and items too dear for the usual sizes. */
#if defined(__SANITIZE_THREAD__)
#define UNDER_TSAN 1
#elif defined(__has_feature)
#define UNDER_TSAN __has_feature(thread_sanitizer)
#else
#define UNDER_TSAN 0
#endif

#define RANKED_ITEMS 8192 /* well above the relaxation of a useful priority queue */

typedef enum phase { PHASE_CAPACITY, PHASE_INTEGRITY, PHASE_ORDER, PHASE_PROGRESS, PHASES } phase;

/* A group of cases has the highest of their verdicts. */
typedef enum verdict {
    VERDICT_NOT_TESTED, /* the queue's declaration rules the case out, or stress cannot tell */
    VERDICT_PASS,
    VERDICT_INCONCLUSIVE,
    VERDICT_FAIL
} verdict;

/* Where a thread is. A handoff's enlist and withdraw count as its poll. */
typedef enum call {
    CALL_NONE,
    CALL_OFFER,
    CALL_POLL,
    CALL_SIZE,
    CALL_LOAD,
    CALL_CREATE,
    CALL_DESTROY,
    CALL_ATTACH,
    CALL_DETACH,
    CALLS
} call;

extern const char *const phase_names[PHASES];
extern const char *const call_names[CALLS];

typedef struct settings {
    const char *queue;
    const char *options; /* NULL or "name=value,name=value" */
    uint64_t seed;
    double seconds;
    uint64_t max_freezes;
    unsigned threads;      /* in the case with the most */
    size_t backlog;        /* in the cases with the deepest */
    unsigned phases;       /* one bit for each */
    const char *case_text; /* NULL, or what a case's name must contain */
    bool json;
} settings;

/* See provoke.c. */
typedef enum way { WAY_USUAL, WAY_LEASES, WAY_TICKETS, WAYS } way;

typedef struct rare_way {
    const char *name, *counter;
    const char *settings[3]; /* that make it common */
} rare_way;

extern const rare_way rare_ways[WAYS];

#define OPTIONS_SIZE 1024

/* A queue's declaration without its pointers, which only the processes that load it can follow. */
typedef struct declaration {
    char name[128];
    char options[OPTIONS_SIZE];
    lfx_order order;
    lfx_progress offer_progress, poll_progress;
    uint32_t flags;
    size_t max_capacity, max_threads;
    char library[128], library_version[64];
    bool has_size, has_offer_bulk, has_poll_bulk, has_enter_thread;
    bool boxed;      /* as a pool holds it */
    bool bare_words; /* the bare cases pass words with no box */
    bool has_way[WAYS];
    char way_options[WAYS][OPTIONS_SIZE]; /* the user's, and the way's own */
} declaration;

static inline bool order_is_relaxed(lfx_order order)
{
    return order == LFX_ORDER_RELAXED || order == LFX_ORDER_RELAXED_PRIORITY;
}

typedef struct case_counts {
    uint64_t items;
    uint64_t calls;                         /* in recorded histories */
    uint64_t overlapping_calls;             /* there, or at the crest of a backlog */
    uint64_t overtaken_max, overtaken_sum;  /* older items that a poll left behind */
    uint64_t freezes, freeze_sites, stalls; /* outside the allocator */
    uint64_t allocator_freezes, allocator_stalls;
    uint64_t rank_error_max, rank_error_sum; /* lower keys that a poll left behind */
    uint64_t real_capacity, handles;
    uint64_t backlog;    /* reached, and then brought down */
    uint64_t departures; /* handles that were detached while others went on */
    uint64_t provoked;   /* the counter of the case's rare way */
    unsigned twin_id;    /* the first id whose handle was that of id 0, if ids 0 and 1 differed */
    bool starved;
} case_counts;

#define MAX_EVIDENCE 12

typedef struct outcome {
    verdict verdict;
    char finding[24]; /* one word for the kind of failure */
    char detail[768];
    char evidence[MAX_EVIDENCE][120];
    unsigned evidence_lines;
    case_counts counts;
} outcome;

/* What a case has many of, and so which of its fields is its size. */
typedef enum scale {
    SCALE_NONE,
    SCALE_THREADS, /* `mixed` */
    SCALE_HANDLES, /* `handles` */
    SCALE_ITEMS,   /* `backlog` */
    SCALES
} scale;

typedef struct check_case check_case;

struct check_case {
    phase phase;
    char name[80];
    void (*run)(const check_case *self); /* in a process of its own */
    size_t capacity;
    unsigned weight; /* its share of the time */

    unsigned producers, consumers, mixed; /* mixed threads both offer and poll */
    bool interrupted;                     /* threads are put to sleep in the middle of calls */
    bool on_two_cpus;                     /* all threads share two CPUs */
    bool transient;                       /* threads attach, work briefly, detach and end */
    call frozen_in;
    call only_running; /* the one kind of call that the others make during a freeze, if any */
    way way;
    scale scale;
    size_t backlog;
    bool wraps;           /* goes on past its time until a 16-bit counter has wrapped */
    unsigned handles;     /* if the case attaches more than one for each client */
    bool bare;            /* opened as the bare benchmark opens it: words, and no size */
    bool threads_unknown; /* `create` is not told the number of handles */
    bool handles_stay;    /* the control for run_migration */

    /* Filled in just before it runs. */
    const settings *settings;
    const declaration *queue;
    uint64_t seed;
    int64_t deadline;
    int64_t extended_deadline; /* for a case that has tested too little by `deadline` */
    bool ran;
    int64_t duration;
    outcome outcome;
};

typedef struct check_plan {
    check_case cases[MAX_CASES];
    size_t count;
} check_plan;

/* What the supervisor watches for a hang. Only the heartbeat's own thread writes it. */
typedef struct heartbeat {
    alignas(128) _Atomic uint64_t steps;
    _Atomic(call) inside;
} heartbeat;

/* Memory that a case's process shares with the supervisor, so that it outlives a crash. */
typedef struct shared_state {
    heartbeat heartbeats[MAX_THREADS + 1];
    bool at_scale;         /* see lack */
    atomic_bool claimed;   /* a thread has begun to write the verdict */
    atomic_bool concluded; /* and has finished */
    outcome outcome;
    declaration declaration;
} shared_state;

extern shared_state *shared;

/* A claim that no stress run can test is a case with nothing to run, and its outcome is planned. */
static inline bool is_untested_claim(const check_case *entry)
{
    return entry->run == NULL;
}

/* plan.c */
void plan_cases(const settings *wanted, const declaration *queue, check_plan *plan);
/* As many of `wanted` handles as the queue allows and has work for. */
unsigned fit_handles(const declaration *queue, unsigned wanted);

/* migration.c: if thread-local state explains why run_migration failed, says so in its outcome. */
void diagnose_migration(check_case *failed);

/* scale.c: if the case passes at a smaller size, says so in its outcome. */
void diagnose_scale(check_case *failed);

/* provoke.c. `config` is one with which the queue opens. */
void find_rare_ways(const lfx_queue *queue, lfx_channel_config config, declaration *found);
uint64_t count_rare_way(const lfx_channel *channel, way which);
/* Adds the count to the outcome. A case that never took its way is not tested. */
void judge_rare_way(check_case *passed);

/* supervise.c: runs the case in a child process and fills in its outcome, even if it dies. */
void supervise(check_case *subject);

/* conclude.c: each of these ends the case's process. The first thread to call one decides. */
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
_Noreturn void pass(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void give_up(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void not_tested(const char *format, ...) PRINTF_LIKE(1);
/* Memory or threads ran out. A case at scale is then not tested, and any other inconclusive. */
_Noreturn void lack(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail(const char *finding, const char *format, ...) PRINTF_LIKE(2);
/* Adds a line to the counterexample. No other thread may be running. */
void add_evidence(const char *format, ...) PRINTF_LIKE(1);
/* Zeroed memory, or the case gives up. */
void *allocate(size_t count, size_t size);
void release(void *memory);

/* Ends a finding that a flag would excuse. */
#define SUGGEST(flag) "; if that is by design, declare " #flag

/* Ends a finding of more items inside than the capacity. */
static inline const char *suggest_for_excess(uint32_t flags)
{
    return flags & LFX_QUEUE_ROUNDS_UP ? "; create must write what really fits to *real_capacity"
                                       : SUGGEST(LFX_QUEUE_ROUNDS_UP);
}

/* output.c */
void print_heading(const settings *wanted, const declaration *queue);
void print_case(const check_case *done);
void print_verdict(const check_plan *plan);
bool print_json(const settings *wanted, const declaration *queue, const check_plan *plan);
verdict overall_verdict(const check_plan *plan);

/* The bodies of the cases. */
void run_load(const check_case *self);
void run_walk(const check_case *self);
void run_deep_walk(const check_case *self);
void run_most_handles(const check_case *self);
void run_visits(const check_case *self);
void run_departures(const check_case *self);
void run_backlog(const check_case *self);
void run_migration(const check_case *self);
void run_starvation(const check_case *self);
void run_ranks(const check_case *self);
void run_due_times(const check_case *self);
void run_receivers(const check_case *self);
void run_traffic(const check_case *self);
void run_histories(const check_case *self);
void run_freezes(const check_case *self);

#endif
