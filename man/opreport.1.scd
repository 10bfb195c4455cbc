opreport(1) "Opsis"

# NAME

opreport - print where a session's samples fell

# SYNOPSIS

*opreport* [_option_]... [_specification_]...

# DESCRIPTION

Without options, *opreport* lists each application and the images that it ran.
The session holds its own names, so the binaries may have been rebuilt or
deleted since. Debug files that were installed later improve the names. Sessions
and archives of OProfile 0.9.7 to 1.5 are read as they are.

A function without a symbol is _image_+0x_start_, where _start_ is the address
that *objdump*(1) shows. A PLT stub is _name_@plt. Code that neither a symbol
nor the unwind tables describe is [unknown]. Percentages are by weight: time,
events or bytes.

If selected samples lack names, their binary is opened to look for them. So a
report may wait for a file system that has stopped answering, unless its selection
leaves out the samples with a frame in that binary.

If 1% or more of the selected profile is missing, cut or unnamed, a warning gives
the share, the cause and a remedy. _share/doc/opsis/docs/caveats.md_ lists these
caveats. A cut, damage or a missing segment is one, and the report covers the
rest. The limits on each kind of input are in _share/doc/opsis/docs/limits.md_.

# VIEWS

*-l*, *--symbols*
	List symbols.

*--lines*[=own|innermost]
	List source lines. Code from system headers (/usr/include, the compiler's
	own, the standard libraries of Rust and Go) is charged to the line of yours
	that it was inlined into. In a session with stacks, so is all that a line calls
	in such code, in the system's libraries, and in the kernel unless that has
	lines; a column names the call that takes most of the time shown for a line, or says
	that most of it was spent waiting for a CPU. With
	*innermost*, samples stay where they fell. A line that is part of several functions
	goes by the one where it costs the most. Code without lines is listed by function.
	A call that such code makes is charged to its nearest caller in the same file that
	has a name, or if none has, to the function that made it. That holds for all
	waiting, and for CPU time unless the library has lines for it.

*--inclusive*
	List symbols, or with *--lines* call sites, with the share of stacks that pass
	through each, once a stack under recursion. Call sites in the system's code are
	left out, as for *--lines*. Needs a session from *operf -g*.

*--stacks* _n_
	Print the _n_ heaviest stacks, with files and lines. Stacks are the same if
	they end in one function and all its callers are on the same lines. The
	innermost line shown is that function's hottest.

*--by* process|thread|comm|cpu|cgroup
	List those, a process with its command line. *comm* sums all threads of one
	name, such as a server's workers. With *-l* or *--lines*, break each down further.

*--by* time; *--interval* _time_
	Print a row for each interval, with its load and its hottest function. The load is
	the mean number of busy CPUs, or for an event that is not time, its count a second.
	The default interval is a round one that gives up to about 40 rows. With *-l* or
	*--lines*, break each interval down further.

*--longest* _n_
	Print the _n_ longest single waits of a session from *operf --wall*, each with its
	clock time, thread and stack. If no waiting is selected, as in any other session or
	with *state:running*, print the longest unbroken runs of one thread. With *--focus*
	on the function that handles a request, those are the slowest requests.

	A run is known to about a period at each end. It goes on through short pauses, up to
	4% of its length, and ends at a longer one. That includes being preempted, so on a
	loaded machine runs are cut short; there, look for long waits under *--wall*. Two
	requests are one run if no sample falls between them. The stack that is shown
	follows, from the outermost frame, the call with the most samples.

*--wakers*
	List blocked time by where it was spent and by what ended the wait; see *WAITING*.
	Without *--threshold*, only the first 10 rows are shown.

*--diff* _spec_
	Compare with an earlier profile, by time or events and not by share: the total
	first, then each symbol by how much it changed. _spec_ is a profile
	specification, such as session:previous or archive:old, or else the name or
	directory of a session. The other words narrow both profiles. See *COMPARISONS*.

*--fail-above* _percent_
	With *--diff*, exit with status 3 if the total grew by more than that, beyond its
	error, and name the functions responsible. See *COMPARISONS*.

*--ratios*
	List symbols with the ratios between events that have a name: instructions per
	cycle, and miss rates. *--lines* and *--by* always show those, and so does *-l* on
	a terminal. ~ marks a value that has too few samples to be known within a quarter.

