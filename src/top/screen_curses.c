#include "top/screen.h"

#include "base/timespan.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <termcap.h>
#include <unistd.h>

/* The summary, the title and the labels are above the page, and one line is below. */
enum { HEADER_ROWS = 3, FOOTER_ROWS = 1, ESCAPE_DELAY_MS = 50 };

static const char *const help[] = {
    "1 2 3, Tab        symbols, images, processes",
    "Up Down, j k      move; also PgUp, PgDn, Home and End",
    "Enter, Right      a symbol's calls; the symbols of an image or a process",
    "Left, Esc         back",
    "c s a             the selected symbol's calls, source, assembly",
    "/                 search: narrows a list, or finds a line of code",
    "n                 the next match or, without a search, line with samples",
    "t                 sort by total, or by self",
    "w                 all the time since the start, or the last few seconds",
    "Space, p          pause the view; recording goes on",
    "r                 refresh now, even if paused",
    "S                 save the recording as a session, for opreport",
    "q                 quit",
    "",
    "Self is the share of samples in the function itself, and Total that",
    "of samples with the function anywhere in their stack.",
};

bool screen_is_possible(void)
{
    const char *type = g_getenv("TERM");
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && type != NULL &&
           tgetent(NULL, type) == 1 && tgetstr("cm", NULL) != NULL;
}

/* `text` is printable. */
static void put_row(int row, attr_t style, const char *text)
{
    g_autofree char *ascii = g_get_charset(NULL) ? NULL : g_str_to_ascii(text, "C");
    g_autofree char *fitted = terminal_fit(ascii ?: text, TEXT_CODE, (unsigned)COLS);
    if (row < 0 || row >= LINES)
        return;
    attrset(style);
    mvhline(row, 0, ' ' | style, COLS);
    mvaddstr(row, 0, fitted);
}

static attr_t style_of(const struct page_line *line, bool is_selected)
{
    if (line->is_heading)
        return A_BOLD;
    if (is_selected)
        return A_REVERSE;
    enum colour colour = colour_of_share(line->self);
    return colour >= COLOUR_RED ? COLOR_PAIR(colour) : A_NORMAL;
}

static void draw_page(browser *state)
{
    browser_scroll(state, (unsigned)MAX(LINES - HEADER_ROWS - FOOTER_ROWS, 0));
    const struct visit *visit = browser_visit(state);
    const page *shown = state->shown;
    g_autofree char *labels = page_format(shown, NULL, (unsigned)COLS);
    put_row(HEADER_ROWS - 1, A_UNDERLINE, labels);

    for (unsigned i = 0; i < state->height && visit->first_shown + i < shown->lines->len; i++) {
        unsigned index = visit->first_shown + i;
        const struct page_line *line = page_line_at(shown, index);
        g_autofree char *text = page_format(shown, line, (unsigned)COLS);
        put_row(HEADER_ROWS + (int)i, style_of(line, index == visit->selected), text);
    }
    if (shown->lines->len == 0)
        put_row(HEADER_ROWS, A_NORMAL,
                visit->search->len > 0 ? "Nothing matches." : "No samples in this time.");
}

static void draw_header(const browser *state)
{
    const struct visit *visit = browser_visit(state);
    bool is_narrowed = visit->search->len > 0 && !page_kind_is_code(state->shown->kind);
    const char *condition = live_has_ended(state->source) ? "[ended] "
                            : !browser_is_live(state)     ? "[paused] "
                                                          : "";
    g_autofree char *summary = g_strconcat(condition, state->recent->summary, NULL);
    g_autofree char *title = g_strconcat(
        state->shown->title,
        visit->request.is_by_total && state->shown->kind == PAGE_SYMBOLS ? ", by total" : "",
        is_narrowed ? ", matching " : NULL, visit->search->str, NULL);
    put_row(0, A_REVERSE, summary);
    put_row(1, A_BOLD, title);
}

/* A long message takes as many rows as it needs. */
static void draw_message(const char *message)
{
    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    terminal_write_wrapped(out, (struct terminal){.width = (unsigned)COLS}, 0, message);
    fclose(out);

    g_auto(GStrv) rows = g_strsplit(g_strchomp(text), "\n", -1);
    int count = (int)g_strv_length(rows);
    for (int i = 0; i < count; i++)
        put_row(LINES - count + i, A_BOLD, rows[i]);
}

