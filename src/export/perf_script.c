#include "export/perf_script.h"

#include "base/error.h"
#include "base/text.h"
#include "base/timespan.h"
#include "export/terms.h"
#include "profile/places.h"

#include <inttypes.h>

enum { SAMPLES_MAX = 100 * 1000 * 1000 };

struct tick {
    uint64_t time_ns, weight;
    const struct profile_tally *tally;
};

struct writer {
    FILE *out;
    struct profile *profile;
    bool has_inlined_frames;
    const char *event_name;
    const char **frame_texts, **comms; /* by frame and by thread; NULL until needed */
};

bool perf_script_check(const struct profile *profile, const struct profile_event *event,
                       GError **error)
{
    g_autofree const struct profile_tally **tallies = profile_tallies_by_serial(profile);
    uint64_t room = SAMPLES_MAX;
    ARRAY_FOR_EACH (struct profile_moment, moment, profile->moments) {
        const struct profile_tally *tally = tallies[moment->serial];
        if (tally == NULL || profile_context(profile, tally)->event != event)
            continue;
        if (moment->time_ns == 0)
            return fail(error, ERROR_USAGE,
                        "perf-script needs the time of each sample, and this session kept only "
                        "totals; choose another format, or record again with operf");
        if (moment->amount.samples > room)
            return fail(error, ERROR_USAGE,
                        "perf-script spells out every sample, and there are over 100 million; "
                        "choose fewer with --since and --until, or use --format pprof");
        room -= moment->amount.samples;
    }
    return true;
}

/* Readers ignore counts, so a record that stands for a long sleep is spread over it again. */
static GArray *list_ticks(const struct profile *profile, const struct profile_event *event)
{
    g_autofree const struct profile_tally **tallies = profile_tallies_by_serial(profile);
    GArray *ticks = ARRAY_NEW(struct tick);
    ARRAY_FOR_EACH (struct profile_moment, moment, profile->moments) {
        const struct profile_tally *tally = tallies[moment->serial];
        if (tally == NULL || profile_context(profile, tally)->event != event)
            continue;
        uint64_t count = moment->amount.samples,
                 weight = profile_event_scale(event, moment->amount.weight);
        for (uint64_t i = 0; i < count; i++) {
            struct tick tick = {
                .time_ns = moment->time_ns + moment->duration_ns / count * i,
                .weight = weight / count + (i < weight % count),
                .tally = tally,
            };
            g_array_append_val(ticks, tick);
        }
    }
    array_sort_by_first_word(ticks);
    return ticks;
}

/* The format has no quoting. Readers take a line that starts with "#" for a comment, one that
 * starts with a space for a frame, and the first number after a space for the pid; speedscope also
 * wants two characters. */
static const char *comm_of(struct writer *writer, const struct profile_thread *thread)
{
    if (writer->comms[thread->index] == NULL) {
        g_autofree char *comm = text_printable(*thread->comm != '\0' ? thread->comm : "[unknown]");
        for (char *at = comm; *at != '\0'; at++) {
            if ((at == comm && strchr(" #", *at)) || (*at == ' ' && g_ascii_isdigit(at[1])))
                *at = '_';
        }
        g_autofree char *padded = g_strdup_printf("%-2s", comm);
        writer->comms[thread->index] = profile_keep(writer->profile, padded);
    }
    return writer->comms[thread->index];
}

/* Firefox drops a name that starts with "(", as "(anonymous namespace)::f" does. */
static void append_name(GString *text, uint64_t address, const char *name)
{
    g_autofree char *printable = text_printable(name);
    char *closing = printable[0] == '(' ? strchr(printable, ')') : NULL;
    if (closing != NULL) {
        *printable = '{';
        *closing = '}';
    }
    g_string_append_printf(text, "\t%16" PRIx64 " %s", address, printable);
}

static char *describe_frame(const struct writer *writer, struct profile_frame *frame)
{
    GString *text = g_string_new(NULL);
    uint64_t address = profile_frame_address(frame);
    const struct profile_place *place =
        writer->has_inlined_frames ? profile_frame_place(frame) : NULL;
    for (; place != NULL && place->inlined != NULL; place = place->caller) {
        append_name(text, address, profile_place_name(place));
        g_string_append(text, " (inlined)\n");
    }

    /* Readers take a last "+0x..." for an offset, so a function called IMAGE+0xSTART needs one. */
    append_name(text, address, profile_function_name(frame->function));
    if (frame->function->size != 0)
        g_string_append_printf(text, "+0x%" PRIx64, address - frame->function->elf_address);

    /* Firefox colours the kernel by this name, and speedscope drops a frame whose path has a space.
     */
    g_autofree char *path = text_printable(frame->image->recorded.path);
    bool is_kernel = frame->image->recorded.kind == IMAGE_KERNEL;
    g_string_append_printf(text, " (%s)\n",
                           is_kernel ? "[kernel.kallsyms]" : g_strdelimit(path, " ()", '_'));
    return g_string_free(text, FALSE);
}

static void write_tick(struct writer *writer, const struct tick *tick)
{
    struct profile *profile = writer->profile;
    const struct profile_context *context = profile_context(profile, tick->tally);
    uint32_t pid = context->thread->process->pid, tid = context->thread->tid;

    fprintf(writer->out, "%s %u/%u ", comm_of(writer, context->thread),
            pid != PROFILE_NO_ID ? pid : 0, tid != PROFILE_NO_ID ? tid : 0);
    if (context->cpu != PROFILE_NO_ID)
        fprintf(writer->out, "[%03u] ", context->cpu);
    fprintf(writer->out, "%" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " %s:\n",
            tick->time_ns / NS_PER_SECOND, tick->time_ns % NS_PER_SECOND / 1000, tick->weight,
            writer->event_name);

    STACK_FOR_EACH (stack, profile, tick->tally->stack) {
        const char **text = &writer->frame_texts[prefix_tree_node(&profile->stacks, stack).label];
        if (*text == NULL) {
            g_autofree char *lines = describe_frame(writer, profile_stack_frame(profile, stack));
            *text = profile_keep(profile, lines);
        }
        fputs(*text, writer->out);
    }
    if (session_stack_is_cut(profile_stack_root(profile, tick->tally->stack)))
        fprintf(writer->out, "\t%16x " TERM_TRUNCATED " ([unknown])\n", 0);
    fputc('\n', writer->out);
}

void export_perf_script(FILE *out, struct profile *profile, const struct profile_event *event,
                        bool has_inlined_frames)
{
    g_autofree char *event_name = text_printable(event->recorded.name);
    g_autofree const char **frame_texts = g_new0(const char *, profile->frames->len);
    g_autofree const char **comms = g_new0(const char *, profile->threads->len);
    struct writer writer = {
        .out = out,
        .profile = profile,
        .has_inlined_frames = has_inlined_frames,
        .event_name = event_name,
        .frame_texts = frame_texts,
        .comms = comms,
    };

    g_autoptr(GArray) ticks = list_ticks(profile, event);
    ARRAY_FOR_EACH (struct tick, tick, ticks)
        write_tick(&writer, tick);
}
