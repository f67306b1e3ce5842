"""What both programs do with their command line and with a config that is wrong."""

import subprocess

import pytest
from harness import numbered
from harness.programs import ROOT


@pytest.fixture(params=["agent", "sink"])
def program(pipe, request):
    return getattr(pipe, request.param)()


def replace_in_config(program, old, new):
    """Returns the place of the change as file:line."""
    text = program.config_path.read_text()
    program.config_path.write_text(text.replace(old, new, 1))
    return f"{program.config_path}:{len(text[: text.index(old) + 1].splitlines())}"


def test_help_and_version_need_no_config(program):
    def output(option):
        return subprocess.run([program.binary, option], capture_output=True, text=True, check=True).stdout

    assert "--once" in output("--help")
    assert (ROOT / "VERSION").read_text().strip() in output("--version")


@pytest.mark.parametrize("word", ["--frobnicate", "frobnicate"])
def test_an_unknown_option_or_command_is_bad_usage(program, word):
    assert "frobnicate" in program.run(word, status=2).stderr


def test_an_unknown_key_is_refused_with_its_place_and_the_nearest_key(program):
    place = replace_in_config(program, "brokers:", "borkers:")
    message = program.once(status=2).stderr
    assert place in message
    assert "did you mean 'kafka.brokers'" in message or "did you mean 'brokers'" in message


def test_a_bad_value_is_refused_with_its_place(pipe):
    sink = pipe.sink(redis={"ttl": "7d"})
    place = replace_in_config(sink, "ttl: 7d", "ttl: soon")
    message = sink.once(status=2).stderr
    assert place in message
    assert "soon" in message


def test_broken_yaml_is_refused_with_its_place(program):
    place = replace_in_config(program, "brokers:", "brokers: a: b")
    assert place in program.once(status=2).stderr


def test_a_missing_config_is_named(program):
    program.config_path.unlink()
    assert str(program.config_path) in program.once(status=2).stderr


def test_a_config_saved_on_windows_reads_like_any_other(pipe):
    pipe.write("app.log", numbered(3))
    for program in (pipe.agent(), pipe.sink()):
        program.config_path.write_text(program.config_path.read_text(), encoding="utf-8-sig", newline="\r\n")
        program.once()
    pipe.wait_indexed()
