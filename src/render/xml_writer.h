/* XML with OProfile's spacing, which people's scripts match as text. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct xml_writer {
    FILE *out;
    bool has_attribute; /* the tag at hand does */
};

/* Starts a tag. Its attributes follow, and then xml_enter() or xml_leave_empty(). */
void xml_start(struct xml_writer *xml, const char *element);

/* The value is untrusted. */
void xml_attribute(struct xml_writer *xml, const char *name, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

void xml_enter(struct xml_writer *xml);
void xml_leave_empty(struct xml_writer *xml);

/* A whole opening tag without attributes, and a closing one. */
void xml_open(struct xml_writer *xml, const char *element);
void xml_close(struct xml_writer *xml, const char *element);
