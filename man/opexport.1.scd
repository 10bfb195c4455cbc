opexport(1) "Opsis"

# NAME

opexport - write a profile in a format that other tools read

# SYNOPSIS

*opexport* [_option_]... [_specification_]...

# OPTIONS

*--format* folded
	The format, which is also the default.

*--inline*
	Show inlined functions as frames, which end in \_[i].

*-o*, *--output-file* _file_
	Write there instead of to stdout.

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

Profile specifications, *--session-dir*, *--since*, *--until*, *--image-path*,
*--root*, *--exact-symbols*, *--exclude-dependent*, *--demangle* and *--verbose* are as in *opreport*(1).

# FOLDED STACKS

Flame graph tools read this. Each line is

	_comm_;_outermost_;...;_innermost_ _samples_

Kernel frames end in \_[k]. A cut stack has [truncated] straight after _comm_. A
semicolon in a name becomes a colon. The format has room for one event, so the
first is written; choose another with *event:*_name_.

# SEE ALSO

*operf*(1), *opreport*(1)
