#include "base/options.h"

#include "base/array.h"
#include "base/error.h"

#include <getopt.h>
#include <string.h>

/* getopt_long returns this plus the option's index for a long name. */
enum { FIRST_LONG_CODE = 256 };

enum { HELP_COLUMN = 32, TAGS_PER_LINE = 7 };

static GArray *all_specs(const struct option_syntax *syntax)
{
    GArray *specs = ARRAY_NEW(struct option_spec);
    for (const struct option_spec *const *table = syntax->tables; *table != NULL; table++)
        for (const struct option_spec *spec = *table; spec->name != NULL; spec++)
            g_array_append_vals(specs, spec, 1);
    return specs;
}

static const struct option_spec *find_spec(const GArray *specs, int code)
{
    if (code >= FIRST_LONG_CODE)
        return &g_array_index(specs, struct option_spec, code - FIRST_LONG_CODE);
    ARRAY_FOR_EACH (struct option_spec, spec, specs) {
        if (code != 0 && spec->letter == code)
            return spec;
    }
    return NULL;
}

static bool is_spelt_out(const char *word, const struct option_spec *spec)
{
    return strcspn(word, "=") == strlen("--") + strlen(spec->name);
}

/* Acts on one result of getopt_long. */
static bool store(const struct option_syntax *syntax, const GArray *specs, int code, char **argv,
                  GError **error)
{
    /* On a failure the option is in optopt. That is also how -? arrives. */
    bool refused = code == ':' || code == '?';
    const struct option_spec *spec = find_spec(specs, refused ? optopt : code);
    const char *word = argv[optind - (optarg != NULL && optarg == argv[optind - 1] ? 2 : 1)];

    if (spec == NULL && optopt != 0)
        return fail(error, ERROR_USAGE, "-%c: unknown option", optopt);
    if (spec == NULL ||
        (code >= FIRST_LONG_CODE && !syntax->runs_command && !is_spelt_out(word, spec)))
        return fail(error, ERROR_USAGE, "%s: unknown option", word);
    if (code == ':')
        return fail(error, ERROR_USAGE, "--%s: needs a value (%s)", spec->name, spec->argument);
    if (refused && optopt != '?')
        return fail(error, ERROR_USAGE, "--%s: takes no value", spec->name);

    if (spec->flag != NULL)
        *spec->flag = true;
    else if (spec->text != NULL)
        *spec->text = optarg ?: spec->implied;
    else
        g_ptr_array_add(spec->texts, optarg);
    return true;
}

char **options_parse(const struct option_syntax *syntax, int argc, char **argv, GError **error)
{
    g_autoptr(GArray) specs = all_specs(syntax);
    g_autoptr(GString) letters = g_string_new(syntax->runs_command ? "+:" : ":");
    g_autofree struct option *names = g_new0(struct option, specs->len + 1);

    for (unsigned i = 0; i < specs->len; i++) {
        const struct option_spec *spec = &g_array_index(specs, struct option_spec, i);
        bool has_value = spec->argument != NULL;
        names[i] = (struct option){
            .name = spec->name,
            .has_arg = spec->implied != NULL ? optional_argument : has_value,
            .flag = NULL,
            .val = FIRST_LONG_CODE + (int)i,
        };
        if (spec->letter != 0 && spec->letter != '?')
            g_string_append_printf(letters, "%c%s", spec->letter,
                                   spec->implied != NULL ? "::" : (has_value ? ":" : ""));
    }

    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters->str, names, NULL)) != -1;) {
        if (!store(syntax, specs, code, argv, error))
            return NULL;
    }
    return argv + optind;
}

static void print_option(const struct option_spec *spec, FILE *out)
{
    char letter[] = {'-', spec->letter, ',', '\0'};
    int width = fprintf(out, "  %3s --%s", spec->letter != 0 ? letter : "", spec->name);
    if (spec->argument != NULL)
        width += fprintf(out, spec->implied != NULL ? "[=%s]" : " %s", spec->argument);
    if (width + 2 > HELP_COLUMN) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", spec->help);
}

static void print_tags(const char *const *tags, FILE *out)
{
    fputs("\nWords such as tid:1234 or session:previous select samples. The tags are:", out);
    for (size_t i = 0; *tags[i] != '\0'; i++)
        fprintf(out, "%s%s", i % TAGS_PER_LINE == 0 ? "\n  " : " ", tags[i]);
    fputc('\n', out);
}

void options_print_help(const struct option_syntax *syntax, const char *program, FILE *out)
{
    g_autoptr(GArray) specs = all_specs(syntax);

    fprintf(out, "Usage: %s %s\n\n%s\n\nOptions:\n", program, syntax->usage, syntax->summary);
    ARRAY_FOR_EACH (struct option_spec, spec, specs)
        print_option(spec, out);
    if (syntax->tags != NULL)
        print_tags(syntax->tags, out);
    fprintf(out, "\nSee %s(1) for more.\n", program);
}

int options_choose(const char *what, const char *value, const char *const *choices, GError **error)
{
    for (int i = 0; choices[i] != NULL; i++) {
        if (g_str_equal(value, choices[i]))
            return i;
    }
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    fail(error, ERROR_USAGE, "unknown %s: %s; choose from %s", what, value, list);
    return -1;
}
