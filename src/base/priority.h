/* A recorder needs little CPU time, but needs it soon: a ring holds a tenth of a second of stacks.
 */
#pragma once

/* Has the calling thread, and the threads that it starts from now on, woken on time and scheduled
 * ahead of the programs that they record, as far as this user may. Call it after the command has
 * been forked. */
void priority_raise(void);

/* Puts the calling thread behind the one that empties the rings, which it would otherwise displace
 * whenever that gave it work. It keeps any lead over the programs. */
void priority_lower_for_later_stage(void);
