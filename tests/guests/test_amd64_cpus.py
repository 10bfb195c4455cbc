"""Sixteen CPUs of thirty-two, on two NUMA nodes, and some that come and go."""

import pytest

from guest import AMD64, boot

OPTIONS = """-accel tcg,thread=single -cpu qemu64,vendor=GenuineIntel
-smp 16,maxcpus=32,sockets=4,cores=4,threads=2
-object memory-backend-ram,id=m0,size=512M -numa node,memdev=m0,cpus=0-7,cpus=16-23
-object memory-backend-ram,id=m1,size=512M -numa node,memdev=m1,cpus=8-15,cpus=24-31"""
SCRIPT = """
switch() { echo $2 >/sys/devices/system/cpu/cpu$1/online; }
each='for cpu in $(seq 0 15); do taskset -c $cpu split 0.15; done'
step each operf -F 200 sh -c "$each"

returning() {
    switch 3 0
    taskset -c 0 operf -s -F 50 & await started
    switch 9 0; switch 9 1; switch 3 1; sleep 1
    taskset -c 3 split 0.5; taskset -c 9 split 0.5
    kill -TERM $!; wait
}
step returning returning

step maps operf --unwind driver -F 100 sh -c 'echo 0 >/sys/devices/system/cpu/cpu7/online
    echo 1 >/sys/devices/system/cpu/cpu7/online; sleep 1; taskset -c 7 brief maps'

cp /bin/split /bin/setuid; chown nobody /bin/setuid; chmod 4755 /bin/setuid
step setuid operf --unwind driver -F 100 setuid 0.5

switch 5 0
step gap ocount -s -c -b -e cpu-clock --duration 0.1s
step following operf -F 200 sh -c 'echo 1 >/sys/devices/system/cpu/cpu5/online
    taskset -c 5 split 0.2'
"""


@pytest.fixture(scope="module")
def steps(scratch):
    programs = {"split": ["split.c"], "brief": ["brief.c"]}
    return boot(scratch, AMD64, "6.1", OPTIONS, programs, SCRIPT)


def cpus_of_split(step):
    return set(step.succeeded().count_by("cpu", "--by", "cpu", "lib-image:*/split"))


def test_every_cpu_is_sampled(steps):
    assert cpus_of_split(steps["each"]) == set(range(16))


def test_cpu_that_returns_is_sampled_again(steps):
    assert cpus_of_split(steps["returning"]) == {3, 9}
    assert steps["returning"].symbols("comm:split")["sixty"] > 0
    assert cpus_of_split(steps["following"]) == {5}


def test_backup_timer_on_a_cpu_that_returns(steps):
    stacks = steps["maps"].succeeded().stacks()
    counts = map(int, steps["maps"].text("stdout").split())
    for function, ticks in zip(("look_up", "clear"), counts):
        samples = sum(count for stack, count in stacks.items() if function in stack)
        assert ticks > 30
        # The program counts two ticks in one system call as one. Two timers would double the count.
        assert 0.8 * ticks < samples < 1.5 * ticks, function


def test_setuid_program_is_named(steps):
    assert steps["setuid"].succeeded().symbols()["sixty"] > 5


def test_gap_in_the_numbers(steps):
    rows = [
        row for row in steps["gap"].succeeded().text("stdout").splitlines() if "cpu-clock" in row
    ]
    assert [int(row.split(",")[0]) for row in rows] == [cpu for cpu in range(16) if cpu != 5]
