#include "sheet.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 16 };

struct sheet {
    FILE *file;
    long start; /* after the byte-order mark */
    bool is_utf16;
    iconv_t decoder;
    char separator;
    size_t line;
    const char *problem;
    size_t undecoded; /* bytes at the start of `raw` */
    const char *next, *end;
    char raw[CHUNK_BYTES], decoded[2 * CHUNK_BYTES];
    char text[SHEET_ROW_BYTES + 1], *text_end;
    char *fields[SHEET_ROW_BYTES + 1];
};

static bool is_open(iconv_t converter)
{
    return converter != (iconv_t)-1; /* NOLINT(performance-no-int-to-ptr): as POSIX has it */
}

struct sheet *sheet_open(const char *path)
{
    struct sheet *sheet = calloc(1, sizeof *sheet);
    if (!sheet || !(sheet->file = fopen(path, "rbe"))) {
        free(sheet);
        return NULL;
    }
    char mark[4] = "";
    mark[fread(mark, 1, 3, sheet->file)] = '\0';
    if (strcmp(mark, "\xef\xbb\xbf") == 0)
        sheet->start = 3;
    bool is_little = strncmp(mark, "\xff\xfe", 2) == 0;
    if (is_little || strncmp(mark, "\xfe\xff", 2) == 0) {
        sheet->start = 2;
        sheet->decoder = iconv_open("UTF-8", is_little ? "UTF-16LE" : "UTF-16BE");
        sheet->is_utf16 = is_open(sheet->decoder);
    }
    return sheet;
}

void sheet_close(struct sheet *sheet)
{
    if (sheet->is_utf16)
        iconv_close(sheet->decoder);
    fclose(sheet->file);
    free(sheet);
}

void sheet_rewind(struct sheet *sheet, char separator)
{
    sheet->problem = fseek(sheet->file, sheet->start, SEEK_SET) ? strerror(errno) : NULL;
    sheet->separator = separator;
    sheet->line = 1;
    sheet->undecoded = 0;
    sheet->next = sheet->end = NULL;
}

const char *sheet_problem(const struct sheet *sheet)
{
    return sheet->problem;
}

static int stop(struct sheet *sheet, const char *problem)
{
    if (!sheet->problem)
        sheet->problem = problem;
    sheet->next = sheet->end;
    return EOF;
}

/* What cannot be decoded waits for the next chunk, so that the problem is met on its own line. */
static void decode(struct sheet *sheet, size_t size)
{
    char *from = sheet->raw, *to = sheet->decoded;
    size_t room = sizeof sheet->decoded;
    iconv(sheet->decoder, &from, &size, &to, &room);
    memmove(sheet->raw, from, size);
    sheet->undecoded = size;
    sheet->next = sheet->decoded;
    sheet->end = to;
    if (size && to == sheet->decoded)
        stop(sheet, "the file begins as UTF-16, but this is not");
}

static bool refill(struct sheet *sheet)
{
    if (sheet->problem)
        return false;
    size_t size = sheet->undecoded;
    size += fread(sheet->raw + size, 1, sizeof sheet->raw - size, sheet->file);
    sheet->next = sheet->raw;
    sheet->end = sheet->raw + size;
    if (ferror(sheet->file))
        stop(sheet, strerror(errno));
    else if (sheet->is_utf16)
        decode(sheet, size);
    return sheet->next != sheet->end;
}

static inline int peek(struct sheet *sheet)
{
    return sheet->next != sheet->end || refill(sheet) ? (unsigned char)*sheet->next : EOF;
}

/* Every line ending comes as one newline. */
static inline int take(struct sheet *sheet)
{
    int byte = peek(sheet);
    if (byte == EOF)
        return EOF;
    sheet->next++;
    if (byte == '\0')
        return stop(sheet, "this is not text; save the sheet as \"CSV UTF-8\"");
    if (byte != '\r' && byte != '\n')
        return byte;
    if (byte == '\r' && peek(sheet) == '\n')
        sheet->next++;
    sheet->line++;
    return '\n';
}

static inline void keep(struct sheet *sheet, int byte)
{
    if (sheet->text_end == sheet->text + SHEET_ROW_BYTES)
        stop(sheet, "the row is longer than 64 KiB; is a closing quote missing?");
    else
        *sheet->text_end++ = (char)byte;
}

static int skip_spaces(struct sheet *sheet, int byte)
{
    while ((byte == ' ' || byte == '\t') && byte != sheet->separator)
        byte = take(sheet);
    return byte;
}

static bool ends_field(const struct sheet *sheet, int byte)
{
    return byte == sheet->separator || byte == '\n' || byte == EOF;
}

/* Returns the byte that ends the field. */
static int read_quoted(struct sheet *sheet)
{
    for (int byte; (byte = take(sheet)) != EOF; keep(sheet, byte)) {
        if (byte != '"' || (byte = take(sheet)) == '"')
            continue;
        byte = skip_spaces(sheet, byte);
        return ends_field(sheet, byte) ? byte : stop(sheet, "text follows a closing quote");
    }
    return stop(sheet, "a quote is never closed");
}

/* The bytes of a space or a no-break space, if `text` begins with one. */
static size_t space_at(const char *text)
{
    return *text == ' ' || *text == '\t' ? 1 : text[0] == '\xc2' && text[1] == '\xa0' ? 2 : 0;
}

static char *trim(char *text, char *end)
{
    while (space_at(text))
        text += space_at(text);
    for (;; *end = '\0') {
        if (end - text >= 1 && space_at(end - 1) == 1)
            end -= 1;
        else if (end - text >= 2 && space_at(end - 2) == 2)
            end -= 2;
        else
            return text;
    }
}

bool sheet_next(struct sheet *sheet, struct sheet_row *row)
{
    *row = (struct sheet_row){.line = sheet->line, .fields = sheet->fields};
    sheet->text_end = sheet->text;
    if (peek(sheet) == EOF)
        return false;
    int byte;
    do {
        char *field = sheet->text_end;
        byte = skip_spaces(sheet, take(sheet));
        if (byte == '"')
            byte = read_quoted(sheet);
        for (; !ends_field(sheet, byte); byte = take(sheet))
            keep(sheet, byte);
        keep(sheet, '\0');
        if (sheet->problem)
            return false;
        sheet->fields[row->count++] = trim(field, sheet->text_end - 1);
    } while (byte == sheet->separator);
    row->terminated = byte == '\n';
    return true;
}

bool is_utf8(const char *text)
{
    iconv_t checker = iconv_open("UTF-32", "UTF-8");
    if (!is_open(checker))
        return false;
    char *from = (char *)text, letters[256];
    size_t left = strlen(text), result;
    do {
        char *to = letters;
        size_t room = sizeof letters;
        result = iconv(checker, &from, &left, &to, &room);
    } while (result == (size_t)-1 && errno == E2BIG);
    iconv_close(checker);
    return left == 0;
}
