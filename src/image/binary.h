/* A program or library, with its debug file: answers which function is at an ELF address, and how
 * to unwind it.
 *
 * It keeps small indexes, each made when first needed, and reads the rest from its files a few
 * pages at a time. So any call may block, and what had not been read when a file changed is not
 * found. A binary belongs to one thread at a time. */
#pragma once

#include "image/cfi.h"
#include "image/line_table.h"
#include "image/symtab.h"

typedef struct binary binary;

/* Takes over `file`. `path` is where it is installed, which is where its debug file is sought. */
binary *binary_new(elf_file *file, const char *path);
void binary_free(binary *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(binary, binary_free)

/* Frees every table and the debug file, with all that was borrowed from them. The file stays open,
 * and what is needed later is read again. */
void binary_forget(binary *self);

/* Frees the cached pages of its files, and each table's cached names if they take over 512 KiB.
 * That ends the life of every name and cursor that it or its Go table has returned, except those of
 * binary_lines(). The indexes stay. */
void binary_trim(binary *self);

/* Reads its symbols now, so that those of a small file can still be had if that is overwritten. */
void binary_load_names(binary *self);

/* Roughly how many bytes it holds, not counting the tables of binary_lines(). */
size_t binary_memory(const binary *self);

elf_file *binary_file(const binary *self);

/* The `path` that it was made with. */
const char *binary_path(const binary *self);

/* The separate debug file, or NULL. */
elf_file *binary_debug_file(binary *self);

/* If the search for that has failed, and was refused a place for want of permission: the cause, as
 * in "cannot read PATH: Permission denied". Otherwise NULL. It starts no search. */
const char *binary_debug_file_denial(const binary *self);

/* Adds to the places where debug files are sought. It comes before any other call. */
void binary_set_search(binary *self, struct debug_search search);

/* If there is no debug file, asks the server for one. Returns whether there is one now. Names that
 * were found before may end their lives. */
bool binary_fetch_debug_file(binary *self);

/* Its table of functions if it is a Go program, or NULL. */
const go_table *binary_go_table(binary *self);

/* The lines in the file itself, or else in its debug file, which may be fetched; or NULL. */
line_table *binary_lines(binary *self);

/* Whether the file or its debug file has a .symtab, and so names private functions too. */
bool binary_has_full_symbols(binary *self);

/* Finds the function that holds `elf_address`: by its symbol, as a PLT stub, from Go's table, or
 * else, without a name, from the unwind tables. The name lives until the binary is trimmed,
 * made to forget or freed. */
bool binary_function_at(binary *self, uint64_t elf_address, struct symbol *function);

/* Whether that is a PLT stub. */
bool binary_is_stub(binary *self, uint64_t elf_address);

/* See plt_import_in_slot(). */
const char *binary_import_in_slot(binary *self, uint64_t elf_address);

/* Like binary_function_at(), by file offset, which the function's start then also is. */
bool binary_function_at_offset(binary *self, uint64_t file_offset, struct symbol *function);

/* Whether symbols start at `elf_address`, and none of them is called `name`. */
bool binary_contradicts_name(binary *self, uint64_t elf_address, const char *name);

/* The other names of the function at `file_offset`; see symtab_aliases(). */
GPtrArray *binary_aliases_at_offset(binary *self, uint64_t file_offset);

/* Finds the call frame information for `elf_address`, in .eh_frame or else .debug_frame. The
 * cursors in `function` are valid only until the next call on this binary. */
bool binary_cfi_at(binary *self, uint64_t elf_address, struct cfi_function *function);

/* Visits the functions that binary_cfi_at() finds in the `size` bytes at `elf_address`: first those
 * of .eh_frame, then those of .debug_frame that overlap a gap between them, each kind in ascending
 * order of start. Where functions of both kinds hold an address, the one of .eh_frame counts.
 *
 * A debug file is not sought for gaps that look like padding or lie in a PLT, .init or .fini.
 * The cursors in a function are valid only during its visit. `visit` may look things up in this
 * binary, but must not trim it or make it forget. */
void binary_scan_cfi(binary *self, uint64_t elf_address, uint64_t size, cfi_visitor visit,
                     void *context);
