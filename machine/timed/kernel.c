/*
 * Which thread has each CPU, in outline as under Linux's fair scheduler: the one that has had the
 * least time runs next, for a slice. One that wakes lets the holder finish that: if it preempted,
 * a producer and its worker would trade the CPU many times more often than they are measured to.
 * Each thread does its own part of this, when its clock comes to it.
 */
#include "machine/runtime.h"

static struct cpu {
    vm_thread *holder, *ready;
    unsigned load; /* those two together */
    vm_time free_at;
} cpus[VM_MAX_CPUS];

uint16_t vm_busy_in_core[VM_MAX_CORES];
static unsigned ready_count;

static vm_time later(vm_time one, vm_time other)
{
    return one > other ? one : other;
}

static vm_time earlier(vm_time one, vm_time other)
{
    return one < other ? one : other;
}

static vm_time time_in_turn(const vm_thread *thread)
{
    return thread->on_cpu ? later(0, vm_current->now - thread->on_cpu_since) : 0;
}

vm_time vm_cpu_time(const vm_thread *thread)
{
    return thread->cpu_time + time_in_turn(thread);
}

void vm_spend_in_kernel(vm_time duration)
{
    vm_current->credit = 0;
    vm_current->now += duration;
    vm_current->kernel_time += vm_current->on_cpu ? duration : 0;
}

unsigned vm_current_cpu(void)
{
    return vm_current->cpu;
}

/* A CPU sinks into deeper sleep the longer it idles, and so does a guest's in its host. */
vm_time vm_by_idleness(unsigned cpu, vm_time most)
{
    vm_time idle = cpus[cpu].holder ? 0 : later(0, vm_current->now - cpus[cpu].free_at);
    return idle >= vm_takes.deep_idle
               ? most
               : (vm_time)((double)most * (double)idle / (double)vm_takes.deep_idle);
}

static void install(vm_thread *thread, unsigned number, vm_time from)
{
    struct cpu *cpu = &cpus[number];
    cpu->holder = thread;
    thread->cpu = number;
    thread->core = vm_the_machine->places[number].core;
    thread->on_cpu = true;
    thread->on_cpu_since = thread->now = later(thread->now, from);
    thread->preempt_at = !CPU_ISSET(number, &thread->allowed) ? 0
                         : cpu->ready                         ? thread->now + vm_takes.slice
                                                              : VM_NEVER;
    vm_busy_in_core[thread->core]++;
}

static void make_ready(vm_thread *thread, struct cpu *cpu)
{
    vm_thread **link = &cpu->ready;
    while (*link && (*link)->fair_time <= thread->fair_time)
        link = &(*link)->next_ready;
    thread->next_ready = *link;
    *link = thread;
    cpu->load++;
    ready_count++;
}

/* The first that waits for this CPU, or else one that waits for another and may use this. */
static vm_thread *take_ready(unsigned number)
{
    for (unsigned step = 0; ready_count > 0 && step < vm_cpu_count(); step++) {
        struct cpu *cpu = &cpus[(number + step) % vm_cpu_count()];
        for (vm_thread **link = &cpu->ready, *thread; (thread = *link);
             link = &thread->next_ready) {
            if (step == 0 || CPU_ISSET(number, &thread->allowed)) {
                *link = thread->next_ready;
                cpu->load--;
                ready_count--;
                return thread;
            }
        }
    }
    return NULL;
}

void vm_leave_cpu(void)
{
    vm_thread *self = vm_current;
    if (vm_is_observer(self))
        return;
    struct cpu *cpu = &cpus[self->cpu];
    vm_spend_in_kernel(vm_takes.context);
    self->cpu_time += time_in_turn(self);
    self->fair_time += time_in_turn(self);
    self->on_cpu = false;
    self->switches++;
    vm_busy_in_core[self->core]--;
    cpu->holder = NULL;
    cpu->free_at = self->now;
    cpu->load--;
    vm_thread *next = take_ready(self->cpu);
    if (next) {
        cpu->load++;
        install(next, self->cpu, self->now);
        vm_give_turn(next);
    }
}

/* The least loaded, then one whose siblings are idle, then the nearest to where it last ran. */
static unsigned choose_cpu(const vm_thread *thread)
{
    unsigned best = thread->cpu;
    uint64_t least = UINT64_MAX;
    for (unsigned step = 0; step < vm_cpu_count() && least > 0; step++) {
        unsigned cpu = (thread->cpu + step) % vm_cpu_count();
        if (!CPU_ISSET(cpu, &thread->allowed))
            continue;
        uint64_t siblings = vm_busy_in_core[vm_the_machine->places[cpu].core];
        uint64_t rank = (uint64_t)cpus[cpu].load << 50 | siblings << 40 |
                        (uint64_t)vm_distance(thread->cpu, cpu);
        if (rank < least) {
            least = rank;
            best = cpu;
        }
    }
    return best;
}

void vm_take_cpu(void)
{
    vm_thread *self = vm_current;
    if (vm_is_observer(self))
        return;
    unsigned number = choose_cpu(self);
    struct cpu *cpu = &cpus[number];
    vm_thread *holder = cpu->holder;
    if (!holder) {
        cpu->load++;
        vm_time least = earlier(vm_takes.context, vm_takes.wake);
        vm_time delay = least + vm_by_idleness(number, vm_takes.wake - least);
        install(self, number, self->now < cpu->free_at ? cpu->free_at : self->now + delay);
        vm_resume();
        vm_wait_for_turn();
        return;
    }
    vm_time turn = time_in_turn(holder);
    vm_time slice_end = holder->on_cpu_since + (turn / vm_takes.slice + 1) * vm_takes.slice;
    holder->preempt_at = earlier(holder->preempt_at, slice_end);
    self->fair_time = holder->fair_time + turn; /* a sleep earns it nothing */
    make_ready(self, cpu);
    vm_block();
}

void vm_offer_cpu(bool yields)
{
    vm_thread *self = vm_current;
    struct cpu *cpu = &cpus[self->cpu];
    vm_thread *next = cpu->ready;
    if (!vm_is_observer(self) && !CPU_ISSET(self->cpu, &self->allowed)) {
        vm_leave_cpu();
        vm_take_cpu();
    } else if (vm_is_observer(self) || !next) {
        self->preempt_at = VM_NEVER;
    } else if (yields || next->fair_time <= self->fair_time + time_in_turn(self)) {
        vm_leave_cpu();
        next->preempt_at = earlier(next->preempt_at, self->now + vm_takes.slice);
        if (cpus[choose_cpu(self)].holder) {
            make_ready(self, cpu);
            vm_block();
        } else {
            vm_take_cpu();
        }
    } else {
        self->preempt_at = self->now + vm_takes.slice;
    }
}

/* An interrupt costs about a context switch. The thread pays when it next touches a line. */
void vm_interrupt_others(void)
{
    for (const struct cpu *cpu = cpus; cpu < cpus + vm_cpu_count(); cpu++)
        if (cpu->holder && cpu->holder != vm_current)
            cpu->holder->interrupted += vm_takes.context;
}
