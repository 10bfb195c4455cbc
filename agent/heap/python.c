#include "python.h"

#include "own_memory.h"
#include "runtime/bpf/cpython.h"

#include <string.h>

/* As many threads can capture at once. They seldom do, since most hold the interpreter's lock. */
enum { WORKSPACES = 8 };

enum { READ_PAGES = 2048 };

struct workspace {
    bool is_taken;
    uint32_t note_count, reads;
    struct walk_state state;
    struct runtime_note notes[RUNTIME_NOTES_MAX];
};

static struct workspace workspaces[WORKSPACES];
static uint64_t read_pages[READ_PAGES];
static THREAD_LOCAL uint64_t thread_hint;

/* A forked child keeps its parent's copy, and so need not wait for its own. */
static struct runtime_layout layout;
static bool has_layout;

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern char _PyRuntime __attribute__((weak, visibility("default")));

bool python_is_linked(void)
{
    return &_PyRuntime != NULL;
}

bool python_is_known(void)
{
    return __atomic_load_n(&has_layout, __ATOMIC_ACQUIRE);
}

/* Returns where a page is noted once it has been read. */
static uint64_t *note_of_page(uint64_t page)
{
    return &read_pages[page % READ_PAGES];
}

static bool was_read(uint64_t page)
{
    return page != 0 && __atomic_load_n(note_of_page(page), __ATOMIC_RELAXED) == page;
}

/* Other threads' states may be freed at any time, so the search for this thread's reads through the
 * kernel. Its own frames, and all that they refer to, stay while it is here. Even so, each page of
 * those is first read through the kernel, so that a pointer that makes no sense is no crash. */
bool walker_read(struct walker *walker, __u64 address, void *buffer, __u32 size)
{
    struct workspace *workspace = walker->host;
    uint64_t phase = walker->at->variables[WALKER_PHASE];
    bool is_lasting = phase == CPYTHON_BEGINNING || phase == CPYTHON_ENTERING_CFRAME ||
                      phase == CPYTHON_IN_FRAMES;
    uint64_t first = address / PAGE_SIZE_MIN, last = (address + size - 1) / PAGE_SIZE_MIN;
    if (is_lasting && was_read(first) && was_read(last)) {
        memcpy(buffer, (const void *)(uintptr_t)address, size);
        return true;
    }

    workspace->reads++;
    if (own_memory_copy((uint32_t)walker->at->tid, buffer, address, size) != size)
        return false;
    __atomic_store_n(note_of_page(first), first, __ATOMIC_RELAXED);
    __atomic_store_n(note_of_page(last), last, __ATOMIC_RELAXED);
    return true;
}

struct runtime_note *walker_add_note(struct walker *walker)
{
    struct workspace *workspace = walker->host;
    if (workspace->note_count == RUNTIME_NOTES_MAX)
        return NULL;
    struct runtime_note *note = &workspace->notes[workspace->note_count++];
    *note = (struct runtime_note){0};
    return note;
}

/* The recorder looks every few milliseconds. */
void walker_hurry_if_new(struct walker *walker, __u64 key)
{
    (void)walker;
    (void)key;
}

static bool learn_layout(const struct heap_header *header)
{
    if (python_is_known())
        return true;
    if (__atomic_load_n(&header->has_layout, __ATOMIC_ACQUIRE) == 0 ||
        header->layout.id != RUNTIME_CPYTHON)
        return false;
    layout = header->layout;
    __atomic_store_n(&has_layout, true, __ATOMIC_RELEASE);
    return true;
}

static struct workspace *take_workspace(void)
{
    for (struct workspace *at = workspaces; at < workspaces + WORKSPACES; at++) {
        if (!__atomic_test_and_set(&at->is_taken, __ATOMIC_ACQUIRE))
            return at;
    }
    return NULL;
}

struct python_frames python_capture(const struct heap_header *header, uint32_t tid)
{
    struct workspace *workspace = learn_layout(header) ? take_workspace() : NULL;
    if (workspace == NULL)
        return (struct python_frames){.capture = HEAP_NOT_CAPTURED};

    struct walk_state *state = &workspace->state;
    workspace->note_count = workspace->reads = 0;
    memset(state, 0, offsetof(struct walk_state, buffer));
    state->tid = tid;
    state->sp = state->first_sp = (uintptr_t)__builtin_frame_address(0);
    state->thread_hint = thread_hint;

    struct walker walker = {.at = state, .host = workspace};
    enum walker_turn turn = WALKER_GO_ON;
    for (unsigned i = 0; i < WALKER_TURNS_MAX && turn == WALKER_GO_ON; i++)
        turn = cpython_capture(&walker, (const struct cpython_layout *)layout.words);
    thread_hint = state->thread_hint;

    return (struct python_frames){
        .capture = turn == WALKER_COMPLETE ? HEAP_CAPTURED : HEAP_CAPTURE_FAILED,
        .notes = workspace->notes,
        .note_count = workspace->note_count,
        .reads = workspace->reads,
        .workspace = workspace,
    };
}

void python_release(struct python_frames frames)
{
    if (frames.workspace != NULL)
        __atomic_clear(&frames.workspace->is_taken, __ATOMIC_RELEASE);
}
