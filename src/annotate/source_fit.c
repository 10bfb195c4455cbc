/* GCC writes no checksum, but it gives the line and column of nearly every statement. In the text
 * that it compiled, each is the start of a token. Once a line is added or removed, those after it
 * point at spaces, into words and at empty lines.
 *
 * A misfit alone proves little: columns are off after a macro in code that was preprocessed first,
 * and macros define functions whose names are nowhere. It counts if moving the lines from there on
 * makes them all fit, or if most of the file is so. */
#include "annotate/source_fit.h"

#include "base/text.h"
#include "image/line_header.h"

enum { NEAR_SHIFT = 3, FAR_SHIFT = 100, SHIFTED_LINES = 8, MISFITS_EXCUSED = 3 };

struct line {
    const char *text;
    size_t length;
};

static bool is_word(char c)
{
    return g_ascii_isalnum(c) || c == '_';
}

/* Rust marks the end of a block by the column after it. */
static bool has_token_at(struct line line, size_t column)
{
    if (column > line.length + 1)
        return false;
    const char *at = line.text + column - 1;
    if (column > 1 && strchr("};)", at[-1]) != NULL)
        return true;
    return column <= line.length && !g_ascii_isspace(*at) &&
           !(column > 1 && is_word(at[-1]) && is_word(*at));
}

/* Names may be qualified, as in Go, or have template arguments. Others are no words at all,
 * or are made by a macro. */
static bool may_declare(struct line line, const char *name)
{
    size_t end = strcspn(name, "<[ "), start = end;
    while (start > 0 && is_word(name[start - 1]))
        start--;
    const char *first = line.text + strspn(line.text, " \t"), *after = first;
    while (is_word(*after))
        after++;
    bool is_macro = g_ascii_isupper(*first) && strchr("(;\r\n", *after) != NULL;
    return start == end || is_macro ||
           memmem(line.text, line.length, name + start, end - start) != NULL;
}

/* Whether it is empty, or all a comment. */
static bool has_no_code(struct line line)
{
    size_t indent = strspn(line.text, " \t\f");
    return indent >= line.length || g_str_has_prefix(line.text + indent, "//");
}

static int compare_marks(const void *left, const void *right)
{
    const struct source_mark *a = left, *b = right;
    return COMPARE(a->line, b->line);
}

static GArray *split_lines(const char *text)
{
    GArray *lines = ARRAY_NEW(struct line);
    for (const char *at = text_skip_mark(text), *next; *at != '\0'; at = next) {
        struct line line = {.text = at, .length = (size_t)(source_line_end(at, &next) - at)};
        g_array_append_val(lines, line);
    }
    return lines;
}

/* Returns the line of that number, unless there is none or it has no code. */
static const struct line *code_at(const GArray *lines, int64_t number)
{
    const struct line *line =
        number > 0 && number <= lines->len ? &g_array_index(lines, struct line, number - 1) : NULL;
    return line != NULL && !has_no_code(*line) ? line : NULL;
}

/* Steps over all the marks of one line, and returns whether they fit `shift` lines further on. */
static bool take_line(const struct source_mark **mark, const struct source_mark *end,
                      const GArray *lines, int shift)
{
    uint32_t number = (*mark)->line;
    const struct line *line = code_at(lines, (int64_t)number + shift);
    bool fits = line != NULL;
    for (const struct source_mark *at; (at = *mark) < end && at->line == number; ++*mark)
        fits = fits && (at->name != NULL ? may_declare(*line, at->name)
                                         : at->column == 0 || has_token_at(*line, at->column));
    return fits;
}

static unsigned count_misfits(const struct source_mark *mark, const struct source_mark *end,
                              const GArray *lines, int shift)
{
    unsigned misfits = 0;
    for (unsigned count = 0; count < SHIFTED_LINES && mark < end; count++)
        misfits += !take_line(&mark, end, lines, shift);
    return misfits;
}

/* Near the end of a file, a lone misfit would find some far line that suits it by chance. */
static bool has_moved(const struct source_mark *first, const struct source_mark *end,
                      const GArray *lines)
{
    int reach = count_misfits(first, end, lines, 0) > 1 ? FAR_SHIFT : NEAR_SHIFT;
    for (int shift = -reach; shift <= reach; shift++) {
        if (count_misfits(first, end, lines, shift) == 0)
            return true;
    }
    return false;
}

static bool marks_fit(const char *text, GArray *marks)
{
    g_autoptr(GArray) lines = split_lines(text);
    g_array_sort(marks, compare_marks);
    if (marks->len == 0)
        return true;
    const struct source_mark *mark = (void *)marks->data, *end = mark + marks->len;

    /* Compilers put what they make up themselves on line 0 or 1. */
    while (mark < end && mark->line <= 1)
        mark++;
    unsigned count = 0, misfits = 0;
    for (const struct source_mark *first; (first = mark) < end; count++) {
        if (take_line(&mark, end, lines, 0))
            continue;
        if (code_at(lines, first->line) == NULL || has_moved(first, end, lines))
            return false;
        misfits++;
    }
    return misfits <= MISFITS_EXCUSED || misfits <= count / 2;
}

enum source_fit source_fit_of(GBytes *text, line_table *lines, uint64_t elf_address,
                              const char *file)
{
    g_autoptr(GArray) marks = ARRAY_NEW(struct source_mark);
    const uint8_t *compiled =
        lines != NULL ? line_table_describe_source(lines, elf_address, file, marks) : NULL;
    const char *bytes = g_bytes_get_data(text, NULL) ?: "";
    if (compiled == NULL)
        return marks_fit(bytes, marks) ? SOURCE_PLAUSIBLE : SOURCE_DIFFERENT;

    uint8_t sum[MD5_SIZE];
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(checksum, (const uint8_t *)bytes, (gssize)g_bytes_get_size(text));
    g_checksum_get_digest(checksum, sum, &(gsize){sizeof sum});
    return memcmp(sum, compiled, sizeof sum) == 0 ? SOURCE_SAME : SOURCE_DIFFERENT;
}
