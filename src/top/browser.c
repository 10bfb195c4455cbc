#include "top/browser.h"

#include "base/text.h"
#include "base/timespan.h"

#include <stdlib.h>

/* However large the profile, refreshing takes at most this part of a CPU. */
enum { IDLE_PER_WORK = 4 };

static void clear_visit(void *data)
{
    struct visit *visit = data;
    g_free(visit->request.image);
    g_free(visit->request.function);
    g_string_free(visit->search, TRUE);
    g_free(visit->selected_key);
}

G_GNUC_PRINTF(2, 3)
static void say(browser *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(self->message);
    self->message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

static bool matches(const struct page_line *line, const GString *search)
{
    return strcasestr(line->text, search->str) != NULL ||
           strcasestr(line->place ?: "", search->str) != NULL;
}

static const char *selected_key(const browser *self)
{
    unsigned selected = browser_visit(self)->selected;
    return selected < self->shown->lines->len ? page_line_at(self->shown, selected)->key : NULL;
}

/* Selects the line at `index` or, if that is a heading, the next that is not. */
static void select_line(browser *self, int index, int direction)
{
    struct visit *visit = browser_visit(self);
    int count = (int)self->shown->lines->len;
    index = CLAMP(index, 0, MAX(count - 1, 0));
    for (int turn = 0; turn < 2; turn++, direction = -direction) {
        for (int at = index; at >= 0 && at < count; at += direction) {
            if (!page_line_at(self->shown, at)->is_heading) {
                visit->selected = (unsigned)at;
                g_free(visit->selected_key);
                visit->selected_key = g_strdup(selected_key(self));
                return;
            }
        }
    }
    visit->selected = 0;
}

/* The selection follows its symbol as the order changes. */
static int place_of_selection(const browser *self)
{
    const struct visit *visit = browser_visit(self);
    const page *shown = self->shown;
    int best = -1, selected = (int)visit->selected;

    for (int i = 0; i < (int)shown->lines->len; i++) {
        const struct page_line *line = page_line_at(shown, i);
        bool is_better = false;
        if (visit->has_moved)
            is_better = line->key != NULL && g_strcmp0(line->key, visit->selected_key) == 0 &&
                        (best < 0 || abs(i - selected) < abs(best - selected));
        else if (page_kind_is_code(shown->kind))
            is_better = best < 0 || line->self > page_line_at(shown, best)->self;
        best = is_better ? i : best;
    }
    return best >= 0 ? best : (visit->has_moved ? selected : 0);
}

static void keep_matches(page *list, const GString *search)
{
    GArray *lines = list->lines;
    unsigned kept = 0;
    for (unsigned i = 0; i < lines->len; i++) {
        struct page_line line = *page_line_at(list, i);
        if (line.is_heading || matches(&line, search)) {
            *page_line_at(list, i) = *page_line_at(list, kept);
            *page_line_at(list, kept++) = line;
        }
    }
    g_array_set_size(lines, kept);
}

static void rebuild(browser *self)
{
    struct visit *visit = browser_visit(self);
    page_free(self->shown);
    self->shown = page_new(self->recent, &visit->request);
    if (!page_kind_is_code(self->shown->kind))
        keep_matches(self->shown, visit->search);
    select_line(self, place_of_selection(self), 1);
    if (page_kind_is_code(self->shown->kind))
        visit->first_shown = visit->selected - MIN(visit->selected, self->height / 2);
}

static bool take_snapshot(browser *self, GError **error)
{
    uint64_t begun_ns = clock_now_ns(CLOCK_MONOTONIC), since_ns = live_start_time(self->source);
    uint64_t now_unix_ns = clock_now_ns(CLOCK_REALTIME);
    if (!self->shows_all_time)
        since_ns = MAX(since_ns, now_unix_ns - MIN(self->options.window_ns, now_unix_ns));

    snapshot *recent = snapshot_take(self->source, since_ns, error);
    if (recent != NULL) {
        snapshot_free(self->recent);
        self->recent = recent;
        rebuild(self);
    }
    uint64_t work_ns = clock_now_ns(CLOCK_MONOTONIC) - begun_ns;
    self->due_ns = begun_ns + MAX(self->options.delay_ns, work_ns * (1 + IDLE_PER_WORK));
    return recent != NULL;
}

static bool catch_up(browser *self, GError **error)
{
    bool had_ended = live_has_ended(self->source);
    if (!take_snapshot(self, error))
        return false;
    if (had_ended || !live_has_ended(self->source))
        return true;

    self->shows_all_time = true;
    say(self, "The target has ended. This is all of its profile; S saves it, and q quits.");
    return take_snapshot(self, error);
}

void browser_refresh(browser *self)
{
    g_autoptr(GError) error = NULL;
    catch_up(self, &error);
    if (error != NULL)
        say(self, "%s", error->message);
}

bool browser_is_live(const browser *self)
{
    return !self->is_paused && !live_has_ended(self->source) &&
           !page_kind_is_code(self->shown->kind);
}

static void push_visit(browser *self, struct page_request request)
{
    request.image = g_strdup(request.image);
    request.function = g_strdup(request.function);
    struct visit visit = {.request = request, .search = g_string_new(NULL)};
    g_array_append_val(self->visits, visit);
}

browser *browser_new(live *source, struct top_options options, GError **error)
{
    g_autoptr(browser) self = g_new(browser, 1);
    *self = (browser){
        .source = source,
        .options = options,
        .visits = ARRAY_NEW(struct visit),
        .directory = g_string_new(SESSION_DEFAULT_DIRECTORY),
    };
    g_array_set_clear_func(self->visits, clear_visit);
    push_visit(self, (struct page_request){.kind = PAGE_SYMBOLS});
    if (live_notices(source)[0] != '\0')
        say(self, "%s", live_notices(source));
    return catch_up(self, error) ? g_steal_pointer(&self) : NULL;
}

void browser_free(browser *self)
{
    if (self == NULL)
        return;
    snapshot_free(self->recent);
    page_free(self->shown);
    g_array_unref(self->visits);
    g_string_free(self->directory, TRUE);
    g_free(self->message);
    g_free(self);
}

static void show_list(browser *self, enum page_kind kind)
{
    g_array_set_size(self->visits, 0);
    push_visit(self, (struct page_request){.kind = kind});
    rebuild(self);
}

/* Source and assembly replace each other, so that Back leaves both. */
static void show_function(browser *self, enum page_kind kind)
{
    struct page_request request = browser_visit(self)->request;
    enum page_kind from = request.kind;
    g_autofree char *key =
        g_strdup(page_kind_is_code(from) ? request.function : selected_key(self));
    if (key == NULL || from == PAGE_IMAGES || from == PAGE_PROCESSES) {
        say(self, "Select a symbol first.");
        return;
    }
    if (from == kind && g_str_equal(key, request.function))
        return;

    browser_visit(self)->has_moved = true;
    if (page_kind_is_code(from))
        g_array_set_size(self->visits, self->visits->len - 1);
    push_visit(self, (struct page_request){.kind = kind, .pid = request.pid, .function = key});
    rebuild(self);
}

static void open_selection(browser *self)
{
    struct page_request request = {.kind = PAGE_SYMBOLS};
    const char *key = selected_key(self);
    if (key == NULL)
        return;
    if (self->shown->kind == PAGE_IMAGES) {
        request.image = (char *)key;
    } else if (self->shown->kind == PAGE_PROCESSES) {
        request.pid = (uint32_t)g_ascii_strtoull(key, NULL, 10);
    } else {
        show_function(self, PAGE_CALLS);
        return;
    }
    browser_visit(self)->has_moved = true;
    push_visit(self, request);
    rebuild(self);
}

static void go_back(browser *self)
{
    GString *search = browser_visit(self)->search;
    if (search->len > 0 && !page_kind_is_code(self->shown->kind))
        g_string_truncate(search, 0);
    else if (self->visits->len > 1)
        g_array_set_size(self->visits, self->visits->len - 1);
    rebuild(self);
}

static void move(browser *self, int steps)
{
    struct visit *visit = browser_visit(self);
    visit->has_moved = true;
    select_line(self, (int)visit->selected + steps, steps < 0 ? -1 : 1);
}

/* Seeks what was searched for or, without that, a line that has samples. */
static void find_next(browser *self, unsigned skipped)
{
    const struct visit *visit = browser_visit(self);
    unsigned count = self->shown->lines->len;
    for (unsigned i = skipped; i < count + skipped; i++) {
        unsigned at = (visit->selected + i) % count;
        const struct page_line *line = page_line_at(self->shown, at);
        if (!line->is_heading &&
            (visit->search->len > 0 ? matches(line, visit->search) : line->self > 0)) {
            move(self, (int)at - (int)visit->selected);
            return;
        }
    }
    say(self, "Not found.");
}

static void save(browser *self)
{
    const char *typed = self->directory->str;
    g_autofree char *directory = g_str_has_prefix(typed, "~/")
                                     ? g_build_filename(g_get_home_dir(), typed + 1, NULL)
                                     : g_strdup(typed);
    g_autofree char *word = text_shell_word(directory);
    g_autoptr(GError) error = NULL;
    if (live_save(self->source, directory, &error))
        say(self, "Saved. Next: opreport -l --session-dir %s", word);
    else
        say(self, "%s", error->message);
}

static void edit(GString *text, int key)
{
    enum { CONTROL_U = 'U' - '@' };
    if (key == BROWSER_ERASE && text->len > 0)
        g_string_truncate(
            text, (size_t)((g_utf8_find_prev_char(text->str, text->str + text->len) ?: text->str) -
                           text->str));
    else if (key == CONTROL_U)
        g_string_truncate(text, 0);
    else if (key < BROWSER_UP && !g_ascii_iscntrl(key))
        g_string_append_c(text, (char)key);
}

static void answer_prompt(browser *self, int key)
{
    enum prompt prompt = self->prompt;
    struct visit *visit = browser_visit(self);
    if (key == BROWSER_ENTER || key == BROWSER_ESCAPE)
        self->prompt = PROMPT_NONE;

    if (prompt == PROMPT_SAVE) {
        edit(self->directory, key);
        if (key == BROWSER_ENTER && self->directory->len > 0)
            save(self);
        return;
    }

    edit(visit->search, key);
    if (key == BROWSER_ESCAPE)
        g_string_truncate(visit->search, 0);
    if (!page_kind_is_code(self->shown->kind)) {
        visit->has_moved = false;
        rebuild(self);
    } else if (key == BROWSER_ENTER) {
        find_next(self, 0);
    }
}

static bool navigate(browser *self, int key)
{
    int screenful = (int)MAX(self->height, 1), all = (int)self->shown->lines->len;
    /* clang-format off */
    switch (key) {
    case BROWSER_UP: case 'k':                 move(self, -1); break;
    case BROWSER_DOWN: case 'j':               move(self, 1); break;
    case BROWSER_PAGE_UP:                      move(self, -screenful); break;
    case BROWSER_PAGE_DOWN:                    move(self, screenful); break;
    case BROWSER_HOME: case 'g':               move(self, -all); break;
    case BROWSER_END: case 'G':                move(self, all); break;
    case BROWSER_OPEN: case BROWSER_ENTER:     open_selection(self); break;
    case BROWSER_BACK: case BROWSER_ESCAPE:
    case BROWSER_ERASE:                        go_back(self); break;
    case '1': case '2': case '3':              show_list(self, PAGE_SYMBOLS + key - '1'); break;
    case 'c':                                  show_function(self, PAGE_CALLS); break;
    case 's':                                  show_function(self, PAGE_SOURCE); break;
    case 'a':                                  show_function(self, PAGE_ASSEMBLY); break;
    case 'n':                                  find_next(self, 1); break;
    default:                                   return false;
    }
    /* clang-format on */
    return true;
}

static void run_command_key(browser *self, int key)
{
    struct visit *visit = browser_visit(self);
    switch (key) {
    case '\t':
        show_list(self,
                  (g_array_index(self->visits, struct visit, 0).request.kind + 1) % PAGE_CALLS);
        break;
    case '/':
        self->prompt = PROMPT_SEARCH;
        g_string_truncate(visit->search, 0);
        break;
    case 'S':
        self->prompt = PROMPT_SAVE;
        break;
    case ' ':
    case 'p':
        self->is_paused = !self->is_paused;
        break;
    case 't':
        visit->request.is_by_total = !visit->request.is_by_total;
        visit->has_moved = false;
        rebuild(self);
        break;
    case 'w':
        self->shows_all_time = !self->shows_all_time || live_has_ended(self->source);
        browser_refresh(self);
        break;
    case 'r':
        browser_refresh(self);
        break;
    case '?':
    case 'h':
        self->shows_help = true;
        break;
    default:
        self->is_done = key == 'q';
    }
}

void browser_press(browser *self, int key)
{
    g_clear_pointer(&self->message, g_free);
    if (self->shows_help)
        self->shows_help = false;
    else if (self->prompt != PROMPT_NONE)
        answer_prompt(self, key);
    else if (!navigate(self, key))
        run_command_key(self, key);
}

void browser_scroll(browser *self, unsigned height)
{
    struct visit *visit = browser_visit(self);
    unsigned count = self->shown->lines->len, selected = visit->selected;
    self->height = height;

    /* A heading that is just above the selection stays in sight. */
    unsigned first = MIN(visit->first_shown, count - MIN(count, height));
    first = MIN(first, selected - MIN(selected, 1));
    visit->first_shown = MAX(first, selected + 1 - MIN(selected + 1, MAX(height, 1)));
}
