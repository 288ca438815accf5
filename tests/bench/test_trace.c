/* Reading a trace, and the arithmetic of playing it. */
#include "../testing.h"

#include "harness/support.h"
#include "workloads/microseconds.h"
#include "workloads/playback.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HEADER "arrival_us,cpu_us,sleep_us,kind\n"

static struct trace trace;
static lfx_message message;

static bool read_bytes(const char *bytes, size_t size, char mark)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    fflush(file);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    trace_free(&trace);
    bool whole = trace_read(&trace, path, mark, &message);
    fclose(file);
    return whole;
}

static bool read_text(const char *text)
{
    return read_bytes(text, strlen(text), 0);
}

static void assert_is_the_clean_trace(void)
{
    char rows[256] = "";
    for (const struct trace_row *row = trace.rows; row < trace.rows + trace.count; row++)
        snprintf(rows + strlen(rows), sizeof rows - strlen(rows), "%lld %lld %lld %s;",
                 (long long)row->arrival_ns, (long long)row->cpu_ns, (long long)row->sleep_ns,
                 trace.names[row->kind]);
    assert_string_equal(rows, "0 1125 0 get;1234000 2500 0 a,\"b\";1234000 7000 2000000 get;");
}

#define CLEAN HEADER "0,1.125,0,get\n1234,2.5,0,\"a,\"\"b\"\"\"\n1234,7,2000,get\n"
#define ODD "\"a,\"\"b\"\"\""

TEST(every_way_to_save_a_trace_gives_the_same_rows)
{
    static const char *const texts[] = {
        CLEAN,
        "\xef\xbb\xbf" CLEAN,
        "My trace,,,\r\n\r\n" HEADER "0,1.125,,get\r1234,2.5,," ODD "\r\n,,,\n\n1234,7,2000,get",
        "sep=;\nArrival_us;CPU (µs);Sleep us;KIND\n0;1,125;0;get\n1.234;2,5;0;a,\"b\"\n"
        "1 234;7;2.000,00;get\n",
        "kind\tnote\t\tcpu_us\tsleep_us\tarrival_us\t\n get \t\"x\ny\"\t\t1.125\t\t0\t\n" ODD
        "\t\xe9\t\t2.5\t\t1,234\t\nget\t\t\t7\t2e3\t1.234E+03\t\n",
        HEADER
        "\"1,700,000,000,001,234.001\",2.5,0," ODD ",\n# a remark\n"
        "1700000000001234.001 , 7 , \"2,000\" , \"get\" ,\n1700000000000000.001,1.125,0,get,\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!read_text(texts[i]))
            fail_msg("text %zu: %s", i, message.text);
        assert_is_the_clean_trace();
    }
}

TEST(utf16_is_read_in_both_orders_and_across_chunks)
{
    enum { BLANK_LINES = 40000 };
    static char bytes[2 * (1 + BLANK_LINES + sizeof CLEAN)];
    for (size_t low = 0; low < 2; low++) {
        memset(bytes, 0, sizeof bytes);
        bytes[low] = '\xff', bytes[!low] = '\xfe';
        size_t letters = 1;
        for (const char *letter = CLEAN; *letter; letter++)
            bytes[2 * letters++ + low] = *letter;
        for (int line = 0; line < BLANK_LINES; line++)
            bytes[2 * letters++ + low] = '\n';
        assert_true(read_bytes(bytes, 2 * letters, 0));
        assert_is_the_clean_trace();
        assert_false(read_bytes(bytes, 2 * letters - 1, 0));
        assert_non_null(strstr(message.text, "line 40004: the file begins as UTF-16"));
        assert_false(read_bytes(bytes + 2, 2 * letters - 2, 0));
        assert_non_null(strstr(message.text, "line 1: this is not text"));
    }
}

