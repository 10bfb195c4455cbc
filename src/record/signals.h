/* Takes over this process's signals for a recording, and remembers how they were, so that a command
 * can be given them back. Call it before any thread is started. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

struct signals {
    int fd; /* readable when a signal is waiting */
    sigset_t original_mask;
    struct sigaction original_child_action;
    bool ignored_interrupts; /* as in a background job of a shell script */
};

/* Holds back SIGCHLD and the signals that ask a program to stop; with `has_command`, the others
 * that one program sends another too. Writes to a closed pipe or past a size limit now just fail.
 */
bool signals_capture(struct signals *signals, bool has_command, GError **error);

/* Undoes that, in a child. Async-signal-safe. */
void signals_restore(const struct signals *signals);

/* Returns the next waiting signal, or 0. */
int signals_next(const struct signals *signals);