*--topdown*
	For a session from *operf --topdown*: the shares of the CPU's slots, with advice,
	and then the same for each symbol, or with *--lines* or *--by* for each of those.
	~ marks a row with few samples, and \* one whose counts are blended with others'.

*--branches*
	For a session from *operf --branches*: the branches that were taken most, with the
	line of each end, and how often each was mispredicted.

*--memory*
	For a session from *operf --memory*: loads by where they were served from, by latency
	and by line; then the cache lines that threads contend for, with the lines of source
	that use each. Without *--threshold*, only the first 20 and 5 are shown.
	_share/doc/opsis/docs/counters.md_ has the methods and limits of these four views.

*-d*, *--details*
	List the sampled addresses under each symbol.

*-c*, *--callgraph*
	List each symbol with its callers above and its callees below. A count is how
	often the two were neighbours in a stack, and not a number of calls.

_common_ *{* _first_ *} {* _second_ *}*
	With *-l*, OProfile's comparison of two profiles, by share.

*--stats*
	Say what was recorded, and list lost samples, cut stacks and images without
	symbols, however few, and then the caveats. Each has its remedy.

*--json*
	Write the view as JSON; see *JSON*.

*-X*, *--xml*
	Write symbols in OProfile's XML schema, version 3.1.

On a terminal, the views from *--lines* to *--memory* fit its
width and use colour, unless NO_COLOR is set. Elsewhere they are plain and
complete. Their text may change between releases; scripts should use *--json*.
*--inclusive* has OProfile's layout off a terminal, or with *-g*, *-w* or *-a*.

Lines come from the very build that was recorded, or from its debug file. If that
is gone, there are none, and a warning says so.

# COMPARISONS

Symbols are matched by name, whatever the directory, the library's version or
the compiler's clones. With *--lines*, lines are matched by function and number. An
image that has none in one of the two builds, usually because the old file is gone, is
compared by function. To keep its lines, run *oparchive*(1) before rebuilding, and
compare with the archive.

A change that chance could have made is marked _within error_, and one that missing
samples could have made is marked _unknown_. Unequal numbers of recordings are compared
per recording, and unequal lengths of time per second, with a warning that says so.

Two single recordings
	The margin is three standard errors. That covers the chance in sampling, and not the
	variation between two runs of a program, which on a busy machine is far larger. Under
	*--wall*, the error is larger for waits that were seldom looked at, and for those of
	many threads at once.

Two series of runs
	A series comes from *operf --repeat*, or from *--append* of one command. Means per run
	are compared, with a margin from the spread between runs. A row's margin is widened
	for the number of rows.

	The speed of a shared machine drifts. If one series was recorded after the other, the
	margin allows for that, and more runs do not narrow it. So on such a machine, let the two
	take turns: run *operf --append* on each in a loop, with a session directory for each.
	The total is then compared pair by pair, which cancels the drift.

Two windows of one session
	Give the earlier window in _spec_, as in *--since 03:10 --until 03:15 --diff
	'since:02:10 until:03:10'*. They are compared per second.

	Clock times in *--since* and *--until* apply only to the later profile. A time such as
	+2s also applies to another session in _spec_, unless that has a window of its own.

*--fail-above* judges the total of each event, or with *--focus*, that of the path. Its
outcome is one of these:

_failed_
	The total grew by more than the limit, beyond its error. The exit status is 3.

_passed_
	It did not grow by that much, or the runs were enough to catch a growth of twice
	the limit nine times in ten. For a limit of 0, that growth is 5%.

_unsure_
	Noise or missing samples could hide such a growth. It says so, and for a series, how
	many runs would do, and whether they must take turns. The exit status is 0, so that
	noise alone fails no build.

A series with a run that failed is refused, and so is a mix of runs that ended by
themselves and runs that were stopped. Without *operf --repeat*, a status other than 0 is
no failure if the first run of the other profile has it too, or if amounts are compared per
second. With *--json* or *-o*, the
outcome is also written to stderr. _share/doc/opsis/docs/caveats.md_ has the method.

# LANGUAGE FRAMES

The image of a function of Python, Java, JavaScript, Ruby, PHP or Perl is its source file,
and its lines are in the session. It has no address, so *--details* lists its lines. Where a runtime
gives no line, the function's first stands in. Functions of one name in one file, such as
lambdas and overloads, are shown as _name_:_first-line_.

