#include "text.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LETTER = 4, ESCAPE_BYTES = sizeof "\\xff" - 1 };

/* 0 if the first byte needs an escape. Jansson is the judge, since it is what refuses bad text. */
static size_t letter_length(const char *text)
{
    unsigned char first = (unsigned char)*text;
    if (first < 0x80)
        return first >= ' ' || strchr("\n\r\t", first);
    for (size_t length = 2; length <= strnlen(text, LONGEST_LETTER); length++) {
        json_t *letter = json_stringn(text, length);
        json_decref(letter);
        if (letter)
            return length;
    }
    return 0;
}

json_t *text_to_json(const char *text)
{
    char *spelled = text ? malloc(ESCAPE_BYTES * strlen(text) + 1) : NULL;
    if (!spelled)
        return json_null();
    char *end = spelled;
    while (*text) {
        size_t length = letter_length(text);
        if (length)
            end = mempcpy(end, text, length);
        else
            end += snprintf(end, ESCAPE_BYTES + 1, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    json_t *string = json_stringn(spelled, (size_t)(end - spelled));
    free(spelled);
    return string;
}

void text_use_c_locale(void)
{
    /* The C library has this locale built in, so there is nothing to free. */
    uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}
