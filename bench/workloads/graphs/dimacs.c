/*
 * Reads the DIMACS formats for shortest paths (`p sp`, `a TAIL HEAD WEIGHT`) and for undirected
 * graphs (`p edge`, `e ONE OTHER`). zlib inflates a gzip file, and passes any other through.
 */
#include "graph.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { LONGEST_LINE = 1 << 20, LONGEST_QUOTE = 24 };

struct span {
    const char *start, *end;
};

struct reader {
    const char *path;
    const struct arc_sink *sink;
    lfx_message *message;
    uint64_t line;
    struct span rest; /* of that line */
    char quote[LONGEST_QUOTE * sizeof "\\xff"];

    uint64_t header_line; /* 0 before it */
    bool undirected;
    uint64_t vertices, declared, found; /* the last two count lines of arcs or edges */
};

/* The path comes last, since a long one is cut off. */
LFX_BENCH_PRINTF(2, 3) static bool refuse(const struct reader *reader, const char *format, ...)
{
    lfx_message cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    char place[sizeof "line 18446744073709551615: "] = "";
    if (reader->line)
        snprintf(place, sizeof place, "line %" PRIu64 ": ", reader->line);
    lfx_bench_explain(reader->message, LFX_INVALID, "file: %s%s: %s", place, cause.text,
                      reader->path);
    return false;
}

/* For a message, with every byte visible. */
static const char *quote(struct reader *reader, struct span field)
{
    char *out = reader->quote;
    const char *at = field.start;
    for (; at < field.end && at < field.start + LONGEST_QUOTE; at++)
        out += snprintf(out, sizeof "\\xff", *at >= ' ' && *at <= '~' ? "%c" : "\\x%02x",
                        (unsigned char)*at);
    snprintf(out, sizeof "...", "%s", at < field.end ? "..." : "");
    return reader->quote;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static bool is_empty(struct span span)
{
    return span.start == span.end;
}

static bool starts_with(struct span span, const char *text)
{
    return (size_t)(span.end - span.start) >= strlen(text) &&
           memcmp(span.start, text, strlen(text)) == 0;
}

static bool is(struct span span, const char *text)
{
    return starts_with(span, text) && span.start + strlen(text) == span.end;
}

/* Empty at the end of the line, or where a comment takes the rest of it. */
static inline struct span next_field(struct reader *reader)
{
    const char *at = reader->rest.start, *end = reader->rest.end;
    while (at < end && is_blank(*at))
        at++;
    struct span field = {at, at};
    while (field.end < end && !is_blank(*field.end))
        field.end++;
    if (is(field, "c"))
        field = (struct span){end, end};
    reader->rest.start = field.end;
    return field;
}

/* Not strtoull, which wraps a negative number around and takes several times as long. */
static inline bool parse_number(struct reader *reader, struct span field, const char *what,
                                uint64_t least, uint32_t most, uint64_t *number)
{
    if (is_empty(field))
        return refuse(reader, "the %s is missing", what);
    bool negative = *field.start == '-';
    const char *digits = field.start + (negative || *field.start == '+'), *at = digits;
    uint64_t value = 0;
    for (; at < field.end && *at >= '0' && *at <= '9'; at++)
        if (value <= most) /* beyond that it stays, and so cannot overflow */
            value = value * 10 + (uint64_t)(*at - '0');
    if (at == digits || at != field.end)
        return refuse(reader, "the %s \"%s\" is not a whole number", what, quote(reader, field));
    if (negative && value)
        return refuse(reader, "the %s %s is negative", what, quote(reader, field));
    if (value < least || value > most)
        return refuse(reader, "the %s %s is not from %" PRIu64 " to %" PRIu32, what,
                      quote(reader, field), least, most);
    *number = value;
    return true;
}

static bool expect_end(struct reader *reader)
{
    struct span field = next_field(reader);
    return is_empty(field) || refuse(reader, "\"%s\" follows the last field", quote(reader, field));
}

static const char *kind_of_link(const struct reader *reader)
{
    return reader->undirected ? "edges" : "arcs";
}

static bool read_header(struct reader *reader)
{
    if (reader->header_line)
        return refuse(reader, "a second `p` line, after that on line %" PRIu64,
                      reader->header_line);
    reader->header_line = reader->line;
    struct span problem = next_field(reader);
    reader->undirected = is(problem, "edge") || is(problem, "col");
    if (!reader->undirected && !is(problem, "sp"))
        return refuse(reader, "the problem \"%s\" is not sp, edge or col", quote(reader, problem));
    if (!parse_number(reader, next_field(reader), "number of vertices", 1, MOST_VERTICES,
                      &reader->vertices) ||
        !parse_number(reader, next_field(reader),
                      reader->undirected ? "number of edges" : "number of arcs", 0, MOST_ARCS,
                      &reader->declared) ||
        !expect_end(reader))
        return false;
    const struct arc_sink *sink = reader->sink;
    uint64_t arcs = reader->declared * (reader->undirected ? 2 : 1);
    lfx_message cause;
    return !sink->size || sink->size(sink->context, reader->vertices, arcs, &cause) ||
           refuse(reader, "%s", cause.text);
}

static bool read_link(struct reader *reader, bool is_edge)
{
    if (!reader->header_line)
        return refuse(reader, "the `p` line must come before any arc or edge");
    if (is_edge != reader->undirected)
        return refuse(reader, "the `p` line announces %s, whose lines start with `%c`",
                      kind_of_link(reader), reader->undirected ? 'e' : 'a');
    if (++reader->found > reader->declared)
        return refuse(reader, "more %s than the %" PRIu64 " that line %" PRIu64 " announces",
                      kind_of_link(reader), reader->declared, reader->header_line);
    uint64_t tail = 0, head = 0, weight = 1;
    uint32_t vertices = (uint32_t)reader->vertices;
    if (!parse_number(reader, next_field(reader), "first vertex", 1, vertices, &tail) ||
        !parse_number(reader, next_field(reader), "second vertex", 1, vertices, &head))
        return false;
    struct span field = next_field(reader);
    bool has_weight = !is_edge || !is_empty(field);
    if ((has_weight && !parse_number(reader, field, "weight", 0, UINT32_MAX, &weight)) ||
        !expect_end(reader))
        return false;
    const struct arc_sink *sink = reader->sink;
    if (sink->arc)
        sink->arc(sink->context, (uint32_t)tail, (uint32_t)head, (uint32_t)weight);
    if (sink->arc && is_edge)
        sink->arc(sink->context, (uint32_t)head, (uint32_t)tail, (uint32_t)weight);
    return true;
}

static bool check_first_line(struct reader *reader)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct span *line = &reader->rest;
    if (starts_with(*line, byte_order_mark))
        line->start += strlen(byte_order_mark);
    if (memchr(line->start, '\0', (size_t)(line->end - line->start)))
        return refuse(reader, "it is UTF-16, an archive or binary; give ASCII or UTF-8 text, plain "
                              "or in gzip");
    for (const char *at = line->start; at + 1 < line->end; at++)
        if (at[0] == '\r' && !is_blank(at[1]))
            return refuse(reader, "a lone CR ends it; save the file with LF or CRLF");
    return true;
}

