/* What each thread has to itself: thread-local variables, pthread keys, and their destructors. */
#include "machine/modules.h"
#include "machine/standins/libstdcxx.h"
#include "machine/standins/pthreads.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

enum { MOST_KEYS = 32 };

typedef struct tls_index {
    size_t module, offset;
} tls_index;

void *__tls_get_addr(tls_index *index); /* NOLINT(bugprone-reserved-identifier): the ABI's name */

typedef struct destructor {
    struct destructor *next;
    void (*run)(void *object);
    void *object;
} destructor;

static VM_STATE struct {
    unsigned count;
    void (*destructors[MOST_KEYS])(void *value);
} keys;

static VM_STATE struct {
    void **values;
    destructor *destructors;
} threads[VM_MAX_THREADS];

/* Older compilers do not align the stack for this call. */
__attribute__((force_align_arg_pointer)) static void *stand_in_tls_get_addr(tls_index *index)
{
    for (unsigned number = 0; number < vm_module_count(); number++) {
        const vm_module *module = &vm_modules[number];
        if (module->tls_id != index->module)
            continue;
        char **locals = &vm_current->thread_locals[number];
        if (!*locals) {
            *locals = vm_take_thread_locals(module->tls_size, module->tls_alignment);
            memcpy(*locals, module->tls_image, module->tls_image_size);
        }
        return *locals + index->offset;
    }
    void *real = __tls_get_addr(index), *own = vm_libstdcxx_thread_local(real);
    if (!own)
        vm_refuse(VM_CALLER(), "a thread-local variable of a library that is not instrumented");
    return own ? own : real;
}
VM_STAND_IN(__tls_get_addr, stand_in_tls_get_addr);

static int stand_in_thread_atexit(void (*run)(void *object), void *object, void *module)
{
    (void)module;
    destructor *added = vm_arena_take(sizeof *added);
    *added = (destructor){threads[vm_current->id].destructors, run, object};
    threads[vm_current->id].destructors = added;
    return 0;
}
VM_STAND_IN(__cxa_thread_atexit, stand_in_thread_atexit);
VM_STAND_IN(__cxa_thread_atexit_impl, stand_in_thread_atexit);

int vm_key_create(pthread_key_t *key, void (*destroy)(void *value), uintptr_t code)
{
    if (keys.count == MOST_KEYS) {
        vm_refuse(code, "more than 32 pthread keys");
        return EAGAIN;
    }
    vm_access((uintptr_t)key, sizeof *key, VM_WRITES, code);
    *key = keys.count++;
    keys.destructors[*key] = destroy;
    return 0;
}

static int stand_in_key_create(pthread_key_t *key, void (*destroy)(void *value))
{
    return vm_key_create(key, destroy, VM_CALLER());
}
VM_STAND_IN(pthread_key_create, stand_in_key_create);

static int stand_in_key_delete(pthread_key_t key)
{
    if (key >= keys.count)
        return EINVAL;
    keys.destructors[key] = NULL;
    return 0;
}
VM_STAND_IN(pthread_key_delete, stand_in_key_delete);
VM_STAND_IN(tss_delete, stand_in_key_delete);

static void *stand_in_getspecific(pthread_key_t key)
{
    void **values = threads[vm_current->id].values;
    return values && key < keys.count ? values[key] : NULL;
}
VM_STAND_IN(pthread_getspecific, stand_in_getspecific);
VM_STAND_IN(tss_get, stand_in_getspecific);

int vm_key_set(pthread_key_t key, void *value)
{
    if (key >= keys.count)
        return EINVAL;
    void ***values = &threads[vm_current->id].values;
    if (!*values)
        *values = vm_arena_take(MOST_KEYS * sizeof **values);
    (*values)[key] = value;
    return 0;
}
VM_STAND_IN(pthread_setspecific, vm_key_set);

void *const *vm_key_values(unsigned thread, size_t *count)
{
    *count = threads[thread].values ? keys.count : 0;
    return threads[thread].values;
}

void vm_run_thread_destructors(void)
{
    for (destructor *next; (next = threads[vm_current->id].destructors);) {
        threads[vm_current->id].destructors = next->next;
        next->run(next->object);
    }
    void **values = threads[vm_current->id].values;
    for (unsigned round = 0; values && round < PTHREAD_DESTRUCTOR_ITERATIONS; round++) {
        for (unsigned key = 0; key < keys.count; key++) {
            void *value = values[key];
            if (value && keys.destructors[key]) {
                values[key] = NULL;
                keys.destructors[key](value);
            }
        }
    }
}
