"""Minimal Debian systems in folders. They share this machine's loopback, and need root."""

import os
import platform
import shutil
import signal
import subprocess
from pathlib import Path

from harness.programs import ROOT
from harness.waiting import wait_until

CGROUPS = Path("/sys/fs/cgroup")


def run(*command, check=True, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert not (check and result.returncode), (
        f"{command}: {result.returncode}\n{result.stdout}{result.stderr}"
    )
    return result


def bootstrapped():
    """Made once, from MIRROR or debootstrap's default, and kept beside the other downloads."""
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    base = Path(run(ROOT / "scripts/deps", "--venv").stdout.strip()).with_name(f"root-{suite}")
    if not base.exists():
        unfinished = base.with_suffix(".unfinished")
        run("rm", "-rf", "--one-file-system", unfinished)
        run("debootstrap", "--variant=minbase", suite, unfinished, *os.environ.get("MIRROR", "").split())
        unfinished.rename(base)
    return base


class Root:
    def __init__(self, path):
        self.path = path
        self.machine = None
        self.init_pid = None
        self.cgroups = []
        run("cp", "-a", bootstrapped(), path)
        shutil.copy("/etc/hosts", self / "/etc/hosts")
        self.run("apt-get", "update")

    def __truediv__(self, inner):
        return self.path / str(inner).lstrip("/")

    def prefix(self):
        if self.init_pid:
            return ["nsenter", "--target", self.init_pid, "--all", "--root", "--wd"]
        return ["unshare", "--pid", "--fork", "--kill-child", f"--root={self.path}", "--mount-proc"]

    def run(self, *command, **options):
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}
        return run(*self.prefix(), *command, env=environment, **options)

    def install(self, *packages):
        """Names from the archive or files, with no more than they depend on."""
        names = []
        for package in packages:
            if isinstance(package, Path):
                shutil.copy(package, self / "/var/tmp")
            names.append(f"/var/tmp/{package.name}" if isinstance(package, Path) else package)
        options = ["--yes", "--no-install-recommends", "-o", "Dpkg::Options::=--force-unsafe-io"]
        return self.run("apt-get", "install", *options, *names)

    def boot(self):
        """Starts the system's own systemd in a container."""
        self.install("systemd")
        command = ["systemd-nspawn", "--quiet", "--register=no", "--console=passive", "--link-journal=no"]
        if not Path("/run/systemd/system").exists():
            command = [*self._in_own_cgroups(), *command, "--keep-unit"]
        command += ["--resolv-conf=off", "--timezone=off", "--kill-signal=SIGRTMIN+3", "-D", self.path]
        command += ["--boot", "--", "--unit=basic.target", "--show-status=no", "systemd.mask=timers.target"]
        # On a machine with both kinds of cgroups, this keeps the container away from the old controllers.
        self.machine = subprocess.Popen(command, env={**os.environ, "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"})
        self.init_pid = wait_until(self._init, "the container's systemd")
        wait_until(
            lambda: not self.run("systemctl", "is-active", "basic.target", check=False).returncode, "the boot"
        )

    def _in_own_cgroups(self):
        """Where no systemd gives the container its place in the hierarchies that track processes."""
        words = []
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            unified = CGROUPS / "unified" if (CGROUPS / "unified").exists() else CGROUPS
            if hierarchy := {"": unified, "name=systemd": CGROUPS / "systemd"}.get(controllers):
                self.cgroups.append(hierarchy / own.lstrip("/") / f"logonce-test-{os.getpid()}")
                self.cgroups[-1].mkdir()
                words += ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.cgroups[-1]]
        return words

    def _init(self):
        assert self.machine.poll() is None, "the container did not start"
        children = Path(f"/proc/{self.machine.pid}/task/{self.machine.pid}/children").read_text().split()
        return next(
            (pid for pid in children if run("cat", f"/proc/{pid}/comm", check=False).stdout == "systemd\n"),
            None,
        )

    def close(self):
        if self.machine:
            self.machine.send_signal(signal.SIGTERM)
            self.machine.wait(120)
        for cgroup in self.cgroups:
            run("find", cgroup, "-depth", "-type", "d", "-delete")
