#include "export/page_threads.h"

struct page_threads {
    const char **process_names;
    json_t *processes, *threads;
    idmap process_numbers, thread_numbers;
};

/* A script is better known by the name of its main thread than by that of its interpreter. */
const char **page_process_names(const struct profile *profile)
{
    const char **names = g_new0(const char *, profile->processes->len);
    for (unsigned i = 0; i < profile->threads->len; i++) {
        const struct profile_thread *thread = profile->threads->pdata[i];
        const struct profile_process *process = thread->process;
        const char **name = &names[process->index];
        if (thread->tid == process->pid && *thread->comm != '\0')
            *name = thread->comm;
        else if (*name == NULL && process->application != NULL)
            *name = text_base_name(process->application->recorded.path);
    }
    for (unsigned i = 0; i < profile->processes->len; i++)
        names[i] = names[i] ?: "[unknown]";
    return names;
}

page_threads *page_threads_new(const struct profile *profile, json_t *head)
{
    page_threads *self = g_new(page_threads, 1);
    *self = (page_threads){
        .process_names = page_process_names(profile),
        .processes = json_array(),
        .threads = json_array(),
    };
    set(head, "processes", self->processes);
    set(head, "threads", self->threads);
    return self;
}

void page_threads_free(page_threads *self)
{
    g_free(self->process_names);
    idmap_clear(&self->process_numbers);
    idmap_clear(&self->thread_numbers);
    g_free(self);
}

static uint32_t process_number(page_threads *self, const struct profile_process *process)
{
    uint32_t *known = idmap_slot(&self->process_numbers, process->index, 0);
    if (*known == 0) {
        const struct profile_image *program = process->application;
        json_t *object = append_object(self->processes);
        set(object, "pid", id_or_null(process->pid));
        set(object, "name", printable(self->process_names[process->index]));
        set(object, "program", printable(program != NULL ? program->recorded.path : ""));
        set(object, "command", printable(process->command_line));
        *known = (uint32_t)json_array_size(self->processes);
    }
    return *known - 1;
}

uint32_t page_threads_number(page_threads *self, const struct profile_thread *thread)
{
    uint32_t *known = idmap_slot(&self->thread_numbers, thread->process->index, thread->tid);
    if (*known == 0) {
        json_t *object = append_object(self->threads);
        set(object, "process", number(process_number(self, thread->process)));
        set(object, "tid", id_or_null(thread->tid));
        *known = (uint32_t)json_array_size(self->threads);
    }
    set(json_array_get(self->threads, *known - 1), "name", printable(thread->comm));
    return *known - 1;
}

uint32_t page_threads_find(const page_threads *self, const struct profile_thread *thread)
{
    return idmap_get(&self->thread_numbers, thread->process->index, thread->tid) - 1;
}
