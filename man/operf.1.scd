operf(1) "Opsis"

# NAME

operf - sample running code into a session

# SYNOPSIS

*operf* [_option_]... _command_ [_argument_]...++
*operf* [_option_]... *--pid* _pids_ | *--name* _pattern_ [*--* _command_ [_argument_]...]++
*operf* [_option_]... *--system-wide* | *--cgroup* _path_ [_command_ [_argument_]...]

# DESCRIPTION

*operf* samples a command and its children, running processes, a cgroup or the
whole system, and writes a session for *opreport*(1). It covers applications,
libraries, the vDSO, the kernel, modules and interrupt handlers.

Without a cycle counter it samples the timer, and without privileges it samples
user code only. It says so in one line, with how to get more. It ends with the
number of samples; wall, CPU and unsampled time; any caveats, which
_share/doc/opsis/docs/caveats.md_ explains; and the command to run next.

For root, a command or *--pid* is sampled as the whole system is: time, cycles and
instructions are sampled on whole CPUs, and only the target's samples are kept. So
threads that are shorter than a period, the start and the exit of each process, and
setuid programs all get their share. Other programs are interrupted at the same
rate meanwhile, except on isolated CPUs.

For other users, for other events and on isolated CPUs, each new thread starts its
own period, so one that runs for less than that gets no sample. Those events also
end early in an exit, and at the exec of a setuid program. *--cgroup* and
*--system-wide* have no such bias.

A command keeps its streams, limits, signal mask and process group, and its
environment but for the LD_PRELOAD of *--heap*.
Ctrl-C, and signals sent to *operf*, reach it once, and recording goes on until
it has ended. If it inherited SIGINT as ignored, as a script's background job
does, a SIGINT to *operf* is passed on as SIGTERM. Without a command, SIGINT,
SIGTERM or SIGHUP ends the recording.

*operf* returns when the command does, even if that leaves a daemon running. With
a command and another target, the target is recorded for as long as the command
runs, and the command only if it is part of the target.

# OPTIONS

Options end at the first word that is not one.

*-g*, *--callgraph*
	Record whole stacks. Frame pointers are not needed.

*--unwind* auto|driver|copy|fp
	How to take stacks; implies *-g*. The default, *auto*, is the first of these
	that works, and *opreport --stats* says which that was and why.

	With *driver*, a BPF program walks up to 3,584 frames of any size inside the
	kernel. It hands to *copy* each sample that it cannot finish: the first few of
	a process, and those in generated or 32-bit code. Where it only lacks the rules
	so far, it extends that copy to a depth of up to 1 MiB. It needs root, and Linux
	6.1 with BTF on x86-64 or arm64. It takes no precise samples, branches or counts
	that are read, nor groups on whole CPUs. The kernel keeps from it the samples that fall
	in a *bpf*(2) call on a map, or in another tracing BPF program. With the timer,
	those are kept with a copy of 8 KiB. With a hardware event or *--cgroup* they
	are dropped, so use *copy* to profile such code.

	With *copy*, the kernel copies up to 62 KiB of the stack, and *operf* unwinds
	that from call frame information. Callers on another stack, as in OCaml 5, are
	found only on x86-64, and only if they keep frame pointers.

	With *fp*, the kernel follows frame pointers, through frames of any size. The
	stack is cut at the first caller that keeps none.

*--wall*
	Sample threads whether they are running, waiting for a CPU or blocked, all at
	one rate; implies *-g*. See *WAITING*.

*--heap*
	Sample the allocations of a command and its children too, with whole stacks. See
	*HEAPS*.

*--no-runtimes*
	Record native frames only, and do not read a runtime's structures from its
	process. See *LANGUAGES*.

*-e*, *--events* _list_
	Sample these events; see *EVENTS*. May be repeated, for 24 events at most.

*--topdown*; *--branches*; *--memory*
	Record for the view of that name in *opreport*(1): why the CPU stalls; its last
	branches, with each sample of the first event; or loads and stores, with their
	source and latency. Each needs a recording of its own, and a CPU that has the
	means. _share/doc/opsis/docs/counters.md_ says which do.

*-F*, *--frequency* _hz_
	Samples a second, for events without a count. The default is 997. A round rate keeps step with
	the kernel's tick, so the work that follows a tick can be sampled far too often or not at all.
	It may be written like 99Hz, 4k or 1.5kHz; *max* is the most that the kernel allows.

*-p*, *--pid* _pids_
	Record all threads of these processes, and the threads and children that they
	start. Commas or white space separate them, so _$(pgrep nginx)_ works, with or
	without quotes. May be repeated. See *PROCESSES*.

