/* What a program asks about its process and its machine, and the ways in which it ends itself. */
#include "machine/runtime.h"

#include <unistd.h>

static long stand_in_sysconf(int name)
{
    return name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF ? vm_cpu_count()
                                                                        : sysconf(name);
}
VM_STAND_IN(sysconf, stand_in_sysconf);

static int stand_in_get_nprocs(void)
{
    return (int)vm_cpu_count();
}
VM_STAND_IN(get_nprocs, stand_in_get_nprocs);
VM_STAND_IN(get_nprocs_conf, stand_in_get_nprocs);
VM_STAND_IN(_ZNSt6thread20hardware_concurrencyEv, stand_in_get_nprocs);

static int stand_in_sched_getcpu(void)
{
    return (int)vm_current_cpu();
}
VM_STAND_IN(sched_getcpu, stand_in_sched_getcpu);

static void stand_in_abort(void)
{
    vm_fail("crash", "thread %u aborts at %s", vm_current->id, vm_name_code(VM_CALLER()).text);
}
VM_STAND_IN(abort, stand_in_abort);
VM_STAND_IN(__stack_chk_fail, stand_in_abort);

static void stand_in_exit(int status)
{
    vm_fail("crash", "thread %u ends the process with status %d at %s", vm_current->id, status,
            vm_name_code(VM_CALLER()).text);
}
VM_STAND_IN(exit, stand_in_exit);
VM_STAND_IN(_exit, stand_in_exit);
VM_STAND_IN(_Exit, stand_in_exit);
VM_STAND_IN(quick_exit, stand_in_exit);

static void stand_in_assert_fail(const char *condition)
{
    vm_fail("crash", "thread %u's assertion fails at %s: %s", vm_current->id,
            vm_name_code(VM_CALLER()).text, condition);
}
VM_STAND_IN(__assert_fail, stand_in_assert_fail);

/* The process neither forks nor exits inside an execution. */
static int register_nothing(void)
{
    return 0;
}
VM_STAND_IN(__cxa_atexit, register_nothing);
VM_STAND_IN(__register_atfork, register_nothing);

/* Nothing can change the environment inside an execution. A replay needs the same one. */
VM_HARMLESS(getenv);
VM_HARMLESS(secure_getenv);

VM_HARMLESS(__cxa_finalize);
VM_HARMLESS(__errno_location);
VM_HARMLESS(__gcc_personality_v0);
VM_HARMLESS(_Unwind_Resume);
