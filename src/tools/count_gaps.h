/* ocount's warnings about what its counts leave out. It has no session to keep them in. */
#pragma once

#include "record/counting.h"

/* Says a line for each kind of gap that matters, with its size and its remedy. `end` is what
 * counting_finish() returned. */
void count_gaps_say(const counting *run, const struct command_end *end);
