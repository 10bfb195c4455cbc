/* daemonrc, and the names of pushed series. */
#include "unit.h"

#include "daemon/series.h"
#include "daemon/settings.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const struct naming {
    const char *path, *cgroup, *program, *name;
} namings[] = {
    {"/series/program", "/", "/bin/a {b},c", "a__b__c{host=h}"},
    {"/series/unknown", "", "", "unknown{host=h}"},
    {"/series/unit", "/system.slice/db.service/workers", "/bin/x", "db{host=h}"},
    {"/series/instance", "/system.slice/getty@tty1.service", "/bin/x", "getty{host=h}"},
    {"/series/user", "/user.slice/user@1000.service/a.scope", "/bin/x", "x{host=h}"},
    {"/series/docker", "/system.slice/docker-" ID ".scope", "/x",
     "x{host=h,container=0123456789ab}"},
    {"/series/runtime", "/containerd.service/pod/" ID, "/x", "x{host=h,container=0123456789ab}"},
    {"/series/lxc", "/lxc.payload.box/system.slice/db.service", "/x", "db{host=h,container=box}"},
};

static void test_naming(const void *data)
{
    const struct naming *row = data;
    g_autofree char *name = series_name("h", row->cgroup, row->program);
    g_assert_cmpstr(name, ==, row->name);
}

static const struct reading {
    const char *path, *text;
    const char *directory; /* or NULL if it is refused */
} readings[] = {
    {"/daemonrc/empty", "SESSION_DIR=", "/var/lib/oprofile"},
    {"/daemonrc/last-wins", "SESSION_DIR=/a\nOTHER=1\nSESSION_DIR=/b", "/b"},
    {"/daemonrc/shell", "  export SESSION_DIR=\"/a b\" # mine\r\n", "/a b"},
    {"/daemonrc/bare-space", "SESSION_DIR=/a b", "/a b"},
    {"/daemonrc/latin-1", "SESSION_DIR=/caf\xe9", "/caf\xe9"},
    {"/daemonrc/expansion", "\nSESSION_DIR=$HOME/a", NULL},
    {"/daemonrc/command", "\necho hello", NULL},
    {"/daemonrc/open-quote", "\nSESSION_DIR='/a", NULL},
    {"/daemonrc/too-many", "\nNR_CHOSEN=99", NULL},
};

static void test_reading(const void *data)
{
    const struct reading *row = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(daemon_settings) settings = settings_parse(row->text, "rc", &error);
    if (row->directory != NULL)
        g_assert_cmpstr(settings_get(settings, SETTING_SESSION_DIR), ==, row->directory);
    else
        g_assert_true(settings == NULL && g_str_has_prefix(error->message, "rc:2: "));
}

static void test_whatever_is_read_is_saved_alike(void)
{
    static const char sound[] = "SESSION_DIR='/a b'\nCHOSEN_EVENTS_0=e:1:0:1:1\nNR_CHOSEN=1\n"
                                "CALLGRAPH=3 # deep\nMINE=\"x y\"\nPUSH_URL=http://h/p\n";
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    unsigned accepted = 0;

    for (int round = 0; round < 5000; round++) {
        g_autofree char *text = g_strdup(sound);
        mutate(chance, text, sizeof sound - 1, below(chance, 4));
        g_autoptr(daemon_settings) first = settings_parse(text, "rc", NULL);
        if (first == NULL)
            continue;
        g_autofree char *saved = settings_format(first);
        g_autoptr(daemon_settings) second = settings_parse(saved, "rc", NULL);
        g_assert_nonnull(second);
        g_autofree char *again = settings_format(second);
        g_assert_cmpstr(saved, ==, again);
        accepted++;
    }
    g_assert_cmpuint(accepted, >, 1000);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(namings); i++)
        g_test_add_data_func(namings[i].path, &namings[i], test_naming);
    for (size_t i = 0; i < G_N_ELEMENTS(readings); i++)
        g_test_add_data_func(readings[i].path, &readings[i], test_reading);
    g_test_add_func("/daemonrc/round-trip", test_whatever_is_read_is_saved_alike);
    return g_test_run();
}
