/* How much waiting a thread is charged, from what the driver sees of it. offcpu_script.h explains
 * the scripts and the results. */
#include "offcpu_script.h"
#include "script.h"

static const struct script_test tests[] = {
    {
        .path = "/wait/is-summed-until-a-flush",
        .script = "100 see 10 blocked\n"
                  "110 see 10 blocked\n"
                  "120 see 10 blocked\n"
                  "121 flush\n"
                  "122 flush\n"
                  "130 see 10 blocked\n"
                  "131 flush\n",
        .expected = "120 waited 10/10 blocked 20\n"
                    "130 waited 10/10 blocked 10\n",
    },
    {
        .path = "/wait/is-passed-on-when-the-thread-runs",
        .script = "100 see 10 blocked\n"
                  "110 see 10 blocked\n"
                  "120 see 10 running switches=1\n"
                  "130 see 10 running switches=1\n",
        .expected = "110 waited 10/10 blocked 10\n",
    },
    {
        .path = "/wait/is-passed-on-before-the-stack-of-the-next",
        .script = "100 see 10 blocked stack\n"
                  "110 see 10 blocked\n"
                  "120 see 10 blocked switches=1 ran=2 stack\n"
                  "121 flush\n",
        .expected = "100 stack 10/10\n"
                    "110 waited 10/10 blocked 10\n"
                    "120 stack 10/10\n"
                    "120 waited 10/10 blocked 8\n",
    },
    {
        .path = "/wait/a-thread-that-is-woken-begins-another",
        .script = "100 see 10 blocked\n"
                  "110 see 10 blocked\n"
                  "120 see 10 runnable\n"
                  "130 see 10 runnable\n"
                  "131 flush\n",
        .expected = "110 waited 10/10 blocked 10\n"
                    "130 waited 10/10 runnable 10\n",
    },
    {
        .path = "/wait/a-late-pass-is-charged-in-full",
        .script = "100 see 10 blocked\n"
                  "600 see 10 blocked\n"
                  "601 flush\n",
        .expected = "600 waited 10/10 blocked 500\n",
    },
    {
        .path = "/wait/a-running-thread-has-none",
        .script = "100 see 10 running\n"
                  "110 see 10 running ran=10\n"
                  "120 see 10 running ran=20 switches=5\n"
                  "121 flush\n",
        .expected = "",
    },
    /* A pass needs a CPU, so it often finds the thread that it has just displaced. */
    {
        .path = "/bias/a-displaced-thread-is-charged-only-its-delay",
        .script = "100 see 10 running\n"
                  "110 see 10 runnable switches=1 ran=10\n"
                  "120 see 10 runnable switches=2 ran=19 delayed=1\n"
                  "130 see 10 runnable switches=3 ran=28 delayed=2\n"
                  "131 flush\n",
        .expected = "120 waited 10/10 runnable 1\n"
                    "130 waited 10/10 runnable 1\n",
    },
    {
        .path = "/bias/a-thread-that-has-just-blocked-is-charged-only-its-sleep",
        .script = "100 see 10 blocked\n"
                  "110 see 10 blocked switches=1 ran=7 delayed=2\n"
                  "120 see 10 blocked switches=2 ran=17 delayed=2\n"
                  "121 flush\n",
        .expected = "110 waited 10/10 blocked 1\n",
    },
    {
        .path = "/bias/waiting-that-no-pass-saw-is-charged-when-one-does",
        .script = "100 see 10 blocked\n"
                  "110 see 10 running switches=1 ran=4\n"
                  "120 see 10 blocked switches=2 ran=8\n"
                  "130 see 10 blocked switches=3 ran=18\n"
                  "131 flush\n",
        .expected = "120 waited 10/10 blocked 10\n"
                    "130 waited 10/10 blocked 2\n",
    },
    {
        .path = "/bias/naps-that-end-during-passes-are-charged-to-the-next-that-is-seen",
        .script = "100 see 10 blocked\n"
                  "110 see 10 runnable switches=1 ran=1\n"
                  "120 see 10 runnable switches=2 ran=2\n"
                  "130 see 10 blocked switches=3 ran=3\n"
                  "131 flush\n",
        .expected = "130 waited 10/10 blocked 27\n",
    },
    /* The scheduler adds a wait for a CPU to its sum only when that wait is over. */
    {
        .path = "/bias/a-delay-is-not-charged-again-when-the-scheduler-counts-it",
        .script = "100 see 10 runnable\n"
                  "110 see 10 runnable\n"
                  "120 see 10 runnable\n"
                  "130 see 10 runnable switches=1 ran=7 delayed=23\n"
                  "131 flush\n",
        .expected = "120 waited 10/10 runnable 20\n"
                    "130 waited 10/10 runnable 3\n",
    },
    {
        .path = "/new-thread/stands-for-the-time-since-the-last-pass",
        .script = "100 see 10 running\n"
                  "110 see 10 running\n"
                  "110 see 10/11 blocked\n"
                  "111 flush\n",
        .expected = "110 waited 10/11 blocked 10\n",
    },
    {
        .path = "/new-thread/with-a-reused-tid-starts-afresh",
        .script = "100 see 10/11 running ran=500\n"
                  "110 see 20/11 blocked born=105 ran=1\n"
                  "111 flush\n",
        .expected = "110 waited 20/11 blocked 10\n",
    },
    {
        .path = "/gone/a-thread-that-a-pass-misses-is-passed-on",
        .script = "100 see 10 blocked\n"
                  "110 see 10 blocked\n"
                  "120 see-nothing\n",
        .expected = "110 waited 10/10 blocked 10\n",
    },
    {
        .path = "/event/a-rename-follows-the-time-of-its-thread",
        .script = "100 see 10 blocked\n"
                  "100 see 10/11 blocked\n"
                  "110 see 10 blocked\n"
                  "110 see 10/11 blocked\n"
                  "115 rename 10/11\n",
        .expected = "110 waited 10/11 blocked 10\n"
                    "115 rename 10/11\n",
    },
    {
        .path = "/event/an-exit-follows-the-time-of-its-thread",
        .script = "100 see 10 blocked\n"
                  "110 see 10 blocked\n"
                  "115 exit 10\n"
                  "120 see-nothing\n",
        .expected = "110 waited 10/10 blocked 10\n"
                    "115 exit 10/10\n",
    },
    {
        .path = "/event/an-exec-follows-the-time-of-its-whole-process",
        .script = "100 see 10/11 blocked\n"
                  "100 see 20 blocked\n"
                  "110 see 10/11 blocked\n"
                  "110 see 20 blocked\n"
                  "115 exec 10\n",
        .expected = "110 waited 10/11 blocked 10\n"
                    "115 exec 10/10\n",
    },
};

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    script_add_tests(tests, G_N_ELEMENTS(tests), offcpu_script_play);
    return g_test_run();
}
