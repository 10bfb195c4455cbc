#include "base/timespan.h"

#include "base/calendar.h"
#include "base/error.h"
#include "base/text.h"

#include <string.h>

#define DAY 86400.0

/* Returns the length in seconds of the unit that is the first `length` bytes of `text`, or 0. */
static double seconds_of_unit(const char *text, size_t length)
{
    static const struct {
        const char *names;
        double seconds;
    } units[] = {
        {.names = " ns nsec ", .seconds = 1e-9},
        {.names = " us usec ", .seconds = 1e-6},
        {.names = " ms msec msecs millisecond milliseconds ", .seconds = 1e-3},
        {.names = " s sec secs second seconds ", .seconds = 1},
        {.names = " m min mins minute minutes ", .seconds = 60},
        {.names = " h hr hrs hour hours ", .seconds = 3600},
        {.names = " d day days ", .seconds = DAY},
        {.names = " w week weeks ", .seconds = 7 * DAY},
        {.names = " month months ", .seconds = 365.25 / 12 * DAY},
        {.names = " y year years ", .seconds = 365.25 * DAY},
    };

    /* To systemd it is a month, and to others a minute. */
    if (length == 1 && text[0] == 'M')
        return 0;

    g_autofree char *name = g_ascii_strdown(text, (gssize)length);
    g_autofree char *spaced = g_strconcat(" ", name, " ", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (strstr(units[i].names, spaced) != NULL)
            return units[i].seconds;
    }
    return 0;
}

/* Sums the numbers with units that `text` starts with. Returns what follows them, or NULL if there
 * is none. */
static const char *sum_terms(const char *text, double *seconds)
{
    const char *rest = NULL;
    *seconds = 0;
    for (;;) {
        double number;
        const char *unit = text_take_decimal(text, &number);
        if (unit == NULL)
            return rest;
        unit += strspn(unit, " ");
        size_t length = strspn(unit, G_CSET_a_2_z G_CSET_A_2_Z);
        double unit_seconds = seconds_of_unit(unit, length);
        if (unit_seconds == 0)
            return rest;

        *seconds += number * unit_seconds;
        rest = unit + length;
        text = rest + strspn(rest, " ,");
    }
}

static bool to_length(double seconds, uint64_t *length_ns)
{
    if (seconds > 100 * 365 * DAY)
        return false;
    *length_ns = (uint64_t)(seconds * 1e9 + 0.5);
    return true;
}

static bool parse_length(const char *text, uint64_t *length_ns)
{
    double seconds;
    const char *rest =
        text_is_decimal(text) ? text_take_decimal(text, &seconds) : sum_terms(text, &seconds);
    return rest != NULL && *rest == '\0' && to_length(seconds, length_ns);
}

bool timespan_parse(const char *text, uint64_t *length_ns, GError **error)
{
    return (parse_length(text, length_ns) && *length_ns > 0) ||
           fail(error, ERROR_USAGE,
                "'%s' is not a length of time; write it like 90s, 10min, 1h30m or 7d", text);
}

bool timespan_parse_delay(const char *text, uint64_t *length_ns, GError **error)
{
    return parse_length(text, length_ns) || timespan_parse(text, length_ns, error);
}

bool timespan_parse_offset(const char *text, uint64_t *offset_ns, GError **error)
{
    return parse_length(text + 1, offset_ns) ||
           fail(error, ERROR_USAGE,
                "'%s' is not a time from the start of the recording; write it like +500ms, +2s or "
                "+1h30m",
                text);
}

bool timespan_parse_frequency(const char *text, uint64_t *hz, GError **error)
{
    if (g_str_equal(text, "max")) {
        *hz = FREQUENCY_HZ_MAX;
        return true;
    }
    if (text_to_number(text, 1, FREQUENCY_HZ_MAX, hz))
        return true;

    double number = 0;
    const char *unit = text_take_decimal(text, &number) ?: "";
    unit += strspn(unit, " ");
    if (g_ascii_tolower(*unit) == 'k') {
        number *= 1000;
        unit++;
    }

    /* In binary, 1.001 times 1000 is not quite whole. */
    uint64_t whole = (uint64_t)(MIN(number, FREQUENCY_HZ_MAX) + 0.5);
    if ((*unit != '\0' && g_ascii_strcasecmp(unit, "Hz") != 0) || whole == 0 ||
        !G_APPROX_VALUE(number, (double)whole, 1e-6))
        return fail(error, ERROR_USAGE,
                    "--frequency takes a whole number of samples a second, such as 997, 99Hz or "
                    "1.5k, or max; not '%s'",
                    text);
    *hz = whole;
    return true;
}

