/* What the explanation counts, and which transfers it calls false. */
#include "stage.h"

enum { X = 0, Y = 8, Z = 16, ROUNDS = 10, MADE_AT = 7 };

static char *line;

static void read_on(unsigned cpu, size_t byte)
{
    move_to(cpu);
    (void)LOAD(line + byte);
}

static void write_on(unsigned cpu, size_t byte)
{
    move_to(cpu);
    STORE(line + byte, 1);
}

/* The first round finds the line in no cache, and the last has a miss that is not yet judged. */
static void expect_in_a_round(void (*round)(void), int64_t transfers, int64_t falsely)
{
    line = new_lines(1);
    lfx_vm_begin_profile();
    round();
    round();
    vm_counts before = vm_counted.counts;
    for (int each = 0; each < ROUNDS; each++)
        round();
    EQUAL(vm_counted.counts.transfers - before.transfers, ROUNDS * transfers);
    EQUAL(vm_counted.counts.false_transfers - before.false_transfers, ROUNDS * falsely);
}

#define SHARING(name, transfers, falsely, ...)                                                     \
    static void name##_round(void)                                                                 \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    static void name(void)                                                                         \
    {                                                                                              \
        expect_in_a_round(name##_round, transfers, falsely);                                       \
    }

SHARING(two_writers_of_one_word, 2, 0, write_on(HOME, X), write_on(FAR, X))
SHARING(two_writers_of_two_words, 2, 2, write_on(HOME, X), write_on(FAR, Y))
SHARING(a_reader_of_the_written_word, 2, 0, write_on(HOME, X), read_on(FAR, X))
SHARING(a_reader_of_another_word, 2, 2, write_on(HOME, X), read_on(FAR, Y))
SHARING(readers_alone, 0, 0, read_on(HOME, X), read_on(FAR, Y))
SHARING(a_reader_that_goes_on_to_the_written_word, 2, 0, write_on(HOME, X), read_on(FAR, Y),
        read_on(FAR, X))
SHARING(a_reader_that_goes_on_to_write_it, 3, 0, write_on(HOME, X), read_on(FAR, Y),
        write_on(FAR, X))
SHARING(counters_that_are_read_and_then_written, 5, 5, read_on(HOME, X), read_on(NEAR, Y),
        read_on(FAR, Z), write_on(HOME, X), write_on(FAR, Z), write_on(NEAR, Y))
SHARING(a_word_that_is_written_long_after_the_miss, 2, 0, write_on(HOME, X), lfx_vm_work(10000),
        write_on(HOME, Y), read_on(FAR, Y))

static void false_sharing_names_the_block_and_both_accesses(void)
{
    char *block = vm_allocate(256, VM_LINE_BYTES, false, MADE_AT);
    line = block + 128;
    lfx_vm_begin_profile();
    for (int each = 0; each < ROUNDS; each++) {
        write_on(HOME, Y);
        read_on(FAR, Z);
    }
    const vm_line_profile *found = vm_profile_line(0);
    EQUAL(vm_profile_line(1), NULL);
    EQUAL(found->origin.memory, VM_IN_HEAP);
    EQUAL(found->origin.from, MADE_AT);
    EQUAL(found->origin.size, 256);
    EQUAL(found->origin.offset, 128);
    EQUAL(found->falsely[0].byte, Z);
    EQUAL(found->falsely[0].code, vm_profile_place(1)->code);
    EQUAL(found->falsely[1].byte, Y);
    EQUAL(found->falsely[1].code, vm_profile_place(0)->code);
}

static void a_stall_is_what_the_store_buffer_does_not_hide(void)
{
    line = new_lines(1);
    write_on(FAR, X);
    lfx_vm_begin_profile();
    write_on(HOME, X);
    steps(100);
    EQUAL(CAS(line, 0, 0), false);
    const vm_totals *totals = lfx_vm_end_profile();
    read_on(FAR, X);
    EQUAL(totals->counts.stalled_ps, (300 + HANDOVER - 101 * STEP) * VM_PS_PER_NS);
    EQUAL(totals->counts.transfers, 1);
    EQUAL(totals->counts.failed_cas, 1);
    EQUAL(totals->locked, 1);
    EQUAL(vm_profile_line(0)->counts.transfers, 1);
}

static void mix_accesses(void)
{
    for (size_t each = 0; each < 3000; each++) {
        char *word = line + each * vm_current->id % 32 * 8;
        STORE(word, LOAD(line + each % 7 * 24));
        CAS(word, 0, 1);
        steps(each % 50);
    }
}

static void subtract(vm_counts *rest, const vm_counts *row)
{
    rest->transfers -= row->transfers;
    rest->false_transfers -= row->false_transfers;
    rest->failed_cas -= row->failed_cas;
    rest->stalled_ps -= row->stalled_ps;
    BETWEEN(row->false_transfers, 0, (int64_t)row->transfers);
    BETWEEN(row->stalled_ps, 0, INT64_MAX);
}

static void places_and_lines_each_add_up_to_the_totals(void)
{
    line = new_lines(4);
    lfx_vm_begin_profile();
    for (int each = 0; each < 2 * CPUS; each++)
        start(ANYWHERE, mix_accesses);
    join_all();
    vm_counts places = lfx_vm_end_profile()->counts, lines = places;
    EQUAL(places.false_transfers && places.failed_cas, true);
    for (size_t row = 0; vm_profile_place(row); row++)
        subtract(&places, &vm_profile_place(row)->counts);
    for (size_t row = 0; vm_profile_line(row); row++)
        subtract(&lines, &vm_profile_line(row)->counts);
    EQUAL(memcmp(&places, &(vm_counts){0}, sizeof places), 0);
    EQUAL(memcmp(&lines, &(vm_counts){0}, sizeof lines), 0);
}

int test_profile(void)
{
    const struct CMUnitTest profile[] = {
        SCENE(two_writers_of_one_word),
        SCENE(two_writers_of_two_words),
        SCENE(a_reader_of_the_written_word),
        SCENE(a_reader_of_another_word),
        SCENE(readers_alone),
        SCENE(a_reader_that_goes_on_to_the_written_word),
        SCENE(a_reader_that_goes_on_to_write_it),
        SCENE(counters_that_are_read_and_then_written),
        SCENE(a_word_that_is_written_long_after_the_miss),
        SCENE(false_sharing_names_the_block_and_both_accesses),
        SCENE(a_stall_is_what_the_store_buffer_does_not_hide),
        SCENE(places_and_lines_each_add_up_to_the_totals, .jitter = 0.1),
    };
    return cmocka_run_group_tests(profile, NULL, NULL);
}