TEST(a_bad_trace_is_refused_with_the_line_and_the_cause)
{
    static const char *const cases[][2] = {
        {"", "line 1: a trace begins with the header"},
        {"0,5\n1,5\n", "line 1: a trace begins with the header"},
        {"arrival_ms;cpu_us\n0;5\n", "line 1: the header has no column arrival_us"},
        {"arrival_us,cpu_us,CPU_US\n", "line 1: the header has cpu_us twice"},
        {"arrival_us,cpu_us,sleep_ms\n", "line 1: the column \"sleep_ms\" must be sleep_us"},
        {"\"time\";\"work\"\n0;5\n", "line 1: a trace begins with the header"},
        {"0,5\n" HEADER "1,5\n", "line 2: the header must come before the tasks, and line 1"},
        {HEADER, "line 2: no task follows"},
        {HEADER "0,1\r\n\r\n5,NaN\n", "line 4: cpu_us is \"NaN\", which is not a number"},
        {HEADER "0,-1\n", "line 2: cpu_us is \"-1\", which is negative"},
        {HEADER ",1\n", "line 2: arrival_us is empty"},
        {HEADER "0,1,6e8\n", "line 2: sleep_us is \"6e8\", which is more than a minute"},
        {HEADER "1700000000000000000,1\n", "too large for microseconds"},
        {HEADER "1.69877E+15,1\n", "line 2: arrival_us is \"1.69877E+15\", which has lost"},
        {HEADER "1.7E+15,1\n", "which has lost"},
        {HEADER "1700000000000000,1\n0,1\n", "line 3: arrival_us is more than 100 days from that"},
        {HEADER "1,234,5,0,get\n", "line 2: 5 fields, but the header has 4"},
        {HEADER "1,5,0,\n1,234,5,0,\n", "line 3: 5 fields"},
        {HEADER "0,1,0,get\n5,1", "line 3: the file ends after 2"},
        {HEADER "0,1,0,\"get\n5,1,0,get\n", "line 2: a quote is never closed"},
        {HEADER "0,\"1\"5\n", "line 2: text follows a closing quote"},
        {HEADER "0,1,0,caf\xe9\n", "line 2: the kind is not in UTF-8"},
        {HEADER "0,1,0,\"a\nb\"\n", "line 2: the kind has a line break"},
        {HEADER "0,\"1,234\"\n", "line 2: cpu_us is \"1,234\", and no number shows"},
        {"arrival_us;cpu_us\n0;1\n1.234;1\n", "line 3: arrival_us is \"1.234\", and no number"},
        {"arrival_us;cpu_us\n0;1,5\n1;1.5\n", "line 3: cpu_us is \"1.5\", but by line 2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (read_text(cases[i][0]) || !strstr(message.text, cases[i][1]))
            fail_msg("expected \"%s\", not \"%s\"", cases[i][1], message.text);
}

TEST(the_decimal_mark_can_be_given)
{
    static const char text[] = "arrival_us;cpu_us\n0;1.234\n";
    assert_true(read_bytes(text, strlen(text), ','));
    assert_int_equal(trace.longest_ns, 1234000);
    assert_true(read_bytes(text, strlen(text), '.'));
    assert_int_equal(trace.longest_ns, 1234);
}

TEST(a_trace_has_at_most_64_kinds)
{
    char text[2048] = HEADER;
    for (int kind = 0; kind <= LFX_MAX_KINDS; kind++) {
        assert_true(kind == 0 || read_text(text));
        snprintf(text + strlen(text), sizeof text - strlen(text), "0,1,0,k%d\n", kind);
    }
    assert_false(read_text(text));
    assert_non_null(strstr(message.text, "line 66: \"k64\" is one kind more"));
}

TEST(numbers_are_exact_to_the_nanosecond)
{
    static const struct {
        const char *text;
        int64_t ns; /* -1 if it is no number */
    } cases[] = {
        {"+.5", 500},
        {"5.", 5000},
        {"0.0005", 1},
        {"0.00049", 0},
        {"1e-400", 0},
        {"1e400", INT64_MAX},
        {"2.99999999999999999999999999999", 3000},
        {"1'000", 1000000},
        {"12,34,567", 1234567000},
        {"0,123", -1},
        {"1,23", -1},
        {"1 5", -1},
        {".", -1},
        {"1e", -1},
        {"0x10", -1},
        {"5us", -1},
        {"1.2.3", -1},
        {"1,234e3", -1},
        {"12:30", -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct microseconds value;
        assert_int_equal(microseconds_parse(cases[i].text, '.', &value) ? value.ns : -1,
                         cases[i].ns);
    }
}

/* Arrivals at 0, 10 and 40 us, so the mean gap is 20 us and the period 60. */
static struct playback cued(struct playback playback)
{
    assert_true(read_text(HEADER "100,1\n110,50\n140,2,3\n"));
    playback.trace = &trace;
    playback_cue(&playback);
    return playback;
}

static void assert_due_us(struct playback playback, const int64_t *expected, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_int_equal(playback_due_ns(&playback, i + 1), expected[i] * 1000);
}

TEST(the_window_opens_on_the_first_row_and_the_warm_up_plays_the_last)
{
    struct playback playback =
        cued((struct playback){.speed = 1, .repeats = true, .open_ns = 55000});
    assert_due_us(playback, (int64_t[]){5, 35, 55, 65, 95, 115}, 6);
    assert_int_equal(playback_task(&playback, 2).sleep_ns, 3000);
    assert_int_equal(playback_task(&playback, 3).cpu_ns, 1000);
    /* 0 to 1, 10 to 60, 60 to 65, and the first row again from 65 to 66. */
    assert_near(playback_serial_ns(&playback, 55000 + 61000), 66000, 1e-12);
}

TEST(speed_and_start_move_the_arrivals)
{
    struct playback playback = {.speed = 2, .start_ns = 10000, .repeats = true, .open_ns = 5000};
    assert_due_us(cued(playback), (int64_t[]){0, 5, 20, 30}, 4);
    playback = cued((struct playback){.speed = 0.5, .open_ns = 1000000});
    assert_due_us(playback, (int64_t[]){1000, 1020, 1080}, 3);
    assert_int_equal(playback_due_ns(&playback, 4), INT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_to_save_a_trace_gives_the_same_rows),
        cmocka_unit_test(utf16_is_read_in_both_orders_and_across_chunks),
        cmocka_unit_test(a_bad_trace_is_refused_with_the_line_and_the_cause),
        cmocka_unit_test(the_decimal_mark_can_be_given),
        cmocka_unit_test(a_trace_has_at_most_64_kinds),
        cmocka_unit_test(numbers_are_exact_to_the_nanosecond),
        cmocka_unit_test(the_window_opens_on_the_first_row_and_the_warm_up_plays_the_last),
        cmocka_unit_test(speed_and_start_move_the_arrivals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