#define UNIX_SECONDS_MAX ((int64_t)(INT64_MAX / NS_PER_SECOND))

static uint64_t unix_ns_of(GDateTime *time)
{
    int64_t seconds = CLAMP(g_date_time_to_unix(time), 0, UNIX_SECONDS_MAX);
    return (uint64_t)seconds * NS_PER_SECOND + (uint64_t)g_date_time_get_microsecond(time) * 1000;
}

/* Parses now, 5min, -5min, now-5min, 5 min ago, or git's 5.min.ago. A bare number is refused: it
 * could as well be a year or a Unix time. */
static bool parse_time_ago(const char *text, uint64_t *ago_ns)
{
    *ago_ns = 0;
    if (g_ascii_strcasecmp(text, "now") == 0)
        return true;
    if (g_str_has_prefix(text, "now-"))
        text += strlen("now");

    double seconds;
    const char *rest = sum_terms(text[0] == '-' ? text + 1 : text, &seconds);
    return rest != NULL &&
           (*rest == '\0' || g_ascii_strcasecmp(rest + strspn(rest, " ."), "ago") == 0) &&
           to_length(seconds, ago_ns);
}

/* Parses @SECONDS[.FRACTION]. A double has too few digits to hold both parts. */
static bool parse_unix_time(const char *text, uint64_t *unix_ns)
{
    if (text[0] != '@' || !text_is_decimal(text + 1))
        return false;
    char *fraction;
    uint64_t seconds = g_ascii_strtoull(text + 1, &fraction, 10);
    if (seconds > UNIX_SECONDS_MAX)
        return false;
    *unix_ns = seconds * NS_PER_SECOND + (uint64_t)(g_ascii_strtod(fraction, NULL) * 1e9 + 0.5);
    return true;
}

static bool parse_moment(const char *given, GDateTime *now, uint64_t after_ns, uint64_t *unix_ns,
                         GError **error)
{
    g_autofree char *text = g_strstrip(g_strdup(given));
    uint64_t now_ns = unix_ns_of(now), ago_ns;
    if (parse_time_ago(text, &ago_ns)) {
        *unix_ns = now_ns - MIN(ago_ns, now_ns);
        return true;
    }
    if (parse_unix_time(text, unix_ns))
        return true;
    if (text_is_decimal(text))
        return fail(error, ERROR_USAGE,
                    "'%s' is not a time; write %ss for so many seconds ago, or @%s for a Unix time",
                    text, text, text);

    /* The two differ only if the text names no day. */
    g_autoptr(GDateTime) today = calendar_parse(text, now, 0);
    g_autoptr(GDateTime) yesterday = calendar_parse(text, now, 1);
    if (today == NULL || yesterday == NULL)
        return fail(error, ERROR_USAGE,
                    "'%s' is not a time; write it like +2s, '10 min ago', 03:10, yesterday, "
                    "'2030-01-31 03:10:00 +0100' or @1896055800",
                    text);
    bool is_yesterday = unix_ns_of(today) > now_ns && unix_ns_of(yesterday) > after_ns;
    *unix_ns = unix_ns_of(is_yesterday ? yesterday : today);
    return true;
}

bool timespan_parse_window(const char *since, const char *until, GDateTime *now, uint64_t *since_ns,
                           uint64_t *until_ns, GError **error)
{
    *since_ns = 0;
    *until_ns = UINT64_MAX;
    return (since == NULL || parse_moment(since, now, 0, since_ns, error)) &&
           (until == NULL || parse_moment(until, now, *since_ns, until_ns, error));
}
