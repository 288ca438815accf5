/* A worker has the traits of its pool's creator, whichever thread starts it. */
#include "support.h"

#include <errno.h>
#include <fenv.h>
#include <linux/filter.h>
#include <linux/mempolicy.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NICENESS, POLICY, SIGNALS, SLACK, IO_PRIORITY, MEMORY_POLICY, ROUNDING, ROUNDS_UP, TRAITS };
enum { IO_OF_THREAD = 1, IO_IDLE = 3 << 13 };

typedef struct traits {
    long of[TRAITS];
    atomic_bool read;
} traits;

static void read_traits(void *arg)
{
    traits *seen = arg;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    int mode = 0;
    syscall(SYS_get_mempolicy, &mode, NULL, 0L, NULL, 0L);
    seen->of[NICENESS] = getpriority(PRIO_PROCESS, 0);
    seen->of[POLICY] = sched_getscheduler(0);
    seen->of[SIGNALS] = sigismember(&mask, SIGUSR1) + 2 * sigismember(&mask, SIGUSR2);
    seen->of[SLACK] = prctl(PR_GET_TIMERSLACK, 0L, 0L, 0L, 0L);
    seen->of[IO_PRIORITY] = syscall(SYS_ioprio_get, IO_OF_THREAD, 0) == IO_IDLE;
    seen->of[MEMORY_POLICY] = mode;
    seen->of[ROUNDING] = fegetround();
    volatile double tiny = 1e-30; /* on x86, arithmetic follows another register than that call */
    seen->of[ROUNDS_UP] = 1 + tiny > 1;
    seen->read = true;
}

static void block_signal(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
}

static void be_nicer(void)
{
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1);
}

/* All but the niceness, which only a privileged thread can lower again. */
static void change_traits(void)
{
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    block_signal(SIGUSR1);
    prctl(PR_SET_TIMERSLACK, 12345L, 0L, 0L, 0L);
    syscall(SYS_ioprio_set, IO_OF_THREAD, 0, IO_IDLE);
    syscall(SYS_set_mempolicy, MPOL_LOCAL, NULL, 0L);
    fesetround(FE_UPWARD);
}

static void change_every_trait(void)
{
    change_traits();
    be_nicer();
}

static void change_nothing(void)
{
}

/* One step of a test, on a thread of its own whose traits `prepare` changes first. */
typedef struct step {
    void (*prepare)(void);
    const lfx_pool_config *config; /* if set it creates the pool, and otherwise it submits */
    lfx_pool *pool;
    traits own, worker;
    lfx_status status;
} step;

static void *take_step(void *arg)
{
    step *self = arg;
    self->prepare();
    self->status = self->config ? lfx_pool_create(self->config, &self->pool)
                                : lfx_execute(self->pool, read_traits, &self->worker);
    read_traits(&self->own);
    return NULL;
}

static void run_step(step *self)
{
    pthread_join(start_thread(take_step, self), NULL);
    assert_ok(self->status);
    assert_eventually(self->config || self->worker.read);
}

static void assert_same(const traits *actual, const traits *expected)
{
    for (int trait = 0; trait < TRAITS; trait++)
        if (actual->of[trait] != expected->of[trait])
            fail_msg("trait %d is %ld, not %ld", trait, actual->of[trait], expected->of[trait]);
}

static int64_t due_at_once(lfx_task task, void *context)
{
    (void)task, (void)context;
    return 0;
}

static void check_worker_is_like_creator(void (*creator)(void), void (*starter)(void))
{
    const lfx_queue *queue;
    FOR_EACH_QUEUE (queue) {
        lfx_pool_config config = config_of(queue->name, 1, 1, nearest_capacity(queue, 4));
        config.key = due_at_once;
        step making = {.prepare = creator, .config = &config};
        run_step(&making);
        step starting = {.prepare = starter, .pool = making.pool};
        run_step(&starting);
        assert_int_not_equal(starting.own.of[ROUNDING], making.own.of[ROUNDING]);
        assert_same(&starting.worker, &making.own);
        assert_int_equal(lfx_pool_stats(making.pool).trait_failures, 0);
        assert_ok(lfx_pool_destroy(making.pool));

        /* Starting a worker has left the starter as it was. */
        assert_int_equal(starting.own.of[SIGNALS], starter == change_nothing ? 0 : 1);
    }
}

TEST(a_worker_takes_on_the_traits_of_the_creator)
{
    check_worker_is_like_creator(change_every_trait, change_nothing);
}

static void *lower_niceness(void *allowed)
{
    be_nicer();
    *(bool *)allowed = setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - 1) == 0;
    return NULL;
}

TEST(a_worker_sheds_the_traits_of_its_starter)
{
    bool privileged;
    pthread_join(start_thread(lower_niceness, &privileged), NULL);
    check_worker_is_like_creator(change_nothing, privileged ? change_every_trait : change_traits);
}

static bool has_seccomp;

/* A filter holds for this thread and those that it starts, privileged or not. */
static void forbid(unsigned call)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {LENGTH(steps), steps};
    has_seccomp = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static void forbid_niceness(void)
{
    change_traits();
    forbid(SYS_setpriority);
}

static void forbid_cpu_mask(void)
{
    forbid(SYS_sched_setaffinity);
}

