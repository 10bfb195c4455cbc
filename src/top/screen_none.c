/* For a build without ncurses. */
#include "top/screen.h"

bool screen_is_possible(void)
{
    return false;
}

void screen_run(G_GNUC_UNUSED browser *state, G_GNUC_UNUSED int signal_fd)
{
}
