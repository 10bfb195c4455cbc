/* The daemon's settings, as text: in $HOME/.oprofile/daemonrc, and as options of opcontrol and
 * oprofiled. config.h gives them their meaning.
 *
 * Changes that are made while a daemon runs go to daemonrc_new, so that daemonrc goes on describing
 * that daemon. */
#pragma once

#include "base/options.h"

/* In the order of the file, where the events follow the first. */
enum setting {
    SETTING_SESSION_DIR,
    SETTING_SEPARATE_LIB,
    SETTING_SEPARATE_KERNEL,
    SETTING_SEPARATE_THREAD,
    SETTING_SEPARATE_CPU,
    SETTING_VMLINUX,
    SETTING_IMAGE_FILTER,
    SETTING_BUF_SIZE,
    SETTING_BUF_WATERSHED,
    SETTING_CPU_BUF_SIZE,
    SETTING_NOTE_SIZE,
    SETTING_CALLGRAPH,
    SETTING_KERNEL_RANGE,
    SETTING_XENIMAGE,
    SETTING_XEN_RANGE,
    SETTING_FREQUENCY,
    SETTING_RUNTIMES,
    SETTING_MAX_SIZE,
    SETTING_MAX_AGE,
    SETTING_ROTATE,
    SETTING_PUSH_URL,
    SETTING_PUSH_INTERVAL,
    SETTING_PUSH_CREDENTIALS,
    SETTING_PUSH_TENANT,
    SETTING_PUSH_CA,
    SETTINGS
};

typedef struct {
    char *values[SETTINGS]; /* NULL for the default */
    GPtrArray *events;      /* specifications */
    GPtrArray *unknown;     /* lines of the file that set something else, kept for saving */
} daemon_settings;

/* Never NULL; "" for a setting that is off. */
const char *settings_get(const daemon_settings *settings, enum setting which);
void settings_set(daemon_settings *settings, enum setting which, const char *value);

/* Says in `error`, which is set, that it is about this setting. Returns false. */
bool settings_blame(enum setting which, GError **error);

void settings_free(daemon_settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(daemon_settings, settings_free)

/* Parses the assignments of a daemonrc, which was once read by a shell, and is never run here.
 * `origin` names it in messages. */
daemon_settings *settings_parse(const char *text, const char *origin, GError **error);
char *settings_format(const daemon_settings *settings);

enum settings_file { SETTINGS_ACTIVE, SETTINGS_PENDING };

/* Fails if this user may not even look for the files, which settings_load() takes for none. */
bool settings_check_visible(GError **error);

/* Without a pending file, reads the active one; without that, gives the defaults. */
daemon_settings *settings_load(enum settings_file file, GError **error);

/* The caller holds the lock. */
bool settings_save(const daemon_settings *settings, enum settings_file file, GError **error);

/* Waits until no other process is changing the files, and keeps the others waiting until the
 * descriptor that it returns is closed. Hold it from loading the settings to saving them. Makes
 * their directory if need be. Returns -1 on failure. */
int settings_lock(GError **error);

/* Likewise, but returns -1 at once if it would have to wait, or if there is no such directory. */
int settings_try_lock(void);

/* Makes the pending file, if there is one, the active one. The caller holds the lock. */
void settings_activate(void);

/* The options that opcontrol and oprofiled share. Each tool adds those that it spells in its own
 * way, pointing them at `given` too. */
struct settings_options {
    const char *given[SETTINGS];
    bool no_vmlinux, no_runtimes;
    struct option_spec table[SETTINGS + 1];
};

void settings_options_init(struct settings_options *options);

/* Sets those that were given, with paths made absolute, and a frequency as a plain number. */
bool settings_apply(daemon_settings *settings, const struct settings_options *options,
                    GError **error);

/* Returns a line that says which of the options are accepted only for old scripts, or NULL.
 * `more` is a further one, or NULL. */
char *settings_note_obsolete(const struct settings_options *options, const char *more);