static void check_refusal(void (*starter)(void), const char *trait)
{
    lfx_pool_config config = lfx_single();
    config.nice = 1;
    step starting = {.prepare = starter, .pool = create(&config)};
    assert_null(lfx_pool_stats(starting.pool).last_trait_failure);
    run_step(&starting);
    lfx_stats stats = lfx_pool_stats(starting.pool);
    assert_ok(lfx_pool_destroy(starting.pool));
    if (!has_seccomp || starting.own.of[NICENESS] == PRIO_MAX - 1)
        skip();
    assert_true(stats.trait_failures == 1 && stats.start_failures == 0);
    assert_string_equal(stats.last_trait_failure, trait);
    assert_int_equal(starting.worker.of[ROUNDING], FE_TONEAREST);
}

TEST(if_the_niceness_is_refused_the_task_runs_and_the_statistics_tell)
{
    check_refusal(forbid_niceness, "niceness");
}

TEST(if_the_cpu_mask_is_refused_an_unpinned_worker_runs_all_the_same)
{
    check_refusal(forbid_cpu_mask, "CPU mask");
}

typedef struct wrapped {
    void *(*body)(void *);
    void *arg;
} wrapped;

static void *round_down_and_run(void *arg)
{
    wrapped start = *(wrapped *)arg;
    free(arg);
    fesetround(FE_DOWNWARD);
    block_signal(SIGUSR2);
    return start.body(start.arg);
}

static int rounding_factory(pthread_t *thread, pthread_attr_t *attr, void *(*body)(void *),
                            void *arg, void *context)
{
    (void)context;
    wrapped *start = malloc(sizeof *start);
    if (!start)
        return ENOMEM;
    *start = (wrapped){body, arg};
    return pthread_create(thread, attr, round_down_and_run, start);
}

static void change_slack_and_die(void *arg)
{
    prctl(PR_SET_TIMERSLACK, 777L, 0L, 0L, 0L);
    pthread_exit(arg);
}

static void block_first_signal(void)
{
    block_signal(SIGUSR1);
}

/* The second worker is started by the first, which has what the factory sets already. */
TEST(what_a_factory_sets_is_kept_and_what_a_task_sets_is_not_handed_down)
{
    lfx_pool_config config = lfx_single();
    config.thread_factory = rounding_factory;
    step making = {.prepare = block_first_signal, .config = &config};
    run_step(&making);
    traits first = {0}, second = {0}, *expected = &making.own;
    expected->of[ROUNDING] = FE_DOWNWARD;
    expected->of[SIGNALS] = 3;
    assert_ok(lfx_execute(making.pool, read_traits, &first));
    assert_ok(lfx_execute(making.pool, change_slack_and_die, NULL));
    assert_ok(lfx_execute(making.pool, read_traits, &second));
    assert_ok(lfx_pool_destroy(making.pool));
    assert_same(&first, expected);
    assert_same(&second, expected);
}

static void ignore(int number)
{
    (void)number;
}

static void *create_then_block_both(void *arg)
{
    step *self = arg;
    self->pool = create(self->config);
    block_signal(SIGUSR1);
    block_signal(SIGUSR2);
    lfx_execute(self->pool, change_slack_and_die, NULL);
    self->status = lfx_execute(self->pool, read_traits, &self->worker);
    return NULL;
}

TEST(a_signal_that_the_creator_later_blocks_to_wait_for_it_does_not_go_to_a_worker)
{
    lfx_pool_config config = lfx_single();
    step making = {.config = &config};
    assert_true(signal(SIGUSR2, ignore) != SIG_ERR);
    pthread_join(start_thread(create_then_block_both, &making), NULL);
    assert_ok(making.status);
    assert_ok(lfx_pool_destroy(making.pool));
    assert_true(signal(SIGUSR2, SIG_DFL) != SIG_ERR);
    assert_int_equal(making.worker.of[SIGNALS], 1);
}

static void reset_on_fork(void)
{
    sched_setscheduler(0, SCHED_BATCH | SCHED_RESET_ON_FORK, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, -1);
}

TEST(a_creator_that_resets_on_fork_hands_down_no_privilege)
{
    lfx_pool_config config = lfx_single();
    step making = {.prepare = reset_on_fork, .config = &config};
    run_step(&making);
    step starting = {.prepare = change_nothing, .pool = making.pool};
    run_step(&starting);
    assert_ok(lfx_pool_destroy(making.pool));
    assert_int_equal(starting.worker.of[POLICY], SCHED_BATCH);
    assert_true(starting.worker.of[NICENESS] >= 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_takes_on_the_traits_of_the_creator),
        cmocka_unit_test(a_worker_sheds_the_traits_of_its_starter),
        cmocka_unit_test(if_the_niceness_is_refused_the_task_runs_and_the_statistics_tell),
        cmocka_unit_test(if_the_cpu_mask_is_refused_an_unpinned_worker_runs_all_the_same),
        cmocka_unit_test(what_a_factory_sets_is_kept_and_what_a_task_sets_is_not_handed_down),
        cmocka_unit_test(
            a_signal_that_the_creator_later_blocks_to_wait_for_it_does_not_go_to_a_worker),
        cmocka_unit_test(a_creator_that_resets_on_fork_hands_down_no_privilege),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
