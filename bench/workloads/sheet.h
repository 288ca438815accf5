/*
 * The rows of a CSV file as spreadsheets save it: in UTF-8, or in UTF-16 with a byte-order mark,
 * and with any line ending. conda-forge has no CSV library for C, so the rows are split here.
 */
#ifndef BENCH_SHEET_H
#define BENCH_SHEET_H

#include <stdbool.h>
#include <stddef.h>

enum { SHEET_ROW_BYTES = 1 << 16 };

struct sheet_row {
    size_t line;     /* where it starts, counting from 1 */
    size_t count;    /* of fields */
    bool terminated; /* by a line ending, and not by the end of the file */
    char **fields;   /* without their quotes or the spaces around them */
};

struct sheet;

/* NULL, with errno set, if the file cannot be opened. */
struct sheet *sheet_open(const char *path);
void sheet_close(struct sheet *sheet);

/* Goes to the first row. Call it before the first sheet_next. */
void sheet_rewind(struct sheet *sheet, char separator);

/* False at the end, or at a problem in `row->line`. The fields last until the next call. */
bool sheet_next(struct sheet *sheet, struct sheet_row *row);

/* NULL, or why sheet_next stopped before the end. */
const char *sheet_problem(const struct sheet *sheet);

bool is_utf8(const char *text);

#endif
