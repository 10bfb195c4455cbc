/* The readers of Ruby, PHP and Perl, on made-up processes that each row changes. */
#include "../fuzz/image_player.h"
#include "../fuzz/made_up_interpreters.h"
#include "unit.h"

static const struct interpreter {
    const struct runtime *runtime;
    void (*make_up)(struct memory_image *image);
} ruby = {&runtime_ruby, make_up_ruby}, php = {&runtime_php, make_up_php},
  perl = {&runtime_perl, make_up_perl};

enum moment {
    BEFORE_SAMPLE,
    BEFORE_NAMING,
    BEFORE_NAMING_WITHOUT_TEXTS, /* as if the sample that had them was lost */
};

static const struct row {
    const char *path;
    const struct interpreter *of;
    const char *expected; /* the frames, why it is refused, or "starting" */
    enum moment moment;
    uint64_t address, value;
    size_t size;
    const char *lacked_export;
} rows[] = {
    {"/ruby/as-made", &ruby, .expected = MADE_UP_RUBY_FRAMES},
    {"/ruby/too-new", &ruby, "Ruby frames are missing: Ruby 3.5 is not supported",
     .address = MADE_UP_RUBY_VERSION + 4, .value = 5, .size = 4},
    {"/ruby/preview", &ruby, "Ruby frames are missing: previews of Ruby 3.4 are not supported",
     .address = MADE_UP_RUBY_VERSION + 12, .value = UINT32_MAX, .size = 4},
    {"/ruby/not-loaded", &ruby, "starting", .address = MADE_UP_RUBY_STARTED,
     .value = 0x6e6f697372657600, .size = 8},
    {"/ruby/other-code", &ruby,
     "Ruby frames are missing: the code of this build of Ruby 3.4 is not understood",
     .lacked_export = "rb_iseq_label"},
    {"/ruby/stale-pc", &ruby, "block in Shop#total:0 Array#each:0 Shop#total:11 \n",
     .address = MADE_UP_RUBY_FRAME, .value = MADE_UP_RUBY_BYTECODE + 40, .size = 8},
    {"/ruby/half-made-frame", &ruby, "Array#each:0 Shop#total:11 \n",
     .address = MADE_UP_RUBY_FRAME + 32, .value = 8, .size = 8},
    {"/ruby/freed", &ruby, "[unknown]:0 Array#each:0 Shop#total:11 \n", BEFORE_NAMING,
     .address = MADE_UP_RUBY_BODY + 8, .value = 0x1230, .size = 8},

    {"/php/as-made", &php, .expected = MADE_UP_PHP_FRAMES},
    {"/php/named-late", &php, MADE_UP_PHP_FRAMES, .moment = BEFORE_NAMING_WITHOUT_TEXTS},
    {"/php/too-old", &php, "PHP frames are missing: PHP before 8.1 is not supported",
     .lacked_export = "zend_ce_fiber"},
    {"/php/too-new", &php, "PHP frames are missing: PHP 9.0 is not supported",
     .address = MADE_UP_CODE + 0x81, .value = 90001, .size = 4},
    {"/php/thread-safe", &php,
     "PHP frames are missing: thread-safe (ZTS) builds of PHP are not supported",
     .lacked_export = "executor_globals"},
    {"/php/stale-instruction", &php, "items:0 some:42 Shop::all:22 array_map:0 {main}:32 \n",
     .address = MADE_UP_PHP_FRAME, .value = MADE_UP_PHP_FUNCTION + 0x700, .size = 8},
    {"/php/freed", &php, MADE_UP_PHP_FRAMES, BEFORE_NAMING, .address = MADE_UP_PHP_NAME,
     .value = 'o', .size = 1},
    {"/php/text-overwritten", &php, "[unknown]:0 some:42 Shop::all:22 array_map:0 {main}:32 \n",
     BEFORE_NAMING_WITHOUT_TEXTS, .address = MADE_UP_PHP_NAME, .value = 'o', .size = 1},
    {"/php/replaced", &php, "[unknown]:0 some:42 Shop::all:22 array_map:0 {main}:32 \n",
     BEFORE_NAMING_WITHOUT_TEXTS, .address = MADE_UP_PHP_FUNCTION + 8,
     .value = MADE_UP_PHP_FUNCTION + 0x500, .size = 8},
    {"/php/delegator-without-its-flag", &php, MADE_UP_PHP_FRAMES,
     .address = MADE_UP_PHP_FRAME + 0x80 + 40, .value = 1 << 17, .size = 4},
    {"/php/generator-is-closing", &php, "some:42 Shop::all:22 array_map:0 {main}:32 \n",
     .address = MADE_UP_PHP_CURRENT, .value = MADE_UP_PHP_PLACEHOLDER, .size = 8},
    {"/php/unlinked-generator", &php, "\n", .address = MADE_UP_PHP_FRAME + 48, .size = 8},

    {"/perl/as-made", &perl, .expected = MADE_UP_PERL_FRAMES},
    {"/perl/named-late", &perl, MADE_UP_PERL_FRAMES, .moment = BEFORE_NAMING_WITHOUT_TEXTS},
    {"/perl/too-old", &perl, "Perl frames are missing: Perl before 5.32 is not supported",
     .address = MADE_UP_PERL_VERSION, .value = 30, .size = 1},
    {"/perl/newer", &perl, MADE_UP_PERL_FRAMES, .address = MADE_UP_PERL_VERSION, .value = 60,
     .size = 1},
    {"/perl/not-loaded", &perl, "starting", .lacked_export = "PL_op_name"},
    {"/perl/other-code", &perl,
     "Perl frames are missing: the code of this build of Perl 5.36 is not understood",
     .lacked_export = "Perl_block_gimme"},
    {"/perl/entering", &perl, "Shop::größe:0 (eval):1 (main):7 \n",
     .address = MADE_UP_PERL_INTERPRETER + 208, .value = MADE_UP_PERL_CALL, .size = 8},
    {"/perl/freed", &perl, "Shop::größe:12 (eval):1 (main):7 \n", BEFORE_NAMING,
     .address = MADE_UP_PERL_STATEMENT + 60, .value = 5, .size = 4},
    {"/perl/replaced", &perl, "Shop::größe:13 [unknown]:0 (main):7 \n", BEFORE_NAMING_WITHOUT_TEXTS,
     .address = MADE_UP_PERL_CALL + 60, .value = 5, .size = 4},
};

