/* Tells of CPUs that come online, from the kernel's device events. */
#pragma once

/* Returns a descriptor that is readable when one may have; or -1 where none can be told of. */
int hotplug_open(void);

enum { HOTPLUG_NONE = -1, HOTPLUG_ANY = -2 /* some events were dropped */ };

/* Returns the next CPU that has come online, or one of the above. Never waits. */
int hotplug_next(int fd);
