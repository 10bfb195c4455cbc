#include "base/timespan.h"

#include "base/error.h"

#include <string.h>

bool timespan_parse(const char *text, uint64_t *length_ns, GError **error)
{
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    const double century_ns = 100 * 365 * 86400e9;

    char *suffix;
    double number = g_ascii_strtod(text, &suffix);
    bool is_decimal = suffix == text + strspn(text, G_CSET_DIGITS ".");

    for (size_t i = 0; is_decimal && i < G_N_ELEMENTS(units); i++) {
        double ns = number * units[i].seconds * 1e9;
        if (g_str_equal(suffix, units[i].suffix) && ns >= 1 && ns <= century_ns) {
            *length_ns = (uint64_t)(ns + 0.5);
            return true;
        }
    }
    return fail(error, ERROR_USAGE,
                "'%s' is not a length of time; write it like 90s, 10m, 2h or 1d", text);
}

static uint64_t unix_ns_of(GDateTime *time)
{
    int64_t seconds = CLAMP(g_date_time_to_unix(time), 0, (int64_t)(INT64_MAX / NS_PER_SECOND));
    return (uint64_t)seconds * NS_PER_SECOND + (uint64_t)g_date_time_get_microsecond(time) * 1000;
}

/* GLib wants a time of day, with seconds. ISO 8601 and its users do not. */
static GDateTime *parse_iso8601(const char *text, GTimeZone *zone)
{
    g_autoptr(GString) full = g_string_new(text);
    const size_t date_length = strlen("2000-01-01"), minute_length = strlen("2000-01-01T00:00");

    if (full->len == date_length)
        g_string_append(full, "T00:00");
    if (full->len >= minute_length && full->str[minute_length - 3] == ':' &&
        full->str[minute_length] != ':')
        g_string_insert(full, (gssize)minute_length, ":00");
    return g_date_time_new_from_iso8601(full->str, zone);
}

static GDateTime *parse_time_of_day(const char *text, GDateTime *now, int days_ago)
{
    if (strchr(text, ':') == NULL)
        return NULL;
    g_autoptr(GDateTime) day = g_date_time_add_days(now, -days_ago);
    g_autofree char *date = g_date_time_format(day, "%F");
    const char *padding = strchr(text, ':') == text + 1 ? "0" : "";
    g_autofree char *full = g_strconcat(date, "T", padding, text, NULL);
    return parse_iso8601(full, g_date_time_get_timezone(now));
}

static bool parse_moment(const char *text, GDateTime *now, uint64_t after_ns, uint64_t *unix_ns,
                         GError **error)
{
    uint64_t now_ns = unix_ns_of(now), ago_ns = 0;

    /* A bare number is refused: it could as well be a year or a Unix time. */
    if (text[strspn(text, G_CSET_DIGITS ".")] != '\0' && timespan_parse(text, &ago_ns, NULL)) {
        *unix_ns = now_ns - MIN(ago_ns, now_ns);
        return true;
    }

    g_autoptr(GDateTime) today = parse_time_of_day(text, now, 0);
    g_autoptr(GDateTime) yesterday = parse_time_of_day(text, now, 1);
    if (today != NULL && yesterday != NULL) {
        bool is_yesterday = unix_ns_of(today) > now_ns && unix_ns_of(yesterday) > after_ns;
        *unix_ns = unix_ns_of(is_yesterday ? yesterday : today);
        return true;
    }

    g_autoptr(GDateTime) time = parse_iso8601(text, g_date_time_get_timezone(now));
    if (time == NULL)
        return fail(error, ERROR_USAGE,
                    "'%s' is not a time; write it like 10m (ago), 03:10 or 2030-01-31T03:10:00",
                    text);
    *unix_ns = unix_ns_of(time);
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
