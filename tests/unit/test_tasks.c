/* Which task and which image a sample belongs to. recording_script.h explains the scripts, and
 * transcript.h the results. */
#include "recording_script.h"
#include "script.h"

static const struct script_test tests[] = {
    {
        .path = "/sample/keeps-its-fields",
        .script = RUNNING_A "2 sample 10 0x1304 cpu=0 event=2 weight=500\n",
        .expected = "2 10/10 a a cpu=0 event=2 weight=500 flat: a+0x1304 leaf\n",
    },
    {
        .path = "/sample/of-an-unknown-task",
        .script = "2 sample 10/11 0x1304\n",
        .expected = "2 10/11 [unknown] - flat: [unknown]+0x0\n",
    },
    {
        .path = "/sample/of-an-unannounced-thread",
        .script = RUNNING_A "2 sample 10/11 0x1304\n",
        .expected = "2 10/11 a a flat: a+0x1304 leaf\n",
    },
    {
        .path = "/fork/copies-the-process",
        .script = "0 list-processes\n" RUNNING_A "1 command 10 'a --fast'\n"
                  "2 fork 11 10\n"
                  "3 sample 11 0x1304\n",
        .expected = "3 11/11 a a flat: a+0x1304 leaf\n"
                    "process 11 started=2 parent=10 a 'a --fast'\n",
    },
    {
        .path = "/fork/later-mappings-are-not-shared",
        .script = RUNNING_A "2 fork 11 10\n"
                            "3 map 10 b 0x11000\n"
                            "3 map 11 c 0x21000\n"
                            "4 sample 10 0x11304\n"
                            "5 sample 10 0x21304\n"
                            "6 sample 11 0x11304\n"
                            "7 sample 11 0x21304\n",
        .expected = "4 10/10 a a flat: b+0x1304 leaf\n"
                    "5 10/10 a a flat: [unknown]+0x0\n"
                    "6 11/11 a a flat: [unknown]+0x0\n"
                    "7 11/11 a a flat: c+0x1304 leaf\n",
    },
    {
        .path = "/fork/threads-share-mappings",
        .script = RUNNING_A "2 fork 10/11 10\n"
                            "3 map 10/11 b 0x11000\n"
                            "3 map 10 c 0x21000\n"
                            "4 sample 10 0x11304\n"
                            "5 sample 10/11 0x21304\n",
        .expected = "4 10/10 a a flat: b+0x1304 leaf\n"
                    "5 10/11 a a flat: c+0x1304 leaf\n",
    },
    {
        .path = "/fork/takes-the-name-of-the-forking-thread",
        .script = RUNNING_A "2 fork 10/11 10\n"
                            "3 rename 10/11 worker\n"
                            "4 fork 12 10/11\n"
                            "5 sample 12 0x1304\n",
        .expected = "5 12/12 worker a flat: a+0x1304 leaf\n",
    },
    {
        .path = "/exec/starts-another-process",
        .script = "0 list-processes\n" RUNNING_A "1 command 10 'a --fast'\n"
                  "2 fork 11 10\n"
                  "3 sample 11 0x1304\n"
                  "4 exec 11 b\n"
                  "5 map 11 b 0x11000\n"
                  "6 sample 11 0x1304\n"
                  "7 sample 11 0x11304\n"
                  "8 sample 10 0x1304\n",
        .expected = "3 11/11 a a flat: a+0x1304 leaf\n"
                    "6 11/11 b b flat: [unknown]+0x0\n"
                    "7 11/11 b b flat: b+0x1304 leaf\n"
                    "8 10/10 a a flat: a+0x1304 leaf\n"
                    "process 10 started=1 parent=0 a 'a --fast'\n"
                    "process 11 started=2 parent=10 a 'a --fast'\n"
                    "process 11 started=4 parent=10 b ''\n",
    },
    {
        .path = "/exec/the-application-is-the-first-file",
        .script = "1 exec 10 a\n"
                  "2 map 10 //anon 0x31000\n"
                  "3 map 10 a 0x1000\n"
                  "4 map 10 loader 0x11000\n"
                  "5 sample 10 0x11304\n",
        .expected = "5 10/10 a a flat: loader+0x1304 leaf\n",
    },
    {
        .path = "/exec/a-sample-before-the-first-mapping-gets-the-application",
        .script = "1 exec 10 a\n"
                  "2 sample 10 k+0x204\n"
                  "3 map 10 a 0x1000\n",
        .expected = "2 10/10 a a flat: kallsyms+0x204 sys_read\n",
    },
    {
        .path = "/rename/holds-from-then-on-for-one-thread",
        .script = RUNNING_A "2 fork 10/11 10\n"
                            "3 sample 10/11 0x1304\n"
                            "4 rename 10/11 worker\n"
                            "5 sample 10/11 0x1304\n"
                            "6 sample 10 0x1304\n",
        .expected = "3 10/11 a a flat: a+0x1304 leaf\n"
                    "5 10/11 worker a flat: a+0x1304 leaf\n"
                    "6 10/10 a a flat: a+0x1304 leaf\n",
    },
    {
        .path = "/command-line/may-follow-a-sample",
        .script = "0 list-processes\n" RUNNING_A "2 sample 10 0x1304\n"
                  "3 command 10 'a --fast'\n",
        .expected = "2 10/10 a a flat: a+0x1304 leaf\n"
                    "process 10 started=1 parent=0 a 'a --fast'\n",
    },
    /* The kernel announces an exit before it frees the task's memory. */
    {
        .path = "/exit/a-task-is-still-known-just-after",
        .script = RUNNING_A "2 exit 10\n"
                            "900 tidy\n"
                            "901 sample 10 k+0x204\n",
        .expected = "901 10/10 a a flat: kallsyms+0x204 sys_read\n",
    },
    {
        .path = "/exit/a-task-is-forgotten-long-after",
        .script = RUNNING_A "2 exit 10\n"
                            "60000 tidy\n"
                            "60001 sample 10 0x1304\n",
        .expected = "60001 10/10 [unknown] - flat: [unknown]+0x0\n",
    },
    {
        .path = "/exit/threads-outlive-their-leader",
        .script = RUNNING_A "2 fork 10/11 10\n"
                            "3 exit 10\n"
                            "60000 tidy\n"
                            "60001 sample 10/11 0x1304\n",
        .expected = "60001 10/11 a a flat: a+0x1304 leaf\n",
    },
    {
        .path = "/reuse/of-a-pid",
        .script = "0 list-processes\n" RUNNING_A "1 exec 20 b\n"
                  "1 map 20 b 0x1000\n"
                  "2 sample 10 0x1304\n"
                  "3 exit 10\n"
                  "4 fork 10 20\n"
                  "5 sample 10 0x1304\n",
        .expected = "2 10/10 a a flat: a+0x1304 leaf\n"
                    "5 10/10 b b flat: b+0x1304 leaf\n"
                    "process 10 started=1 parent=0 a ''\n"
                    "process 10 started=4 parent=20 b ''\n",
    },
    {
        .path = "/reuse/of-a-tid-in-another-process",
        .script = RUNNING_A "1 exec 20 b\n"
                            "1 map 20 b 0x1000\n"
                            "2 fork 10/11 10\n"
                            "3 sample 10/11 0x1304\n"
                            "4 exit 10/11\n"
                            "5 fork 20/11 20\n"
                            "6 sample 20/11 0x1304\n",
        .expected = "3 10/11 a a flat: a+0x1304 leaf\n"
                    "6 20/11 b b flat: b+0x1304 leaf\n",
    },
    {
        .path = "/reuse/of-a-tid-without-a-fork",
        .script = RUNNING_A "1 exec 20 b\n"
                            "1 map 20 b 0x1000\n"
                            "2 fork 10/11 10\n"
                            "3 sample 20/11 0x1304\n",
        .expected = "3 20/11 b b flat: b+0x1304 leaf\n",
    },
    {
        .path = "/reuse/the-new-task-is-not-forgotten-with-the-old",
        .script = RUNNING_A "2 fork 11 10\n"
                            "3 exit 11\n"
                            "4 fork 11 10\n"
                            "60000 tidy\n"
                            "60001 sample 11 0x1304\n",
        .expected = "60001 11/11 a a flat: a+0x1304 leaf\n",
    },
    {
        .path = "/map/has-exact-bounds",
        .script = RUNNING_A "2 map 10 b 0x11300 size=8 offset=0x1300\n"
                            "3 sample 10 0x112ff\n"
                            "4 sample 10 0x11300\n"
                            "5 sample 10 0x11307\n"
                            "6 sample 10 0x11308\n",
        .expected = "3 10/10 a a flat: [unknown]+0x0\n"
                    "4 10/10 a a flat: b+0x1300 leaf\n"
                    "5 10/10 a a flat: b+0x1307 leaf\n"
                    "6 10/10 a a flat: [unknown]+0x0\n",
    },
    {
        .path = "/map/replaces-another-from-then-on",
        .script = RUNNING_A "2 map 10 b 0x11000\n"
                            "3 sample 10 0x11304\n"
                            "4 map 10 c 0x11000\n"
                            "5 sample 10 0x11304\n",
        .expected = "3 10/10 a a flat: b+0x1304 leaf\n"
                    "5 10/10 a a flat: c+0x1304 leaf\n",
    },
    {
        .path = "/map/splits-another",
        .script = RUNNING_A "2 map 10 b 0x1200 size=0x100 offset=0x1300\n"
                            "3 sample 10 0x1104\n"
                            "4 sample 10 0x1204\n"
                            "5 sample 10 0x1304\n",
        .expected = "3 10/10 a a flat: a+0x1104 main\n"
                    "4 10/10 a a flat: b+0x1304 leaf\n"
                    "5 10/10 a a flat: a+0x1304 leaf\n",
    },
    {
        .path = "/map/anonymous-code-goes-by-its-address",
        .script = RUNNING_A "2 map 10 //anon 0x31000 offset=0\n"
                            "3 sample 10 0x31304\n",
        .expected = "3 10/10 a a flat: [anon]+0x31304\n",
    },
    {
        .path = "/map/a-gap-between-functions-has-no-name",
        .script = RUNNING_A "2 sample 10 0x1310\n",
        .expected = "2 10/10 a a flat: a+0x1310\n",
    },
    {
        .path = "/map/a-missing-file-keeps-its-samples-and-is-noted-once",
        .script = RUNNING_A "2 map 10 missing 0x11000\n"
                            "3 sample 10 0x11304\n"
                            "4 sample 10 0x11204\n",
        .expected = "3 10/10 a a flat: missing+0x1304\n"
                    "4 10/10 a a flat: missing+0x1204\n"
                    "note missing: */missing*\n",
    },
    {
        .path = "/map/an-image-that-was-idle-for-long-is-still-named",
        .script = RUNNING_A "2 sample 10 0x1304\n"
                            "10000 tidy\n"
                            "20000 tidy\n"
                            "30000 tidy\n"
                            "40000 tidy\n"
                            "50000 tidy\n"
                            "60000 tidy\n"
                            "70000 tidy\n"
                            "80000 tidy\n"
                            "80001 sample 10 0x1204 pc=0x1204 fp=0x7000 copy=0,0x1005\n",
        .expected = "2 10/10 a a flat: a+0x1304 leaf\n"
                    "80001 10/10 a a whole: a+0x1204 work < a+0x1005 _start\n",
    },
    {
        .path = "/found/describes-a-running-process",
        .script = "1 found 10 a 0x1000\n"
                  "1 map 10 b 0x11000\n"
                  "1 rename 10 server\n"
                  "2 sample 10 0x11304\n",
        .expected = "2 10/10 server a flat: b+0x1304 leaf\n",
    },
    {
        .path = "/found/again-replaces-all-mappings-of-the-same-process",
        .script = "0 list-processes\n" RUNNING_A "1 map 10 b 0x11000\n"
                  "2 sample 10 0x11304\n"
                  "3 found 10 a 0x1000\n"
                  "4 sample 10 0x11304\n",
        .expected = "2 10/10 a a flat: b+0x1304 leaf\n"
                    "4 10/10 a a flat: [unknown]+0x0\n"
                    "process 10 started=1 parent=0 a ''\n",
    },
    {
        .path = "/found/running-another-program-is-another-process",
        .script = "0 list-processes\n" RUNNING_A "2 sample 10 0x1304\n"
                  "3 found 10 b 0x1000\n"
                  "3 rename 10 b\n"
                  "4 sample 10 0x1304\n",
        .expected = "2 10/10 a a flat: a+0x1304 leaf\n"
                    "4 10/10 b b flat: b+0x1304 leaf\n"
                    "process 10 started=1 parent=0 a ''\n"
                    "process 10 started=3 parent=0 b ''\n",
    },
    {
        .path = "/found/long-after-an-exit-is-another-process",
        .script = "0 list-processes\n" RUNNING_A "2 sample 10 0x1304\n"
                  "3 exit 10\n"
                  "2000 found 10 a 0x1000\n"
                  "2001 sample 10 0x1304\n",
        .expected = "2 10/10 a a flat: a+0x1304 leaf\n"
                    "2001 10/10 a a flat: a+0x1304 leaf\n"
                    "process 10 started=1 parent=0 a ''\n"
                    "process 10 started=2000 parent=0 a ''\n",
    },
    {
        .path = "/side-band-lost/no-mapping-is-trusted-until-it-is-found-again",
        .script = RUNNING_A "1 fork 11 10\n"
                            "2 sample 10 0x1304\n"
                            "3 side-band-lost\n"
                            "4 sample 10 0x1304\n"
                            "5 found 10 a 0x1000\n"
                            "6 sample 10 0x1304\n"
                            "7 sample 11 0x1304\n",
        .expected = "2 10/10 a a flat: a+0x1304 leaf\n"
                    "4 10/10 a a flat: [unknown]+0x0\n"
                    "6 10/10 a a flat: a+0x1304 leaf\n"
                    "7 11/11 a a flat: [unknown]+0x0\n"
                    "3 loss mappings 1\n",
    },
    {
        .path = "/side-band-lost/a-precaution-is-no-loss",
        .script = RUNNING_A "2 side-band-lost precaution\n"
                            "3 sample 10 0x1304\n",
        .expected = "3 10/10 a a flat: [unknown]+0x0\n",
    },
    {
        .path = "/loss/is-recorded-and-leaves-the-mappings",
        .script = RUNNING_A "2 lost 70\n"
                            "3 throttled\n"
                            "4 sample 10 0x1304\n",
        .expected = "4 10/10 a a flat: a+0x1304 leaf\n"
                    "2 loss samples 70\n"
                    "3 loss throttled 1\n",
    },
    {
        .path = "/cgroup/follows-the-samples",
        .script = RUNNING_A "1 cgroup 5 /web\n"
                            "1 cgroup 6 /batch\n"
                            "2 sample 10 0x1304 cgroup=5\n"
                            "3 sample 10 0x1304 cgroup=6\n"
                            "4 sample 10 0x1304 cgroup=5\n",
        .expected = "2 10/10 a a cgroup=/web flat: a+0x1304 leaf\n"
                    "3 10/10 a a cgroup=/batch flat: a+0x1304 leaf\n"
                    "4 10/10 a a cgroup=/web flat: a+0x1304 leaf\n",
    },
    {
        .path = "/cgroup/is-used-once-its-path-is-known",
        .script = RUNNING_A "2 sample 10 0x1304 cgroup=5\n"
                            "3 cgroup 5 /web\n"
                            "4 sample 10 0x1304 cgroup=5\n",
        .expected = "2 10/10 a a flat: a+0x1304 leaf\n"
                    "4 10/10 a a cgroup=/web flat: a+0x1304 leaf\n",
    },
    /* Every task outside the recorder's pid namespace has the number 0, as the idle task does. */
    {
        .path = "/namespace/foreign-tasks-share-no-mappings-and-are-not-idle",
        .script = "1 exec 0 a\n"
                  "1 map 0 a 0x1000\n"
                  "2 sample 0 0x1304\n"
                  "3 sample 0 k+0x204 pc=0x1304\n"
                  "4 sample 0 k+0x604\n",
        .expected = "2 -1/-1 [unknown] - flat: [unknown]+0x0\n"
                    "3 -1/-1 [unknown] - flat: kallsyms+0x204 sys_read\n"
                    "4 0/0 swapper - flat: kallsyms+0x604 idle\n",
    },
    {
        .path = "/filter/keeps-all-of-a-matching-application",
        .script = "0 keep-only */a\n" RUNNING_A "1 map 10 b 0x11000\n"
                  "1 exec 20 b\n"
                  "1 map 20 b 0x1000\n"
                  "2 sample 10 0x11304\n"
                  "3 sample 20 0x1304\n"
                  "4 sample 30 0x1304\n",
        .expected = "2 10/10 a a flat: b+0x1304 leaf\n",
    },
    {
        .path = "/filter/keeps-a-matching-image-only-where-it-is-innermost",
        .script = "0 keep-only */b\n" RUNNING_A "1 map 10 b 0x11000\n"
                  "2 sample 10 0x11304 walk=0x11304,0x1005\n"
                  "3 sample 10 0x1304 walk=0x1304,0x11005\n",
        .expected = "2 10/10 a a whole: b+0x1304 leaf < a+0x1005 _start\n",
    },
    {
        .path = "/segment/defines-again-all-that-it-needs",
        .script = "0 list-processes\n" RUNNING_A "1 command 10 'a --fast'\n"
                  "1 cgroup 5 /web\n"
                  "1 map 10 missing 0x11000\n"
                  "1 fork 11 10\n"
                  "2 sample 11 0x1204\n"
                  "3 sample 10 0x11304 cgroup=5 walk=0x11304,0x1005\n"
                  "4 segment\n"
                  "5 sample 10 0x11304 cgroup=5 walk=0x11304,0x1005\n",
        .expected = "2 11/11 a a flat: a+0x1204 work\n"
                    "3 10/10 a a cgroup=/web whole: missing+0x1304 < a+0x1005 _start\n"
                    "process 10 started=1 parent=0 a 'a --fast'\n"
                    "process 11 started=1 parent=10 a 'a --fast'\n"
                    "note missing: */missing*\n"
                    "segment\n"
                    "5 10/10 a a cgroup=/web whole: missing+0x1304 < a+0x1005 _start\n"
                    "process 10 started=1 parent=0 a 'a --fast'\n"
                    "note missing: */missing*\n",
    },
    {
        .path = "/segment/leaves-out-a-process-that-has-no-sample-in-it",
        .script = "0 list-processes\n" RUNNING_A "2 sample 10 0x1304\n"
                  "3 segment\n"
                  "4 command 10 'a --fast'\n",
        .expected = "2 10/10 a a flat: a+0x1304 leaf\n"
                    "process 10 started=1 parent=0 a ''\n"
                    "segment\n",
    },
    {
        .path = "/segment/defines-anonymous-code-again",
        .script = RUNNING_A "1 map 10 //anon 0x31000\n"
                            "2 sample 10 0x1304\n"
                            "3 sample 10 0x31304\n"
                            "4 segment\n"
                            "5 sample 10 0x31304\n",
        .expected = "2 10/10 a a flat: a+0x1304 leaf\n"
                    "3 10/10 a a flat: [anon]+0x31304\n"
                    "segment\n"
                    "5 10/10 a a flat: [anon]+0x31304\n",
    },
};

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    script_add_tests(tests, G_N_ELEMENTS(tests), recording_script_play);
    return g_test_run();
}