/* It leaves the cursor after what has been typed. */
static void draw_prompt(const char *label, const GString *typed)
{
    unsigned room = (unsigned)MAX(COLS - (int)strlen(label) - 1, 1);
    g_autofree char *end = terminal_fit(typed->str, TEXT_PATH, room);
    g_autofree char *line = g_strconcat(label, end, NULL);
    put_row(LINES - 1, A_BOLD, line);
}

static void draw_footer(const browser *state)
{
    curs_set(state->prompt != PROMPT_NONE);
    if (state->prompt == PROMPT_SEARCH) {
        draw_prompt("Search: ", browser_visit(state)->search);
    } else if (state->prompt == PROMPT_SAVE) {
        draw_prompt("Save to directory: ", state->directory);
    } else if (state->message != NULL) {
        draw_message(state->message);
    } else {
        put_row(LINES - 1, A_REVERSE,
                state->shows_help ? "Press any key."
                                  : "? help  q quit  Tab view  Enter open  s source  a asm  / "
                                    "search  p pause  S save");
    }
}

static void draw(browser *state)
{
    erase();
    draw_header(state);
    if (state->shows_help) {
        put_row(1, A_BOLD, "Keys");
        for (int i = 0; i < (int)G_N_ELEMENTS(help); i++)
            put_row(HEADER_ROWS + i, A_NORMAL, help[i]);
    } else {
        draw_page(state);
    }
    draw_footer(state);
    refresh();
}

static int translate(int key)
{
    static const int pairs[][2] = {
        {KEY_UP, BROWSER_UP},         {KEY_DOWN, BROWSER_DOWN},       {KEY_HOME, BROWSER_HOME},
        {KEY_PPAGE, BROWSER_PAGE_UP}, {KEY_NPAGE, BROWSER_PAGE_DOWN}, {KEY_END, BROWSER_END},
        {KEY_RIGHT, BROWSER_OPEN},    {KEY_LEFT, BROWSER_BACK},       {KEY_ENTER, BROWSER_ENTER},
        {'\n', BROWSER_ENTER},        {'\033', BROWSER_ESCAPE},       {'\b', BROWSER_ERASE},
        {'\177', BROWSER_ERASE},      {KEY_BACKSPACE, BROWSER_ERASE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        if (pairs[i][0] == key)
            return pairs[i][1];
    }
    return key < KEY_CODE_YES ? key : ERR;
}

static void take_keys(browser *state)
{
    enum { CONTROL_L = 'L' - '@' };
    for (int key; !state->is_done && (key = getch()) != ERR;) {
        if (key == CONTROL_L)
            clearok(curscr, TRUE);
        else if (translate(key) != ERR)
            browser_press(state, translate(key));
    }
}

/* endwin() is not safe in a handler, but the process is lost already. */
static void restore_and_die(int number)
{
    endwin(); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
    raise(number);
}

static void open_screen(void)
{
    static const int fatal[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGSYS, SIGXCPU};
    struct sigaction action = {.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        sigaction(fatal[i], &action, NULL);

    setlocale(LC_CTYPE, "");
    initscr();
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    if (terminal_of(stdout).has_colour && start_color() == OK && use_default_colors() == OK) {
        init_pair(COLOUR_RED, COLOR_RED, -1);
        init_pair(COLOUR_YELLOW, COLOR_YELLOW, -1);
        init_pair(COLOUR_GREEN, COLOR_GREEN, -1);
    }
}

void screen_run(browser *state, int signal_fd)
{
    enum { KEYS, SIGNALS, TARGET, WATCHED };
    open_screen();

    while (!state->is_done) {
        draw(state);
        bool is_live = browser_is_live(state);
        struct pollfd polls[WATCHED] = {{STDIN_FILENO, POLLIN, 0},
                                        {signal_fd, POLLIN, 0},
                                        {is_live ? live_fd(state->source) : -1, POLLIN, 0}};

        /* A resize that comes just before the wait does not end it, so the wait is never long. */
        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        uint64_t wait_ns = is_live ? state->due_ns - MIN(now_ns, state->due_ns) : UINT64_MAX;
        poll(polls, WATCHED, (int)(MIN(wait_ns, NS_PER_SECOND) / NS_PER_MS + 1));
        if (polls[SIGNALS].revents != 0 || (polls[KEYS].revents & (POLLHUP | POLLERR)) != 0)
            break;

        take_keys(state);
        if (!state->is_done && browser_is_live(state) &&
            (polls[TARGET].revents != 0 || clock_now_ns(CLOCK_MONOTONIC) >= state->due_ns))
            browser_refresh(state);
    }
    endwin();
}
