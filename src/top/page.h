/* What one view of a snapshot shows, as lines. A page points into no snapshot, and names things by
 * keys that hold from one snapshot to the next. */
#pragma once

#include "base/terminal.h"
#include "top/snapshot.h"

enum page_kind {
    PAGE_SYMBOLS,
    PAGE_IMAGES,
    PAGE_PROCESSES,
    PAGE_CALLS, /* from here on, of one function */
    PAGE_SOURCE,
    PAGE_ASSEMBLY,
};

struct page_request {
    enum page_kind kind;
    uint32_t pid;   /* of the only process to show; or 0 */
    char *image;    /* the key of the only image whose symbols to show; or NULL */
    char *function; /* its key */
    bool is_by_total;
};

/* All its text is untrusted. */
struct page_line {
    char *key;          /* of a function, an image or a process (its pid); or NULL */
    double self, total; /* percentages; 0 is left blank */
    char *text, *place;
    bool is_heading;
};

typedef struct {
    enum page_kind kind;
    char *title;
    const char *labels[4]; /* of self, total, text and place; NULL for a column that it lacks */
    GArray *lines;
} page;

page *page_new(const snapshot *recent, const struct page_request *request);
void page_free(page *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(page, page_free)

static inline bool page_kind_is_code(enum page_kind kind)
{
    return kind >= PAGE_SOURCE;
}

static inline struct page_line *page_line_at(const page *self, unsigned index)
{
    return &g_array_index(self->lines, struct page_line, index);
}

/* Returns a line, or the labels if it is NULL, as printable text of at most `width` columns. With a
 * `width` of 0, nothing is shortened. */
char *page_format(const page *self, const struct page_line *line, unsigned width);

/* For the makers of pages. The first takes the line's texts. */
void page_add(page *self, struct page_line line);
void page_add_heading(page *self, const char *text);
char *page_function_key(const struct profile_function *function);
struct page_line page_function_line(const struct profile_function *function, double self,
                                    double total);
void page_sort(page *self, unsigned first, bool is_by_total);
