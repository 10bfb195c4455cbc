/* Which frames a sample has, and why it has no more. recording_script.h explains the scripts,
 * transcript.h the results, and small_program.s the addresses. */
#include "recording_script.h"
#include "script.h"

static const struct script_test tests[] = {
    {
        .path = "/flat/in-the-kernel-and-a-module",
        .script = RUNNING_A "2 sample 10 k+0x204\n"
                            "3 sample 10 m+0x10\n",
        .expected = "2 10/10 a a flat: kallsyms+0x204 sys_read\n"
                    "3 10/10 a a flat: disk+0x10 disk_read\n",
    },
    {
        .path = "/flat/an-unknown-kernel-address-is-not-revealed",
        .script = RUNNING_A "2 sample 10 k+0x5000\n",
        .expected = "2 10/10 a a flat: [kernel]+0x0\n"
                    "note [kernel]: *outside the kernel's text*\n",
    },
    {
        .path = "/flat/bpf-code-has-the-name-of-its-time",
        .script = RUNNING_A "2 bpf m+0x5000 0x100 name=first\n"
                            "3 sample 10 m+0x5004\n"
                            "4 bpf m+0x5000 0x100\n"
                            "5 sample 10 m+0x5004\n"
                            "6 bpf m+0x5000 0x100 name=second\n"
                            "7 sample 10 m+0x5004\n",
        .expected = "3 10/10 a a flat: [bpf]+0x* first\n"
                    "5 10/10 a a flat: [kernel]+0x0\n"
                    "7 10/10 a a flat: [bpf]+0x* second\n"
                    "note [kernel]: *\n",
    },
    {
        .path = "/guest/is-not-looked-up-in-the-host",
        .script = RUNNING_A "2 sample 10 0x1304 guest\n"
                            "3 sample 10 k+0x204 guest kernel=k+0x204 pc=0x1304 copy=0x1005\n",
        .expected = "2 10/10 a a flat: [guest]+0x0\n"
                    "3 10/10 a a unknown-code: [guest]+0x0\n"
                    "note [guest]: *virtual machine*\n",
    },
    {
        .path = "/kernel/a-kernel-thread-is-whole-without-a-user-part",
        .script = "1 rename 2 kworker\n"
                  "2 sample 2 m+0x10 kernel=m+0x10,k+0x208,k+0x508\n",
        .expected = "2 2/2 kworker - whole: disk+0x10 disk_read < kallsyms+0x208 sys_read"
                    " < kallsyms+0x508 ret_from_fork\n",
    },
    {
        .path = "/kernel/a-process-is-cut-without-a-user-part",
        .script = RUNNING_A "2 sample 10 k+0x204 kernel=k+0x204,k+0x108\n",
        .expected = "2 10/10 a a kernel-only: kallsyms+0x204 sys_read"
                    " < kallsyms+0x108 entry\n",
    },
    {
        .path = "/kernel/a-return-address-is-named-by-the-call-before-it",
        .script = "2 sample 2 k+0x304 kernel=k+0x304,k+0x200\n",
        .expected = "2 2/2 [unknown] - whole: kallsyms+0x304 schedule < kallsyms+0x200 entry\n",
    },
    {
        .path = "/kernel/a-function-interrupted-at-its-first-byte-keeps-its-name",
        .script = "2 sample 2 k+0x304 kernel=k+0x304,k+0x408,k+0x200\n",
        .expected = "2 2/2 [unknown] - whole: kallsyms+0x304 schedule"
                    " < kallsyms+0x408 asm_interrupt ! kallsyms+0x200 sys_read\n",
    },
    {
        .path = "/kernel/a-run-of-unknown-frames-is-one",
        .script = "2 sample 2 k+0x304 kernel=k+0x304,k+0x5000,k+0x6000\n",
        .expected = "2 2/2 [unknown] - whole: kallsyms+0x304 schedule ! [kernel]+0x0\n"
                    "note [kernel]: *\n",
    },
    {
        .path = "/kernel/zeros-in-a-chain-are-no-frames",
        .script = "2 sample 2 k+0x304 kernel=k+0x304,0,k+0x208\n",
        .expected = "2 2/2 [unknown] - whole: kallsyms+0x304 schedule"
                    " < kallsyms+0x208 sys_read\n",
    },
    {
        .path = "/join/to-a-copy",
        .script = RUNNING_A "2 sample 10 k+0x204 kernel=k+0x204,k+0x108 pc=0x1304 copy=0x1005\n",
        .expected = "2 10/10 a a whole: kallsyms+0x204 sys_read"
                    " < kallsyms+0x108 entry ! a+0x1304 leaf < a+0x1005 _start\n",
    },
    {
        .path = "/join/to-a-walk",
        .script = RUNNING_A "2 sample 10 k+0x204 kernel=k+0x204 walk=0x1304,0x1005\n",
        .expected = "2 10/10 a a whole: kallsyms+0x204 sys_read ! a+0x1304 leaf"
                    " < a+0x1005 _start\n",
    },
    {
        .path = "/join/to-a-chain",
        .script = "1 found 10 a 0x1000\n"
                  "1 rename 10 a\n"
                  "2 sample 10 k+0x204 kernel=k+0x204 user=0x1204,0x1005\n",
        .expected = "2 10/10 a a whole: kallsyms+0x204 sys_read ! a+0x1204 work"
                    " < a+0x1005 _start\n",
    },
    {
        .path = "/join/never-to-a-kernel-chain-that-reached-its-limit",
        .script = RUNNING_A "2 sample 10 k+0x304 kernel=k+0x304,k+0x208,k+0x208,k+0x208 pc=0x1304"
                            " copy=0x1005\n",
        .expected = "2 10/10 a a in-kernel: kallsyms+0x304 schedule"
                    " < kallsyms+0x208 sys_read < kallsyms+0x208 sys_read"
                    " < kallsyms+0x208 sys_read\n",
    },
    {
        .path = "/join/never-without-a-kernel-chain",
        .script = RUNNING_A "2 sample 10 k+0x304 pc=0x1304 copy=0x1005\n",
        .expected = "2 10/10 a a in-kernel: kallsyms+0x304 schedule\n",
    },
    {
        .path = "/join/a-thread-that-has-yet-to-run-is-whole",
        .script = RUNNING_A "2 fork 10/11 10\n"
                            "3 sample 10/11 k+0x504 kernel=k+0x504 pc=0x1900 copy=0\n"
                            "4 sample 10/11 k+0x204 kernel=k+0x204 pc=0x1900 copy=0\n",
        .expected = "3 10/11 a a whole: kallsyms+0x504 ret_from_fork ! a+0x1900 no_rule\n"
                    "4 10/11 a a no-rule: kallsyms+0x204 sys_read ! a+0x1900 no_rule\n",
    },
    /* Until exec is over, the registers are those of the old program, and there is no stack to
       copy. */
    {
        .path = "/stale-registers/in-exec",
        .script = RUNNING_A "2 sample 10 k+0x204 kernel=k+0x204 pc=0x1304 copy=\n"
                            "3 sample 10 0x1104\n"
                            "4 sample 10 k+0x204 kernel=k+0x204 pc=0x1304 copy=\n",
        .expected = "2 10/10 a a kernel-only: kallsyms+0x204 sys_read\n"
                    "3 10/10 a a flat: a+0x1104 main\n"
                    "4 10/10 a a not-resident: kallsyms+0x204 sys_read ! a+0x1304 leaf\n",
    },
    {
        .path = "/stale-registers/in-exit",
        .script = RUNNING_A "2 exit 10\n"
                            "3 sample 10 k+0x204 kernel=k+0x204 pc=0x1304 copy=0x1005\n",
        .expected = "3 10/10 a a kernel-only: kallsyms+0x204 sys_read\n",
    },
    {
        .path = "/copy/through-frames-of-every-kind",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 fp=0x7018"
                            " copy=0x1409,0,0x1209,0x7028,0x1109,0,0x1005\n",
        .expected = "2 10/10 a a whole: a+0x1304 leaf < a+0x1409 frameless < a+0x1209 work"
                    " < a+0x1109 main < a+0x1005 _start\n",
    },
    {
        .path = "/copy/through-a-library-as-it-was-mapped-then",
        .script = RUNNING_A "1 map 10 b 0x11000\n"
                            "2 sample 10 0x1304 pc=0x1304 copy=0x11409,0,0x1005\n"
                            "3 map 10 c 0x11000\n"
                            "4 sample 10 0x1304 pc=0x1304 copy=0x11409,0,0x1005\n",
        .expected = "2 10/10 a a whole: a+0x1304 leaf < b+0x1409 frameless < a+0x1005 _start\n"
                    "4 10/10 a a whole: a+0x1304 leaf < c+0x1409 frameless < a+0x1005 _start\n",
    },
    {
        .path = "/copy/one-address-in-two-processes",
        .script = RUNNING_A "1 exec 20 b\n"
                            "1 map 20 b 0x1000 size=0x300 offset=0x1000\n"
                            "1 map 20 b 0x1300 size=0x100 offset=0x1400\n"
                            "2 sample 10 0x1304 pc=0x1304 copy=0x1005,0x1109\n"
                            "3 sample 20 0x1304 pc=0x1304 copy=0x1109,0x1005\n",
        .expected = "2 10/10 a a whole: a+0x1304 leaf < a+0x1005 _start\n"
                    "3 20/20 b b whole: b+0x1404 frameless < b+0x1005 _start\n",
    },
    {
        .path = "/copy/through-a-call-that-ends-its-function",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 copy=0x1509,0,0x1005\n"
                            "3 sample 10 0x1509 pc=0x1509 copy=0x1005\n",
        .expected = "2 10/10 a a whole: a+0x1304 leaf < a+0x1509 ends_in_call"
                    " < a+0x1005 _start\n"
                    "3 10/10 a a whole: a+0x1509 follower < a+0x1005 _start\n",
    },
    {
        .path = "/copy/through-a-signal",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 copy=0x1801,0x1300,0x1005\n",
        .expected = "2 10/10 a a whole: a+0x1304 leaf ! a+0x1801 trampoline ! a+0x1300 leaf"
                    " < a+0x1005 _start\n",
    },
    {
        .path = "/copy/a-precise-event-has-its-own-address",
        .script = RUNNING_A "2 sample 10 0x1204 pc=0x1209 fp=0x7000 copy=0,0x1005\n",
        .expected = "2 10/10 a a whole: a+0x1204 work < a+0x1005 _start\n",
    },
    {
        .path = "/copy/stacks-that-begin-alike-stay-apart",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 copy=0x1409,0,0x1005\n"
                            "3 sample 10 0x1304 pc=0x1304 copy=0x1005\n"
                            "4 sample 10 0x1404 pc=0x1404 copy=0,0x1005\n"
                            "5 sample 10 0x1304 pc=0x1304 copy=0x1409,0,0x1005\n",
        .expected = "2 10/10 a a whole: a+0x1304 leaf < a+0x1409 frameless < a+0x1005 _start\n"
                    "3 10/10 a a whole: a+0x1304 leaf < a+0x1005 _start\n"
                    "4 10/10 a a whole: a+0x1404 frameless < a+0x1005 _start\n"
                    "5 10/10 a a whole: a+0x1304 leaf < a+0x1409 frameless < a+0x1005 _start\n",
    },
    {
        .path = "/cut/at-the-end-of-the-copy",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 copy=0x1409,0 full\n"
                            "3 sample 10 0x1304 pc=0x1304 copy=0x1409,0\n",
        .expected = "2 10/10 a a copy-full: a+0x1304 leaf < a+0x1409 frameless\n"
                    "3 10/10 a a not-resident: a+0x1304 leaf < a+0x1409 frameless\n",
    },
    {
        .path = "/cut/by-unknown-code",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 copy=0x99999,0x1005\n"
                            "3 sample 10 0x99999 pc=0x99999 copy=0x1005\n",
        .expected = "2 10/10 a a unknown-code: a+0x1304 leaf\n"
                    "3 10/10 a a unknown-code: [unknown]+0x0\n",
    },
    {
        .path = "/cut/without-a-rule",
        .script = RUNNING_A "2 sample 10 0x1900 pc=0x1900 copy=0x1005\n",
        .expected = "2 10/10 a a no-rule: a+0x1900 no_rule\n",
    },
    {
        .path = "/cut/by-a-missing-file",
        .script = RUNNING_A "1 map 10 missing 0x11000\n"
                            "2 sample 10 0x1304 pc=0x1304 copy=0x11409,0,0x1005\n",
        .expected = "2 10/10 a a no-file: a+0x1304 leaf < missing+0x1409\n"
                    "note missing: */missing*\n",
    },
    {
        .path = "/cut/by-a-rule-that-leads-nowhere",
        .script = RUNNING_A "2 sample 10 0x1600 pc=0x1600 copy=0x1005\n",
        .expected = "2 10/10 a a bad-rule: a+0x1600 bad_rule\n",
    },
    {
        .path = "/cut/by-the-red-zone",
        .script = RUNNING_A "2 sample 10 0x1700 pc=0x1700 copy=0x1005\n",
        .expected = "2 10/10 a a red-zone: a+0x1700 red_zone\n",
    },
    {
        .path = "/cut/by-a-signal-on-another-stack",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 copy=0x1801,0x1300\n",
        .expected = "2 10/10 a a other-stack: a+0x1304 leaf ! a+0x1801 trampoline ! a+0x1300"
                    " leaf\n",
    },
    {
        .path = "/cut/without-registers",
        .script = RUNNING_A "2 sample 10 0x1304 copy=0x1005\n",
        .expected = "2 10/10 a a architecture: a+0x1304 leaf\n",
    },
    {
        .path = "/cut/rules-for-another-word-size-are-not-used",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 32-bit copy=0x1005\n",
        .expected = "2 10/10 a a no-rule: a+0x1304 leaf\n",
    },
    {
        .path = "/chain/to-the-outermost-frame",
        .script = RUNNING_A "2 sample 10 0x1204 user=0x1204,0x1109,0x1005,0x1209\n",
        .expected = "2 10/10 a a whole: a+0x1204 work < a+0x1109 main < a+0x1005 _start\n",
    },
    {
        .path = "/chain/that-ends-early",
        .script = RUNNING_A "2 sample 10 0x1204 user=0x1204,0x1109\n",
        .expected = "2 10/10 a a no-frame-pointer: a+0x1204 work < a+0x1109 main\n",
    },
    {
        .path = "/chain/is-cut-at-a-function-without-a-frame",
        .script = RUNNING_A "2 sample 10 0x1204 user=0x1204,0x1409,0x1005\n"
                            "3 sample 10 0x1204 user=0x1204,0x1409,0x1005 pc=0x1204 fp=0x7000\n",
        .expected = "2 10/10 a a no-frame-pointer: a+0x1204 work < a+0x1409 frameless\n"
                    "3 10/10 a a no-frame-pointer: a+0x1204 work < a+0x1409 frameless\n",
    },
    {
        .path = "/chain/is-cut-at-unknown-code",
        .script = RUNNING_A "2 sample 10 0x1204 user=0x1204,0x99999,0x1005\n",
        .expected = "2 10/10 a a no-frame-pointer: a+0x1204 work\n",
    },
    {
        .path = "/chain/gets-the-caller-of-a-leaf-from-the-copy",
        .script = RUNNING_A "2 sample 10 0x1304 user=0x1304,0x1109,0x1005 pc=0x1304 fp=0x7008"
                            " copy=0x1209\n",
        .expected = "2 10/10 a a whole: a+0x1304 leaf < a+0x1209 work < a+0x1109 main"
                    " < a+0x1005 _start\n",
    },
    {
        .path = "/walk/keeps-the-kind-of-each-frame",
        .script = RUNNING_A "2 sample 10 0x1304 walk=0x1304,0x1509,!0x1509,0x1005\n",
        .expected = "2 10/10 a a whole: a+0x1304 leaf"
                    " < a+0x1509 ends_in_call ! a+0x1509 follower < a+0x1005 _start\n",
    },
    {
        .path = "/walk/keeps-the-reason-for-its-end",
        .script = RUNNING_A "2 sample 10 0x1304 walk=0x1304,0x1209 end=too-deep\n"
                            "3 sample 10 0x1304 walk=0x1304,0x1209 end=no-rule\n"
                            "4 sample 10 0x1f00 walk=0x1f00 end=no-rule\n",
        .expected = "2 10/10 a a too-deep: a+0x1304 leaf < a+0x1209 work\n"
                    "3 10/10 a a copy-full: a+0x1304 leaf < a+0x1209 work\n"
                    "4 10/10 a a no-rule: a+0x1f00*\n",
    },
    {
        .path = "/walk/a-precise-event-has-its-own-address",
        .script = RUNNING_A "2 sample 10 0x1204 walk=0x1209,0x1005\n",
        .expected = "2 10/10 a a whole: a+0x1204 work < a+0x1005 _start\n",
    },
    {
        .path = "/walk/is-cut-at-a-mapping-newer-than-its-knowledge",
        .script = RUNNING_A "1 map 10 b 0x11000\n"
                            "3 map 10 c 0x11000\n"
                            "4 sample 10 0x1304 walk=0x1304,0x11209,0x1005 known=2\n"
                            "5 sample 10 0x1304 walk=0x1304,0x11209,0x1005 known=3\n"
                            "6 sample 10 0x1304 walk=0x1304,0x1005 known=2\n",
        .expected = "4 10/10 a a remapped: a+0x1304 leaf < c+0x1209 work\n"
                    "5 10/10 a a whole: a+0x1304 leaf < c+0x1209 work < a+0x1005 _start\n"
                    "6 10/10 a a whole: a+0x1304 leaf < a+0x1005 _start\n",
    },
    /* The kernel announces a mapping again when its protection changes. */
    {
        .path = "/walk/is-not-cut-by-the-same-mapping-again",
        .script = RUNNING_A "3 map 10 a 0x1200 size=0x200 offset=0x1200\n"
                            "4 sample 10 0x1304 walk=0x1304,0x1209,0x1005 known=2\n",
        .expected = "4 10/10 a a whole: a+0x1304 leaf < a+0x1209 work < a+0x1005 _start\n",
    },
    {
        .path = "/walk/is-cut-at-unknown-code",
        .script = RUNNING_A "2 sample 10 0x1304 walk=0x1304,0x99999,0x1005\n"
                            "3 sample 10 0x99999 walk=0x99999,0x1005\n",
        .expected = "2 10/10 a a unknown-code: a+0x1304 leaf\n"
                    "3 10/10 a a unknown-code: [unknown]+0x0\n",
    },
    {
        .path = "/fiber/ends-where-there-is-no-return-address",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 copy=0x1409,0,0\n"
                            "3 sample 10 0x1304 pc=0x1304 copy=0x1409,0,0xdeaddeaddeaddead\n"
                            "4 sample 10 0x1304 pc=0x1304 copy=0x1409,0,0x130c,0x130c,0x130c\n"
                            "5 sample 10 0x1304 walk=0x1304,0x1409,0 end=no-rule\n"
                            "6 sample 10 0x1304 walk=0x1304,0x1409,0x130c,0x130c end=no-rule\n",
        .expected = "2 10/10 a a whole: a+0x1304 leaf < a+0x1409 frameless\n"
                    "3 10/10 a a whole: a+0x1304 leaf < a+0x1409 frameless\n"
                    "4 10/10 a a whole: a+0x1304 leaf < a+0x1409 frameless\n"
                    "5 10/10 a a whole: a+0x1304 leaf < a+0x1409 frameless\n"
                    "6 10/10 a a whole: a+0x1304 leaf < a+0x1409 frameless\n",
    },
    {
        .path = "/fiber/ends-at-the-code-that-starts-it",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 copy=0x1a83,0x1409,0,0x1005\n",
        .expected = "2 10/10 a a whole: a+0x1304 leaf < a+0x1a83 fiber_start\n",
    },
    {
        .path = "/fiber/a-wrong-rule-is-not-taken-for-its-start",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 copy=0x1b07,0,0,0x1005\n"
                            "3 sample 10 0x1304 pc=0x1304 copy=0x1b07,0,0x1409,0,0\n",
        .expected = "2 10/10 a a bad-rule: a+0x1304 leaf < a+0x1b07 forgetful\n"
                    "3 10/10 a a bad-rule: a+0x1304 leaf < a+0x1b07 forgetful\n",
    },
    {
        .path = "/fiber/is-not-taken-to-start-past-generated-code",
        .script = RUNNING_A "1 map 10 //anon 0x11000\n"
                            "2 sample 10 0x1304 pc=0x1304 fp=0x7008 copy=0x11009,0,0x1409,0,0\n",
        .expected = "2 10/10 a a unknown-code: a+0x1304 leaf < [anon]+0x11009"
                    " < a+0x1409 frameless\n",
    },
    {
        .path = "/fiber/does-not-start-in-a-page-that-is-missing",
        .script = RUNNING_A "2 sample 10 0x1204 pc=0x1204 fp=0x8800 copy=0 zeros=1023\n"
                            "3 sample 10 0x1204 pc=0x1204 fp=0x7800 copy=0 zeros=1023\n",
        .expected = "2 10/10 a a not-resident: a+0x1204 work\n"
                    "3 10/10 a a whole: a+0x1204 work\n",
    },
    {
        .path = "/fiber/in-the-middle-of-a-switch",
        .script = RUNNING_A "2 sample 10 0x1a01 pc=0x1a01 copy=0x1409,0x1509,0,0x1005\n"
                            "3 sample 10 0x1a07 pc=0x1a07 copy=0x1409,0x1509,0,0x1005\n"
                            "4 sample 10 0x1a43 pc=0x1a43 copy=0x1409,0,0x1005\n",
        .expected =
            "2 10/10 a a whole: a+0x1a01 switcher < a+0x1509 ends_in_call < a+0x1005 _start\n"
            "3 10/10 a a whole: a+0x1a07 switcher < a+0x1509 ends_in_call < a+0x1005 _start\n"
            "4 10/10 a a other-stack: a+0x1a43 resumer\n",
    },
    {
        .path = "/other-stack/is-followed-if-it-is-in-the-copy",
        .script = RUNNING_A "2 sample 10 0x1304 pc=0x1304 copy=0x1c09,0x7010,0,0x1509,0,0x1005\n"
                            "3 sample 10 0x1304 pc=0x1304 copy=0x1c09,0x3000\n"
                            "4 sample 10 0x1304 pc=0x1304 copy=0x1c09,0x9000\n"
                            "5 sample 10 0x1304 pc=0x1304 fp=0x3000 copy=0x1d89\n",
        .expected = "2 10/10 a a whole: a+0x1304 leaf < a+0x1c09 runs_stack < a+0x1509 "
                    "ends_in_call < a+0x1005 _start\n"
                    "3 10/10 a a other-stack: a+0x1304 leaf < a+0x1c09 runs_stack\n"
                    "4 10/10 a a other-stack: a+0x1304 leaf < a+0x1c09 runs_stack\n"
                    "5 10/10 a a other-stack: a+0x1304 leaf < a+0x1d89 borrows_stack\n",
    },
    {
        .path = "/other-stack/is-followed-by-the-kernel-s-chain",
        .script =
            RUNNING_A "2 sample 10 0x1c84 pc=0x1c84 fp=0x7000 limit=8192 copy=0x3000,0x1c09,0x3000"
                      " user=0x1c84,0x1c09,0x1c89,0x1109,0x1a83\n"
                      "3 sample 10 0x1c84 pc=0x1c84 fp=0x7000 limit=8192 copy=0x3000,0x1c09,0x3000"
                      " user=0x1c84,0x1c09,0x1409,0x1005\n"
                      "4 sample 10 0x1c84 pc=0x1c84 fp=0x7000 limit=8192 copy=0x3000,0x1c09,0x3000"
                      " user=0x1c84,0x1c09,0x130c,0x1005\n",
        .expected = "2 10/10 a a whole: a+0x1c84 unsaid_frame < a+0x1c09 runs_stack"
                    " < a+0x1c89 unsaid_frame < a+0x1109 main < a+0x1a83 fiber_start\n"
                    "3 10/10 a a other-stack: a+0x1c84 unsaid_frame < a+0x1c09 runs_stack"
                    " < a+0x1409 frameless\n"
                    "4 10/10 a a other-stack: a+0x1c84 unsaid_frame < a+0x1c09 runs_stack\n",
    },
};

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    script_add_tests(tests, G_N_ELEMENTS(tests), recording_script_play);
    return g_test_run();
}
