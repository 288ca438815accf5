/* Starting, joining and leaving threads, by pthreads and by std::thread. */
#include "machine/standins/pthreads.h"

#include "machine/standins/exceptions.h"

#include <errno.h>

/* The argument is kept in the machine's own record, where the search for leaks sees it. */
static VM_STATE struct {
    void *(*run)(void *argument);
    void *result;
    bool joinable;
} started[VM_MAX_THREADS];

/* As in glibc it is an address in the thread's stack, and so here the same in every process. */
static pthread_t handle_of(unsigned thread)
{
    return (pthread_t)vm_stack_top(thread) - 64;
}

pthread_t vm_pthread_self(void)
{
    return handle_of(vm_current->id);
}
VM_STAND_IN(pthread_self, vm_pthread_self);

vm_thread *vm_thread_of(pthread_t handle)
{
    for (unsigned thread = 0; thread < vm_thread_count; thread++)
        if (handle == handle_of(thread))
            return &vm_threads[thread];
    return NULL;
}

static void enter(void *argument)
{
    void *result = started[vm_current->id].run(argument);
    started[vm_current->id].result = result;
}

int vm_pthread_create(pthread_t *made, void *(*run)(void *argument), void *argument, uintptr_t code)
{
    if (!vm_running) {
        vm_refuse(code, "a thread that a constructor starts");
        return EAGAIN;
    }
    vm_step(code);
    vm_access((uintptr_t)made, sizeof *made, VM_WRITES, code);
    vm_thread *thread = vm_create_thread(enter, argument);
    if (!thread)
        vm_fail(VM_CANNOT_EXPLORE, "more than %d threads in one execution at %s", VM_MAX_THREADS,
                vm_name_code(code).text);
    started[thread->id].run = run;
    started[thread->id].joinable = true;
    *made = handle_of(thread->id);
    vm_record_system(code, NULL, "starts a thread");
    return 0;
}

static int stand_in_create(pthread_t *made, const pthread_attr_t *attributes,
                           void *(*run)(void *argument), void *argument)
{
    int state = PTHREAD_CREATE_JOINABLE;
    if (attributes)
        pthread_attr_getdetachstate(attributes, &state);
    int error = vm_pthread_create(made, run, argument, VM_CALLER());
    if (!error && attributes)
        vm_apply_attributes(vm_thread_of(*made), attributes);
    return error || state == PTHREAD_CREATE_JOINABLE ? error
                                                     : vm_pthread_detach(*made, VM_CALLER());
}
VM_STAND_IN(pthread_create, stand_in_create);
VM_HARMLESS(pthread_equal);
VM_HARMLESS(pthread_attr_init);
VM_HARMLESS(pthread_attr_destroy);
VM_HARMLESS(pthread_attr_setdetachstate);
VM_HARMLESS(pthread_attr_setstacksize);
VM_HARMLESS(pthread_attr_getstacksize);

/* Every thread here has the same stack, whatever it asked for. */
static int stand_in_getattr(pthread_t thread, pthread_attr_t *attributes)
{
    (void)thread;
    int error = pthread_attr_init(attributes);
    return error ? error : pthread_attr_setstacksize(attributes, VM_STACK_BYTES);
}
VM_STAND_IN(pthread_getattr_np, stand_in_getattr);

/* A thread may be joined or detached only once. */
static unsigned claim(pthread_t handle, const char *verb, uintptr_t code)
{
    const vm_thread *thread = vm_thread_of(handle);
    if (thread && started[thread->id].joinable) {
        started[thread->id].joinable = false;
        return thread->id;
    }
    vm_fail("contract", "thread %u %s a thread that is not joinable, at %s", vm_current->id, verb,
            vm_name_code(code).text);
}

int vm_pthread_join(pthread_t handle, void **result, uintptr_t code)
{
    if (handle == vm_pthread_self())
        return EDEADLK;
    unsigned thread = claim(handle, "joins", code);
    vm_join(&vm_threads[thread], code);
    vm_record_system(code, NULL, "joins a thread");
    if (result) {
        vm_access((uintptr_t)result, sizeof *result, VM_WRITES, code);
        *result = started[thread].result;
    }
    return 0;
}

static int stand_in_join(pthread_t handle, void **result)
{
    return vm_pthread_join(handle, result, VM_CALLER());
}
VM_STAND_IN(pthread_join, stand_in_join);

static int stand_in_tryjoin(pthread_t handle, void **result)
{
    vm_step(VM_CALLER());
    const vm_thread *thread = vm_thread_of(handle);
    if (!thread || thread->state == VM_ENDED)
        return vm_pthread_join(handle, result, VM_CALLER());
    vm_saw(VM_CALLER(), handle, EBUSY);
    return EBUSY;
}
VM_STAND_IN(pthread_tryjoin_np, stand_in_tryjoin);

int vm_pthread_detach(pthread_t handle, uintptr_t code)
{
    claim(handle, "detaches", code);
    return 0;
}

static int stand_in_detach(pthread_t handle)
{
    return vm_pthread_detach(handle, VM_CALLER());
}
VM_STAND_IN(pthread_detach, stand_in_detach);

void vm_pthread_exit(void *result, uintptr_t code)
{
    if (!started[vm_current->id].run)
        vm_fail("contract", "thread %u, which its caller owns, exits at %s", vm_current->id,
                vm_name_code(code).text);
    started[vm_current->id].result = result;
    vm_unwind_thread(code);
}

static void stand_in_exit(void *result)
{
    vm_pthread_exit(result, VM_CALLER());
}
VM_STAND_IN(pthread_exit, stand_in_exit);

/* std::thread::_State, of which the header makes a subclass for each callable. */
typedef struct cxx_state {
    const struct {
        void (*destroy)(struct cxx_state *self);
        void (*destroy_and_free)(struct cxx_state *self);
        void (*run)(struct cxx_state *self);
    } * table;
} cxx_state;

static void free_cxx_state(cxx_state **state)
{
    (*state)->table->destroy_and_free(*state);
}

static void *run_cxx(void *argument)
{
    /* With -fexceptions, the clean-up also runs on pthread_exit. */
    __attribute__((cleanup(free_cxx_state))) cxx_state *state = argument;
    state->table->run(state);
    return NULL;
}

/* A std::thread holds only its pthread_t. */
static void stand_in_cxx_start(pthread_t *self, cxx_state **unique_ptr)
{
    if (vm_pthread_create(self, run_cxx, *unique_ptr, VM_CALLER()) == 0)
        *unique_ptr = NULL;
}
VM_STAND_IN(_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE,
            stand_in_cxx_start);

static void stand_in_cxx_state_destroy(void)
{
}
VM_STAND_IN(_ZNSt6thread6_StateD2Ev, stand_in_cxx_state_destroy);

static void let_go_of(pthread_t *self, bool joins, uintptr_t code)
{
    vm_access((uintptr_t)self, sizeof *self, VM_READS, code);
    int error = !*self  ? EINVAL
                : joins ? vm_pthread_join(*self, NULL, code)
                        : vm_pthread_detach(*self, code);
    if (error)
        vm_throw_system_error(error, code);
    vm_access((uintptr_t)self, sizeof *self, VM_WRITES, code);
    *self = 0;
}

static void stand_in_cxx_join(pthread_t *self)
{
    let_go_of(self, true, VM_CALLER());
}
VM_STAND_IN(_ZNSt6thread4joinEv, stand_in_cxx_join);

static void stand_in_cxx_detach(pthread_t *self)
{
    let_go_of(self, false, VM_CALLER());
}
VM_STAND_IN(_ZNSt6thread6detachEv, stand_in_cxx_detach);
