/* The caveats that the samples show by themselves: stacks that are cut or absent, and code without
 * names. Where the recorder left advice on a process's language runtime, that takes the place of
 * the general remedy. */
#include "base/idmap.h"
#include "profile/judging.h"
#include "profile/quality.h"

/* The samples that have one fault. */
struct finding {
    uint64_t weight;
    const struct profile_tally *heaviest;
};

/* One piece of advice, and how many of its samples are yet to be found in the slice. */
struct advised {
    const struct session_advice *advice;
    uint64_t samples_left;
};

struct findings {
    const struct profile *profile;
    struct finding by_root[SESSION_STACK_ROOTS];
    struct finding *unnamed; /* by image */
    GArray *advised;
    idmap advised_numbers; /* pid and recording -> 1 + index */
    GHashTable *remedies;  /* that runtimes were given -> struct finding */
};

static void add_to(struct finding *finding, const struct profile_tally *tally, uint64_t weight)
{
    finding->weight += weight;
    if (finding->heaviest == NULL || tally->amount.weight > finding->heaviest->amount.weight)
        finding->heaviest = tally;
}

static void index_advice(struct findings *findings)
{
    const struct profile *profile = findings->profile;
    for (unsigned i = 0; i < profile->recordings->len; i++) {
        ARRAY_FOR_EACH (struct session_advice, advice, profile_recording_at(profile, i)->advice) {
            uint32_t index = idmap_intern(&findings->advised_numbers, advice->pid, i,
                                          findings->advised, &(struct advised){.advice = advice});
            g_array_index(findings->advised, struct advised, index).samples_left += advice->samples;
        }
    }
}

/* Counts the tally towards the advice for its process, and returns that advice's flags. */
static uint64_t take_advice(struct findings *findings, const struct profile_tally *tally)
{
    if (findings->advised->len == 0)
        return 0;
    const struct profile_context *context = profile_context(findings->profile, tally);
    uint32_t number = *idmap_slot(&findings->advised_numbers, context->thread->process->pid,
                                  profile_context_recording(findings->profile, context)->index);
    if (number == 0)
        return 0;

    struct advised *advised = &g_array_index(findings->advised, struct advised, number - 1);
    uint64_t samples = MIN(advised->samples_left, tally->amount.samples);
    advised->samples_left -= samples;

    char *remedy = (char *)advised->advice->remedy;
    if (!g_hash_table_contains(findings->remedies, remedy))
        g_hash_table_insert(findings->remedies, remedy, g_new0(struct finding, 1));
    add_to(g_hash_table_lookup(findings->remedies, remedy), tally,
           tally->amount.weight / MAX(tally->amount.samples, 1) * samples);
    return advised->advice->flags;
}

static bool is_generated(const struct profile_image *image)
{
    return image->recorded.kind == IMAGE_ANONYMOUS || image->recorded.kind == IMAGE_JIT;
}

static bool was_cut_in_generated_code(const struct profile *profile, uint32_t stack)
{
    while (profile_stack_parent(profile, stack) >= SESSION_STACK_ROOTS)
        stack = profile_stack_parent(profile, stack);
    return is_generated(profile_stack_frame(profile, stack)->image);
}

static void inspect(struct findings *findings, const struct profile_tally *tally, uint32_t root)
{
    const struct profile *profile = findings->profile;
    uint64_t advised = take_advice(findings, tally);
    if (!session_stack_is_cut(root) || (advised & ADVICE_STACKS) == 0 ||
        !was_cut_in_generated_code(profile, tally->stack))
        add_to(&findings->by_root[root], tally, tally->amount.weight);

    const struct profile_frame *frame = profile_stack_frame(profile, tally->stack);
    if (frame->function->mangled[0] == '\0' && !profile_is_stand_in(profile, tally->stack) &&
        ((advised & ADVICE_NAMES) == 0 || !is_generated(frame->image)))
        add_to(&findings->unnamed[frame->image->index], tally, tally->amount.weight);
}

static double percent_of(const struct judging *judging, uint64_t weight)
{
    return profile_percent(weight, judging->total.weight);
}

static const struct profile_recording *recording_of(const struct profile *profile,
                                                    const struct finding *finding)
{
    return profile_context_recording(profile, profile_context(profile, finding->heaviest));
}

/* `weight` is that of the root, and of any lesser ones that it speaks for. */
static void add_cut(struct judging *judging, const struct findings *findings, uint32_t root,
                    uint64_t weight)
{
    const struct finding *finding = &findings->by_root[root];
    struct advice advice = profile_advice_on_cut(recording_of(findings->profile, finding), root);
    if (root == STACK_CUT_NO_RULE &&
        was_cut_in_generated_code(findings->profile, finding->heaviest->stack))
        advice.remedy = "that code was generated at run time; if its runtime has an option to keep "
                        "frame pointers, turn that on";
    struct caveat caveat = {
        .kind = "truncated",
        .class = CAVEAT_STACKS,
        .percent = percent_of(judging, weight),
        .remedy = advice.remedy,
    };
    judging_add(judging, caveat,
                "%s of the samples have truncated stacks, so outer functions are undercounted "
                "(%s%s)",
                judging_percent(caveat.percent).text, weight > finding->weight ? "most often " : "",
                advice.cause);
}

