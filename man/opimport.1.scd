opimport(1) "Opsis"

# NAME

opimport - make a session of what perf or OProfile recorded

# SYNOPSIS

*opimport* [*--session-dir* _dir_] _perf.data_ | *-* | _oprofile-session_++
*opimport* *--abi* _file_ *--output* _file_ [*--force*] _sample-file_

# PERF.DATA

Flat, frame-pointer and DWARF recordings are read, with any number of events,
compressed or not, from a file or from *perf record -o -*. A file that perf left
unfinished yields what it holds, with a warning.

Stacks are unwound, and code is named, during the import. That takes the recorded
builds: at their paths, or in perf's cache under ~/.debug. Code that cannot be
found is [unknown]; a caveat says how much that is, and why. Of several names for one function, Opsis may choose
another than perf.

A chain of frame pointers (*perf record -g*) skips the caller of any function that
keeps no frame, as most leaves and system libraries do not. Where the unwind tables
show such a function, the stack is cut there and marked as truncated, so it is
shorter than perf's. *perf record --call-graph dwarf* gives whole stacks.

Times of day are exact if perf recorded with *-k*, and otherwise are estimated
from the file's time.

Not read: the other byte order, the directories of *perf record --threads*,
hardware traces, the counts that ride on another event's samples (:S), and the
files of *perf stat record*, which have no samples.

# OPROFILE'S SESSIONS

Readers open these as they are, from any machine. Importing one stores its names,
so that it no longer needs its binaries. The input is a session, a session
directory or an archive.

The second form converts one sample file for OProfile's own tools on this machine.

# OPTIONS

*--session-dir* _dir_
	Write to _dir_/samples/current. The default is ./oprofile_data. The session
	that was there becomes _previous_.

*--append*
	Add to the current session.

*-p*, *--image-path* _list_; *-R*, *--root* _dir_; *--exact-symbols*
	For OProfile's sessions, as in *opreport*(1).

*-a*, *--abi* _file_
	The abi file from the session directory of the machine that recorded.

*-o*, *--output* _file_
	The sample file to write.

*-f*, *--force*
	Convert even if that machine is like this one.

*-V*, *--verbose*
	Accepted for old scripts.

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

# SEE ALSO

*opreport*(1), *perf-record*(1)
