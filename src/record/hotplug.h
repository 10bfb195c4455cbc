/* News of CPUs that come online, from the kernel's device events. */
#pragma once

/* Returns a descriptor that is readable when there may be news; or -1 where there can be none. */
int hotplug_open(void);

/* Returns the next CPU that has come online, or -1. Never waits. */
int hotplug_next(int fd);