static bool read_line(struct reader *reader, struct span line)
{
    reader->rest = line;
    if (++reader->line == 1 && !check_first_line(reader))
        return false;
    if (line.end - line.start > LONGEST_LINE)
        return refuse(reader, "it is longer than %d bytes", LONGEST_LINE);
    struct span kind = next_field(reader);
    if (is(kind, "a") || is(kind, "e"))
        return read_link(reader, *kind.start == 'e');
    if (is(kind, "p"))
        return read_header(reader);
    return is_empty(kind) || *kind.start == 'c' ||
           refuse(reader, "it starts with \"%s\", and not with c, p, a or e", quote(reader, kind));
}

static bool check_stream(struct reader *reader, gzFile file)
{
    int error;
    gzerror(file, &error);
    if (error == Z_OK)
        return true;
    reader->line = 0;
    return refuse(reader, "%s",
                  error == Z_ERRNO       ? strerror(errno)
                  : error == Z_BUF_ERROR ? "its gzip data is cut short"
                  : error == Z_MEM_ERROR ? strerror(ENOMEM)
                                         : "its gzip data is damaged");
}

/* `buffer` holds twice the longest line. */
static bool read_lines(struct reader *reader, gzFile file, char *buffer)
{
    for (size_t kept = 0;;) {
        int got = gzread(file, buffer + kept, LONGEST_LINE);
        if (!check_stream(reader, file))
            return false;
        const char *start = buffer, *end = buffer + kept + got, *newline;
        for (; (newline = memchr(start, '\n', (size_t)(end - start))); start = newline + 1)
            if (!read_line(reader, (struct span){start, newline}))
                return false;
        kept = (size_t)(end - start);
        if (got == 0 || kept > LONGEST_LINE)
            return read_line(reader, (struct span){start, end});
        memmove(buffer, start, kept);
    }
}

static bool check_counts(struct reader *reader)
{
    reader->line = reader->header_line;
    if (!reader->header_line)
        return refuse(reader, "there is no line `p sp VERTICES ARCS`");
    return reader->found == reader->declared ||
           refuse(reader, "it announces %" PRIu64 " %s, but the file ends after %" PRIu64,
                  reader->declared, kind_of_link(reader), reader->found);
}

bool dimacs_read_arcs(const char *path, const struct arc_sink *sink, lfx_message *message)
{
    struct reader reader = {.path = path, .sink = sink, .message = message};
    char *buffer = malloc((size_t)2 * LONGEST_LINE);
    gzFile file = buffer ? gzopen(path, "rbe") : NULL;
    bool whole = file ? read_lines(&reader, file, buffer) && check_counts(&reader)
                      : refuse(&reader, "%s", strerror(errno));
    if (file)
        gzclose(file);
    free(buffer);
    return whole;
}
