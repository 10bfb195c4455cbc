/* optop's screen. */
#pragma once

#include "top/browser.h"

/* Whether this build has a screen, and stdin and stdout are a terminal that it can drive. */
bool screen_is_possible(void);

/* Takes the terminal until the user quits or `signal_fd` is readable. It is restored even if the
 * process crashes. */
void screen_run(browser *state, int signal_fd);
