#include "import/oprofile_path.h"

#include "base/text.h"

#include <string.h>

bool oprofile_path_is_for_samples(const char *text)
{
    return (g_str_has_prefix(text, "{root}/") || g_str_has_prefix(text, "{kern}/")) &&
           !g_str_has_suffix(text, ".jo");
}

void oprofile_path_clear(oprofile_path *path)
{
    struct oprofile_place *places[] = {&path->application, &path->image, &path->callee};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_free(places[i]->name);
        g_free(places[i]->code_file);
    }
    g_free(path->event);
}

/* Ends `text` at the first `separator` and returns what follows that, or NULL if there is none. */
static char *cut(char *text, const char *separator)
{
    char *at = strstr(text, separator);
    if (at == NULL)
        return NULL;
    *at = '\0';
    return at + strlen(separator);
}

static bool parse_anonymous(struct oprofile_place *place, const char *name, const char *range,
                            const char *application)
{
    enum { TGID, FIRST, LAST, FIELDS };
    g_auto(GStrv) fields = g_strsplit(range, ".", -1);
    if (g_strv_length(fields) != FIELDS || !text_to_number(fields[TGID], 0, UINT32_MAX, NULL) ||
        !text_to_number(fields[FIRST], 0, UINT64_MAX, &place->start))
        return false;

    place->kind = PLACE_ANONYMOUS;
    place->name = g_strdup_printf("%s (tgid:%s range:%s-%s)", name, fields[TGID], fields[FIRST],
                                  fields[LAST]);
    place->code_file = g_strdup_printf("%s/{dep}/{anon:%s}/%s.jo", application, name, fields[TGID]);
    return true;
}

static bool parse_place(struct oprofile_place *place, const char *text, const char *application)
{
    g_autofree char *tag = g_strdup(text);
    const char *rest = cut(tag, "}/");
    if (rest == NULL)
        return false;
    if (g_str_has_prefix(tag, "{anon:"))
        return parse_anonymous(place, tag + strlen("{anon:"), rest, application);

    bool is_file = g_str_equal(tag, "{root");
    place->kind = is_file ? PLACE_FILE : PLACE_KERNEL;
    place->name = g_strconcat(is_file ? "/" : "", rest, NULL);
    return is_file || g_str_equal(tag, "{kern");
}

static bool parse_id(const char *text, uint64_t *id)
{
    *id = OPROFILE_ALL;
    return g_str_equal(text, "all") || text_to_number(text, 0, INT32_MAX, id);
}

static bool parse_leaf(oprofile_path *path, const char *leaf)
{
    enum { EVENT, COUNT, MASK, TGID, TID, CPU, FIELDS };
    g_auto(GStrv) fields = g_strsplit(leaf, ".", -1);
    if (g_strv_length(fields) != FIELDS || fields[EVENT][0] == '\0')
        return false;

    path->event = g_strdup(fields[EVENT]);
    return text_to_number(fields[COUNT], 0, UINT32_MAX, &path->count) &&
           text_to_number(fields[MASK], 0, UINT32_MAX, &path->unit_mask) &&
           parse_id(fields[TGID], &path->tgid) && parse_id(fields[TID], &path->tid) &&
           parse_id(fields[CPU], &path->cpu);
}

bool oprofile_path_parse(oprofile_path *path, const char *text)
{
    g_autofree char *application = g_path_get_dirname(text);
    char *image = cut(application, "/{dep}/");
    if (image == NULL)
        return false;

    const char *callee = cut(image, "/{cg}/");
    return parse_place(&path->application, application, application) &&
           parse_place(&path->image, image, application) &&
           (callee == NULL || parse_place(&path->callee, callee, application)) &&
           parse_leaf(path, text_base_name(text));
}
