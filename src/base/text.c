#include "base/text.h"

#include <string.h>

/* U+FFFE and U+FFFF are valid UTF-8, but not XML. */
static bool is_printable(gunichar character)
{
    return g_unichar_validate(character) && !g_unichar_iscntrl(character) &&
           (character | 1) != 0xffff;
}

static char *escape(const char *name, const char *allowed)
{
    size_t plain = 0;
    while (g_ascii_isprint(name[plain]))
        plain++;
    GString *out = g_string_new_len(name, (gssize)plain);
    name += plain;

    while (*name != '\0') {
        gunichar character = g_utf8_get_char_validated(name, -1);
        if (is_printable(character) || strchr(allowed, *name) != NULL) {
            g_string_append_unichar(out, character);
            name = g_utf8_next_char(name);
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*name++);
        }
    }
    return g_string_free(out, FALSE);
}

char *text_printable(const char *name)
{
    return escape(name, "");
}

char *text_printable_line(const char *line)
{
    return escape(line, "\t\f");
}

char *text_shell_word(const char *word)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@%";
    bool is_plain = *word != '\0' && word[strspn(word, plain)] == '\0';
    return is_plain ? g_strdup(word) : g_shell_quote(word);
}

char *text_shell_command(char *const *argv)
{
    GString *line = g_string_new(NULL);

    for (size_t i = 0; argv[i] != NULL; i++) {
        g_autofree char *word = text_shell_word(argv[i]);
        g_string_append_printf(line, "%s%s", i > 0 ? " " : "", word);
    }
    return g_string_free(line, FALSE);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

const char *text_skip_mark(const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    return g_str_has_prefix(text, mark) ? text + strlen(mark) : text;
}

char *text_from_latin1(const char *text)
{
    GString *out = g_string_new(NULL);
    for (; *text != '\0'; text++)
        g_string_append_unichar(out, (unsigned char)*text);
    return g_string_free(out, FALSE);
}

bool text_has_any(const char *text, const char *const *parts)
{
    while (*parts != NULL && strstr(text, *parts) == NULL)
        parts++;
    return *parts != NULL;
}

char *text_join(const char *separator, const GPtrArray *texts)
{
    GString *whole = g_string_new(NULL);
    for (unsigned i = 0; i < texts->len; i++) {
        g_string_append(whole, i > 0 ? separator : "");
        g_string_append(whole, texts->pdata[i]);
    }
    return g_string_free(whole, FALSE);
}

GStrv text_split_list(const char *list)
{
    g_autoptr(GStrvBuilder) items = g_strv_builder_new();
    g_autoptr(GString) item = g_string_new(NULL);

    for (const char *at = list;; at++) {
        if (at[0] == '\\' && at[1] == ',') {
            g_string_append_c(item, ',');
            at++;
        } else if (*at != ',' && *at != '\0') {
            g_string_append_c(item, *at);
        } else if (item->len > 0) {
            g_strv_builder_add(items, item->str);
            g_string_truncate(item, 0);
        }
        if (*at == '\0')
            return g_strv_builder_end(items);
    }
}

size_t text_distance(const char *a, const char *b)
{
    size_t width = strlen(b) + 1, height = strlen(a) + 1;
    g_autofree size_t *table = g_new0(size_t, 3 * width);

    for (size_t i = 0; i < height; i++) {
        size_t *row = &table[i % 3 * width], *above = &table[(i + 2) % 3 * width],
               *two_above = &table[(i + 1) % 3 * width];
        for (size_t j = 0; j < width; j++) {
            row[j] = i + j;
            if (i > 0 && j > 0)
                row[j] =
                    MIN(MIN(above[j], row[j - 1]) + 1,
                        above[j - 1] + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1])));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return table[(height - 1) % 3 * width + width - 1];
}

bool text_to_number(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
    bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    return g_ascii_string_to_unsigned(text + (is_hex ? 2 : 0), is_hex ? 16 : 10, min, max, number,
                                      NULL);
}

const char *text_take_decimal(const char *text, double *number)
{
    /* The copy keeps strtod() from reading on into an exponent or a hexadecimal number. */
    size_t length = strspn(text, G_CSET_DIGITS ".");
    g_autofree char *digits = g_strndup(text, length);
    char *end;
    *number = g_ascii_strtod(digits, &end);
    return length > 0 && *end == '\0' ? text + length : NULL;
}

bool text_is_decimal(const char *text)
{
    double number;
    const char *rest = text_take_decimal(text, &number);
    return rest != NULL && *rest == '\0';
}

struct number_text text_bytes(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    double size = ABS(bytes);
    size_t unit = 0;
    for (; size >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
        size /= 1000;
    int decimals = unit == 0 || size >= 99.95 ? 0 : (size >= 9.995 ? 1 : 2);

    struct number_text out;
    g_snprintf(out.text, sizeof out.text, "%s%.*f %s", bytes <= -0.5 ? "-" : "", decimals, size,
               units[unit]);
    return out;
}

struct number_text text_grouped(uint64_t number)
{
    g_autoptr(GString) digits = g_string_new(NULL);
    g_string_printf(digits, "%" G_GUINT64_FORMAT, number);
    for (gssize at = (gssize)digits->len - 3; at > 0; at -= 3)
        g_string_insert_c(digits, at, ',');

    struct number_text out;
    g_strlcpy(out.text, digits->str, sizeof out.text);
    return out;
}
