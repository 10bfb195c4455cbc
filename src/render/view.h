/* What the views that OProfile never had do alike. Their text is for people; programs use JSON. */
#pragma once

#include "profile/table.h"
#include "render/grid.h"

struct view {
    FILE *out;
    struct terminal terminal;
    bool no_header, full_paths;
    double threshold; /* percent */
};

struct amount_text {
    char text[32];
};

/* A weight of `event`: a time with its unit, or a count. */
struct amount_text view_weight(const struct profile_event *event, double weight);

/* Whether a column is of time that was spent waiting as well as running. */
bool view_shows_states(const profile_table *table, const struct column *column);

/* Appends the times of `by_state`, as in " (0.240 s running, 1.560 s blocked)". */
void view_append_states(GString *text, const struct profile_event *event,
                        const struct profile_amount by_state[SESSION_STATES]);

/* Writes a line for each event, with its total. */
void view_write_heading(const struct view *view, const profile_table *table);

/* A path in full, unless on a terminal. */
const char *view_path(const struct view *view, const char *path);

/* Adds a cell of FILE:LINE or, for a place without one, of its image. */
void view_add_place(const struct view *view, grid *cells, enum colour colour,
                    const struct profile_place *place);

/* Writes a function and its line for each of `places`, in their order. */
void view_write_places(const struct view *view, const GPtrArray *places);
