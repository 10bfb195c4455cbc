"""Language frames under the oldest verifier that the driver supports, and under Yama."""

import pytest

import nested_calls
from guest import AMD64, boot
from harness import finished_in_kernel
from nested_calls import PROGRAMS, assert_frames, functions_in

COMMANDS = {name: " ".join(program.command("/scripts")) for name, program in PROGRAMS.items()}
SCRIPT = """
set_sysctl perf_event_paranoid 2
set_sysctl yama/ptrace_scope 1
rate='-e cpu-clock -F 97'
step command nobody PATH=$PATH operf -g $rate {python} 1.5

# A runtime is slow to start, so it is recorded first by root and then by its own user.
try() {{
    language=$1; shift
    step $language-target start su nobody -c "PATH=$PATH exec $* 1000"
    step $language-driver record_target 100 operf --unwind driver $rate --pid $target
    step $language-refused record_target 50 su nobody -c "exec operf -g $rate --pid $target"
    kill $target
}}
try python {python}
try java {java}
try node {node}
try ruby {ruby}
try php {php}
try perl {perl}
"""


@pytest.fixture(scope="module")
def steps(scratch):
    scripts = nested_calls.install(scratch / "amd64-scripts")
    options = "-accel tcg -cpu qemu64,vendor=GenuineIntel"
    return boot(scratch, AMD64, "6.1", options, {}, SCRIPT.format(**COMMANDS), scripts)


@pytest.mark.parametrize("language", PROGRAMS)
def test_driver(steps, language):
    step = steps[f"{language}-driver"].succeeded()
    assert_frames(step, PROGRAMS[language])
    assert finished_in_kernel(step) > 0.4


@pytest.mark.parametrize("language", PROGRAMS)
def test_yama_refuses_a_running_process(steps, language):
    step = steps[f"{language}-refused"].succeeded()
    assert not any(map(functions_in, step.stacks()))
    (caveat,) = [c for c in step.report()["caveats"] if "ptrace_scope" in c["remedy"]]
    assert caveat["percent"] > 80
    assert "ptrace_scope" in step.text("stderr")


def test_yama_allows_a_command(steps):
    assert_frames(steps["command"].succeeded(), PROGRAMS["python"])
    assert "ptrace_scope" not in steps["command"].text("stderr")
