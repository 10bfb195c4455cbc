/* The debuginfod servers in DEBUGINFOD_URLS, and the cache of what they gave. Their library is
 * loaded at the first request, since it and all that it needs would slow every start. */
#pragma once

#include "image/elf_file.h"

typedef struct debug_server debug_server;

/* Returns NULL if no server is named. `progress` is told of each transfer as it goes. */
debug_server *debug_server_new(void (*progress)(const char *activity, const char *subject));
void debug_server_free(debug_server *server);

/* Returns where the debug file of a build now is, or with a `source` path that source file; or
 * NULL. `subject` names the build for people. */
char *debug_server_fetch(debug_server *server, const char *build_id, const char *source,
                         const char *subject);

/* Why the servers are no longer asked, with the remedy; or NULL. A missing file is no such reason.
 */
const char *debug_server_failure(const debug_server *server);
