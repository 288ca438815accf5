#include "trace.h"

#include "microseconds.h"
#include "schedule.h"
#include "sheet.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_PART_NS INT64_C(60000000000) /* of a task's work, and of its sleep */
#define SECOND_NS INT64_C(1000000000)
#define DAY_NS (86400 * SECOND_NS)
#define ABSENT SIZE_MAX

enum { HEADER_WITHIN_ROWS = 100, FIRST_ROOM = 1024 };

enum column { ARRIVAL, CPU, SLEEP, KIND, COLUMNS };
static const char *const column_names[COLUMNS] = {"arrival_us", "cpu_us", "sleep_us", "kind"};

struct extreme {
    int64_t ns;
    size_t line;
};

struct reader {
    struct trace *trace;
    size_t room;
    const char *file_name;
    lfx_message *message;
    struct sheet *sheet;
    struct sheet_row row;
    char separator;
    size_t places[COLUMNS];
    size_t named_width, width; /* up to the last heading; of the header or the first row */
    char mark;                 /* the decimal one; 0 until a number shows it */
    size_t mark_line;          /* of that number */
    bool has_guessed;          /* that the mark is a point */
    lfx_message doubt;         /* about the first guess that needs the mark to be shown */
    struct extreme earliest, latest;
};

static LFX_BENCH_PRINTF(2, 3) bool refuse(const struct reader *reader, const char *format, ...)
{
    lfx_message cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    lfx_bench_explain(reader->message, LFX_INVALID, "%.60s, line %zu: %s", reader->file_name,
                      reader->row.line, cause.text);
    return false;
}

/* ---- The header */

/* The letters and digits of a heading in lower case, so that "CPU (µs)" is the same as cpu_us. */
struct folded {
    char text[32];
};

static struct folded fold(const char *heading)
{
    struct folded folded = {""};
    for (size_t used = 0; *heading && used + 1 < sizeof folded.text; heading++) {
        unsigned char byte = (unsigned char)*heading;
        /* The last byte of a micro sign, in UTF-8 as in Windows-1252, or of a Greek mu. */
        if (byte == 0xb5 || byte == 0xbc)
            folded.text[used++] = 'u';
        else if (byte < 0x80 && isalnum(byte))
            folded.text[used++] = (char)(byte | ('a' - 'A'));
    }
    return folded;
}

/* The first heading from `place` on that is `name`, or else ABSENT. */
static size_t find_heading(const struct sheet_row *row, size_t place, const char *name)
{
    for (; place < row->count; place++)
        if (strcmp(fold(row->fields[place]).text, fold(name).text) == 0)
            return place;
    return ABSENT;
}

static bool looks_like_a_task(const struct sheet_row *row)
{
    size_t numbers = 0;
    struct microseconds unused;
    for (size_t place = 0; place < row->count; place++)
        numbers += microseconds_parse(row->fields[place], '.', &unused) ||
                   microseconds_parse(row->fields[place], ',', &unused);
    return numbers >= 2;
}

/* A title or a line such as sep=; may come before the header. `task_line` is 0 if no task does. */
static bool seek_header(struct reader *reader, char separator, size_t *task_line)
{
    struct sheet_row *row = &reader->row;
    reader->separator = separator;
    sheet_rewind(reader->sheet, separator);
    *task_line = 0;
    for (int rows = 0; rows < HEADER_WITHIN_ROWS && sheet_next(reader->sheet, row); rows++) {
        if (find_heading(row, 0, column_names[ARRIVAL]) != ABSENT ||
            find_heading(row, 0, column_names[CPU]) != ABSENT)
            return true;
        if (!*task_line && looks_like_a_task(row))
            *task_line = row->line;
    }
    return false;
}

static bool find_header(struct reader *reader)
{
    bool is_readable = false; /* under some separator; a wrong one can make quotes seem amiss */
    size_t task_line;
    for (const char *separator = "|\t;,"; *separator; separator++) {
        if (seek_header(reader, *separator, &task_line))
            return !task_line ||
                   refuse(reader, "the header must come before the tasks, and line %zu is one",
                          task_line);
        is_readable |= !sheet_problem(reader->sheet);
    }
    if (!is_readable)
        return refuse(reader, "%s", sheet_problem(reader->sheet));
    reader->row.line = 1;
    return refuse(reader, "a trace begins with the header arrival_us,cpu_us, and this has none");
}

