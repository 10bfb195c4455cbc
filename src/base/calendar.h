/* Dates and times of day, as people write them and as date, journalctl and git print them. */
#pragma once

#include <glib.h>

/* Parses ISO 8601, or these parts in any order, in English:
 *
 *   a day    2030-01-31, 2030/01/31, Jan 31 2030, 31 January, today, yesterday or tomorrow
 *   a time   3:10, 03:10:00.5, 3:10 pm, 3pm, noon or midnight
 *   a zone   +0100, +01:00, Z, UTC, Europe/Paris, or an abbreviation that is the local zone's or
 *            has only one common meaning
 *
 * and a day of the week, which must agree with the day. Without a time it is 00:00, and without a
 * zone that of `now`. A day without a year is the last such day, up to tomorrow. A time without a
 * day is on the day that is `days_ago` before `now`. Returns NULL for any other text. */
GDateTime *calendar_parse(const char *text, GDateTime *now, int days_ago);
