optop(1) "Opsis"

# NAME

optop - show where the time is going, live

# SYNOPSIS

*optop* [_option_]... [_command_ [_argument_]... | *--pid* _pids_ | *--name* _pattern_ | *--cgroup* _path_]

# DESCRIPTION

*optop* records with whole stacks, as *operf -g* does, and shows the hottest
symbols, images and processes of the last five seconds. Without a target it
watches the whole system. Idle CPUs are left out.

_Self_ is the share of samples in a function itself, and _Total_ the share with
it anywhere in their stack. In source and assembly, shares are of the function's
own samples, and the view stands still.

When the target ends, the screen stays, and shows all of its profile. A _command_
has no terminal and no input, and its output is shown on exit. If it is still
running then, it gets SIGTERM, and SIGKILL three seconds later.

The recording is kept in a private directory below *$TMPDIR*, up to an hour and
256 MiB of it, and is deleted on exit. As *operf*(1) does, *optop* raises its
priority if it may, and reads binaries in a child process, *opsis-loader*.

# KEYS

*1*, *2*, *3*, *Tab*
	Symbols, images, processes.

*Up*, *Down*, *k*, *j*, *PgUp*, *PgDn*, *Home*, *End*
	Move.

*Enter*, *Right*; *Left*, *Esc*
	Open a symbol's callers and callees, or the symbols of an image or a process;
	go back.

*c*, *s*, *a*
	The selected symbol's callers and callees, source, or assembly.

*/*, *n*
	Search, which narrows a list or finds a line of code; go to the next match or,
	without a search, the next line with samples.

*t*
	Sort symbols by total, or by self.

*w*
	Show all the time since the start, or only the window.

*Space*, *p*; *r*
	Pause the view, while recording goes on; refresh it now.

*S*
	Save the recording as the current session of a directory. The one that was
	there becomes the previous one.

*?*, *q*
	Help; quit.

# OPTIONS

*-s*, *--system-wide*; *-p*, *--pid* _pids_; *--name* _pattern_; *--children*; *--cgroup* _path_
	The target, as in *operf*(1). As there, command lines and titles are shown and
	saved for a command and for chosen processes, but not for a cgroup or the system.

*-e*, *--events* _event_; *-F*, *--frequency* _hz_; *-k*, *--vmlinux* _file_
	As in *operf*(1), but for one event only. The default is the timer,
	*cpu-clock*. With an event that is not time, such as *cycles*, the summary has
	no share of a CPU.

*--no-runtimes*
	As in *operf*(1).

*--frames* all|native|language; *--focus* _regex_; *--ignore* _regex_
	As in *opreport*(1).

*-d*, *--delay* _time_
	Between refreshes; by default 1s. The screen waits longer if refreshing would
	take over a fifth of a CPU.

*-w*, *--window* _time_
	How far back a refresh looks.

*-b*, *--batch*
	Print the three lists as plain text after each delay, for the time since the
	last. A _command_ keeps its input and output. This is also what happens
	without a terminal.

*-n*, *--iterations* _n_
	Print _n_ times, or until the target ends. It implies *--batch*.

*--rows* _n_
	Print so many rows of each list; by default 15.

*--session-dir* _dir_
	Save the recording there on exit.

*-h*, *--help*, *-u*, *--usage*; *-v*, *--version*
	Print the options, or the version.

# EXIT STATUS

That of a _command_ which has ended, or 126 or 127 if it cannot be run. Otherwise
0, or 1 after an error.

# SEE ALSO

*operf*(1), *opreport*(1), *opannotate*(1), *oprofiled*(1)
