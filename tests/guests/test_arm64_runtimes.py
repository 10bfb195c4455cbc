"""The frames of Debian's own Python, Java and Node on arm64. Each has a boot of its own.

To run one:

    make all compile-arm64 build/guests/arm64/runtimes.img
    /usr/bin/python3 -m pytest --build release tests/guests/test_arm64_runtimes.py -k java
"""

import pytest

import nested_calls
from guest import ARM64, boot
from harness import finished_in_kernel, is_whole, share

# Starting a runtime is the slow part, so one process is recorded twice.
SCRIPT = """
step target start {command} 1000
for method in driver copy; do
    step $method record_target 150 operf --unwind $method -e cpu-clock -F 97 --pid $target
done
"""


@pytest.fixture(scope="module")
def scripts(scratch):
    return nested_calls.install(scratch / "arm64-scripts")


@pytest.mark.parametrize("language", nested_calls.PROGRAMS)
def test_frames(scratch, scripts, language):
    program = nested_calls.PROGRAMS[language]
    script = SCRIPT.format(command=" ".join(program.command("/scripts")))
    steps = boot(scratch, ARM64, "6.1", "-accel tcg -cpu cortex-a57", {}, script, scripts)
    assert steps["target"].text("stdout") == "ready\n", steps["target"].text("stderr")
    for method in "driver", "copy":
        print(f"By {method}:", steps[method].text("stderr"))  # for the report of a failure
        stacks = nested_calls.assert_frames(steps[method].succeeded(), program)
        assert share(stacks, is_whole) > 0.8, stacks.most_common(5)
    assert finished_in_kernel(steps["driver"]) > 0.4
