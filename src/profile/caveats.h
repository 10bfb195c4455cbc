/* The one judge of how far a profile can be trusted. Every command prints what it finds, and none
 * has a judgement of its own. */
#pragma once

#include "profile/slice.h"

/* What touches less of a profile than this is not worth a line. */
#define CAVEAT_PERCENT_MIN 1.0

/* The classes of caveat, by what is wrong. */
enum caveat_class {
    CAVEAT_MISSING, /* some of the event is in no sample */
    CAVEAT_HEAP,    /* likewise, of a heap; the cause says which of its events that touches */
    CAVEAT_FLAW,    /* a file is cut short, or weights are scaled */
    CAVEAT_ROUGH,   /* there are too few samples */
    CAVEAT_STACKS,  /* samples lack callers */
    CAVEAT_NAMES,   /* code has no name */
};

/* Its texts live as long as the profile, and are untrusted. */
struct caveat {
    const char *kind; /* for programs; docs/caveats.md lists them */
    enum caveat_class class;
    const struct profile_event *event;
    double percent;     /* of that event in the slice; 100 if the extent cannot be known */
    const char *cause;  /* a clause that is complete in itself */
    const char *remedy; /* another */
};

/* Returns the events of profile_sampled_events(), and then those that were recorded and have no
 * samples, unless the selection is why. The array does not own them. */
GPtrArray *profile_judged_events(const profile_slice *slice);

/* Returns a GArray of caveat, by event, then by class, and then the largest first. It is empty if
 * the slice is sound. If it is compared with an `earlier` one, the caveats of that and of the
 * comparison follow, under the slice's own events. Otherwise `earlier` is NULL. */
GArray *profile_judge(const profile_slice *slice, const profile_slice *earlier);

/* Like profile_judge(), for a comparison of each row's share of its own profile. No amount is
 * divided in that, so the two may be of any lengths. */
GArray *profile_judge_shares(const profile_slice *slice, const profile_slice *earlier);

/* One or more caveats that differ only in their event. */
struct caveat_line {
    const struct caveat *caveat;
    const char *cause; /* after the names of those events, unless they are all that there are */
};

/* Returns a GArray of caveat_line, which borrows from `caveats`. */
GArray *caveats_to_lines(const profile_slice *slice, const GArray *caveats);

/* Whether a heap was recorded, and the profile has none of its allocations. */
bool profile_lacks_allocations(const struct profile *profile);

/* Returns the facts of a profile that has no samples. Its caveats say what to do about that. */
char *profile_explain_emptiness(const struct profile *profile);
