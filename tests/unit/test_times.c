/* Lengths of time, frequencies and moments, as users write them. */
#include "unit.h"

#include "base/timespan.h"

/* The local zone is given by its rule, so that no file of zones is needed: XST is +02:00, and XDT,
 * from March to October, is +03:00. It is Thursday. */
static GDateTime *make_now(void)
{
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier("XST-2XDT,M3.5.0,M10.5.0");
    return g_date_time_new(zone, 2030, 1, 31, 4, 0, 0);
}

static void test_lengths(void)
{
    static const struct {
        const char *text;
        double seconds; /* 0 if it is refused */
    } rows[] = {
        {"7", 7},           {".5", 0.5},       {"250us", 250e-6},
        {"500ms", 0.5},     {"90 sec", 90},    {"1.5m", 90},
        {"5min", 300},      {"2 Hours", 7200}, {"1h30m", 5400},
        {"1h 30min", 5400}, {"7D", 604800},    {"1 week, 1 day", 691200},
        {"1y", 31557600},   {"", 0},           {"0", 0},
        {"0s", 0},          {"-5m", 0},        {"5M", 0},
        {"1h30", 0},        {"1e3", 0},        {"0x10", 0},
        {"1.2.3s", 0},      {"1,5h", 0},       {"min", 0},
        {"5 min ago", 0},   {"101y", 0},       {"inf", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        uint64_t length_ns = 0;
        g_test_message("%s", rows[i].text);
        g_assert_cmpint(timespan_parse(rows[i].text, &length_ns, NULL), ==, rows[i].seconds != 0);
        g_assert_cmpfloat_with_epsilon(ns_to_seconds(length_ns), rows[i].seconds, 1e-9);
    }
}

static void test_frequencies(void)
{
    static const struct {
        const char *text;
        uint64_t hz; /* 0 if it is refused */
    } rows[] = {
        {"997", 997}, {"0x10", 16},   {"99Hz", 99},   {"99 hz", 99},      {"1k", 1000},
        {"4K", 4000}, {"1kHz", 1000}, {"1.5k", 1500}, {"1.001k", 1001},   {"max", FREQUENCY_HZ_MAX},
        {"", 0},      {"0", 0},       {"0k", 0},      {"k", 0},           {"99.5", 0},
        {"-1", 0},    {"1kk", 0},     {"1ms", 0},     {"99999999999", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        uint64_t hz = 0;
        g_test_message("%s", rows[i].text);
        g_assert_cmpint(timespan_parse_frequency(rows[i].text, &hz, NULL), ==, rows[i].hz != 0);
        g_assert_cmpuint(hz, ==, rows[i].hz);
    }
}

/* Returns the moment in UTC, or NULL if it is refused. */
static char *read_moment(const char *text)
{
    g_autoptr(GDateTime) now = make_now();
    uint64_t since_ns, until_ns;
    if (!timespan_parse_window(text, NULL, now, &since_ns, &until_ns, NULL))
        return NULL;
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) time = g_date_time_add(epoch, (GTimeSpan)(since_ns / 1000));
    return g_date_time_format_iso8601(time);
}

static void test_moments(void)
{
    static const char *const rows[][2] = {
        {"now", "2030-01-31T02:00:00Z"},
        {"5min", "2030-01-31T01:55:00Z"},
        {"-5min", "2030-01-31T01:55:00Z"},
        {"now-5m", "2030-01-31T01:55:00Z"},
        {" 5 min ago ", "2030-01-31T01:55:00Z"},
        {"0 seconds ago", "2030-01-31T02:00:00Z"},
        {"2.hours.ago", "2030-01-31T00:00:00Z"},
        {"1h30m", "2030-01-31T00:30:00Z"},
        {"today", "2030-01-30T22:00:00Z"},
        {"Yesterday", "2030-01-29T22:00:00Z"},
        {"tomorrow", "2030-01-31T22:00:00Z"},
        {"today 05:00", "2030-01-31T03:00:00Z"},
        {"3pm yesterday", "2030-01-30T13:00:00Z"},
        {"noon", "2030-01-30T10:00:00Z"},
        {"12:10 am", "2030-01-30T22:10:00Z"},
        {"01:10 UTC", "2030-01-31T01:10:00Z"},
        {"03:10Z", "2030-01-30T03:10:00Z"},
        {"@1896055800", "2030-01-31T02:10:00Z"},
        {"@1896055800.25", "2030-01-31T02:10:00.250000Z"},
        {"2030-01-31 03:10:00 +0000", "2030-01-31T03:10:00Z"},
        {"2030-01-31 03:10 -05:30", "2030-01-31T08:40:00Z"},
        {"2030-01-31T03+01:00", "2030-01-31T02:00:00Z"},
        {"2030-01-31T03:10:00,5+01:00", "2030-01-31T02:10:00.500000Z"},
        {"2030-01-31 03:10:00.5 +0100 CET", "2030-01-31T02:10:00.500000Z"},
        {"20300131T031000Z", "2030-01-31T03:10:00Z"},
        {"2030/01/31 03:10", "2030-01-31T01:10:00Z"},
        {"2030-W05-4", "2030-01-30T22:00:00Z"},
        {"2029-07-01", "2029-06-30T21:00:00Z"},
        {"Thu Jan 31 03:10:00 XST 2030", "2030-01-31T01:10:00Z"},
        {"Sun Jul  1 03:10:00 XDT 2029", "2029-07-01T00:10:00Z"},
        {"Thu Jan 31 03:10:00 +03 2030", "2030-01-31T00:10:00Z"},
        {"Thu 31 Jan 2030 03:10:00 PM EST", "2030-01-31T20:10:00Z"},
        {"Jan 31 03:10:00", "2030-01-31T01:10:00Z"},
        {"Dec 31 23:10:00", "2029-12-31T21:10:00Z"},
        {"January 2nd, 2030", "2030-01-01T22:00:00Z"},
        {"", NULL},
        {"1896055800", NULL},
        {"@", NULL},
        {"@99999999999999999999", NULL},
        {"+5min", NULL},
        {"5 ago", NULL},
        {"monday", NULL},
        {"monday 03:10", NULL},
        {"Jan 2030", NULL},
        {"01/02/2030", NULL},
        {"2030-02-30", NULL},
        {"2030-01-31 yesterday", NULL},
        {"Fri Jan 31 03:10:00 2030", NULL},
        {"03:10 04:10", NULL},
        {"03:60", NULL},
        {"13:10 pm", NULL},
        {"03:10 IST", NULL},
        {"03:10 +2500", NULL},
        {"03:10 Nowhere/Land", NULL},
        {"03:10 \xff", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_test_message("%s", rows[i][0]);
        g_autofree char *read = read_moment(rows[i][0]);
        g_assert_cmpstr(read, ==, rows[i][1]);
    }
}

static void test_what_tools_print_is_read_back(void)
{
    static const char *const formats[] = {
        "%a %b %_d %T %z %Y", /* date, in a zone without a name */
        "%a %d %b %Y %r %z",  /* date, in the United States */
        "%a, %d %b %Y %T %z", /* date -R */
        "%FT%T%:z",           /* date -Iseconds */
        "%F %T%:z",           /* date --rfc-3339 */
        "%a %F %T %z",        /* journalctl -o short-full */
        "%FT%T%z",            /* journalctl -o short-iso */
        "%a %b %-d %T %Y %z", /* git log */
        "%F %T %z",           /* git log --date=iso */
        "@%s",
    };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (size_t round = 0; round < 500; round++) {
        g_autoptr(GTimeZone) zone = g_time_zone_new_offset(((int)below(chance, 97) - 48) * 900);
        g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(below(chance, INT_MAX));
        g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, zone);
        g_autofree char *text = g_date_time_format(local, formats[round % G_N_ELEMENTS(formats)]);
        g_autofree char *read = read_moment(text), *expected = g_date_time_format_iso8601(utc);
        g_assert_cmpstr(read, ==, expected);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/times/lengths", test_lengths);
    g_test_add_func("/times/frequencies", test_frequencies);
    g_test_add_func("/times/moments", test_moments);
    g_test_add_func("/times/read-back", test_what_tools_print_is_read_back);
    return g_test_run();
}
