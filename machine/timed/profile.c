/*
 * Transfers, failed CAS and stalls, by instruction and by cache line.
 *
 * A transfer is *false* if the thread, while it has the line, uses none of the bytes that made it
 * miss: those written by the last writer, for a read, or those that others have used since, for a
 * write. This is the test of Dubois et al. (ISCA 1993), but it looks back only one writer.
 */
#include "machine/runtime.h"

#include <stdlib.h>

enum { PLACE_BITS = 16, MOST_PLACES = 1 << (PLACE_BITS - 1), SEVERAL_CPUS = VM_MAX_CPUS };

typedef struct tally {
    vm_line_profile profile;
    int votes; /* for `profile.falsely`, by Boyer and Moore's majority vote */

    /* Sets of bytes, since the line was last taken for writing. */
    uint64_t written, used;
    uint16_t users[VM_LINE_BYTES]; /* the CPU that has used each of the latter, or SEVERAL_CPUS */

    unsigned latest; /* the CPU that missed last */
    vm_use last_write, latest_use, others_use;

    /* The last miss, until it has proved true by a use of one of the `causes`. */
    uint32_t suspect;
    uint64_t causes;
    vm_use pair[2];
} tally;

vm_totals vm_counted;
static vm_totals at_end;
static bool counting;

/* Both from 1. */
static vm_place_profile places[MOST_PLACES + 1];
static tally *tallies;
static uint32_t place_count, tally_count;
static uint32_t place_slots[1 << PLACE_BITS];

static uint32_t place_of(uintptr_t code)
{
    size_t slot = code * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PLACE_BITS);
    while (place_slots[slot] && places[place_slots[slot]].code != code)
        slot = (slot + 1) % (1 << PLACE_BITS);
    if (!place_slots[slot] && place_count < MOST_PLACES) {
        place_slots[slot] = ++place_count;
        places[place_count].code = code;
    }
    return place_slots[slot];
}

static tally *tally_of(vm_line *line, uintptr_t address)
{
    if (!line->tally) {
        uint32_t number = line->tally = ++tally_count;
        if (!(number & (number - 1)) &&
            !(tallies = reallocarray(tallies, 2 * (size_t)number, sizeof *tallies)))
            vm_fail("crash", "the host has no memory left for the profile");
        tallies[number] = (tally){.profile.origin = vm_origin_of(address)};
    }
    return &tallies[line->tally];
}

#define ADD(place, of_line, field, amount)                                                         \
    (vm_counted.counts.field += (amount), places[place].counts.field += (amount),                  \
     (of_line)->profile.counts.field += (amount))

static void convict_suspect(tally *line)
{
    if (!line->suspect)
        return;
    ADD(line->suspect, line, false_transfers, 1);
    line->suspect = 0;
    vm_use *kept = line->profile.falsely;
    bool same = (kept[0].code == line->pair[0].code && kept[1].code == line->pair[1].code) ||
                (kept[0].code == line->pair[1].code && kept[1].code == line->pair[0].code);
    if (line->votes == 0)
        memcpy(kept, line->pair, sizeof line->pair);
    line->votes += same || line->votes == 0 ? 1 : -1;
}

static vm_use use_of(const vm_touch *touch)
{
    return (vm_use){touch->code, (unsigned)(touch->address % VM_LINE_BYTES)};
}

static uint64_t bytes_of(const vm_touch *touch)
{
    return UINT64_MAX >> (VM_LINE_BYTES - touch->size) << touch->address % VM_LINE_BYTES;
}

static void acquit_suspect(tally *line, const vm_touch *touch)
{
    if (vm_current->cpu == line->latest && (bytes_of(touch) & line->causes))
        line->suspect = 0;
}

static void note_use(tally *line, const vm_touch *touch)
{
    unsigned cpu = vm_current->cpu;
    for (size_t byte = touch->address % VM_LINE_BYTES, end = byte + touch->size; byte < end; byte++)
        line->users[byte] =
            (uint16_t)((line->used >> byte & 1) && line->users[byte] != cpu ? SEVERAL_CPUS : cpu);
    line->used |= bytes_of(touch);
    if (touch->writes) {
        line->written |= bytes_of(touch);
        line->last_write = use_of(touch);
    }
    acquit_suspect(line, touch);
}

static uint64_t used_by_others(const tally *line)
{
    uint64_t bytes = 0;
    for (uint64_t rest = line->used; rest; rest &= rest - 1)
        if (line->users[__builtin_ctzll(rest)] != vm_current->cpu)
            bytes |= rest & -rest;
    return bytes;
}

void vm_count_hit(const vm_touch *touch)
{
    if (counting && touch->line->tally)
        note_use(&tallies[touch->line->tally], touch);
}

void vm_count_miss(const vm_touch *touch, bool is_transfer, vm_time stall)
{
    if (!counting)
        return;
    uint32_t place = place_of(touch->code);
    tally *line = tally_of(touch->line, touch->address);
    ADD(place, line, transfers, is_transfer);
    ADD(place, line, stalled_ps, stall);
    if (touch->writes) {
        vm_current->storing_place = place;
        vm_current->storing_line = touch->line->tally;
    }

    acquit_suspect(line, touch);
    convict_suspect(line);
    if (line->latest != vm_current->cpu) {
        line->others_use = line->latest_use;
        line->latest = vm_current->cpu;
    }
    line->latest_use = line->pair[0] = use_of(touch);
    line->pair[1] = touch->writes ? line->others_use : line->last_write;
    line->causes = touch->writes ? used_by_others(line) : line->written;
    line->suspect = line->causes && line->pair[1].code ? place : 0;
    if (touch->writes)
        line->written = line->used = 0;
    note_use(line, touch);
}

void vm_count_failed_cas(uintptr_t address, uintptr_t code)
{
    vm_line *line = counting && !vm_is_observer(vm_current) ? vm_line_of(address) : NULL;
    if (!line)
        return;
    uint32_t place = place_of(code);
    tally *counted = tally_of(line, address);
    ADD(place, counted, failed_cas, 1);
}

void vm_count_overlap(vm_time duration)
{
    if (counting && vm_current->storing_line)
        ADD(vm_current->storing_place, &tallies[vm_current->storing_line], stalled_ps, -duration);
}

void lfx_vm_begin_profile(void)
{
    vm_counted = (vm_totals){0};
    at_end = (vm_totals){.effort = vm_effort, .span_ns = vm_now_ns()};
    counting = true;
}

const vm_totals *lfx_vm_end_profile(void)
{
    counting = false;
    vm_counted.effort = vm_effort - at_end.effort;
    vm_counted.span_ns = vm_now_ns() - at_end.span_ns;
    at_end = vm_counted;
    return &at_end;
}

const vm_totals *vm_profile_totals(void)
{
    return &at_end;
}

const vm_place_profile *vm_profile_place(size_t index)
{
    return index < place_count ? &places[index + 1] : NULL;
}

const vm_line_profile *vm_profile_line(size_t index)
{
    return index < tally_count ? &tallies[index + 1].profile : NULL;
}
