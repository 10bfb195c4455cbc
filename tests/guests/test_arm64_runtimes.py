"""The frames of Debian's own runtimes on arm64. Those that are slow have a boot of their own.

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
step {name}-target start {command} 1000
for method in driver copy; do
    step {name}-$method record_target 150 operf --unwind $method -e cpu-clock -F 97 --pid $target
done
kill $target
"""


@pytest.fixture(scope="module")
def scripts(scratch):
    return nested_calls.install(scratch / "arm64-scripts")


@pytest.mark.parametrize("languages", ["python", "java", "node", "ruby php perl"])
def test_frames(scratch, scripts, languages):
    programs = {name: nested_calls.PROGRAMS[name] for name in languages.split()}
    script = "".join(
        SCRIPT.format(name=name, command=" ".join(program.command("/scripts")))
        for name, program in programs.items()
    )
    steps = boot(scratch, ARM64, "6.1", "-accel tcg -cpu cortex-a57", {}, script, scripts)
    for name, program in programs.items():
        target = steps[f"{name}-target"]
        assert target.text("stdout") == "ready\n", target.text("stderr")
        for step in steps[f"{name}-driver"], steps[f"{name}-copy"]:
            print(f"{name}:", step.text("stderr"))  # for the report of a failure
            stacks = nested_calls.assert_frames(step.succeeded(), program)
            assert share(stacks, is_whole) > 0.8, stacks.most_common(5)
        assert finished_in_kernel(steps[f"{name}-driver"]) > 0.4
