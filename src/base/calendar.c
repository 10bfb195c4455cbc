#include "base/calendar.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { UNSET = INT_MIN, HOUR = 3600 };

/* What the text has said so far. Each number is UNSET until then, and may be given only once. */
struct parts {
    int year, month, day, weekday, days_ahead;
    int hour, minute;
    double seconds;
    int half_day;       /* 0 for am, 1 for pm */
    int offset_seconds; /* from UTC */
    char *zone_name;
};

static bool set_once(int *field, int value)
{
    bool is_first = *field == UNSET;
    *field = value;
    return is_first;
}

/* A group that matched nothing is 0. */
static int number_in(const char *group)
{
    return (int)g_ascii_strtoll(group, NULL, 10);
}

/* Each of these is given the groups of its pattern in `forms`, from 1. */

static bool take_date(struct parts *parts, char **groups)
{
    return set_once(&parts->year, number_in(groups[1])) &&
           set_once(&parts->month, number_in(groups[2])) &&
           set_once(&parts->day, number_in(groups[3]));
}

static bool take_clock(struct parts *parts, char **groups)
{
    parts->minute = number_in(groups[2]);
    parts->seconds = g_ascii_strtod(g_strdelimit(groups[3], ",", '.'), NULL);
    return set_once(&parts->hour, number_in(groups[1]));
}

static bool take_offset(struct parts *parts, char **groups)
{
    int seconds = number_in(groups[2]) * HOUR + number_in(groups[3]) * 60;
    return parts->hour != UNSET && seconds < 24 * HOUR &&
           set_once(&parts->offset_seconds, groups[1][0] == '-' ? -seconds : seconds);
}

static bool take_year(struct parts *parts, char **groups)
{
    return set_once(&parts->year, number_in(groups[1]));
}

static bool take_day(struct parts *parts, char **groups)
{
    return set_once(&parts->day, number_in(groups[1]));
}

/* Returns the position, from 1, of the name that `word` spells in full or by three letters or more.
 * Returns 0 if there is none. */
static int find_name(const char *word, const char *const *names)
{
    for (int i = 0; strlen(word) >= 3 && names[i] != NULL; i++) {
        if (g_str_has_prefix(names[i], word))
            return i + 1;
    }
    return 0;
}

static bool take_word(struct parts *parts, char **groups)
{
    static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                         "june",     "july",     "august", "september", "october",
                                         "november", "december", NULL};
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday",    NULL};
    const struct {
        const char *word;
        int *field;
        int value;
    } words[] = {
        {.word = "yesterday", .field = &parts->days_ahead, .value = -1},
        {.word = "today", .field = &parts->days_ahead, .value = 0},
        {.word = "tomorrow", .field = &parts->days_ahead, .value = 1},
        {.word = "midnight", .field = &parts->hour, .value = 0},
        {.word = "noon", .field = &parts->hour, .value = 12},
        {.word = "am", .field = &parts->half_day, .value = 0},
        {.word = "pm", .field = &parts->half_day, .value = 1},
    };

    g_autofree char *word = g_ascii_strdown(groups[1], -1);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_str_equal(word, words[i].word))
            return set_once(words[i].field, words[i].value);
    }
    if (find_name(word, months) != 0)
        return set_once(&parts->month, find_name(word, months));
    if (find_name(word, weekdays) != 0)
        return set_once(&parts->weekday, find_name(word, weekdays));
    if (parts->zone_name != NULL)
        return false;
    parts->zone_name = g_strdup(groups[1]);
    return true;
}

/* The first that matches is taken. */
static const struct form {
    const char *pattern;
    bool (*take)(struct parts *parts, char **groups);
} forms[] = {
    {.pattern = "(\\d{4})[-/](\\d\\d?)[-/](\\d\\d?)(?!\\d)(?:[T_](?=\\d))?", .take = take_date},
    {.pattern = "(\\d\\d?):(\\d\\d)(?::(\\d\\d(?:[.,]\\d+)?))?(?![\\d:])", .take = take_clock},
    {.pattern = "(\\d\\d?)(?= ?[ap]m\\b)|(?<=\\dT)(\\d\\d)(?!\\d)", .take = take_clock},
    {.pattern = "(?:UTC|GMT)?([-+])(\\d\\d)(?::?([0-5]\\d))?(?!\\d)", .take = take_offset},
    {.pattern = "(\\d{4})(?!\\d)", .take = take_year},
    {.pattern = "(\\d\\d?)(?:st|nd|rd|th)?(?!\\d)", .take = take_day},
    {.pattern = "([a-z]+(?:/[-+\\w]+)*)", .take = take_word},
};

enum { GROUPS_MAX = 4 };

/* Takes the part that starts at `*position`, and moves that past it. */
static bool take_part(struct parts *parts, const char *text, int *position)
{
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        /* In (?| ), each alternative numbers its groups from 1. */
        g_autofree char *pattern = g_strconcat("(?|", forms[i].pattern, ")[ ,]*", NULL);
        g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match_full(regex, text, -1, *position, G_REGEX_MATCH_ANCHORED, &match, NULL))
            continue;

        g_auto(GStrv) groups = g_new0(char *, GROUPS_MAX + 1);
        for (int group = 0; group < GROUPS_MAX; group++)
            groups[group] = g_match_info_fetch(match, group) ?: g_strdup("");
        *position += (int)strlen(groups[0]);
        return forms[i].take(parts, groups);
    }
    return false;
}

