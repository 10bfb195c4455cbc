#include "image_patches.h"

#include "base/file.h"
#include "image_player.h"

enum { COMMAND_SIZE = 16, TURNS_TO_SAMPLE = 128 };

/* A byte picks one of each of these three, modulo 16. Higher numbers mean the first, which is the
 * most fruitful. */
enum { CHOICES = 16 };

enum play {
    PLAY_WHOLE,
    PLAY_CUT,
    PLAY_NO_NOTES,
    PLAY_FLAT,
    PLAY_TORN, /* the patch comes between the walk and the naming */
    PLAY_GONE, /* the process ends between them */
    PLAY_NOTHING,
    PLAY_NOTHING_LAST = PLAY_NOTHING + 4,
};

enum aim {
    AIM_SAMPLE,   /* a span of the sample's memory */
    AIM_ATTACH,   /* a span of what attaching reads */
    AIM_ABOVE_SP, /* the stack near a frame */
    AIM_NEAR_FP,
    AIM_NATIVE, /* a field of a frame */
    AIM_SAMPLED_ADDRESS,
    AIM_REGISTER,
    AIM_EXPORT,
    AIM_PAGE, /* that of a span of the sample, which is unmapped */
    AIM_NOTHING,
};

enum change {
    SET_BYTE,
    SET_HALF,
    SET_INT,
    SET_WORD,
    FLIP_BIT,
    ADD_TO_INT,
    ADD_TO_WORD,
    POINT_TO_SPAN, /* or to within 128 bytes of it */
    COPY_WORD,     /* from the start of a span */
    COPY_LAST = COPY_WORD + 2,
};

struct patch {
    enum aim aim;
    enum change change;
    uint16_t index, offset;
    uint64_t value;
};

static struct image_span pick_span(const struct image_layer *layer, uint64_t index)
{
    return g_array_index(layer->spans, struct image_span, index % layer->spans->len);
}

static size_t size_of_change(enum change change)
{
    if (change == SET_BYTE || change == FLIP_BIT)
        return 1;
    if (change == SET_HALF)
        return 2;
    return change == SET_INT || change == ADD_TO_INT ? 4 : 8;
}

/* Only the low bytes of `word` change, if the change is a small one. */
static uint64_t changed(const struct image_player *player, const struct patch *patch, uint64_t word)
{
    struct image_span other = pick_span(player->patches.below, (uint16_t)patch->value);
    uint64_t value = patch->value;
    if (patch->change == FLIP_BIT)
        value = word ^ 1U << value % 8;
    else if (patch->change == ADD_TO_INT || patch->change == ADD_TO_WORD)
        value = word + (uint64_t)(int8_t)value;
    else if (patch->change == POINT_TO_SPAN)
        value = other.address + (uint64_t)(int8_t)(value >> 16);
    else if (patch->change >= COPY_WORD)
        image_layer_read(&player->patches, other.address, &value, sizeof value);

    uint64_t mask = UINT64_MAX >> (64 - 8 * size_of_change(patch->change));
    return (word & ~mask) | (value & mask);
}

static void patch_memory(struct image_player *player, const struct patch *patch, uint64_t address)
{
    uint64_t word = 0;
    size_t size = size_of_change(patch->change);
    image_layer_read(&player->patches, address, &word, size);
    word = changed(player, patch, word);
    image_layer_write(&player->patches, address, &word, size);
}

static void patch_span(struct image_player *player, const struct patch *patch,
                       const struct image_layer *layer)
{
    struct image_span span = pick_span(layer, patch->index);
    uint64_t offset = (uint64_t)patch->offset * size_of_change(patch->change);
    patch_memory(player, patch, span.address + offset % span.size);
}

