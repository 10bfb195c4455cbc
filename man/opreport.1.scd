opreport(1) "Opsis"

# NAME

opreport - print where a session's samples fell

# SYNOPSIS

*opreport* [_option_]... [_specification_]...

# DESCRIPTION

Without options, *opreport* lists each application and the images that it ran.
The session holds its own names, so the binaries may have been rebuilt or
deleted since. Debug files that were installed later improve the names.

A function without a symbol is _image_+0x_start_, where _start_ is the address
that *objdump*(1) shows. A PLT stub is _name_@plt. Code that neither a symbol
nor the unwind tables describe is [unknown]. Percentages are by weight: time,
or events.

# VIEWS

*-l*, *--symbols*
	List symbols.

*--inclusive*
	List symbols with the share of stacks that pass through each, once a stack
	under recursion. Needs a session from *operf -g*.

*--stats*
	Say what was recorded, and list lost samples, cut stacks and images without
	symbols, each with its remedy.

*--json*
	Write the view as JSON; see *JSON*.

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

*-w*, *--show-address*; *-a*, *--accumulated*
	Add each symbol's address, or running totals.

*-f*, *--long-filenames*; *-n*, *--no-header*
	Show full paths; leave out the headings.

*-%*, *--global-percent*
	Give the shares of indented rows of the whole profile.

*-o*, *--output-file* _file_
	Write there.

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

# CHOOSING SAMPLES

*--session-dir* _dir_
	Read _dir_/samples. The default is ./oprofile_data if that exists, else
	/var/lib/oprofile.

*--since* _time_; *--until* _time_
	Only samples in that window. A time is so long ago (90s, 10m, 2h, 1d), an
	ISO 8601 time, or 03:10 for the most recent such local time.

*-x*, *--exclude-dependent*
	Leave out libraries and the kernel.

*-D*, *--demangle* none|normal|smart
	How to show C++, Rust and D names.

*-V*, *--verbose* _list_
	Accepted for old scripts.

The other words are a profile specification. Different tags must all match, and
the values of one tag are alternatives. Patterns are the shell's, over the whole
path, and \* matches a slash.

*session:*_list_, *session-exclude:*_list_
	Sessions to sum: current (the default), previous, a saved name, or a path
	that starts with . or /.

*image:*_patterns_, *lib-image:*_patterns_, *image-exclude:*_patterns_
	By application; by sampled image; leave out by either. A word without a tag
	matches either.

*comm:*_patterns_, *cgroup:*_patterns_
	By thread name, or by cgroup with those below it.

*event:*, *count:*, *unit-mask:*, *cpu:*, *tgid:*, *tid:*
	By exact values.

# JSON

One object, with *version*, *samples*, *lost*, *truncated*, *warnings*, *events*
and *rows*, largest first. There is a row for each event, summed over
applications, threads and CPUs. Later releases may add fields.

Every row
	*event*, *image* (a full path), *samples*, *weight* (nanoseconds or events),
	*percent*

With *-l*
	*symbol*

With *--inclusive*
	*inclusive_samples*, *inclusive_weight*, *inclusive_percent*

*--stats* adds an object *stats*, with *wall_ns*, *cpu_ns*, *bytes*, *unwinder*,
*notes*, and the lists *losses*, *truncations* and *unnamed*.

# EXIT STATUS

0, also with warnings; 1 on any error. A session without samples is an error
that says why it is empty, except with *--json* or *--stats*.

# SEE ALSO

*operf*(1), *opexport*(1)