A source that is named on the command line, as in *opreport --lines service.py*, selects the
samples whose stacks pass through it.

A sample is a function's own only if it is the innermost frame, and an interpreter
spends much of its time in its own native functions. So use *--lines*, *--inclusive* or
*-l --frames language*.

*--lines* charges a sample to the innermost line of yours, in the language or in native
code that it called. It passes over the runtime, its library, installed packages and their
extension modules, even if they have debug information. It passes over source that they
generated too, such as <template>, and over a string that was evaluated, if a file of yours
called that.
A stack with no line of yours is
charged to the innermost line of a package, or else of the runtime's library. A script that
only starts a package, such as /usr/bin/pip, does not count as yours: it has no extension, is
in a directory named bin, sbin or exe, and has no sampled function. The last column names the native
function that does most of a line's work, or else the library function that the line calls.

Code that a perf map or a jitdump also named appears once. The jitdump's frame is kept if the code
is compiled, and the dump has a line for it and names more inlined functions than are otherwise known
there. Otherwise the frames that were read from the runtime are kept, unless they have no names.
A runtime's stub goes by its symbol or its name in a map, if it has one. The trampolines of
*python -X perf* are left out of stacks that have Python frames.

*--diff* matches files by as little of the end of their paths as tells them apart. Functions of
one name in one file are matched in order if both profiles have equally many, and otherwise by
their first lines.

# DEBUG INFORMATION

Names come from the symbol tables, MiniDebugInfo (.gnu_debugdata), and the function
table of Go 1.18 and later, which also gives a stripped program its lines, though
not its inlined calls. Where a linker folded functions that have the same code, the
name is as in _f_ [or _g_], since the samples may belong to either. The system's
libraries, where two names are usual, are not marked so.

A separate debug file is sought by build ID under /usr/lib/debug/.build-id,
by .gnu_debuglink, and through *--root* and *--image-path*, where an unstripped copy
serves too. It gives names and lines even if the binary is gone. Sections may be
compressed with zlib or zstd. The common file of *dwz*(1) and the .dwo files
of -gsplit-dwarf are followed, and a warning names one that is missing. A .dwp file
needs elfutils 0.191, and is untested.

A file with the right build ID is still passed over if its code, sections, line table
or names show it to be another build. The lines of code that the linker dropped are
ignored. A library inside a zip is shown as _zip_!/_name_, and *--image-path* finds
either the zip or an unpacked copy of the library.

The kernel's lines need *operf --vmlinux*. A module's need its file with debug
information, as with *--image-path /usr/lib/debug/lib/modules*.

If DEBUGINFOD_URLS is set, debug files and sources that are needed and missing are
fetched from those servers, for programs and libraries that are in 1% of the stacks.
A server that sends nothing for 10 seconds, or DEBUGINFOD_TIMEOUT, is given up with
a warning. Recording never asks one.

# WAITING

For a session from *operf --wall*, the lists of threads, symbols, lines and stacks
split their time into running, runnable and blocked, in seconds. Each thread counts,
so two that wait through one second make two seconds. Without options, threads are
listed. A blocked thread's innermost function is the one that put it to sleep, so
use *--lines* or *--inclusive* to see what waited, and *state:* to keep one state.
A preempted thread's is the one that was interrupted.
The other views count samples, which threads earn alike in every state.
Time that nothing observed is in the function *[unseen]*.

*--by comm*, *--by time*, *--longest* and *--wakers* fold the threads that never ran into
one row, *[never ran]*. Apart from waiting for a CPU, such a thread spent nearly all the
selected time in one wait. That wait lasted until the recording or its process ended, took
most of the recording, and was not for a mutex or a like lock. To see these threads, select
only them, as with *tid:*.

*--wakers* needs a session that the driver recorded, which takes root. Each row has the
stack that waited, and the thread that woke it, with its stack at that moment. For a lock,
that is the thread that released it. Other rows are:

*[timer]*, *[I/O completion]*, *[network I/O]*, *[interrupt]*
	The kernel ended the wait. Data that is sent over loopback is charged to its sender.

*[not woken]*
	The wait had not ended when the recording did.

*[not seen]*
	The wake-up was not recorded, usually because the wait was over before the driver
	found the thread blocked. Most waits of a few microseconds are here.

A waker that was not being recorded has its name and process ID, but no user stack.

# HEAPS