static void add_cuts(struct judging *judging, const struct findings *findings)
{
    const struct finding *by_root = findings->by_root;
    uint32_t chief_of_small = 0;
    uint64_t small_weight = 0;
    for (uint32_t root = STACK_WHOLE + 1; root < SESSION_STACK_ROOTS; root++) {
        uint64_t weight = by_root[root].weight;
        if (weight == 0 || !session_stack_is_cut(root) || root == STACK_CUT_NO_USER_STACK)
            continue;
        if (percent_of(judging, weight) >= CAVEAT_PERCENT_MIN) {
            add_cut(judging, findings, root, weight);
            continue;
        }
        small_weight += weight;
        if (chief_of_small == 0 || weight > by_root[chief_of_small].weight)
            chief_of_small = root;
    }
    if (small_weight > 0)
        add_cut(judging, findings, chief_of_small, small_weight);
}

static const char *remedy_for_unseen(const struct judging *judging, const struct finding *finding)
{
    const struct profile *profile = judging->slice->profile;
    const struct profile_recording *recording = recording_of(profile, finding);
    if (profile_context(profile, finding->heaviest)->state != STATE_RUNNING ||
        recording->losses[LOSS_SAMPLES] > 0)
        return profile_advice_on_loss(recording, LOSS_SAMPLES).remedy;
    if ((recording->run.flags & RUN_BY_ROOT) == 0)
        return "record as root, to sample the kernel and short threads too";
    return "raise -F, or record with --system-wide or --cgroup";
}

static void add_unseen(struct judging *judging, const struct findings *findings)
{
    const struct finding *finding = &findings->by_root[STACK_UNSEEN];
    if (finding->weight == 0)
        return;
    struct caveat caveat = {
        .kind = "unseen",
        .class = CAVEAT_MISSING,
        .percent = percent_of(judging, finding->weight),
        .remedy = remedy_for_unseen(judging, finding),
    };
    judging_add(judging, caveat,
                "%s of the threads' time is in no sample, and is shown as [unseen]",
                judging_percent(caveat.percent).text);
}

static void add_flat(struct judging *judging, const struct findings *findings)
{
    if ((findings->profile->run.flags & RUN_STACKS) == 0)
        return;
    struct caveat caveat = {
        .kind = "mixed-stacks",
        .class = CAVEAT_STACKS,
        .percent = percent_of(judging, findings->by_root[STACK_FLAT].weight),
        .remedy = "give -g to every recording that goes into the session",
    };
    judging_add(judging, caveat,
                "%s of the samples were recorded without stacks, so callers are undercounted",
                judging_percent(caveat.percent).text);
}

/* One caveat speaks for all the images, by the worst of them. The kernel strips its vDSO, and a
 * report on a session of OProfile's has OProfile's own warnings. */
static void add_unnamed(struct judging *judging, const struct findings *findings)
{
    const GPtrArray *images = findings->profile->images;
    const struct profile_image *worst = NULL;
    uint64_t weight = 0;
    for (unsigned i = 0; i < images->len; i++) {
        const struct profile_image *image = images->pdata[i];
        if (findings->unnamed[i].weight == 0 || image->recorded.kind == IMAGE_VDSO ||
            profile_image_is_from_oprofile(image))
            continue;
        weight += findings->unnamed[i].weight;
        if (worst == NULL || findings->unnamed[i].weight > findings->unnamed[worst->index].weight)
            worst = image;
    }

    struct caveat caveat = {
        .kind = "unnamed",
        .class = CAVEAT_NAMES,
        .percent = percent_of(judging, weight),
    };
    if (worst == NULL || caveat.percent < CAVEAT_PERCENT_MIN)
        return;
    caveat.remedy = profile_remedy_for_names(worst);
    judging_add(judging, caveat, "%s of the samples are in code without names, %sin %s",
                judging_percent(caveat.percent).text,
                weight > findings->unnamed[worst->index].weight ? "most often " : "",
                worst->recorded.path);
}

static void add_runtime(void *remedy, void *finding, void *judging)
{
    struct caveat caveat = {
        .kind = "runtime",
        .class = CAVEAT_NAMES,
        .percent = percent_of(judging, ((const struct finding *)finding)->weight),
        .remedy = remedy,
    };
    judging_add(judging, caveat,
                "%s of the samples lack frames or names that only a language "
                "runtime can give",
                judging_percent(caveat.percent).text);
}

void judge_frames(struct judging *judging)
{
    const struct profile *profile = judging->slice->profile;
    g_autofree uint8_t *roots = profile_find_roots(profile);
    g_autofree struct finding *unnamed = g_new0(struct finding, profile->images->len);
    g_autoptr(GArray) advised = ARRAY_NEW(struct advised);
    g_autoptr(GHashTable) remedies = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    struct findings findings = {
        .profile = profile,
        .unnamed = unnamed,
        .advised = advised,
        .remedies = remedies,
    };

    index_advice(&findings);
    SLICE_FOR_EACH (tally, judging->slice) {
        if (profile_context(profile, tally)->event == judging->event)
            inspect(&findings, tally, roots[tally->stack]);
    }
    idmap_clear(&findings.advised_numbers);

    add_cuts(judging, &findings);
    add_unseen(judging, &findings);
    add_flat(judging, &findings);
    add_unnamed(judging, &findings);
    g_hash_table_foreach(remedies, add_runtime, judging);
}
