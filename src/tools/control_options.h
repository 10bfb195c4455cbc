/* What opcontrol's command line asks for: at most one action, and changes to the settings. */
#pragma once

#include "daemon/config.h"

enum action {
    START,
    START_DAEMON,
    DUMP,
    STOP,
    SHUTDOWN,
    DEINIT,
    RESET,
    SAVE,
    INIT,
    LIST_EVENTS,
    ACTIONS,
    NO_ACTION = ACTIONS
};

struct control_options {
    bool actions[ACTIONS], status, setup;
    const char *save_name, *separate, *verbose, *domains, *s390_size;
    GPtrArray *events;
    struct settings_options options;
};

/* `events` must have been set. Exits after a bad option. */
void control_options_parse(struct control_options *r, int argc, char **argv);

bool control_options_choose_action(const struct control_options *r, enum action *chosen,
                                   GError **error);
bool control_options_have_settings(const struct control_options *r);

/* Makes the changes in `settings`, and checks that a daemon could run with the result. */
bool control_options_apply(const struct control_options *r, daemon_settings *settings,
                           GError **error);

/* Returns an event as daemonrc has it, with all five fields. One that follows the frequency has no
 * count. */
char *control_options_spell_event(const struct event_spec *spec);
