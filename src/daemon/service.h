/* The daemon: a system-wide recorder that can be stopped and started, with retention, push and a
 * control socket around it. It takes over the process's signals:
 *
 *   TERM, INT    finish the session and end
 *   HUP          open the log again
 *   USR1, USR2   start and stop sampling */
#pragma once

#include "daemon/config.h"

typedef struct service service;

/* Claims the session directory, and listens. Unless `is_paused`, also starts sampling. */
service *service_new(daemon_config *config, const struct daemon_log *log, bool is_paused,
                     GError **error);
void service_free(service *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(service, service_free)

/* What the recorder fell back to, in one line; or "". */
const char *service_notices(const service *self);

/* Returns when told to end. Whatever goes wrong meanwhile is logged and outlasted. */
void service_run(service *self);
