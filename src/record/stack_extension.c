#include "record/stack_extension.h"

#include "base/array.h"
#include "driver/report.h"

/* The stack that one CPU's pieces have made so far. */
struct extension {
    uint32_t tid;
    uint64_t stack_pointer;
    size_t start, end; /* of the pieces, from the stack pointer; `end` is 0 if there are none */
    uint8_t *bytes;    /* DRIVER_STACK_SIZE_MAX of them, from the stack pointer; or NULL */

    uint32_t capture_tid;          /* 0 if no capture awaits its sample */
    struct driver_report *capture; /* or NULL */
};

struct stack_extensions {
    const struct unwind_arch *arch;
    GArray *by_cpu; /* of struct extension, by `cpu_plus_one` */
};

stack_extensions *stack_extensions_new(const struct unwind_arch *arch)
{
    stack_extensions *self = g_new(stack_extensions, 1);
    *self = (stack_extensions){
        .arch = arch,
        .by_cpu = ARRAY_NEW(struct extension),
    };
    return self;
}

void stack_extensions_free(stack_extensions *self)
{
    if (self == NULL)
        return;
    ARRAY_FOR_EACH (struct extension, extension, self->by_cpu) {
        g_free(extension->bytes);
        g_free(extension->capture);
    }
    g_array_unref(self->by_cpu);
    g_free(self);
}

static struct extension *extension_of(stack_extensions *self, const struct task_event *carrier)
{
    uint32_t index = carrier->sample.cpu_plus_one;
    if (index >= self->by_cpu->len)
        g_array_set_size(self->by_cpu, index + 1);
    return &g_array_index(self->by_cpu, struct extension, index);
}

void stack_extensions_add_capture(stack_extensions *self, const struct task_event *carrier,
                                  const struct driver_report *report)
{
    struct extension *extension = extension_of(self, carrier);
    g_free(extension->capture);
    extension->capture = g_memdup2(report, driver_report_size(report));
    extension->capture_tid = carrier->tid;
}

void stack_extensions_add(stack_extensions *self, const struct task_event *carrier,
                          const struct driver_stack_piece *piece)
{
    uint64_t offset = piece->address - piece->stack_pointer;
    if (offset > DRIVER_STACK_SIZE_MAX || piece->size > DRIVER_STACK_SIZE_MAX - offset)
        return;

    struct extension *extension = extension_of(self, carrier);
    if (extension->bytes == NULL)
        extension->bytes = g_malloc(DRIVER_STACK_SIZE_MAX);

    bool is_continuation = extension->end != 0 && extension->tid == carrier->tid &&
                           extension->stack_pointer == piece->stack_pointer &&
                           extension->end <= offset;
    if (is_continuation) {
        memset(extension->bytes + extension->end, 0, offset - extension->end);
    } else {
        extension->tid = carrier->tid;
        extension->stack_pointer = piece->stack_pointer;
        extension->start = offset;
    }
    memcpy(extension->bytes + offset, piece->bytes, piece->size);
    extension->end = offset + piece->size;
}

void stack_extensions_join(stack_extensions *self, struct task_event *event)
{
    struct task_sample *sample = &event->sample;
    if (sample->cpu_plus_one >= self->by_cpu->len)
        return;
    struct extension *extension =
        &g_array_index(self->by_cpu, struct extension, sample->cpu_plus_one);
    if (extension->capture_tid != 0 && extension->capture_tid == event->tid &&
        extension->capture->first_sp == task_sample_sp(sample, self->arch))
        sample->notes = driver_report_notes(extension->capture);
    extension->capture_tid = 0;

    size_t size = extension->end;
    extension->end = 0;
    if (size <= sample->stack_size || sample->stack == NULL || extension->tid != event->tid ||
        extension->stack_pointer != task_sample_sp(sample, self->arch))
        return;

    memcpy(extension->bytes, sample->stack, sample->stack_size);
    if (sample->stack_size < extension->start)
        memset(extension->bytes + sample->stack_size, 0, extension->start - sample->stack_size);
    sample->stack = extension->bytes;
    sample->stack_size = size;
    sample->stack_limit = MAX(sample->stack_limit, size);
}

void stack_extensions_forget(stack_extensions *self)
{
    ARRAY_FOR_EACH (struct extension, extension, self->by_cpu) {
        extension->end = 0;
        extension->capture_tid = 0;
    }
}