static void apply(struct image_player *player, const struct patch *patch)
{
    GArray *exports = player->exports->symbols;
    struct runtime_export *symbol =
        &g_array_index(exports, struct runtime_export, patch->index % exports->len);
    struct image_native *innermost = (void *)player->natives->data;
    struct image_native *native = &innermost[patch->index % player->natives->len];
    uint64_t *native_fields[] = {&native->address, &native->sp, &native->fp, &native->is_return};
    uint64_t *word = NULL;

    switch (patch->aim) {
    case AIM_SAMPLE:
        patch_span(player, patch, player->patches.below);
        break;
    case AIM_ATTACH:
        patch_span(player, patch, &player->image->memory);
        break;
    case AIM_ABOVE_SP:
        patch_memory(player, patch, native->sp + patch->offset % 32 * sizeof *word);
        break;
    case AIM_NEAR_FP:
        patch_memory(player, patch, native->fp + (3 - patch->offset % 16) * sizeof *word);
        break;
    case AIM_NATIVE:
        word = native_fields[patch->offset % G_N_ELEMENTS(native_fields)];
        break;
    case AIM_SAMPLED_ADDRESS:
        word = &innermost->address;
        break;
    case AIM_REGISTER:
        word = &player->thread.registers.values[patch->index % UNWIND_COLUMNS_MAX];
        break;
    case AIM_EXPORT:
        /* A table of exports never changes once its process has been found. */
        if (player->process == NULL)
            word = patch->offset % 2 == 0 ? &symbol->elf_address : &symbol->size;
        break;
    case AIM_PAGE:
        player->unmapped_page = pick_span(player->patches.below, patch->index).address &
                                ~(uint64_t)(IMAGE_PAGE_SIZE - 1);
        break;
    case AIM_NOTHING:
        break;
    }
    if (word != NULL)
        *word = changed(player, patch, *word);
}

static unsigned take_choice(struct cursor *command, unsigned last)
{
    unsigned choice = cursor_u8(command) % CHOICES;
    return choice <= last ? choice : 0;
}

/* Returns false if the runtime cannot be attached. */
static bool run_command(struct image_player *player, struct cursor command)
{
    static const enum image_view views[] = {
        [PLAY_WHOLE] = VIEW_WHOLE, [PLAY_CUT] = VIEW_CUT,    [PLAY_NO_NOTES] = VIEW_NO_NOTES,
        [PLAY_FLAT] = VIEW_FLAT,   [PLAY_TORN] = VIEW_WHOLE, [PLAY_GONE] = VIEW_WHOLE,
    };
    const GPtrArray *samples = player->image->samples;
    uint8_t sample = cursor_u8(&command);
    if (sample >= TURNS_TO_SAMPLE || player->natives->len == 0)
        image_player_load(player, samples->pdata[sample % TURNS_TO_SAMPLE % samples->len]);

    enum play play = take_choice(&command, PLAY_NOTHING_LAST);
    struct patch patch;
    patch.aim = take_choice(&command, AIM_NOTHING);
    patch.change = take_choice(&command, COPY_LAST);
    patch.index = cursor_u16(&command);
    patch.offset = cursor_u16(&command);
    patch.value = cursor_u64(&command);

    if (play != PLAY_TORN)
        apply(player, &patch);
    if (play >= PLAY_NOTHING)
        return true;
    if (!image_player_attach(player))
        return false;

    bool is_walked = image_player_walk(player);
    if (play == PLAY_TORN)
        apply(player, &patch);
    player->is_gone |= play == PLAY_GONE;
    if (is_walked)
        image_player_name(player, views[play]);
    return true;
}

/* An image that gives no frames would leave the fuzzer with nothing to break. */
static void load_images(struct fuzzed_runtime *fuzzed)
{
    struct memory_image *image = memory_image_new(fuzzed->runtime);
    fuzzed->make_up(image);
    fuzzed->images = g_ptr_array_new();
    g_ptr_array_add(fuzzed->images, image);
    g_autofree char *frames = image_describe(image);
    if (!WALKER_IS_ARM64)
        g_assert_cmpstr(frames, ==, fuzzed->expected);

    const char *root = g_getenv("OPSIS_FUZZ_IMAGES");
    if (root == NULL)
        return;
    g_autofree char *directory = g_build_filename(root, fuzzed->target, NULL);
    g_auto(GStrv) names = file_list_tree(directory);
    for (char **name = names; *name != NULL; name++) {
        g_autofree char *path = g_build_filename(directory, *name, NULL);
        image = memory_image_load(fuzzed->runtime, path);
        g_ptr_array_add(fuzzed->images, image);
        g_autofree char *saved_frames = image_describe(image);
        if (strchr(saved_frames, ':') == NULL)
            g_error("%s no longer gives any frames; delete it, to have it saved anew", path);
    }
}

void fuzz_runtime(struct fuzzed_runtime *fuzzed, struct cursor input)
{
    if (fuzzed->images == NULL)
        load_images(fuzzed);
    struct image_player *player =
        image_player_new(fuzzed->images->pdata[cursor_u8(&input) % fuzzed->images->len]);
    bool goes_on = true;
    while (goes_on && cursor_left(&input) > 0)
        goes_on = run_command(player, cursor_take(&input, MIN(cursor_left(&input), COMMAND_SIZE)));
    image_player_free(player);
}
