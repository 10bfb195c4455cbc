/* A daemonrc. Saving what was read changes no setting. */
#include "fuzz.h"

#include "daemon/config.h"

static void assert_same_list(const GPtrArray *a, const GPtrArray *b)
{
    g_assert_cmpuint(a->len, ==, b->len);
    for (unsigned i = 0; i < a->len; i++)
        g_assert_cmpstr(a->pdata[i], ==, b->pdata[i]);
}

void fuzz_daemonrc(struct cursor input)
{
    g_autofree char *text = fuzz_text(&input);
    g_autoptr(GError) error = NULL;
    g_autoptr(daemon_settings) settings = settings_parse(text, "daemonrc", &error);
    if (!fuzz_succeeded(settings != NULL, &error))
        return;

    g_autofree char *saved = settings_format(settings);
    g_autoptr(daemon_settings) again = settings_parse(saved, "saved", &error);
    g_assert_no_error(error);
    for (enum setting which = 0; which < SETTINGS; which++)
        g_assert_cmpstr(settings_get(again, which), ==, settings_get(settings, which));
    assert_same_list(again->events, settings->events);
    assert_same_list(again->unknown, settings->unknown);

    g_ptr_array_set_size(settings->events, 0); /* they are slow, and have their own target */
    g_autoptr(daemon_config) config = daemon_config_new(settings, &error);
    if (!fuzz_succeeded(config != NULL, &error))
        return;
    g_assert_cmpuint(config->recorder.frequency_hz, >, 0);
    g_assert_cmpuint(config->recorder.policy.segment_bytes, >, 0);
    g_assert_cmpuint(config->recorder.policy.segment_ns, >, 0);
}