*--name* _pattern_
	Also record every process whose name matches this shell pattern. May be
	repeated, and each pattern must match something.

*--children*
	With *--pid* or *--name*, also record their descendants that already exist, such
	as a server's workers.

*-s*, *--system-wide*
	Record every CPU. Idle time appears under the name _swapper_.

*--cgroup* _path_
	Record a cgroup and those below it. The path is a directory, or is as in
	/proc/_pid_/cgroup. Only one may be given.

*--delay* _time_
	Take no samples for so long, to leave out a program's start. The command starts at once.

*--duration* _time_
	Stop after recording for so long: 500ms, 90s, 10m, 2h or 1d. A command that is still
	running gets SIGTERM, and so do its descendants, orphans and daemons included.
	Any that is left three seconds after the command has ended gets SIGKILL.

*--repeat* _n_
	Record _n_ runs into one session, so that *opreport --diff* can tell a change from
	noise. It needs a command or *--duration*. Each run gets the same input if that is a
	file. A run that fails, or a signal, ends the series, and the runs so far are kept.
	On a shared machine, smaller changes can be seen if the two programs take turns, with
	*--append*; see *COMPARISONS* in *opreport*(1).

*-d*, *--session-dir* _dir_
	Write to _dir_/samples/current, creating it if need be. The default is
	./oprofile_data. The session that was there becomes _previous_.

*-a*, *--append*
	Add to the current session.

*-t*, *--separate-thread*; *-c*, *--separate-cpu*
	Give each thread, or each CPU, a column in reports. Every sample has its
	thread and CPU either way.

*-k*, *--vmlinux* _file_
	The running kernel, uncompressed, which gives the kernel's image its name and
	addresses. Function names do not need it.

*-V*, *--verbose* all
	Say which events are opened.

*-l*, *--lazy-conversion*
	Accepted for old scripts. There is nothing to convert.

*-h*, *--help*; *-u*, *--usage*; *-v*, *--version*
	Print the options, or the version.

# PROCESSES

The processes are chosen once, at the start, and *opreport --stats* lists them.
The recording ends when all of them have ended; what they start later is
recorded, but not waited for.

A name is the kernel's, as *ps -e* shows it, and the pattern must match all of it.
The kernel keeps only 15 bytes of a name, so a longer one is completed from the
process's arguments. *operf* never matches itself, nor takes itself as a descendant.

It is an error if a process that was given by its pid is gone or may not be
profiled. Any other that may not be profiled is left out, and a notice counts those.

Command lines can hold secrets. They are recorded for a command, for the chosen
processes, and for the children of both, as far as the user can read them in /proc.
They are not recorded with *--system-wide* or *--cgroup*. A title that a process
writes over its command line, such as _postgres: checkpointer_, is read again up to
once a second, and *opreport --by process* shows the last.

# EVENTS

An event is _name_[:_count_[:_unitmask_[:_kernel_[:_user_]]]]. The count is events
per sample, and nanoseconds for a clock. The unit mask is a name or a number. The
last two fields are 1, the default, to sample that mode and 0 not to; :u or :k at
the end does the same. An empty field keeps its default. The default event is
cycles if they really sample, else cpu-clock. *ophelp*(1) lists the names.

:p, :pp or :ppp at the end asks for precise samples, which have the address of the
event itself and not of its interrupt. Their stacks are more often cut.

Events in braces, as in '{cycles,instructions}', are a group, and have counters at the
same times. The modifiers may follow the braces, and so may :S, with which only the
first event is sampled, and the others are read with each of its samples.

Software
	cpu-clock, task-clock, page-faults (faults), minor-faults, major-faults,
	alignment-faults, emulation-faults, context-switches (cs), cpu-migrations
	(migrations)

Hardware
	cycles (cpu-cycles), ref-cycles, bus-cycles, instructions, branches
	(branch-instructions), branch-misses, cache-references, cache-misses,
	stalled-cycles-frontend, stalled-cycles-backend

Caches
	L1-dcache, L1-icache, LLC, dTLB, iTLB, branch or node, followed by -loads,
	\-load-misses, -stores, -store-misses, -prefetches or -prefetch-misses

OProfile's names
	CPU_CLK_UNHALTED, cpu_clk_unhalted, CPU_CYCLES and CYCLES are cycles.
	INST_RETIRED, inst_retired, RETIRED_INSTRUCTIONS and INSTRUCTIONS are
	instructions.

This CPU's own
	The names in sysfs and in libpfm4's tables, in either case; r_hex_ for a raw
	code; _pmu_/_term_=_value_,.../ for the fields in the PMU's sysfs format,
	or ibs_op// for none.

