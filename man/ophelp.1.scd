ophelp(1) "Opsis"

# NAME

ophelp - list the events that can be sampled and counted

# SYNOPSIS

*ophelp* [_option_]... [_event_ | _text_]

# DESCRIPTION

*ophelp* lists the events that this user can open on this machine, with their
unit masks. It tries each one, so what it lists works. Given an event's name, it
prints the event's code. Given other text, it searches.

Tracepoints appear only in searches, and are not tried.

# OPTIONS

*-s*, *--search* _text_
	List the events whose name or description contains the text, in either case.

*-c*, *--cpu-type* _cpu_
	Answer for another CPU, named as OProfile does (i386/skylake) or as libpfm4
	does (icx). libpfm4 has the tables of its own architecture only.

*-X*, *--xml*
	List as XML.

*-r*, *--get-cpu-type*
	Print the CPU's name.

*-d*, *--get-default-event*
	Print the specification of the default event.

*-e*, *--check-events* _spec_...
	Check that these events can be sampled together, and print a counter number
	for each.

*--callgraph* _depth_
	Unless the depth is 0, check against 15 times each event's minimum count.

*-i*, *--ignore-count*
	The specifications have no count, as for *ocount*(1).

*-u*, *--unit-mask* _spec_; *-E*, *--extra-mask* _spec_
	Print the event's unit mask, or the further bits that its mask sets.

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

# EXIT STATUS

0, or 1 if nothing matches or a check fails.

# SEE ALSO

*operf*(1), *ocount*(1)
