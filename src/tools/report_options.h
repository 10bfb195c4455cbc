/* opreport's command line: its options, and which of them make sense together. */
#pragma once

#include "profile/order.h"
#include "render/classic.h"
#include "tools/reader.h"
#include "tools/row_options.h"

enum report_view {
    VIEW_SUMMARY,
    VIEW_SYMBOLS, /* in OProfile's layouts */
    VIEW_XML,
    VIEW_BREAKDOWN,
    VIEW_COMPARISON,
    VIEW_STACKS,
    VIEW_TOPDOWN,
    VIEW_BRANCHES,
    VIEW_MEMORY,
    VIEW_TIME,
    VIEW_LONGEST,
    VIEW_WAKERS,
};

struct report_options {
    struct reader_options reader;
    struct row_options rows;
    struct classic_style style;
    struct row_order order;
    bool symbols, stats, json, xml, ratios, topdown, branches, memory, wakers;
    const char *sort, *output, *lines, *by, *interval, *diff, *fail_above, *stacks, *longest;

    /* Worked out from those: */
    char **words;
    GStrv earlier_words, later_words; /* the first is NULL unless two profiles are compared */
    enum report_view view;
    uint64_t row_count;   /* of --stacks or --longest */
    double limit_percent; /* of --fail-above */
};

/* Exits after --help, or an unknown option. `s` must be cleared either way. */
bool report_options_parse(struct report_options *s, int argc, char **argv, GError **error);

void report_options_clear(struct report_options *s);
