opview(1) "Opsis"

# NAME

opview - see a profile in a web page that can be sent to anyone

# SYNOPSIS

*opview* [_option_]... [_specification_]...

# DESCRIPTION

*opview* writes one HTML file, which works offline and makes no request. It has
a flame graph, a timeline, a table of functions with their callers and callees,
source beside assembly, and a summary of how far the profile can be trusted. To
get a flame graph of a running server:

	operf -g --pid 1234 --duration 30s && opview

The page holds the names of the machine, its processes and their files, the
command line that was profiled, and the source lines and instructions of the
hottest functions. Its address keeps the view, so send the part from # on along
with the file.

# OPTIONS

*-o*, *--output-file* _file_
	Write there, or to stdout for -. The default is opview.html in the working
	directory, which is then opened with *xdg-open*(1) if there is a desktop.

*--diff* _specification_
	Compare with an earlier profile, as *opreport*(1) does. Frames are red or
	blue by how much their time grew or shrank, and grey if chance could have
	made the change. For series of runs, that includes the noise in the total between runs;
	*opreport* has each function's own. A comparison has no timeline, and merges processes.

*--no-source*
	Leave source text and assembly out of the page. File names and line numbers
	stay.

*-d*, *--search-dirs* _list_; *-b*, *--base-dirs* _list_
	Find sources that have moved, or that root leaves out, as in *opannotate*(1).

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

Profile specifications, *--session-dir*, *--since*, *--until*, *--focus*, *--ignore*,
*--image-path*, *--root*, *--frames*, *--exact-symbols*, *--exclude-dependent*, *--demangle* and *--verbose*
are as in *opreport*(1).

# THE PAGE

Press ? in the page for its keys.

*Timeline*
	A lane for each program, process and thread. Drag over a range, or click the
	name of a lane, and the flame graph, the functions and the source show only that.
	A range is exact to 1 ms, or in a recording of over 10 s to between a
	4,000th and a 10,000th of its length. Each lane is scaled to its own peak,
	or for time to one busy thread if that is more. A heap has a curve of live bytes
	above the lanes, which show when the chosen bytes were allocated.

*Flame graph*
	Callers are above, and the widest callee comes first. Click a frame to zoom.
	Colours tell the program, libraries, the kernel, JIT code, a language's
	functions and that language's libraries apart; inlined frames are paler. Under *operf --wall*, frames of libraries and the kernel
	that mostly wait are violet, as is the idle task; others are underlined for
	the part that they wait. A switch then shows only running, runnable or
	blocked time. Search takes text or a /regular expression/, and gives the share
	of samples with a match on their stack.

*Runtime internals*
	In stacks that have Python, Java or JavaScript frames, the native frames of the runtime's
	own file and its stubs are hidden at first, and their samples count for the frame outside.
	This switch shows them, in every view.

*Functions*
	The figures of *opreport -l --inclusive*: a function's own samples include
	what was inlined into it. After ± comes the 95% margin of error, in
	percentage points.

*Source*
	The 30 functions with the most samples of their own, down to 0.1%, and as many
	of a language's. Code that
	was inlined from a system header is charged to the line that uses it. Of a
	function with over 1,500 instructions, only the parts with samples are kept.

The page needs a browser from 2023 or later. It has been tested only in
Chromium.

# SEE ALSO

*operf*(1), *opreport*(1), *opannotate*(1), *opexport*(1)
