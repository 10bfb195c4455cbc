/* An image as the tracker knows it: something that holds code, and the means to name that code. */
#pragma once

#include "image/build_id.h"
#include "session/record.h"
#include "track/runtime.h"
#include "unwind/table.h"

/* Where the driver has an image's rules, if they were last evicted in `epoch`. */
struct image_lessons {
    uint64_t epoch;
    uint32_t directory, block_count, patches;
};

/* One thread may make an image and pass it to another. From then on only the second may use it,
 * except to read the fields above `unwind_table`, which never change. */
struct code_image {
    enum session_image_kind kind;
    char *path;
    struct build_id build_id;
    GArray *layout; /* NULL if unknown */
    binary *binary; /* NULL unless it is an ELF file that could be read */
    char *problem;  /* why it has no names, with the remedy; or NULL */
    uint32_t tag;   /* tells it from others of its name, if nothing else does */
    enum runtime runtime;

    unwind_table *unwind_table;
    symtab *symbols; /* by offset, for the kernel and modules */
    uint32_t serial; /* the scribe's */
    struct image_lessons lessons;

    /* Since the pool was last tidied: */
    bool is_mapped, is_sampled;
    unsigned unmapped_rounds, unsampled_rounds;
};

struct code_image *code_image_new(enum session_image_kind kind, const char *path);

/* Makes an image of `file`, and takes it over. */
struct code_image *code_image_new_elf(enum session_image_kind kind, const char *path,
                                      elf_file *file);

/* Takes a struct code_image, or NULL. */
void code_image_free(void *data);

/* Frees its symbols and rules, which will be read again if they are needed. */
void code_image_forget(struct code_image *image);

/* Finds the function at `file_offset`. Its start is a file offset too. */
bool code_image_function_at(struct code_image *image, uint64_t file_offset,
                            struct symbol *function);

/* Returns why names are missing from the image, if there is a reason beyond its being stripped. */
const char *code_image_problem(const struct code_image *image);
