opgprof(1) "Opsis"

# NAME

opgprof - write the profile of one binary for gprof

# SYNOPSIS

*opgprof* [_option_]... [_specification_]... _binary_

# DESCRIPTION

Writes a gmon.out for *gprof*(1). Exactly one binary and one event must be
selected; threads and CPUs are summed. What gprof calls calls are the stacks in
which two functions were neighbours. gprof knows only machine code, so the default
of *--frames* is *native*. The events of a heap are refused.

# OPTIONS

*-o*, *--output-filename* _file_
	Write there instead of to gmon.out.

*-t*, *--threshold* _percent_
	Leave smaller symbols out of the histogram.

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

Profile specifications, *--session-dir*, *--since*, *--until*, *--focus*, *--ignore*,
*--image-path*, *--root*, *--frames*, *--exact-symbols* and *--verbose*
are as in *opreport*(1).

# EXAMPLE

```
operf -g ./app && opgprof ./app && gprof ./app
```

# SEE ALSO

*opreport*(1), *gprof*(1)
