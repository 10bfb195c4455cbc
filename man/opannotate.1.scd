opannotate(1) "Opsis"

# NAME

opannotate - show source or assembly with the samples of each line

# SYNOPSIS

*opannotate* *--hot* | *--source* | *--assembly* [_option_]... [_specification_]...

# VIEWS

*--hot*
	Show up to five pieces of source around the hottest lines, each with the chain
	of inlined calls that most of its samples took. Lines are charged as by
	*opreport --lines*. A line needs 2% of the samples, or *--threshold*.

*--json*
	Write *--hot* as the JSON of *opreport --lines*. Each row also has *source*
	and *chain*.

*-s*, *--source*
	Show every file that has samples, whole. A sample in inlined code stays on the
	line that it came from, in whichever header.

*-a*, *--assembly*
	Show each function through *objdump*(1); with *-s*, mixed with its source.
	Over 50 functions in one image are listed by address.

# OPTIONS

*-o*, *--output-dir* _dir_
	Write each source file below _dir_, with its lines at their own numbers.

*-d*, *--search-dirs* _list_; *-b*, *--base-dirs* _list_
	Seek each source below these directories first, having taken one of the bases
	off its path.

*--include-file* _patterns_; *--exclude-file* _patterns_
	Choose files by any one part of their path.

*--objdump-params* _words_
	Pass these on, split at commas and spaces.

*-t*, *--threshold* _percent_
	Hide smaller files, functions or hot lines.

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

Profile specifications, *--session-dir*, *--since*, *--until*, *--image-path*,
*--root*, *--exact-symbols*, *--merge*, *--include-symbols*,
*--exclude-symbols*, *--exclude-dependent*, *--demangle* and *--verbose*
are as in *opreport*(1).

# FILES THAT HAVE CHANGED

A binary that is not the recorded build is not annotated. Nor is a source file
that was written after its binary, or touched after the recording, unless Clang's
checksum shows it to be the same. A warning names each.

A copy has a time of its own, so a newer file that *--search-dirs* finds is shown,
with a warning. If only a file's time has changed, add *--search-dirs=/*.

Source is shown as UTF-8, whatever its line ends. Other bytes are replaced, and
control characters are escaped. Files over 64 MiB are not read.

# SEE ALSO

*operf*(1), *opreport*(1), *oparchive*(1)
