/* The record of a traced execution. */
#include "machine/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_EVENTS = 60000 };

bool vm_tracing;

static vm_event events[MOST_EVENTS];
static size_t event_count;
static bool past_checkpoint, was_cut;

void vm_trace_restart(bool at_checkpoint)
{
    event_count = 0;
    past_checkpoint = at_checkpoint;
    was_cut = false;
}

const vm_event *vm_trace(size_t *count, bool *cut)
{
    *count = event_count;
    *cut = was_cut;
    return events;
}

vm_event *vm_record(vm_event_kind kind, uintptr_t code, uintptr_t address, size_t size)
{
    if (!vm_tracing)
        return NULL;
    if (event_count == MOST_EVENTS) {
        was_cut = past_checkpoint;
        if (was_cut)
            return NULL;
        /* If the set-up fails, its end is what explains that. */
        event_count /= 2;
        memmove(events, events + event_count, event_count * sizeof *events);
    }
    const vm_thread *self = vm_current;
    vm_event *event = &events[event_count++];
    *event = (vm_event){.kind = kind,
                        .thread = self->id,
                        .time = self->clock.of[self->id],
                        .code = code,
                        .address = address,
                        .size = size};
    for (unsigned up = 0; up < VM_TRACED_CALLERS && up < self->depth; up++)
        event->callers[up] = self->callers[(self->depth - 1 - up) % VM_CALL_DEPTH];
    return event;
}

void vm_record_system(uintptr_t code, const void *object, const char *what)
{
    vm_event *event = vm_record(VM_EVENT_SYSTEM, code, (uintptr_t)object, 0);
    if (event)
        (void)snprintf(event->text, sizeof event->text, "%s", what);
}

void vm_note(const char *format, ...)
{
    vm_event *event = vm_record(VM_EVENT_NOTE, 0, 0, 0);
    if (!event)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(event->text, sizeof event->text, format, arguments);
    va_end(arguments);
}
