opcontrol(1) "Opsis"

# NAME

opcontrol - set up, start and stop always-on profiling

# SYNOPSIS

*opcontrol* [_action_] [_setting_]...

# DESCRIPTION

*opcontrol* controls *oprofiled*(1). Samples accumulate across starts, until they
pass the limits of size and age, or *--reset* or *--save*.

	opcontrol --callgraph=1 --start++
opreport -l --since 5m++
opcontrol --shutdown

It needs root, or the right to sample every CPU. Errors exit with 1.

# ACTIONS

One at a time, though *--status* may be added to any.

*-s*, *--start*
	Start sampling, and the daemon if need be.

*--start-daemon*
	Start the daemon, paused.

*-d*, *--dump*
	Return once all earlier samples can be read. Without it they can within a
	second. It fails while the disk is full, or if they are not written in 50
	seconds.

*-t*, *--stop*
	Stop sampling. The daemon stays.

*--shutdown*, *--deinit*
	Stop sampling, and end the daemon; by force after 15 seconds.

*--reset*
	Delete the current session's samples.

*--save* _name_
	Rename the current session, for *opreport session:*_name_. A saved session is
	outside the limits. This and *--reset* interrupt sampling for as long as it
	takes to start again.

*--status*
	Show the daemon's state, the saved settings, and the counts of samples
	recorded, lost and pushed.

*-l*, *--list-events*
	List the events, as *ophelp*(1) does.

*-h*, *-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version. In OProfile, *-h* meant *--shutdown*.

# SETTINGS

They go alone, or with *--start* or *--start-daemon*, and *--setup* may precede
them. Each is saved under the key in brackets. A running daemon keeps its settings
until it is shut down. Commands that change settings at the same time take turns.
A _time_ is a length, as under TIMES in *opreport*(1).

*-e*, *--event* _spec_ (CHOSEN_EVENTS_0..., NR_CHOSEN)
	An event as in *operf*(1), or *default*, which is the timer, *cpu-clock*.
	Repeat it for more.

*-F*, *--frequency* _hz_ (FREQUENCY)
	The rate for events without a count, as in *operf*(1). The default is 99.

*-c*, *--callgraph* _depth_ (CALLGRAPH)
	Record stacks, unless _depth_ is 0, the default. They are whole at any other.

*--runtimes* 0|1, *--no-runtimes* (RUNTIMES)
	Whether to read the frames of languages such as Python, as *operf*(1) does.
	The default is 1. Those of Python, Ruby, PHP and Perl are read only with stacks.

*-p*, *--separate* _list_ (SEPARATE_LIB, ...\_KERNEL, ...\_THREAD, ...\_CPU)
	Of *none*, *lib*, *library*, *kernel*, *thread*, *cpu* and *all*. With *thread*
	and *cpu*, each has a column in reports. Libraries and the kernel are always
	kept by application; *opreport --merge=lib* sums them.

*-i*, *--image* _list_ (IMAGE_FILTER)
	Record only samples of these applications or in these binaries, or *all*.
	Patterns are allowed.

*-k*, *--vmlinux* _file_; *--no-vmlinux* (VMLINUX)
	The running kernel, for its lines and assembly. Without it, which is the
	default, kernel functions are named from /proc/kallsyms.

*--session-dir* _dir_ (SESSION_DIR)
	The default is /var/lib/oprofile. It goes with any action, and is saved only
	along with another setting. Reports read the saved directory if there is no
	session in ./oprofile_data.

*--max-size* _size_ (MAX_SIZE), *--max-age* _time_ (MAX_AGE)
	The oldest segments of the current session are deleted to stay within both.
	The defaults are 1G and 7d. K, M, G and T are powers of 1024. Each deletion is
	logged.

	A bare number is bytes or seconds, and a note says so. Such a limit deletes
	nothing that was recorded before a daemon first ran with it, so the session can
	be larger or older than it says. Give a unit to have it apply to all.

*--rotate* _time_ (ROTATE)
	Start a new segment so often; by default 5m. It is sooner if a segment
	reaches 4M, or an eighth of either limit, or if its tables take 12M of the
	daemon's memory.

*--push* _url_ (PUSH_URL)
	Send profiles to the Grafana Pyroscope at _url_. The default is *none*.
	What cannot be sent is retried for up to an hour, and what is given up is logged.

*--push-interval* _time_ (PUSH_INTERVAL)
	From 1s to 10m. The default is 60s.

*--push-credentials* _file_ (PUSH_CREDENTIALS)
	Holds one line, _user_:_password_ or *Bearer* _token_. It is read for every
	request.

*--push-tenant* _id_ (PUSH_TENANT)
	Sent as X-Scope-OrgID.

*--push-ca* _file_ (PUSH_CA)
	Trust these certificates, in place of the system's.

Give *--push-credentials*, *--push-tenant* or *--push-ca* the value *none* to clear it.

# FOR OLD SCRIPTS

Only OProfile's kernel module had a use for *--init*, *--buffer-size*,
*--buffer-watershed*, *--cpu-buffer-size*, *--note-table-size*, *-r*,
*--kernel-range*, *--xen*, *--active-domains* and *--s390hwsampbufsize*. They are
accepted with a note. *-V*, *--verbose*[=_list_] has no effect.

# FILES

_$HOME/.oprofile/daemonrc_
	Lines of KEY=value. Comments and quotes are understood, but nothing is run or
	expanded.

_$HOME/.oprofile/daemonrc_new_
	Changes made while the daemon runs. It replaces the first once the daemon is
	gone.

# SEE ALSO

*oprofiled*(1), *opreport*(1), *optop*(1)
