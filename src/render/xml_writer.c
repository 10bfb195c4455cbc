#include "render/xml_writer.h"

#include "base/text.h"

void xml_start(struct xml_writer *xml, const char *element)
{
    fprintf(xml->out, "<%s", element);
    xml->has_attribute = false;
}

void xml_attribute(struct xml_writer *xml, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *printable = text_printable(value);
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    fprintf(xml->out, "%s %s=\"%s\"", xml->has_attribute ? "" : " ", name, escaped);
    xml->has_attribute = true;
}

void xml_enter(struct xml_writer *xml)
{
    fputs(">\n", xml->out);
}

void xml_leave_empty(struct xml_writer *xml)
{
    fputs(xml->has_attribute ? "/>\n" : " />\n", xml->out);
}

void xml_open(struct xml_writer *xml, const char *element)
{
    fprintf(xml->out, "<%s>\n", element);
}

void xml_close(struct xml_writer *xml, const char *element)
{
    fprintf(xml->out, "</%s>\n", element);
}
