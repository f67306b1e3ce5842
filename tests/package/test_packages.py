"""What `make deb rpm` and `make install` give an operator. `make package-test` runs these, as root."""

import json
import platform
import re
import shutil
from pathlib import Path

import pytest
from harness.lines import append, numbered
from harness.programs import ROOT
from harness.waiting import wait_until

from package.roots import run

pytestmark = pytest.mark.timeout(1200)

VERSION = (ROOT / "VERSION").read_text().strip()
PROGRAMS = ["logonce-agent", "logonce-sink"]
LOG = "/var/log/app/app.log"
# The sandbox must let these load a module of iconv and run PCRE2's compiler.
SOURCE = {
    "paths": ["/var/log/app", "/home/*/*.log", "/tmp/*.log"],
    "encoding": "GBK",
    "redact": [r"pw=\K\S+"],
}


def built(pattern):
    packages = sorted((ROOT / "build").glob(pattern))
    assert len(packages) == len(PROGRAMS), "run `make deb rpm` first"
    return packages


def debs():
    return built(f"logonce-*_{VERSION}_*.deb")


def rpms():
    return built(f"logonce-*-{VERSION}-*.{platform.machine()}.rpm")


def next_release(deb, folder):
    """The same package under a higher version."""
    tree = folder / deb.stem
    run("dpkg-deb", "--raw-extract", deb, tree)
    control = tree / "DEBIAN/control"
    control.write_text(control.read_text().replace(f"Version: {VERSION}", f"Version: {VERSION}+next"))
    run("dpkg-deb", "--build", tree, folder / f"next-{deb.name}")
    return folder / f"next-{deb.name}"


def configure(root, pipe):
    """Edits the installed configs in place, as an operator would."""
    agent = pipe.agent(source=SOURCE, state_dir=None, metrics=True)
    for role, program in {"agent": agent, "sink": pipe.sink(metrics=True)}.items():
        (root / f"/etc/logonce/{role}.yaml").write_text(program.config_path.read_text())


def write_private(root, pipe, path, label):
    pipe.written += append(root / path, numbered(2000, label))
    (root / path).chmod(0o600)


def assert_each_line_arrived_once(pipe):
    pipe.wait_indexed()
    pipe.wait_consumed()
    pipe.wait_produced()


def ship_with(pipe, folder):
    pipe.write("a/app.log", numbered(5000))
    for program in pipe.agent(), pipe.sink():
        program.binary = folder / program.binary.name
        program.wrapper = ["env", "--chdir=/"]
        program.once()
    assert_each_line_arrived_once(pipe)


def test_the_debs_are_clean_under_lintian():
    changes = list((ROOT / "build/deb").glob("*.changes"))
    assert changes
    run("lintian", "--fail-on", "error,warning", *changes)


def test_the_rpms_are_clean_under_rpmlint():
    report = run(
        "rpmlint", "--strict", "--config", ROOT / "packaging/rpmlint.toml", *(ROOT / "build").glob("*.rpm")
    )
    assert "3 packages and 0 specfiles checked; 0 errors, 0 warnings" in report.stdout


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_deb_alone_has_all_that_its_program_needs(root, name):
    root.install(*(deb for deb in debs() if deb.name.startswith(name)))
    root.run("setpriv", "--reuid", name, "--regid", name, "--clear-groups", name, "check", "--offline")
    config = f"/etc/logonce/{name.removeprefix('logonce-')}.yaml"
    assert root.run("stat", "-c", "%U %G %a", config).stdout.split() == ["root", name, "640"]
    commands = re.findall(r"^  ([a-z][a-z-]*) ", root.run(name, "--help").stdout, re.M)
    page = root.run("zcat", f"/usr/share/man/man8/{name}.8.gz").stdout
    assert commands
    assert re.findall(r"^\.SS (\S+)", page, re.M) == commands

    def completions(*words):
        script = f""". /usr/share/bash-completion/completions/{name}; COMP_WORDS=("$0" "$@"); COMP_CWORD=$#
            _logonce "$0" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}" """
        return root.run("bash", "-c", script, name, *words).stdout.split()

    assert completions("") == commands
    assert completions("check", "--of") == ["--offline"]
    assert completions("-c", "") == []


