/* What the daemon's settings mean. */
#pragma once

#include "daemon/pusher.h"
#include "daemon/settings.h"
#include "record/recorder.h"
#include "session/retention.h"

typedef struct {
    const daemon_settings *settings;
    struct recorder_options recorder;  /* all but its companion */
    struct retention_limits retention; /* all but the moments from which they apply */
    struct push_options push;          /* whose server has no URL if nothing is pushed */
} daemon_config;

/* Checks every setting, but opens no event and no file. The result borrows from `settings`. */
daemon_config *daemon_config_new(const daemon_settings *settings, GError **error);
void daemon_config_free(daemon_config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(daemon_config, daemon_config_free)

/* Whether this user may sample the whole system. */
bool daemon_may_sample(GError **error);

/* Returns the events as this machine would sample them for this user, as a GArray of event_spec. */
GArray *daemon_config_plan(const daemon_config *config, GError **error);
