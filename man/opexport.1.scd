opexport(1) "Opsis"

# NAME

opexport - write a profile in a format that other tools read

# SYNOPSIS

*opexport* [_option_]... [_specification_]...

# OPTIONS

*-o*, *--output-file* _file_
	Write there instead of to stdout. Unless *--format* is given, the name
	chooses the format, and one with an unknown extension is refused.

*--format* folded|pprof|svg|callgrind|perf-script
	The default is folded.

*--inline*
	Show inlined functions as frames. pprof always has them.

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

Profile specifications, *--session-dir*, *--since*, *--until*, *--focus*, *--ignore*,
*--image-path*, *--root*, *--frames*, *--exact-symbols*, *--exclude-dependent*, *--demangle* and *--verbose*
are as in *opreport*(1).

# FORMATS

Every format has the totals of *opreport*(1), and gives a cut stack the outermost
frame [truncated]. pprof and callgrind hold all the events. The others have room
for one, so the first in the list of *operf -e* is written, or heap-live; choose another with
*event:*_name_.

## folded

For flame graph tools; from names that end in .folded, .collapsed or .txt, or
have no extension. Each line is

	_comm_;_outermost_;...;_innermost_ _samples_

Kernel frames end in \_[k], language and JIT frames in \_[j], and frames
that are inlined into native code or a jitdump's in \_[i]. A
semicolon in a name becomes a colon. The format has no weights, so a warning says
when samples differ in weight enough to change the picture. For a heap, the
number is bytes.

## pprof

For *go tool pprof*; from .pb.gz, .pb, .pprof and .prof. It is gzipped, and is not
written to a terminal. It has lines, inlined frames, and the labels comm, pid, tid
and cgroup, and for wall time state. An event gives the sample type "samples",
and another for its weight: "cpu", "wall", or the likes of "page_faults". Later
events give _name_\_samples and _name_.

A heap gives alloc_objects, alloc_space, inuse_objects and inuse_space, as Go's own
profiles do, and peak_objects and peak_space. Its CPU event is written only if it is
chosen with *event:*.

## svg

A flame graph, from .svg. In a browser, a click zooms, Esc zooms out, and Search
marks the functions that match some text or a /regular expression/. Frames under a tenth of a pixel wide are not drawn, but count in
their callers. For more, see *opview*(1).

## callgrind

For KCachegrind and *callgrind_annotate*; from .callgrind and callgrind.\*. Each
event has a column of samples and a column of weight. Sampling cannot count calls,
so a call's count is its samples. A call counts once in a stack that repeats it,
but a reader that adds up the calls of a recursive function overstates its
inclusive cost. Inlined code is charged to the line that it was inlined into, or
with *--inline* to its own. It has not been tested in KCachegrind.

## perf-script

Every sample with its thread and Unix time, for the Firefox Profiler and
speedscope; from .perf, .perf-script and .linux-perf.txt. It is tested only in
speedscope. The format has no quoting, so what would mislead those readers is
replaced: a space or a parenthesis in a path, and a space before a digit in a
thread's name, by \_; and the parentheses of a leading "(anonymous namespace)" by
braces. A language frame has _file_:_line_ in place of an image. OProfile's sessions have no times, and are refused.

# SEE ALSO

*operf*(1), *opreport*(1), *opview*(1)