/* Returns the zone that `local` calls `name` in its summer or its winter, or NULL. */
static GTimeZone *zone_of_local_name(const char *name, GDateTime *local)
{
    for (int months = 0; months < 12; months++) {
        g_autoptr(GDateTime) time = g_date_time_add_months(local, -months);
        if (time != NULL &&
            g_ascii_strcasecmp(name, g_date_time_get_timezone_abbreviation(time)) == 0)
            return g_time_zone_new_offset(
                (int)(g_date_time_get_utc_offset(time) / G_TIME_SPAN_SECOND));
    }
    return NULL;
}

static GTimeZone *zone_named(const char *name, GDateTime *now)
{
    /* CST, IST and BST are left out, as each is in common use for several zones. */
    static const struct {
        const char *names;
        int hours;
    } known[] = {
        {.names = " Z UT UTC GMT WET ", .hours = 0},
        {.names = " CET WEST ", .hours = 1},
        {.names = " CEST EET ", .hours = 2},
        {.names = " EEST MSK ", .hours = 3},
        {.names = " JST KST ", .hours = 9},
        {.names = " AEST ", .hours = 10},
        {.names = " AEDT ", .hours = 11},
        {.names = " EDT ", .hours = -4},
        {.names = " EST ", .hours = -5},
        {.names = " MDT ", .hours = -6},
        {.names = " MST PDT ", .hours = -7},
        {.names = " PST ", .hours = -8},
    };
    if (strchr(name, '/') != NULL)
        return g_time_zone_new_identifier(name);

    g_autofree char *upper = g_ascii_strup(name, -1), *spaced = g_strconcat(" ", upper, " ", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (strstr(known[i].names, spaced) != NULL)
            return g_time_zone_new_offset(known[i].hours * HOUR);
    }
    return zone_of_local_name(name, now);
}

/* Go and others print an offset and then its name, which adds nothing. */
static GTimeZone *zone_of(const struct parts *parts, GDateTime *now)
{
    g_autoptr(GTimeZone) named = parts->zone_name ? zone_named(parts->zone_name, now) : NULL;
    if (parts->zone_name != NULL && named == NULL)
        return NULL;
    if (parts->offset_seconds != UNSET)
        return g_time_zone_new_offset(parts->offset_seconds);
    return g_time_zone_ref(named ?: g_date_time_get_timezone(now));
}

/* Fills in the year, the month and the day. `now` is in the zone of the text. */
static bool complete_day(struct parts *parts, GDateTime *now, int days_ago)
{
    if (parts->year == UNSET && parts->month == UNSET && parts->day == UNSET) {
        if (parts->days_ahead == UNSET && (parts->hour == UNSET || parts->weekday != UNSET))
            return false;
        int days = parts->days_ahead != UNSET ? parts->days_ahead : -days_ago;
        g_autoptr(GDateTime) day = g_date_time_add_days(now, days);
        g_date_time_get_ymd(day, &parts->year, &parts->month, &parts->day);
        return true;
    }
    if (parts->month == UNSET || parts->day == UNSET || parts->days_ahead != UNSET)
        return false;

    if (parts->year == UNSET) {
        g_autoptr(GDateTime) tomorrow = g_date_time_add_days(now, 1);
        int month, day;
        g_date_time_get_ymd(tomorrow, &parts->year, &month, &day);
        if (parts->month > month || (parts->month == month && parts->day > day))
            parts->year--;
    }
    return true;
}

static bool complete_hour(struct parts *parts)
{
    if (parts->half_day == UNSET) {
        parts->hour = parts->hour != UNSET ? parts->hour : 0;
        return true;
    }
    if (parts->hour < 1 || parts->hour > 12)
        return false;
    parts->hour = parts->hour % 12 + parts->half_day * 12;
    return true;
}

static GDateTime *time_of(struct parts *parts, GDateTime *now, int days_ago)
{
    g_autoptr(GTimeZone) zone = zone_of(parts, now);
    g_autoptr(GDateTime) now_there = zone != NULL ? g_date_time_to_timezone(now, zone) : NULL;
    if (now_there == NULL || !complete_day(parts, now_there, days_ago) || !complete_hour(parts))
        return NULL;

    g_autoptr(GDateTime) time = g_date_time_new(zone, parts->year, parts->month, parts->day,
                                                parts->hour, parts->minute, parts->seconds);
    if (time != NULL && parts->weekday != UNSET &&
        parts->weekday != g_date_time_get_day_of_week(time))
        return NULL;
    return g_steal_pointer(&time);
}

/* GLib wants a time of day, with seconds. ISO 8601 and its users do not. */
static GDateTime *parse_iso8601(const char *text, GTimeZone *zone)
{
    static const char *const endings[] = {"", ":00", "T00:00:00"};
    GDateTime *time = NULL;
    for (size_t i = 0; time == NULL && i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *full = g_strconcat(text, endings[i], NULL);
        time = g_date_time_new_from_iso8601(full, zone);
    }
    return time;
}

GDateTime *calendar_parse(const char *text, GDateTime *now, int days_ago)
{
    GDateTime *time = parse_iso8601(text, g_date_time_get_timezone(now));
    if (time != NULL)
        return time;

    struct parts parts = {
        .year = UNSET,
        .month = UNSET,
        .day = UNSET,
        .weekday = UNSET,
        .days_ahead = UNSET,
        .hour = UNSET,
        .half_day = UNSET,
        .offset_seconds = UNSET,
    };
    bool is_valid = true;
    for (int position = 0; is_valid && text[position] != '\0';)
        is_valid = take_part(&parts, text, &position);

    time = is_valid ? time_of(&parts, now, days_ago) : NULL;
    g_free(parts.zone_name);
    return time;
}