Tracepoints
	_system_:_name_, as in syscalls:sys_enter_read:10. The default count is 1.

Without a cycle counter, cycles become cpu-clock at the equivalent rate. Any
other event that the machine lacks is an error. A hybrid CPU gets one event for
each type of core. Events that share counters are scaled up, and reports say so.

# WAITING

With *--wall*, the event is wall-clock, and *opreport* splits each thread's time
by state. A thread that was blocked before the recording, or still is at its end,
is counted. A thread's states add up to its life. Time that nothing observed, such
as running time that the timer missed, is shown as *[unseen]*. With *--cgroup*, a
thread is charged only while it is in the cgroup.

The driver looks at waiting threads from outside, so its cost follows the rate of
sampling. With very many threads it looks less often at those that are idle. A
wait that is shorter than a period is found only by chance, and stands for those
like it. If none is found, their time is in its state, marked as truncated.
Kernel threads are sampled only while they run.

For each wait that it finds, the driver also takes the stack of whatever ends it, for
*opreport --wakers*. Other wake-ups cost one lookup each.

Without the driver, a stack is taken at every context switch. The wait for a CPU
after a wake-up counts as blocked if the thread exits within about 10 ms of it.
A user who may not sample the kernel gets each thread's waiting time, with the
stacks of waits that last for over about 10 ms. The rest are marked as truncated.

# HEAPS

*--heap* adds the events heap-live, heap-peak and heap-allocated, in bytes. It preloads
a library into the command, which samples the C and C++ allocation functions and anonymous
mappings. So it cannot attach to a process that is already running, but *opreport* can be
run while the command is. Without *-g*, only the allocations have stacks.

It needs no privilege. Where perf events are not allowed and *-e* is not given, the heap
is recorded alone. It cannot be combined with *--wall*, *--topdown*, *--branches* or
*--memory*. _share/doc/opsis/docs/heap.md_ says what is seen, and how far to trust it.

# LANGUAGES

The functions of CPython, HotSpot, Node, Ruby, PHP and Perl are read from the process's
memory, with no flag and no restart, and stand among the native frames that run them.
Compiled Java and JavaScript are named even without *-g*; the rest need it. The process is
never stopped or traced, but an ordinary user needs the rights of a debugger: the
process must be dumpable, and Yama may require that *operf* started it. Frames that
cannot be read get a caveat. _share/doc/opsis/docs/languages.md_ has the versions.

# FILES THAT DO NOT ANSWER

Binaries are read by a child process, which *ps*(1) shows as *opsis-loader*, with
the command line and the memory of *operf*. Killing it kills *operf*.

If a binary's file system stops answering for 1.5 s, recording goes on without
that binary's names, and stacks that need it are truncated as _stalled_. *operf*
still ends within a few seconds, but the child may stay until there is an answer.

If the session directory stops answering, up to 256 MiB of samples wait in memory,
and later ones are counted as lost. *operf* cannot exit until it answers.

# PRIVILEGES

Root may do everything. For other users the sysctl kernel.perf_event_paranoid
decides: 2 allows user code in their own processes, 1 adds the kernel, and 0
adds *--system-wide* and *--cgroup*. Debian's kernels start at 3, which allows
nothing but *--heap*.

With CAP_SYS_NICE, as root has, *operf* runs at nice -20, so that it keeps up on a
busy machine. Without it, samples may be lost there, and are counted. A command
keeps the priority that *operf* was started with.

On the way to the session, root follows no link that another user may have
planted. The error names it; delete it, or give the real path.

# EXIT STATUS

With a command: the command's status; 128+_n_ if signal _n_ ended it; 126 if it
cannot be run; 127 if it is not found; 125 if *operf* itself failed; 0 if
*--duration* ended it. With *--repeat*, that is the status of the last run that was made.

Without: 0; 1 for a bad request or a refusal; 2 if there is no such process or
the session could not be written. An unknown option gives 125.

# EXAMPLES

```
operf -g g++ -O2 -c big.cpp && opreport -l
operf -g --pid 1234 --duration 30s
operf -g --name postgres --duration 30s && opreport --by process
operf -g --system-wide make -j8
operf --wall ./slow-job && opreport --lines
operf --heap ./server && opreport --lines event:heap-live
operf -g --repeat 10 ./job && opreport --diff previous --fail-above 5
operf --memory ./server --once && opreport --memory
operf -e page-faults:1,cpu-clock:250000 ./server --once
```

# SEE ALSO

*opreport*(1), *opexport*(1), *ocount*(1), *ophelp*(1)
