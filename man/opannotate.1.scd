opannotate(1) "Opsis"

# NAME

opannotate - show source or assembly with the samples of each line

# SYNOPSIS

*opannotate* *--hot* | *--source* | *--assembly* [_option_]... [_specification_]...

# VIEWS

*--hot*
	Show up to five pieces of source around the hottest lines. Each is headed by the
	share of every function in it, and followed by the chain of calls that most
	samples of its hottest line took. Lines are charged as by *opreport --lines*. A
	piece starts from a line that has 2% of the samples or, if none has, from the
	hottest that there are; *--threshold* sets a firm limit instead. Where the
	source cannot be shown, the lines are still listed. In a session of *operf --wall*,
	a function is shown even if it has no lines.

*--json*
	With *--hot*, write the JSON of *opreport --lines*, with a row for the hottest
	line of each piece. Each also has *chain*, and *source*: a list of *line*,
	*samples* and *text*, which is null if the source cannot be shown.

*-s*, *--source*
	Show every file that has samples, whole. A sample in inlined code stays on the
	line that it came from, in whichever header. A line of a language such as Python also
	has the samples of the native code that ran for it, unless that has lines of yours.

*-a*, *--assembly*
	Show each function through *objdump*(1); with *-s*, mixed with its source.
	Over 50 functions in one image are listed by address. Language frames have no
	machine code; to see that of a jitdump or an interpreter, add *--frames native*.

# OPTIONS

*-o*, *--output-dir* _dir_
	Write each source file below _dir_, with its lines at their own numbers. A
	copy is no more readable than its source.

*-d*, *--search-dirs* _list_; *-b*, *--base-dirs* _list_
	Seek each source below these directories first, having taken one of the bases
	off its path. Java's paths are relative, as in com/foo/Bar.java, so name the
	directory that holds the packages. For a container, try /proc/_pid_/root.

*--show-changed*
	Show a source that has changed, or whose time has, with a warning.

*--include-file* _patterns_; *--exclude-file* _patterns_
	Choose files by any one part of their path.

*--objdump-params* _words_
	Pass these on, split at commas and spaces. With one of objdump's options for
	source, such as --prefix, it finds the sources itself, and they are not checked.

*-t*, *--threshold* _percent_
	Hide smaller files, functions or hot lines.

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

Profile specifications, *--session-dir*, *--since*, *--until*, *--focus*, *--ignore*,
*--image-path*, *--root*, *--frames*, *--exact-symbols*, *--merge*, *--include-symbols*,
*--exclude-symbols*, *--exclude-dependent*, *--demangle* and *--verbose*
are as in *opreport*(1).

# FILES THAT HAVE CHANGED

A binary that is not the recorded build is not annotated. Nor is a source file
that fails one of these checks, and a warning names each.

Checksum
	If the DWARF has the file's MD5 sum, as Clang's often has, that alone decides.

Shape
	Otherwise statements must be at the lines and columns, and functions' names on
	the lines, that the DWARF gives. This finds an unrelated file, and most edits
	that move lines; fewer in Go, which gives no columns.

Time
	A file at its recorded path must not have been written after its binary, nor
	touched after the recording. A copy has a time of its own, so a newer one that
	*--search-dirs* finds is shown, with a warning.

So without a checksum, an edit passes unnoticed if it moves no code, such as a new
constant, and was made before the binary was copied into place. And a file whose
columns the compiler never saw, such as a yacc grammar or the source of a build that
was preprocessed first, may be taken for changed: use *--show-changed*.

The source of a language runtime must not have been touched after the recording, and
must reach every line that was sampled. In Python, each sampled function must also start
where it did. A source that was changed after the program started is shown with a warning, since
the program may have loaded it before or after that.

Source is shown as UTF-8, whatever its line ends. A runtime's source that is not UTF-8 is
read as Latin-1; in others, such bytes are replaced. Control characters are escaped.

# AS ROOT

Debug information can name any file as a source, so root leaves out one that the
owner of the binary could not read. Give *--search-dirs* a copy of it.

A runtime can name any file too, and a session does not say whose process it was. So root
shows only a source that all may read. All must also be able to reach it, unless root
recorded a command, or the file is in an archive or below one of *--search-dirs*.

# SEE ALSO

*operf*(1), *opreport*(1), *oparchive*(1)
