#include "profile/dictionary.h"

#include "base/text.h"

struct dictionary {
    const profile_slice *slice;
    enum location_detail detail;
    enum code_kind *kinds; /* by image */

    GHashTable *strings;   /* by the text as it was before it was made printable */
    GHashTable *functions; /* by profile_function, or by the kept name of one that was inlined */
    GPtrArray *locations;
    const struct dictionary_location **by_frame, **by_function;
};

static enum code_kind kind_of(const struct profile_image *image)
{
    if (profile_image_is_kernel(image))
        return CODE_KERNEL;
    if (profile_image_is_source(image))
        return image->owner == OWNER_USER ? CODE_LANGUAGE : CODE_LANGUAGE_LIBRARY;
    if (image->recorded.kind == IMAGE_JIT || image->recorded.kind == IMAGE_ANONYMOUS)
        return CODE_JIT;
    return image->recorded.kind == IMAGE_UNKNOWN ? CODE_OTHER : CODE_LIBRARY;
}

/* Returns the kind of each image, by its index. */
static enum code_kind *classify_images(const struct profile *profile)
{
    enum code_kind *kinds = g_new(enum code_kind, profile->images->len);
    for (unsigned i = 0; i < profile->images->len; i++)
        kinds[i] = kind_of(profile->images->pdata[i]);

    for (unsigned i = 0; i < profile->processes->len; i++) {
        const struct profile_process *process = profile->processes->pdata[i];
        if (process->application != NULL && kinds[process->application->index] == CODE_LIBRARY)
            kinds[process->application->index] = CODE_USER;
    }
    return kinds;
}

static void free_string(void *data)
{
    struct dictionary_string *string = data;
    g_free((char *)string->printable);
    g_free(string);
}

dictionary *dictionary_new(const profile_slice *slice, enum location_detail detail)
{
    const struct profile *profile = slice->profile;
    dictionary *self = g_new(dictionary, 1);
    *self = (dictionary){
        .slice = slice,
        .detail = detail,
        .kinds = classify_images(profile),
        .strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_string),
        .functions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .locations = g_ptr_array_new_with_free_func(g_free),
        .by_frame = g_new0(const struct dictionary_location *, profile->frames->len),
        .by_function = g_new0(const struct dictionary_location *, profile->functions->len),
    };
    return self;
}

void dictionary_free(dictionary *self)
{
    if (self == NULL)
        return;
    g_free(self->kinds);
    g_hash_table_unref(self->strings);
    g_hash_table_unref(self->functions);
    g_ptr_array_unref(self->locations);
    g_free(self->by_frame);
    g_free(self->by_function);
    g_free(self);
}

const struct dictionary_string *dictionary_string(dictionary *self, const char *text)
{
    struct dictionary_string *string = g_hash_table_lookup(self->strings, text);
    if (string == NULL) {
        string = g_new(struct dictionary_string, 1);
        *string = (struct dictionary_string){
            .number = g_hash_table_size(self->strings),
            .printable = text_printable(text),
        };
        g_hash_table_insert(self->strings, g_strdup(text), string);
    }
    return string;
}

/* Returns the function that holds `place`, which is in the code of `code`, or is NULL. */
static const struct dictionary_function *function_of(dictionary *self,
                                                     const struct profile_function *code,
                                                     const struct profile_place *place)
{
    bool is_inlined = place != NULL && place->inlined != NULL;
    void *key = is_inlined ? (void *)place->inlined : (void *)code;
    struct dictionary_function *function = g_hash_table_lookup(self->functions, key);
    if (function == NULL) {
        function = g_new(struct dictionary_function, 1);
        *function = (struct dictionary_function){
            .number = g_hash_table_size(self->functions),
            .name = is_inlined ? profile_place_name(place) : profile_function_name(code),
            .mangled = is_inlined ? place->inlined : code->mangled,
            .code = is_inlined ? NULL : code,
        };
        g_hash_table_insert(self->functions, key, function);
    }
    return function;
}

static const struct dictionary_location *add_location(dictionary *self,
                                                      const struct profile_frame *frame)
{
    bool has_place = self->detail == DETAIL_LINES || profile_image_is_source(frame->image);
    const struct profile_place *place = has_place ? profile_slice_place(self->slice, frame) : NULL;
    unsigned line_count = 1;
    for (const struct profile_place *at = place; at != NULL && at->caller != NULL; at = at->caller)
        line_count++;

    struct dictionary_location *location =
        g_malloc(sizeof *location + line_count * sizeof(struct dictionary_line));
    *location = (struct dictionary_location){
        .number = self->locations->len,
        .frame = frame,
        .function = frame->function,
        .elf_address = self->detail == DETAIL_FUNCTIONS ? frame->function->elf_address
                                                        : profile_frame_address(frame),
        .kind = frame->function->is_stub ? CODE_JIT : dictionary_code_kind(self, frame->image),
        .line_count = line_count,
    };
    for (unsigned i = 0; i < line_count; i++) {
        const struct dictionary_function *function = function_of(self, frame->function, place);
        location->lines[i] = (struct dictionary_line){.function = function, .place = place};
        if (function->code == NULL && location->inlined_count == i)
            location->inlined_count++;
        place = place != NULL ? place->caller : NULL;
    }
    g_ptr_array_add(self->locations, location);
    return location;
}

const struct dictionary_location *dictionary_location(dictionary *self,
                                                      const struct profile_frame *frame)
{
    bool is_by_function =
        self->detail == DETAIL_FUNCTIONS && !profile_image_is_source(frame->image);
    const struct dictionary_location **known = is_by_function
                                                   ? &self->by_function[frame->function->index]
                                                   : &self->by_frame[profile_frame_index(frame)];
    if (*known == NULL)
        *known = add_location(self, frame);
    return *known;
}

const struct dictionary_location *dictionary_location_numbered(const dictionary *self,
                                                               uint32_t number)
{
    return self->locations->pdata[number];
}

enum code_kind dictionary_code_kind(const dictionary *self, const struct profile_image *image)
{
    return self->kinds[image->index];
}
