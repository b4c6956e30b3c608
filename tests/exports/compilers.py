"""Compile and run C++ and Java, or skip where there is no compiler."""

import shutil
import subprocess

import pytest

CPP = next(filter(shutil.which, ("g++", "clang++")), None)
# A short run is quickest with the first tier of the JIT compiler alone.
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def run(folder, *command, given=""):
    done = subprocess.run(
        command, cwd=folder, input=given, capture_output=True, encoding="utf-8", errors="replace"
    )
    assert done.returncode == 0, (done.stderr + done.stdout)[:3000]
    return done.stdout


def compile_cpp(folder, *arguments):
    """The path of the program."""
    if CPP is None:
        pytest.skip("there is no C++ compiler")
    strict = ("-std=c++17", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wno-overlength-strings")
    run(folder, CPP, *strict, "-I.", *arguments, "-o", "program")
    return folder / "program"


def compile_java(folder, *arguments):
    # macOS has a javac that only offers to install one.
    if (
        not shutil.which("javac")
        or subprocess.run(["javac", "-version"], capture_output=True).returncode
    ):
        pytest.skip("there is no Java compiler")
    strict = ("-Xlint:all,-options", "-Werror", "-encoding", "ascii")
    run(folder, "javac", *(f"-J{flag}" for flag in QUICK_JVM), *strict, "-d", ".", *arguments)


def run_java(folder, *arguments, given=""):
    return run(folder, "java", *QUICK_JVM, "-cp", ".", *arguments, given=given)
