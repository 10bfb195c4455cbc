"""Fixtures for the programs that generate code; a plugin for pytest."""

import platform
import shutil
import subprocess

import pytest

from harness import ROOT


def build_toy(build, *words):
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 CPU")
    return build(*words)


@pytest.fixture(scope="session")
def agents(commands):
    """The directory of libopagent and the JVM's agent."""
    return ROOT / "build" / commands.name / "agent"


@pytest.fixture(scope="session")
def toy_jit(build):
    return build_toy(build, "toy_jit.c")


@pytest.fixture(scope="session")
def toy_agent(build, agents):
    return build_toy(build, "toy_agent.c", f"-L{agents}", f"-Wl,-rpath,{agents}", "-lopagent")


@pytest.fixture
def java(opsis, agents, scratch):
    """java(flags) is a command that runs Hot.java for as many seconds as are added to it."""
    if not (scratch / "Hot.class").exists():
        subprocess.run(["javac", "-d", scratch, ROOT / "tests/programs/Hot.java"], check=True)

    def command(*flags, directory=opsis.directory):
        settings = [f"LD_LIBRARY_PATH={agents}", f"JITDUMPDIR={directory}"]
        steady = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Hot::comp*"]
        return ["env", *settings, shutil.which("java"), *steady, *flags, "-cp", scratch, "Hot"]

    return command
