/* The start of an XML report: the machine, the options, the events and the classes of counts. */
#pragma once

#include "render/xml.h"
#include "render/xml_writer.h"

/* Opens the `profile` element. Returns the name of each column's class, which is "" if there is
 * only one kind of count. Columns that differ only in their thread share a class. */
GStrv xml_write_preamble(struct xml_writer *xml, const profile_table *table,
                         const struct classic_style *style, const struct xml_request *request);
