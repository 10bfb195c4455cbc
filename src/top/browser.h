/* The state of optop's screen, and what keys do to it. It knows nothing of terminals. */
#pragma once

#include "top/page.h"

struct top_options {
    uint64_t delay_ns;  /* between refreshes */
    uint64_t window_ns; /* how far back a refresh looks */
};

/* Other keys are their bytes. */
enum browser_key {
    BROWSER_UP = 256,
    BROWSER_DOWN,
    BROWSER_PAGE_UP,
    BROWSER_PAGE_DOWN,
    BROWSER_HOME,
    BROWSER_END,
    BROWSER_OPEN,
    BROWSER_BACK,
    BROWSER_ENTER,
    BROWSER_ESCAPE,
    BROWSER_ERASE,
};

/* A page that the user has opened, and where they are in it. */
struct visit {
    struct page_request request;
    GString *search;
    unsigned selected, first_shown;
    bool has_moved; /* if not, the selection stays on the hottest line */
    char *selected_key;
};

enum prompt { PROMPT_NONE, PROMPT_SEARCH, PROMPT_SAVE };

typedef struct {
    live *source;
    struct top_options options;
    uint64_t due_ns; /* of the next refresh, on the monotonic clock */
    snapshot *recent;
    GArray *visits;  /* the last is the one shown... */
    page *shown;     /* ...as this */
    unsigned height; /* of the part of the screen that lines have; the screen sets it */

    enum prompt prompt;
    GString *directory; /* to save to */
    char *message;      /* until the next key; or NULL */
    bool is_paused, shows_all_time, shows_help, is_done;
} browser;

browser *browser_new(live *source, struct top_options options, GError **error);
void browser_free(browser *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(browser, browser_free)

static inline struct visit *browser_visit(const browser *self)
{
    return &g_array_index(self->visits, struct visit, self->visits->len - 1);
}

/* Whether the page follows the recording. Code stands still, so that it can be read. */
bool browser_is_live(const browser *self);

/* Takes a new snapshot. A failure becomes the message. */
void browser_refresh(browser *self);

void browser_press(browser *self, int key);

/* Scrolls, so that the selected line is among `height` lines. */
void browser_scroll(browser *self, unsigned height);
