#include "simulate/explanation.h"

#include "harness/support.h"
#include "machine/timed/simulator.h"

#include <stdlib.h>

/* A line with at most this share of the transfers joins the others from its origin in one row. */
#define SHARE_FOR_OWN_ROW 0.01
#define OTHER_LINES INT64_MIN

static json_t *with_counts(json_t *row, const vm_counts *counts)
{
    json_object_update_new(
        row,
        json_pack("{sI sI sI sf}", "transfers", (json_int_t)counts->transfers, "false_transfers",
                  (json_int_t)counts->false_transfers, "failed_cas", (json_int_t)counts->failed_cas,
                  "stalled_ns", (double)(counts->stalled_ps > 0 ? counts->stalled_ps : 0) / 1e3));
    return row;
}

static json_t *mark_of(uintptr_t code)
{
    unsigned module;
    uintptr_t offset;
    return vm_module_of(code, &module, &offset) ? json_string(vm_name_code(code).text)
                                                : json_null();
}

json_t *describe_modules(void)
{
    json_t *paths = json_array();
    for (unsigned module = 0; module < vm_module_count(); module++)
        json_array_append_new(paths, text_to_json(vm_module_path(module)));
    return paths;
}

static json_t *describe_places(void)
{
    json_t *rows = json_array();
    const vm_place_profile *place;
    for (size_t i = 0; (place = vm_profile_place(i)); i++)
        json_array_append_new(
            rows, with_counts(json_pack("{so}", "code", mark_of(place->code)), &place->counts));
    return rows;
}

typedef struct line_row {
    vm_line_profile sum;
    size_t count;
    uint64_t most_false; /* of the one line whose `falsely` the row shows */
} line_row;

static void add_line(line_row *row, const vm_line_profile *line)
{
    row->count++;
    row->sum.counts.transfers += line->counts.transfers;
    row->sum.counts.false_transfers += line->counts.false_transfers;
    row->sum.counts.failed_cas += line->counts.failed_cas;
    row->sum.counts.stalled_ps += line->counts.stalled_ps;
    if (line->counts.false_transfers > row->most_false) {
        row->most_false = line->counts.false_transfers;
        row->sum.falsely[0] = line->falsely[0];
        row->sum.falsely[1] = line->falsely[1];
    }
}

static json_t *describe_line(const line_row *row)
{
    static const char *const memories[] = {"heap", "variable", "stack", "thread-local"};
    const vm_origin *origin = &row->sum.origin;
    const vm_use *pair = row->sum.falsely;
    return with_counts(
        json_pack("{ss so so? so? sI so?}", "memory", memories[origin->memory], "origin",
                  origin->memory == VM_IN_VARIABLE ? json_string(vm_name_address(origin->from).text)
                                                   : mark_of(origin->from),
                  "size", origin->size ? json_integer((json_int_t)origin->size) : NULL, "offset",
                  origin->offset == OTHER_LINES ? NULL : json_integer(origin->offset), "count",
                  (json_int_t)row->count, "false_sharing",
                  row->most_false
                      ? json_pack("{so si so si}", "code", mark_of(pair[0].code), "byte",
                                  (int)pair[0].byte, "other_code", mark_of(pair[1].code),
                                  "other_byte", (int)pair[1].byte)
                      : NULL),
        &row->sum.counts);
}

/* Rows are few, since a program allocates in few places. Their order is that of their first use. */
static json_t *describe_lines(uint64_t transfers)
{
    line_row *rows = NULL;
    size_t count = 0;
    const vm_line_profile *line;
    for (size_t i = 0; (line = vm_profile_line(i)); i++) {
        vm_origin origin = line->origin;
        if (origin.memory != VM_IN_VARIABLE &&
            (!origin.size ||
             (double)line->counts.transfers <= SHARE_FOR_OWN_ROW * (double)transfers))
            origin.offset = OTHER_LINES;
        size_t at = origin.memory == VM_IN_VARIABLE ? count : 0; /* each is an origin of its own */
        while (at < count && (rows[at].sum.origin.from != origin.from ||
                              rows[at].sum.origin.offset != origin.offset ||
                              rows[at].sum.origin.memory != origin.memory))
            at++;
        if (at == count) {
            line_row *more = reallocarray(rows, count + 1, sizeof *rows);
            if (!more)
                break;
            rows = more;
            rows[count++] = (line_row){.sum.origin = origin};
        }
        add_line(&rows[at], line);
    }
    json_t *described = json_array();
    for (size_t at = 0; at < count; at++)
        json_array_append_new(described, describe_line(&rows[at]));
    free(rows);
    return described;
}

json_t *explain_window(uint64_t items)
{
    const vm_totals *totals = vm_profile_totals();
    return json_pack(
        "{so sI so so so}", "modules", describe_modules(), "items", (json_int_t)items, "totals",
        with_counts(json_pack("{sI sI sI}", "locked", (json_int_t)totals->locked, "syscalls",
                              (json_int_t)totals->syscalls, "wakes", (json_int_t)totals->wakes),
                    &totals->counts),
        "places", describe_places(), "lines", describe_lines(totals->counts.transfers));
}
