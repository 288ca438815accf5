#include "cli/kinds_table.h"

#include "harness/support.h"

static const struct column {
    const char *metric, *heading;
    double divisor;
    int decimals;
} columns[] = {
    {"offered", "tasks", 1, 0},
    {"missed", "missed", 1, 0},
    {"service_ns", "service us", 1e3, 2},
    {"p50_ns", "p50 us", 1e3, 1},
    {"p99_ns", "p99 us", 1e3, 1},
    {"p999_ns", "p99.9 us", 1e3, 1},
    {"slowdown_p50", "p50 slow", 1, 2},
    {"slowdown_p99", "p99 slow", 1, 2},
    {"slowdown_p999", "p99.9 slow", 1, 2},
};

enum { WIDTH = 10 };

/* The name comes last, since only a terminal knows how wide its letters are. */
static void print_kind(struct output *output, size_t repetition, const json_t *kind)
{
    output_printf(output, "%3zu", repetition);
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
        const json_t *figure = json_object_get(json_object_get(kind, "metrics"), column->metric);
        if (json_is_number(figure))
            output_printf(output, " %*.*f", WIDTH, column->decimals,
                          json_number_value(figure) / column->divisor);
        else
            output_printf(output, " %*s", WIDTH, "-");
    }
    output_printf(output, "  %s\n", json_string_value(json_object_get(kind, "name")));
}

static void print_headings(struct output *output)
{
    output_printf(output, "\nLatency and slowdown by kind of task (-: too few samples, or among "
                          "the missed)\nrun");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        output_printf(output, " %*s", WIDTH, columns[i].heading);
    output_printf(output, "  kind\n");
}

void kinds_table_print(struct output *output, const json_t *repetitions)
{
    size_t rows = 0;
    for (size_t i = 0; i < json_array_size(repetitions); i++) {
        const json_t *kinds = json_array_get(repetitions, i);
        for (size_t kind = 0; kind < json_array_size(kinds); kind++) {
            if (rows++ == 0)
                print_headings(output);
            print_kind(output, i + 1, json_array_get(kinds, kind));
        }
    }
}