static bool read_header(struct reader *reader)
{
    if (!find_header(reader))
        return false;
    const struct sheet_row *row = &reader->row;
    for (enum column column = ARRIVAL; column < COLUMNS; column++) {
        const char *name = column_names[column];
        size_t place = reader->places[column] = find_heading(row, 0, name);
        if (place == ABSENT && column <= CPU)
            return refuse(reader, "the header has no column %s", name);
        if (place != ABSENT && find_heading(row, place + 1, name) != ABSENT)
            return refuse(reader, "the header has %s twice", name);
    }
    reader->width = row->count;
    for (size_t place = 0; place < row->count; place++) {
        const char *heading = row->fields[place];
        if (*heading)
            reader->named_width = place + 1;
        /* To pass it over like any other column would drop every sleep. */
        if (reader->places[SLEEP] == ABSENT && strncmp(fold(heading).text, "sleep", 5) == 0)
            return refuse(reader, "the column \"%.40s\" must be sleep_us, in microseconds",
                          heading);
    }
    return true;
}

/* ---- A row */

static const char *field(const struct reader *reader, enum column column)
{
    size_t place = reader->places[column];
    return place < reader->row.count ? reader->row.fields[place] : "";
}

static bool refuse_field(const struct reader *reader, enum column column, const char *cause)
{
    return refuse(reader, "%s is \"%.32s\", %s", column_names[column], field(reader, column),
                  cause);
}

static char other_mark(char mark)
{
    return mark == ',' ? '.' : ',';
}

static void learn_mark(struct reader *reader, char mark)
{
    reader->mark = mark;
    reader->mark_line = reader->row.line;
}

/* 1,234 and 1.234 are each two numbers. Only between commas does the second speak for itself. */
static void note_guess(struct reader *reader, enum column column)
{
    reader->has_guessed = true;
    if (*reader->doubt.text || (reader->separator == ',' && !strchr(field(reader, column), ',')))
        return;
    refuse_field(reader, column,
                 "and no number shows whether that marks decimals or thousands; set `decimal` to "
                 "point or comma");
    reader->doubt = *reader->message;
}

static bool read_number(struct reader *reader, enum column column, struct microseconds *value)
{
    const char *text = field(reader, column);
    struct microseconds otherwise;
    char mark = reader->mark == ',' ? ',' : '.';
    if (microseconds_parse(text, mark, value)) {
        if (reader->mark || !value->marked)
            return true;
        if (microseconds_parse(text, ',', &otherwise))
            note_guess(reader, column);
        else
            learn_mark(reader, '.');
        return true;
    }
    if (!microseconds_parse(text, other_mark(mark), value))
        return *text ? refuse_field(reader, column, "which is not a number")
                     : refuse(reader, "%s is empty", column_names[column]);
    if (!reader->mark) {
        learn_mark(reader, ',');
        return true;
    }
    const char *name = mark == ',' ? "comma" : "point";
    if (!reader->mark_line)
        return refuse(reader, "%s is \"%.32s\", but `decimal` is %s", column_names[column], text,
                      name);
    return refuse(reader, "%s is \"%.32s\", but by line %zu the decimal mark is a %s",
                  column_names[column], text, reader->mark_line, name);
}

static bool read_time(struct reader *reader, enum column column, int64_t *ns)
{
    struct microseconds value = {0};
    if ((column != SLEEP || *field(reader, column)) && !read_number(reader, column, &value))
        return false;
    *ns = value.ns;
    if (value.negative)
        return refuse_field(reader, column, "which is negative");
    if (column != ARRIVAL)
        return value.ns <= LONGEST_PART_NS ||
               refuse_field(reader, column, "which is more than a minute");
    if (value.ns == INT64_MAX)
        return refuse_field(reader, column, "which is too large for microseconds since 1970");
    return !value.rounded ||
           refuse_field(reader, column, "which has lost its last digits; save the column in full");
}

