#include "microseconds.h"

#include <string.h>

enum {
    KEPT_DIGITS = 24,    /* INT64_MAX has 19, and any after these are far below a nanosecond */
    HUGE_EXPONENT = 999, /* any larger one gives the same result */
    /* Programs write 1e+05 or 2.5e+06 for a round number, and more digits when they cut some. */
    ROUND_DIGITS = 2,
    /* From twelve digits on, a spreadsheet cuts a number unasked, perhaps to as little as 1.7E+15.
     */
    SPREADSHEET_DIGITS = 12,
};

/* digits x 10^exponent */
struct decimal {
    __uint128_t digits;
    int count, exponent;
};

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

/* Returns how many there were. */
static int read_digits(const char **text, struct decimal *number)
{
    const char *first = *text, *at = first;
    for (; is_digit(*at); at++) {
        if (number->count == KEPT_DIGITS) {
            number->exponent++;
            continue;
        }
        number->digits = number->digits * 10 + (unsigned)(*at - '0');
        number->count += number->digits != 0;
    }
    *text = at;
    return (int)(at - first);
}

static size_t grouping_at(const char *text, char mark)
{
    /* The last four: a no-break, a narrow and a thin space, and a typographer's apostrophe. */
    static const char *const signs[] = {".", ",", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"};
    for (size_t i = 0; *text && *text != mark && i < sizeof signs / sizeof *signs; i++)
        if (strncmp(text, signs[i], strlen(signs[i])) == 0)
            return strlen(signs[i]);
    return 0;
}

/* The number of digits before the mark, or -1 if their groups are not thousands, or India's lakhs.
 */
static int read_whole_part(const char **text, char mark, struct decimal *number,
                           struct microseconds *value)
{
    bool starts_with_zero = **text == '0';
    int first = read_digits(text, number), last = 3;
    for (size_t sign; (sign = grouping_at(*text, mark));) {
        value->marked |= **text == '.' || **text == ',';
        *text += sign;
        last = read_digits(text, number);
        if (first < 1 || first > 3 || starts_with_zero || last > 3 || last < (mark == '.' ? 2 : 3))
            return -1;
    }
    return last == 3 ? first : -1;
}

static bool read_sign(const char **text)
{
    bool negative = **text == '-';
    *text += negative || **text == '+';
    return negative;
}

static bool read_exponent(const char **text, struct decimal *number)
{
    struct decimal power = {0};
    bool negative = read_sign(text);
    if (!read_digits(text, &power))
        return false;
    int size = power.digits < HUGE_EXPONENT ? (int)power.digits : HUGE_EXPONENT;
    number->exponent += negative ? -size : size;
    return true;
}

static int64_t in_nanoseconds(struct decimal number)
{
    int power = number.exponent + 3;
    for (; power > 0 && number.digits <= INT64_MAX; power--)
        number.digits *= 10;
    for (; power < 0; power++)
        number.digits = (number.digits + (power == -1 ? 5 : 0)) / 10;
    return number.digits <= INT64_MAX ? (int64_t)number.digits : INT64_MAX;
}

bool microseconds_parse(const char *text, char mark, struct microseconds *value)
{
    struct decimal number = {0};
    *value = (struct microseconds){.negative = read_sign(&text)};
    int whole = read_whole_part(&text, mark, &number, value), decimals = 0;
    bool is_grouped = value->marked;
    if (*text == mark) {
        text++;
        value->marked = true;
        decimals = read_digits(&text, &number);
        number.exponent -= decimals;
    }
    if (whole < 0 || whole + decimals == 0)
        return false;
    if (*text == 'e' || *text == 'E') {
        text++;
        /* 1.234E+05 has a decimal point for certain, since such a number is never grouped. */
        if (is_grouped || !read_exponent(&text, &number))
            return false;
        value->rounded =
            number.digits && number.exponent > 0 &&
            (number.count > ROUND_DIGITS || number.count + number.exponent >= SPREADSHEET_DIGITS);
    }
    value->ns = in_nanoseconds(number);
    value->negative &= value->ns != 0;
    return *text == '\0';
}