A session from *operf --heap* has three events in bytes:

*heap-live*
	Blocks that had not been freed at the end, or at *--until*. Those of processes that
	exited count only once the command has ended.

*heap-peak*
	Blocks that were live when the running processes together had the most.

*heap-allocated*
	All blocks.

Without *event:*, a report leads with the three totals and the top of each. With *--since*,
they have only the blocks that were allocated from then on. Lists give bytes, blocks and a
margin of three standard errors, and OProfile's layouts have bytes in place of samples. The verdicts
of *--diff* are _more_ and _less_. _share/doc/opsis/docs/heap.md_ has examples and limits.

# OPTIONS

*-t*, *--threshold* _percent_
	Hide smaller rows.

*-s*, *--sort* _list_; *-r*, *--reverse-sort*
	Order symbols by sample (the default), image, app-name, symbol, debug or vma.

*-m*, *--merge* _list_
	Sum over cpu, tid, tgid, unitmask, lib (applications) or all.

*-i*, *--include-symbols* _list_; *-e*, *--exclude-symbols* _list_
	Keep, or leave out, these symbols, by mangled or shown name. Write \\, for a
	comma in a name.

*-w*, *--show-address*; *-g*, *--debug-info*; *-a*, *--accumulated*
	Add each symbol's address, its file and line, or running totals.

*-f*, *--long-filenames*; *-n*, *--no-header*
	Show full paths; leave out the headings.

*-%*, *--global-percent*
	Give the shares of indented rows of the whole profile.

*-o*, *--output-file* _file_
	Write there; - is stdout. Root follows no link that another user may have planted,
	here or in what any other command writes.

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

# CHOOSING SAMPLES

*--session-dir* _dir_
	Read _dir_/samples. _dir_ may also be any other path that *session:* takes. The
	default is ./oprofile_data if that has a samples folder, else the directory that
	*opcontrol*(1) saved in $HOME/.oprofile/daemonrc. If none was saved, it is
	./oprofile_data if that exists at all, else /var/lib/oprofile.

*--since* _time_; *--until* _time_
	Only samples in that window; see TIMES. Of a wait, the part that is in the
	window counts.

*--focus* _regex_; *--ignore* _regex_
	Keep only the samples that have a matching function anywhere in their stack, or
	leave those out. Inlined functions count. The expression is in Perl's syntax, and
	matches any part of the name that is shown; use ^ and $ for the whole. A name that is
	pasted from a report also matches itself. Either may be repeated, for alternatives.

	Shares are then of the selection, and the report says what part of the whole that is.
	Without *operf -g*, a stack is only its innermost function. It is an error if nothing
	is left, except on one side of a comparison, or if the expression takes too long.

*-p*, *--image-path* _list_
	Also seek binaries, modules and debug files below these directories, by name.

*-R*, *--root* _dir_
	Put _dir_ before the path of every binary. With either option, a binary of which
	the session knows only the path is taken from there, with the caveat _unchecked_.

*--frames* all|native|language
	The kinds of frame that stacks have, where a runtime's frames were recorded.
	With *all*, the default, a language's functions stand inside the native frame
	that runs them, or in its place if that is generated code. With *native*, they
	are left out. With *language*, only they are left, together with code that a
	jitdump or a perf map named; a sample that has neither is counted as
	*[native]*, or as *[kernel]* if it is all in the kernel.

*--exact-symbols*
	Name the code in one of OProfile's sessions as Opsis would, with .dynsym, PLT
	stubs and the sizes of symbols. The numbers then differ from OProfile's.

*-x*, *--exclude-dependent*
	Leave out libraries and the kernel. Your own sources in a language stay.

*-D*, *--demangle* none|normal|smart
	How to show C++, Rust, D, Java and OCaml names. *smart* drops std:: and default
	template arguments.

*-V*, *--verbose* _list_
	Accepted for old scripts.

The other words are a profile specification. Different tags must all match, and
the values of one tag are alternatives. Patterns are the shell's, over the whole
path, and \* matches a slash.

*archive:*_dir_
	Read sessions, binaries and sources from what *oparchive*(1) made.

*session:*_list_, *session-exclude:*_list_
	Sessions to sum: current (the default), previous, a saved name, or a path. A
	path leads to a session, or stands for the current one of a samples folder, a
	session directory, a directory that holds oprofile_data, or an archive. An
	archive brings its binaries, so is not summed with sessions from elsewhere. A
	saved name comes before a path that starts with none of . / and ~/. Builds that
	had one path are summed by the names of their functions, except in listings by
	address or of source.