static bool read_kind(struct reader *reader, size_t *kind)
{
    struct trace *trace = reader->trace;
    const char *name = field(reader, KIND);
    if (!*name)
        name = reader->places[KIND] == ABSENT ? "all" : "(none)";
    for (*kind = 0; *kind < trace->kinds; ++*kind)
        if (strcmp(trace->names[*kind], name) == 0)
            return true;
    if (!is_utf8(name))
        return refuse(reader, "the kind is not in UTF-8; save the sheet as \"CSV UTF-8\"");
    for (const char *letter = name; *letter; letter++)
        if ((unsigned char)*letter < ' ')
            return refuse(reader, "the kind has a line break or another control character");
    if (strlen(name) > LFX_MAX_KIND_NAME)
        return refuse(reader, "the kind is longer than %d bytes", LFX_MAX_KIND_NAME);
    if (trace->kinds == LFX_MAX_KINDS)
        return refuse(reader, "\"%s\" is one kind more than the %d that a trace may have", name,
                      LFX_MAX_KINDS);
    memcpy(trace->names[trace->kinds++], name, strlen(name) + 1);
    return true;
}

static size_t filled_width(const struct sheet_row *row)
{
    size_t width = row->count;
    while (width && !*row->fields[width - 1])
        width--;
    return width;
}

static bool check_width(struct reader *reader)
{
    const struct sheet_row *row = &reader->row;
    if (reader->trace->count == 0 && row->count > reader->width)
        reader->width = row->count; /* every row may end with a separator */
    if (row->count > reader->width || filled_width(row) > reader->named_width)
        return refuse(reader, "%zu fields, but the header has %zu; one with a \"%c\" needs quotes",
                      row->count, reader->named_width, reader->separator);
    if (!row->terminated && row->count < reader->named_width)
        return refuse(reader, "the file ends after %zu of this row's %zu fields; was it cut short?",
                      row->count, reader->named_width);
    return true;
}

static bool append(struct trace *trace, size_t *room, int64_t arrival_ns, lfx_task_shape task)
{
    if (trace->count == *room) {
        size_t more = *room ? 2 * *room : FIRST_ROOM;
        struct trace_row *rows = realloc(trace->rows, more * sizeof *rows);
        if (!rows)
            return false;
        trace->rows = rows;
        *room = more;
    }
    const uint64_t time_mask = (UINT64_C(1) << 36) - 1, count_mask = (UINT64_C(1) << 28) - 1;
    trace->rows[trace->count] = (struct trace_row){
        .arrival_ns = arrival_ns,
        .cpu_ns = (uint64_t)task.cpu_ns & time_mask,
        .place = trace->count & count_mask,
        .sleep_ns = (uint64_t)task.sleep_ns & time_mask,
        .kind = task.kind & count_mask,
    };
    trace->count++;
    return true;
}

/* A stray 0 among times since 1970 would leave the window all but empty. */
static bool check_span(struct reader *reader, int64_t arrival_ns)
{
    struct extreme here = {arrival_ns, reader->row.line};
    if (reader->trace->count == 0 || arrival_ns < reader->earliest.ns)
        reader->earliest = here;
    if (reader->trace->count == 0 || arrival_ns > reader->latest.ns)
        reader->latest = here;
    return reader->latest.ns - reader->earliest.ns <= TRACE_MAX_DAYS * DAY_NS ||
           refuse(reader, "arrival_us is more than %d days from that of line %zu", TRACE_MAX_DAYS,
                  (reader->latest.line == here.line ? reader->earliest : reader->latest).line);
}

