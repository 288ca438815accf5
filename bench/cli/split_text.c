#include "cli/split_text.h"

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void print_parts(FILE *file, const char *label, json_t *parts, double divisor)
{
    const char *name, *separator = " =";
    json_t *ns;
    double sum = 0;
    json_object_foreach(parts, name, ns) sum += json_number_value(ns);
    fprintf(file, "  %-11s %.1f", label, sum / divisor);
    json_object_foreach(parts, name, ns)
    {
        if (json_number_value(ns) / divisor < 0.05) /* it would print as 0.0 */
            continue;
        fprintf(file, "%s %s %.1f", separator, name, json_number_value(ns) / divisor);
        separator = " +";
    }
    fputc('\n', file);
}

static void print_rows(FILE *file, const char *title, json_t *rows, double divisor)
{
    const char *label;
    json_t *row;
    if (json_object_size(rows) == 0 || divisor <= 0)
        return;
    fprintf(file, "%s\n", title);
    json_object_foreach(rows, label, row)
        print_parts(file, label, json_object_get(row, "ns"), divisor);
}

void split_print(FILE *file, const json_t *record)
{
    const json_t *split = json_object_get(record, "split");
    if (!split)
        return;
    print_rows(file, "Threads' time for each task, in ns:", json_object_get(split, "time"),
               number_at(split, "tasks"));
    print_rows(file, "A task's time from submit to end, in ns:", json_object_get(split, "latency"),
               1);
    const char *name;
    json_t *counter;
    json_object_foreach(json_object_get(record, "queue_counters"), name, counter)
        fprintf(file, "The queue's %s: %.0f, or %.3g for each task\n", name,
                number_at(counter, "total"), number_at(counter, "per_task"));
    const json_t *dropped = json_object_get(split, "dropped");
    double events = number_at(dropped, "events"), tasks = number_at(dropped, "tasks"),
           threads = number_at(dropped, "threads");
    if (events + tasks + threads > 0)
        fprintf(file, "The timeline filled up, and dropped %.0f events, %.0f tasks, %.0f threads\n",
                events, tasks, threads);
    const char *unseen = json_string_value(json_object_get(split, "unseen"));
    if (unseen)
        fprintf(file, "Missing: %s\n", unseen);
}
