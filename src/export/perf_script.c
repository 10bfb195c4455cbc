#include "export/perf_script.h"

#include "base/error.h"
#include "base/text.h"
#include "base/timespan.h"
#include "profile/dictionary.h"
#include "profile/timed_samples.h"

#include <inttypes.h>

enum { SAMPLES_MAX = 100 * 1000 * 1000 };

struct writer {
    FILE *out;
    const struct profile *profile;
    dictionary *names;
    const char *event_name;
    const char **location_texts, **comms; /* by location and by thread; NULL until needed */
};

bool perf_script_check(const profile_slice *slice, const struct profile_event *event,
                       GError **error)
{
    const struct profile *profile = slice->profile;
    g_autofree const struct profile_tally **tallies = profile_tallies_by_serial(slice);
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
static void append_name(const struct writer *writer, GString *text, uint64_t address,
                        const struct dictionary_function *function)
{
    g_autofree char *printable =
        g_strdup(dictionary_string(writer->names, function->name)->printable);
    char *closing = printable[0] == '(' ? strchr(printable, ')') : NULL;
    if (closing != NULL) {
        *printable = '{';
        *closing = '}';
    }
    g_string_append_printf(text, "\t%16" PRIx64 " %s", address, printable);
}

static char *describe_location(const struct writer *writer,
                               const struct dictionary_location *location)
{
    GString *text = g_string_new(NULL);
    const struct profile_function *function = location->function;
    uint64_t address = location->elf_address;
    for (unsigned i = 0; i < location->inlined_count; i++) {
        append_name(writer, text, address, location->lines[i].function);
        g_string_append(text, " (inlined)\n");
    }

    /* Readers take a last "+0x..." for an offset, so a function called IMAGE+0xSTART needs one. */
    append_name(writer, text, address, dictionary_outermost_line(location)->function);
    bool is_source = profile_image_is_source(function->image);
    if (function->size != 0 && !is_source)
        g_string_append_printf(text, "+0x%" PRIx64, address - function->elf_address);

    /* Firefox colours the kernel by this name, and speedscope drops a frame whose path has a space.
     */
    g_autofree char *path = text_printable(function->image->recorded.path);
    bool is_kernel = function->image->recorded.kind == IMAGE_KERNEL;
    g_string_append_printf(text, " (%s",
                           is_kernel ? "[kernel.kallsyms]" : g_strdelimit(path, " ()", '_'));

    /* perf puts a source line on a line of its own, which most readers reject. */
    if (is_source && location->lines[0].place->line != 0)
        g_string_append_printf(text, ":%u", location->lines[0].place->line);
    g_string_append(text, ")\n");
    return g_string_free(text, FALSE);
}

static void write_sample(struct writer *writer, const struct timed_sample *sample)
{
    const struct profile *profile = writer->profile;
    const struct profile_context *context = profile_context(profile, sample->tally);
    uint32_t pid = context->thread->process->pid, tid = context->thread->tid;

    fprintf(writer->out, "%s %u/%u ", comm_of(writer, context->thread),
            pid != PROFILE_NO_ID ? pid : 0, tid != PROFILE_NO_ID ? tid : 0);
    if (context->cpu != PROFILE_NO_ID)
        fprintf(writer->out, "[%03u] ", context->cpu);
    fprintf(writer->out, "%" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " %s:\n",
            sample->time_ns / NS_PER_SECOND, sample->time_ns % NS_PER_SECOND / 1000, sample->weight,
            writer->event_name);

    STACK_FOR_EACH (stack, profile, sample->tally->stack) {
        const struct dictionary_location *location =
            dictionary_location(writer->names, profile_stack_frame(profile, stack));
        const char **text = &writer->location_texts[location->number];
        if (*text == NULL) {
            g_autofree char *lines = describe_location(writer, location);
            *text = profile_keep(profile, lines);
        }
        fputs(*text, writer->out);
    }
    if (session_stack_is_cut(profile_stack_root(profile, sample->tally->stack)))
        fprintf(writer->out, "\t%16x " TRUNCATED_NAME " ([unknown])\n", 0);
    fputc('\n', writer->out);
}

void export_perf_script(FILE *out, const profile_slice *slice, const struct profile_event *event,
                        bool has_inlined_frames)
{
    const struct profile *profile = slice->profile;
    g_autoptr(dictionary) names =
        dictionary_new(slice, has_inlined_frames ? DETAIL_LINES : DETAIL_ADDRESSES);
    g_autofree const char **location_texts = g_new0(const char *, profile->frames->len);
    g_autofree const char **comms = g_new0(const char *, profile->threads->len);
    struct writer writer = {
        .out = out,
        .profile = profile,
        .names = names,
        .event_name = dictionary_string(names, event->recorded.name)->printable,
        .location_texts = location_texts,
        .comms = comms,
    };

    /* Readers ignore counts, so each sample is written by itself. */
    g_autoptr(GArray) samples = profile_timed_samples(slice, event);
    ARRAY_FOR_EACH (const struct timed_sample, sample, samples)
        write_sample(&writer, sample);
}
