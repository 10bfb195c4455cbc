oparchive(1) "Opsis"

# NAME

oparchive - gather a profile and all that it needs

# SYNOPSIS

*oparchive* *-o* _dir_ [_option_]... [_specification_]...

# DESCRIPTION

Copies the selected samples, the binaries in their stacks, their debug files and
their sources into _dir_. Any reader opens that as *archive:*_dir_, on any machine.
What has changed since the recording is left out, with a warning. So is a
source that *opannotate*(1) would not show to root.

_dir_/_path_
	each binary, with its debug file in .debug beside it, and the dwz and .dwo files
	that it needs, unless it names a .dwo by an absolute path. A library inside a zip
	is unpacked, as _zip_!/_name_.

_dir_/var/lib/oprofile/builds
	a binary whose path another build has taken

_dir_/var/lib/oprofile/samples
	the sessions

_dir_/var/lib/oprofile/sources/_path_
	each source. Readers search only here without being asked.

Samples keep all their frames: *--frames* chooses only whose files are copied.

An archive holds source code. It also holds the names and command lines of all
that was recorded, even where a specification left out the samples.

An archive that was made with *--since* or *--until* has the caveats, and compares,
as that window of the original does. Its CPU time is estimated for the window.

# OPTIONS

*-o*, *--output-directory* _dir_
	The archive. An existing one is added to, and a file or a session of the same
	name is replaced. So two sessions of one name cannot be archived together.

*-l*, *--list-files*
	Only list the files that would be copied.

*--search-dirs* _list_; *--base-dirs* _list_
	Where to seek sources, as in *opannotate*(1).

*-?*, *--help*, *--usage*; *-v*, *--version*
	Print the options, or the version.

Profile specifications, *--session-dir*, *--since*, *--until*, *--focus*, *--ignore*,
*--image-path*, *--root*, *--frames*, *--exact-symbols*, *--exclude-dependent* and *--verbose*
are as in *opreport*(1).

# SEE ALSO

*opreport*(1), *opannotate*(1)