static bool read_row(struct reader *reader)
{
    const struct sheet_row *row = &reader->row;
    size_t filled = filled_width(row);
    if (filled == 0 || (filled == 1 && *row->fields[0] == '#'))
        return true;
    if (reader->trace->count == TRACE_MAX_ROWS)
        return refuse(reader, "a trace has at most %d rows", TRACE_MAX_ROWS);
    int64_t arrival_ns;
    lfx_task_shape task;
    return check_width(reader) && read_time(reader, ARRIVAL, &arrival_ns) &&
           read_time(reader, CPU, &task.cpu_ns) && read_time(reader, SLEEP, &task.sleep_ns) &&
           read_kind(reader, &task.kind) && check_span(reader, arrival_ns) &&
           (append(reader->trace, &reader->room, arrival_ns, task) ||
            refuse(reader, "there is no memory for more rows"));
}

/* ---- The whole */

static bool read_rows(struct reader *reader)
{
    if (!read_header(reader))
        return false;
    while (sheet_next(reader->sheet, &reader->row)) {
        if (!read_row(reader))
            return false;
        if (reader->has_guessed && reader->mark == ',') {
            reader->has_guessed = false;
            reader->trace->count = 0;
            if (!read_header(reader))
                return false;
        }
    }
    if (sheet_problem(reader->sheet))
        return refuse(reader, "%s", sheet_problem(reader->sheet));
    if (!reader->mark && *reader->doubt.text) {
        *reader->message = reader->doubt;
        return false;
    }
    return reader->trace->count || refuse(reader, "no task follows the header");
}

static int by_arrival(const void *left, const void *right)
{
    const struct trace_row *a = left, *b = right;
    if (a->arrival_ns != b->arrival_ns)
        return a->arrival_ns < b->arrival_ns ? -1 : 1;
    return (int)a->place - (int)b->place;
}

static void put_in_order(struct trace *trace)
{
    struct trace_row *rows = trace->rows;
    size_t sorted = 1;
    while (sorted < trace->count && rows[sorted - 1].arrival_ns <= rows[sorted].arrival_ns)
        sorted++;
    if (sorted < trace->count)
        qsort(rows, trace->count, sizeof *rows, by_arrival);
    int64_t first_ns = rows[0].arrival_ns;
    for (size_t i = 0; i < trace->count; i++) {
        int64_t service_ns = (int64_t)rows[i].cpu_ns + (int64_t)rows[i].sleep_ns;
        rows[i].arrival_ns -= first_ns;
        if (service_ns > trace->longest_ns)
            trace->longest_ns = service_ns;
    }
}

bool trace_read(struct trace *trace, const char *path, char mark, lfx_message *message)
{
    *trace = (struct trace){0};
    const char *slash = strrchr(path, '/');
    struct reader reader = {.trace = trace,
                            .file_name = slash ? slash + 1 : path,
                            .message = message,
                            .sheet = sheet_open(path),
                            .mark = mark};
    if (!reader.sheet) {
        lfx_bench_explain(message, LFX_INVALID, "file: cannot read it (%s): %s", strerror(errno),
                          path);
        return false;
    }
    bool whole = read_rows(&reader);
    sheet_close(reader.sheet);
    if (whole) {
        put_in_order(trace);
        *message->text = '\0';
    }
    return whole;
}

bool trace_generate(struct trace *trace, uint64_t seed)
{
    enum { RATE = 10000, LONG_ONE_IN = 10, SHORT_NS = 2000, LONG_NS = 100000 };
    *trace = (struct trace){.kinds = 2, .names = {"synthetic short", "synthetic long"}};
    const struct offered_load load = {.rate = RATE, .producers = 1, .poisson = true, .seed = seed};
    size_t room = 0;
    for (struct arrivals next = arrivals_start(&load, 0); next.due_ns < SECOND_NS;
         arrivals_advance(&next)) {
        bool is_long = lfx_scramble((uint64_t)next.due_ns) % LONG_ONE_IN == 0;
        lfx_task_shape task = {.kind = is_long, .cpu_ns = is_long ? LONG_NS : SHORT_NS};
        if (!append(trace, &room, next.due_ns, task))
            return false;
    }
    if (trace->count)
        put_in_order(trace);
    return trace->count > 0;
}

void trace_free(struct trace *trace)
{
    free(trace->rows);
    *trace = (struct trace){0};
}
