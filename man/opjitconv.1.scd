opjitconv(1) "Opsis"

# NAME

opjitconv - make an ELF file of the code in a JIT dump

# SYNOPSIS

*opjitconv* [_option_]... _dump_ [_output_]

*opjitconv* [_option_]... [*--session-dir*] _directory_ _start_ _end_

# DESCRIPTION

Writes an ELF file that *objdump*(1), *addr2line*(1) and *gdb*(1) read. It has
the code at the addresses where it ran, a symbol for each function, and DWARF
for lines and inlined calls. Profiling does not need it: *operf*(1) reads dumps
itself.

The _dump_ is a jitdump in perf's format, as Node, CPython and Opsis's agents
write, or a dump from OProfile's own libopagent, of either byte order. A file
whose name ends in .map is read as a perf map, which gives symbols without code.
All that precedes damage in a dump is converted, with a warning.

An ELF file has one function at each address, so where the runtime reused an
address the latest is kept. What sticks out of another is named _name_#0 at its
start and _name_#1 elsewhere. Names that repeat get ~1, ~2 and so on.

The second form adds _pid_.jo files to a session that OProfile recorded, for the
processes that have anonymous samples and a dump. _start_ and _end_ are the
session's times, in seconds since 1970. Code that was not loaded then is left
out. Of functions at one address the longest-lived is kept, and _name_%80 means
that it had 80% of their lives. A session of Opsis's own needs nothing, and is
left alone.

# OPTIONS

*-o*, *--output* _file_
	Write there. The default is in the working directory, and is the dump's
	name with .elf for its ending.

*-s*, *--session-dir* _directory_
	Add to the session in _directory_/samples/current.

*--dump-dir* _directory_
	Look there for _pid_.dump, instead of in /tmp/.oprofile/jitdump. The
	jitdump folder of the session directory is tried next.

*-j*, *--delete-jitdumps*
	Delete each dump that was converted, unless a process has it open for
	writing.

*-n*, *--non-root*
	Delete only your own dumps.

*-d*, *--debug*
	Say how much of each dump was converted.

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

# EXIT STATUS

0 on success, which includes a session with nothing to convert; otherwise 1.

# EXAMPLE

```
node --perf-prof app.js
opjitconv -o app.elf jit-*.dump
objdump -dl app.elf
```

# SEE ALSO

*operf*(1), *opannotate*(1), and for limits _share/doc/opsis/docs/limits.md_
