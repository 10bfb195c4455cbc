opview(1) "Opsis"

# NAME

opview - see a profile in a web page that can be sent to anyone

# SYNOPSIS

*opview* [_option_]... [_specification_]...

# DESCRIPTION

*opview* writes one HTML file, which works offline and makes no request. It has
a flame graph, a timeline, a table of functions with their callers and callees,
source beside assembly, views of time, and a summary of how far the profile can
be trusted. To get a flame graph of a running server:

	operf -g --pid 1234 --duration 30s && opview

The page holds the names of the machine, its processes and their files, every
command line that was recorded, the options that selected the profile, and the
source lines and instructions of the hottest functions. Command lines can hold
secrets, so look before you send it.

Its address keeps the view, so send the part from # on along with the file. That
part names functions and threads, so in the page of another recording it means the
same ones, or none. Threads that share a name are known only by their IDs.

# OPTIONS

*-o*, *--output-file* _file_
	Write there, or to stdout for -. The default is opview.html in the working
	directory, which is then opened with *xdg-open*(1) if there is a desktop.

*--diff* _specification_
	Compare with an earlier profile, as *opreport*(1) does. Frames are red or
	blue by how much their time grew or shrank, and grey if chance could have
	made the change. For series of runs, that includes the noise in the total between runs;
	*opreport* has each function's own. A comparison has no timeline, and merges processes.
	If only the later build has lines, as after a rebuild in place, its source and its inlined
	functions are shown, but the inlined functions are not compared.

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

Press ? in the page for its keys. The header, the Summary and the caveats are of the
chosen event, and of the whole recording. An event without samples can be chosen too.

## Choosing samples

These filters apply to every view but Hardware and Summary.

*Timeline*
	It has all of the recording, with offsets from its start and with clock times in the
	time zone that *opview* ran in. There is a lane for each program, process and thread.
	Processes with one name are told apart by the words in which their command lines differ.
	Drag over a range, or click the name of a lane. The lanes' figures and order then follow
	the range.

	A range is exact to 1 ms in a recording of up to 16 minutes, and otherwise to a 400,000th
	of its length. With over 500,000 samples, or a quarter of that if there are language frames,
	it is exact to 5 ms or a 24,000th; *--since* and *--until* give a finer page of a part.
	Each lane is scaled to its own peak,
	or for time to one busy thread if that is more. A heap has a curve of live bytes
	above the lanes, which show when the chosen bytes were allocated.

*Focus* and *Ignore*
	Keep only the samples that have a function on their stack, or leave those out, as
	*--focus* and *--ignore* do, and so all functions of that name. Right-click a frame, or use the side panel.

*Mixed*, *Language*, *Native* and *All*
	The frames that stacks have, where there is a language such as Python. The last three
	are as with *--frames*. Mixed is All without the native frames of the runtime's own file
	and its stubs, whose samples then count for the frame outside.

*Running*, *Runnable* and *Blocked*
	Under *operf --wall*, only the time in that state.

*Command line*
	Gives the *opreport* command that selects the same range, threads and paths, and says
	where it cannot.

*Search* takes text or a /regular expression/, whatever the case. It matches the names of
functions as they are shown, without template arguments and parameters; text that has those
is also matched against the whole name. It gives the share of samples with a match on their stack, and
marks them on the timeline. An expression that takes over 2 s is refused.

## Views

*Flame graph*
	Callers are above, and the widest callee comes first. Click a frame to zoom.
	Colours tell the program, libraries, the kernel, JIT code, a language's
	functions and that language's libraries apart; inlined frames are paler. Under
	*operf --wall*, frames of libraries and the kernel that mostly wait are violet, as is the
	idle task; others are underlined for the part that they wait.

*Functions*
	The figures of *opreport -l --inclusive*: a function's own samples include
	what was inlined into it. Inlined functions also have rows, in italics, whose samples are
	a part of those of the functions that hold them. After ± comes the 95% margin of error, in
	percentage points. In a session from OProfile, the side panel's callers and callees are
	those of its call graph.

*Source*
	Self+lib is the figure of *opreport --lines*: the samples of a line, and of the libraries
	that it called. A line that several functions share has its part in each. Total has all that it called. Code that was inlined from a system header is
	charged to the line that uses it.

	Down to 0.1%, the page has the 30 functions with the most samples of their own, 30 more by
	Self+lib, and 100 more callers that have source; and as many again of a language's.
	Of a function with over 1,500 instructions, only the parts with samples are kept. In a file
	of over 256 KiB, a function has assembly only if it is at most 2 KiB long, plus 256 bytes
	for each sample; and on x86 and arm64, operands that are data have no names.
	*opannotate*(1) has none of these limits.

*Time order*
	One thread's stacks from left to right. Each column of about two pixels shows one of its
	stacks, which has any call that took most of the column. A box may be several calls, and
	goes on across gaps of up to 1% of the range; its tooltip has the samples that it really
	holds. Click a box to make its time the range.

*Heat map*
	For a recording of 3 s or more: a column for each second, and down it the parts of that
	second, so that a periodic spike makes a line or a slope. A recording of over about an hour has
	minutes or hours instead. It counts running time, unless a state is chosen; or with a
	search, all that matches.

*Waits*
	Under *operf --wall*, the longest single waits, as in *opreport --longest*, each with what
	woke it. A wait that reaches into the range is shown whole. Click one for both stacks. The page holds up to 100 of each thread and 2,000 in all.

*Hardware*
	The first 100 rows of *opreport --topdown* and *--branches*, if the session has those.

The page needs a browser from 2024 or later. It is tested in Chromium and Firefox, and has
not been tested in Safari.

# SEE ALSO

*operf*(1), *opreport*(1), *opannotate*(1), *opexport*(1)
