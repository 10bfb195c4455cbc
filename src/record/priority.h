/* A recorder needs little CPU time, but needs it soon: a ring holds a tenth of a second of stacks.
 */
#pragma once

/* Has the calling thread, and the threads that it starts from now on, scheduled ahead of the
 * programs that they record, as far as this user may, and woken on time. Call it after the command
 * has been forked. */
void priority_raise(void);