*since:*_time_, *until:*_time_
	The same as *--since* and *--until*, for use in *--diff*.

*image:*_patterns_, *lib-image:*_patterns_, *image-exclude:*_patterns_
	By application; by sampled image; leave out by either. A word without a tag
	matches either.

*comm:*_patterns_, *cgroup:*_patterns_
	By thread name, or by cgroup with those below it.

*state:*_list_
	For *operf --wall*: running, runnable (waiting for a CPU) or blocked.

*event:*, *count:*, *unit-mask:*, *cpu:*, *tgid:*, *tid:*
	By exact values. *pid:* is the same as *tgid:*.

# TIMES

In every command, a length of time is one or more numbers with units, such as 90s,
1.5h, 1h30m or '2 days'. The units are ns, us, ms, s, m or min, h, d, w, month and y,
and from seconds up their English names. A month is 30.44 days, and a year 365.25.
A bare number is seconds, except in *--since* and *--until*, which take these:

\+2s, +1m30s
	So long after the start of the recording, or of each recording if there are several.

10m, -10min, '10 minutes ago', *now*
	So long ago.

03:10, 03:10:30, 3pm, '03:10 UTC'
	The most recent such time. An *--until* that would then precede *--since* is
	today's.

*today*, *yesterday*, *tomorrow*, 'yesterday 03:10'
	That day, at 00:00 unless a time is given.

2030-01-31, '2030-01-31 03:10:00 +0100', 'Jan 31 03:10:00'
	ISO 8601, and the dates that *date*, *journalctl* and *git log* print in English.
	A date without a year is the last such day, up to tomorrow.

@1896055800
	Seconds since 1970.

A time is local unless it has a zone: an offset, a name such as Europe/Paris, UTC or
Z, or an abbreviation. One with several meanings, such as CST or IST, is taken only
if it is the local zone's.

# JSON

One object, with *version*, *samples*, *lost*, *truncated*, *unseen*, *warnings*,
*caveats*, *events* and *rows*, largest first unless *--sort* or *-r* is given. There is a row for each
event, summed over applications, threads and CPUs. Later releases may add fields.
*unseen* counts the samples in *[unseen]*, which are neither whole nor truncated.

Each of *caveats*, which is empty if the profile is sound
	*kind*, *event*, *percent*, *cause*, *remedy*

Each of *events*
	*name*, *unit* (_events_, _nanoseconds_ or _bytes_), *period*, *kernel*, *user*, *percent_counted*, *samples*, *weight*

With *--focus* or *--ignore*
	*selection*, with the lists *focus* and *ignore*, and *percent_of*, which is
	_selection_. Each of *events* has *whole_samples*, *whole_weight* and
	*percent_of_whole*. A row has *percent_of_whole*, and with *--inclusive* also
	*inclusive_percent_of_whole*.