static char *play(struct image_player *player, const struct row *row)
{
    if (row->moment == BEFORE_SAMPLE)
        image_layer_write(&player->patches, row->address, &row->value, row->size);
    if (!image_player_attach(player)) {
        enum runtime_lack refusal = runtime_process_refusal(player->process);
        if (refusal == LACKS_NOTHING)
            return g_strdup("starting");
        struct runtime_excuse excuse = runtime_process_explain(player->process, refusal);
        g_free(excuse.remedy);
        return excuse.cause;
    }

    bool is_walked = image_player_walk(player);
    image_layer_write(&player->patches, row->address, &row->value, row->size);
    if (is_walked)
        image_player_name(player,
                          row->moment == BEFORE_NAMING_WITHOUT_TEXTS ? VIEW_NO_NOTES : VIEW_WHOLE);
    GString *text = g_string_new(NULL);
    image_player_describe(player, text);
    return g_string_free(text, FALSE);
}

static struct image_player *open_player(const struct interpreter *of)
{
    struct memory_image *image = memory_image_new(of->runtime);
    of->make_up(image);
    struct image_player *player = image_player_new(image);
    image_player_load(player, image->samples->pdata[0]);
    return player;
}

static void close_player(struct image_player *player)
{
    struct memory_image *image = (struct memory_image *)player->image;
    image_player_free(player);
    memory_image_free(image);
}

static void test_row(const void *data)
{
    const struct row *row = data;
    struct image_player *player = open_player(row->of);
    ARRAY_FOR_EACH (struct runtime_export, symbol, player->exports->symbols) {
        if (g_strcmp0(symbol->name, row->lacked_export) == 0)
            symbol->name = "other";
    }
    g_autofree char *found = play(player, row);
    g_assert_cmpstr(found, ==, row->expected);
    close_player(player);
}

static void test_ruby_places(void)
{
    struct image_player *player = open_player(&ruby);
    g_free(play(player, &rows[0]));
    const struct runtime_frame *frames = (const void *)player->frames->data;
    g_assert_cmpuint(player->walked->len, ==, 6);
    g_assert_cmpuint(frames[0].native, ==, 0);
    g_assert_cmpuint(frames[1].native, ==, 3);
    g_assert_cmpuint(frames[2].native, ==, 3);
    close_player(player);
}

/* Gives the innermost frame bytecode of a random size, with entries at random words, and an index
 * of those as Ruby makes it. */
static void test_ruby_lines(void)
{
    enum { ROUNDS = 300, SIZE_LIMIT = 1700, INDEX = MADE_UP_RUBY_LINES + 0x8000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t size = (uint32_t)g_rand_int_range(random, 1, round % 2 ? 70 : SIZE_LIMIT);
        uint32_t running = (uint32_t)g_rand_int_range(random, 0, (int)size);
        uint64_t index[6 + 4 * 10] = {0};
        uint32_t count = 0, expected = 0;
        struct image_player *player = open_player(&ruby);
        for (uint32_t word = 0; word < size; word++) {
            bool starts_entry = word == 0 || g_rand_int_range(random, 0, 3) == 0;
            if (starts_entry)
                image_put_uint(&player->patches, MADE_UP_RUBY_LINES + 12 * (uint64_t)count++,
                               word + 1, 4);
            expected = starts_entry && word <= running ? word + 1 : expected;
            if (word < 54)
                index[word / 9] |= (uint64_t)count << word % 9 * 7;
            else
                index[6 + (word - 54) / 512 * 10 + 2 + (word - 54) % 512 / 64] |=
                    (uint64_t)starts_entry << (word - 54) % 64;
        }
        image_put(&player->patches, INDEX, index, sizeof index);
        image_put_uint(&player->patches, MADE_UP_RUBY_BODY + 4, size, 4);
        image_put_word(&player->patches, MADE_UP_RUBY_BODY + 112, MADE_UP_RUBY_LINES);
        image_put_uint(&player->patches, MADE_UP_RUBY_BODY + 128, count, 4);
        image_put_word(&player->patches, MADE_UP_RUBY_BODY + 136, INDEX);
        image_put_word(&player->patches, MADE_UP_RUBY_FRAME,
                       MADE_UP_RUBY_BYTECODE + 8 * ((uint64_t)running + 1));
        g_free(play(player, &rows[0]));
        g_assert_cmpuint(g_array_index(player->frames, struct runtime_frame, 0).line, ==, expected);
        close_player(player);
    }
}

static void skip(void)
{
    g_test_skip("the made-up processes need an x86-64 CPU");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    if (unwind_arch_native() != &unwind_arch_x86_64) {
        g_test_add_func("/interpreters", skip);
        return g_test_run();
    }
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        g_test_add_data_func(rows[i].path, &rows[i], test_row);
    g_test_add_func("/ruby/places", test_ruby_places);
    g_test_add_func("/ruby/lines", test_ruby_lines);
    return g_test_run();
}