def test_the_services_ship_and_carry_on_through_reload_upgrade_and_removal(pipe, root, tmp_path):
    def shown(unit, name):
        return root.run("systemctl", "show", "--value", "--property", name, unit).stdout.strip()

    root.boot()
    for name in PROGRAMS:  # should installing start a service, it must not reach the default addresses
        root.run(
            "install",
            "-D",
            "/dev/stdin",
            f"/run/systemd/system/{name}.service.d/apart.conf",
            input="[Service]\nPrivateNetwork=yes\n",
        )
    root.install(*debs())
    assert [shown(name, "ActiveState") for name in PROGRAMS] == ["inactive", "inactive"]
    root.run("sh", "-c", "rm /run/systemd/system/logonce-*/apart.conf && systemctl daemon-reload")
    config = root / "/etc/logonce/agent.yaml"
    as_shipped = config.read_text()
    assert "[localhost:9092]" in as_shipped
    config.write_text(
        as_shipped.replace("localhost:9092", pipe.kafka.address).replace(
            "topic: logs", f"topic: {pipe.topic}"
        )
    )
    root.run("systemctl", "start", "logonce-agent")

    configure(root, pipe)
    write_private(root, pipe, LOG, "first")
    write_private(root, pipe, "/home/someone/app.log", "home")
    (root / "/home/someone").chmod(0o700)
    root.run("sh", "-c", "umask 077; echo pw=secret >/tmp/app.log")
    pipe.written.append("pw=[REDACTED]")
    root.run("systemctl", "reload", "logonce-agent")
    root.run("systemctl", "enable", "--now", *PROGRAMS)
    pipe.wait_indexed()
    pids = [shown(name, "MainPID") for name in PROGRAMS]
    assert [root.run("stat", "-c", "%U", f"/proc/{pid}").stdout.strip() for pid in pids] == PROGRAMS
    assert LOG in json.dumps(json.loads(root.run("logonce-agent", "status", "--json").stdout))
    for name in PROGRAMS:
        root.run("systemd-analyze", "security", "--threshold=25", name)
        fed_at = shown(name, "WatchdogTimestampMonotonic")
        wait_until(
            lambda name=name, fed_at=fed_at: shown(name, "WatchdogTimestampMonotonic") != fed_at,
            "the watchdog",
        )

    good = config.read_text()
    config.write_text(good + "sourcse: []\n")
    assert root.run("systemctl", "reload", "logonce-agent", check=False).returncode
    config.write_text(good)
    root.run("systemctl", "reload", *PROGRAMS)
    assert [shown(name, "MainPID") for name in PROGRAMS] == pids

    write_private(root, pipe, LOG, "before the upgrade")
    root.install(*(next_release(deb, tmp_path) for deb in debs()))
    write_private(root, pipe, LOG, "after the upgrade")
    assert not {shown(name, "MainPID") for name in PROGRAMS} & {"0", *pids}
    assert config.read_text() == good
    assert_each_line_arrived_once(pipe)

    root.run("apt-get", "remove", "--yes", *PROGRAMS)
    assert [shown(name, "ActiveState") for name in PROGRAMS] == ["inactive", "inactive"]
    write_private(root, pipe, LOG, "while removed")
    root.install(*debs())
    root.run("systemctl", "start", *PROGRAMS)
    assert_each_line_arrived_once(pipe)
    assert [shown(name, "NRestarts") for name in PROGRAMS] == ["0", "0"]
    assert "not permitted" not in root.run("journalctl", "--unit", "logonce-*").stdout

    root.run("apt-get", "purge", "--yes", *PROGRAMS)
    assert not config.exists()
    assert list((root / "/var/lib/logonce").iterdir())


def test_the_rpms_install_upgrade_and_ship(pipe, root):
    """Debian's rpm knows nothing of the libraries that apt has installed, hence --nodeps."""
    libraries = [run("dpkg-deb", "-f", deb, "Depends").stdout.strip() for deb in debs()]
    root.run("apt-get", "satisfy", "--yes", "--no-install-recommends", "rpm", *libraries)
    files = [f"/var/tmp/{Path(shutil.copy(rpm, root / '/var/tmp')).name}" for rpm in rpms()]
    root.run("rpm", "--install", "--nodeps", *files)
    configure(root, pipe)
    root.run("install", "-d", "-o", "logonce-agent", "/var/lib/logonce")
    for label in "before the upgrade", "after the upgrade":
        pipe.written += append(root / LOG, numbered(2000, label))
        for name in PROGRAMS:
            root.run("setpriv", "--reuid", name, "--regid", name, "--clear-groups", name, "--once")
        root.run("rpm", "--upgrade", "--nodeps", "--replacepkgs", *files)
    assert_each_line_arrived_once(pipe)
    for name in PROGRAMS:
        assert (root / f"/usr/share/man/man8/{name}.8.gz").exists()
        elf = run("readelf", "--wide", "--dynamic", "--dyn-syms", root / f"/usr/bin/{name}").stdout
        assert all(mark in elf for mark in ("BIND_NOW", " PIE", "__stack_chk_fail", "printf_chk"))


def test_make_install_from_a_fresh_clone_ships(pipe, tmp_path):
    clone, stage = tmp_path / "clone", tmp_path / "stage"
    run("git", "clone", ROOT, clone)
    make = ["make", "-C", clone, "-j2", "PREFIX=/opt/logonce", f"DESTDIR={stage}"]
    run(*make, "install")
    prefix = stage / "opt/logonce"
    unit = (prefix / "lib/systemd/system/logonce-agent.service").read_text()
    assert "ExecStart=/opt/logonce/bin/logonce-agent -c /opt/logonce/etc/logonce/agent.yaml" in unit
    (prefix / "etc/logonce/agent.yaml").write_text("edited")
    run(*make, "install")
    assert (prefix / "etc/logonce/agent.yaml").read_text() == "edited"
    shutil.rmtree(clone / "build")
    ship_with(pipe, prefix / "bin")
    run(*make, "uninstall")
    assert {path.name for path in stage.rglob("*") if path.is_file()} == {"agent.yaml", "sink.yaml"}