Every row
	*event*, *image* (a full path), *samples*, *weight* (in the event's unit),
	*percent*

With *-l*
	*symbol*, *address*; with *-g* also *file* and *line*. A language's function always
	has those two, and its *address* is null.

With *--lines*
	*file* and *line* ("" and 0 if unknown), *symbol*, and *function*, which holds
	the line and may have been inlined into the symbol; *callee* if most of its
	samples, or with *--inclusive* of its inclusive ones, are in one library call

With *--inclusive*
	*inclusive_samples*, *inclusive_weight*, *inclusive_percent*

With *--stacks*
	*truncated*, and *stack*: innermost first, each with *image*, *symbol*,
	*file*, *line* and *inlined*

With *--by*
	*process* ("_pid_ _command_"), *pid*, *command*; or *thread* ("_tid_ _name_"),
	*pid*, *tid*, *comm*; or *comm*, *threads* (how many) and under *--wall*
	*never_ran*; or *cpu*; or *cgroup*. Without *-l* or *--lines*,
	*image* is the busiest application.

With *--by time*
	*time_ns* (since 1970), *offset_ns* (since the recording began) and *duration_ns*, in
	order of time. Without *-l* or *--lines*, also *load*, and the hottest *symbol* with its
	*image* and *symbol_percent*; under *--wall*, *running_ns*, *runnable_ns*, *blocked_ns*,
	*never_ran_ns* and *blocked_symbol*. The object has *interval_ns*.

With *--diff*, or braces
	*base_samples*, *base_weight*, *base_percent*, *margin*, *verdict*, and
	*within_error*, which is also true if the verdict is _unknown_. For unequal
	profiles, *per* (_recording_ or _second_), *rate* and *base_rate*. Each of
	*events* has the same for its total, without the percentage, and for series also
	*runs*, *base_runs* and *paired*.

With *--fail-above*
	*gates*, with one for each event: *event*, *outcome*, *limit_percent*,
	*change_percent*, *margin_percent*, *too_noisy*, *runs_needed*, *needs_turns*, and
	*responsible*, a list of rows that each have their *growth*.

With *operf --wall*
	*state*. There is a row for each, and its *percent* is of the time in all states.

With *operf --heap*
	*allocations*, and *sampling_margin* in bytes, in each row and event of the heap, and
	likewise after *inclusive\_* and *base\_*. The event heap-peak has its *time_ns*, if there is one
	recording.

With *-d* or *-c*
	*details*, or *callers* and *callees*: lists of rows

With two events whose ratio has a name
	*ratios*, in each row and for the whole: a list, each with *name*, *value* (a
	fraction) and *margin* (twice its standard error)

The next two views have rows of their own, with *stack* and *truncated* as for *--stacks*.
Under *--wall*, the object has *never_ran*, with *samples*, *weight* and *threads*.

With *--longest*
	*event*, *duration_ns*, *time_ns*, *offset_ns*, *pid*, *tid*, *comm*, *state*, *samples*,
	and *stack_samples*, which is how many of those have the stack that is shown

With *--wakers*
	*samples*, *weight*, *percent* (of the object's *blocked_weight*), *waits* (that were
	sampled), *longest_ns*, *comm* and *waker*, which is _thread_, _timer_, _disk_, _network_,
	_interrupt_, _not-seen_, _none_ or _never-ran_; *waker_comm*; and where a wake-up was
	recorded, *waker_stack* and *waker_truncated*. For a thread, also *waker_pid*, *waker_tid*
	and *waker_recorded*.

So have the next three views, whose rows are not for one event. A _place_ is
as in *stack*. Where a hybrid CPU has a result for each type of core, that has *pmu*.

With *--topdown*
	*topdown*, a list of analyses of the whole. An analysis has *slots*, *bottleneck* (a
	part's key), *advice*, perhaps a *warning*, and the percentage of each part that is known: *retiring*
	(*heavy_operations*, *light_operations*), *bad_speculation* (*branch_mispredictions*,
	*machine_clears*), *front_end* (*fetch_latency*, *fetch_bandwidth*), *back_end* (*memory*,
	*core*) and *other_thread*. A row is an analysis with the names of *-l*, *--lines* or
	*--by*, *samples*, *percent* (of all slots) and, if counts were read, *percent_blended*.

With *--branches*
	*from* and *to*, each a place with its *address*; *samples* (how often it was taken),
	*percent*, *predicted* and *mispredicted*, which are both 0 if the CPU does not say.
	*branches* has the totals.

With *--memory*
	A _sum_ has *samples* (of loads), *modified* (those that found their line written by
	another core), *percent* (of all latency), *percent_of_loads* and *mean_latency*. A row is
	a place with a sum and *sources*, the percentage of its loads from each. *memory* has
	*loads*, *stores*, *shows_contention* (false if the CPU did not tell) and three lists of sums: *sources*, each with *source*; *latencies*, with
	*min_latency* and *max_latency*; and *contended*, with *address* and *pid* (null in the
	kernel), *threads*, *sharing* (_true_, _false_ or _unknown_), *stores* and *users*. A user is
	a place with a sum, *offset*, *tids* and *stores*.

*--stats* adds an object *stats*, with *wall_ns*, *cpu_ns*, *bytes*, *unwinder*,
*notes*, and the lists *losses*, *truncations* and *unnamed*.

# EXIT STATUS

0, also with warnings; 1 on any error; 3 if *--fail-above* found a regression. A session without samples is an error
that says why it is empty, except with *--json* or *--stats*.

# SEE ALSO

*operf*(1), *opannotate*(1), *opexport*(1), *oparchive*(1), *opimport*(1)
