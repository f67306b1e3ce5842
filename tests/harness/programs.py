"""The agent and the sink as child processes, taken from $LOGONCE_BUILD (default: build/asan)."""

import json
import os
import re
import signal
import subprocess
import urllib.error
from pathlib import Path

import yaml
from servers.process import HOST, reserve_port

from .search import direct
from .waiting import DEADLINE, wait_until

ROOT = Path(__file__).resolve().parents[2]
SANITIZER_REPORT = re.compile(r"^.*(ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|: runtime error: )", re.M)
SANITIZER_OPTIONS = {
    # The link order check would refuse a shim in LD_PRELOAD.
    "ASAN_OPTIONS": "verify_asan_link_order=0:quarantine_size_mb=32",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}
CRASHES = {-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGILL, -signal.SIGPIPE}


def build_dir():
    return ROOT / os.environ.get("LOGONCE_BUILD", "build/asan")


def merged(base, overrides):
    """Merges mappings at every depth. None removes a key, and a list replaces a list."""
    result = dict(base)
    for key, value in overrides.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result


class Program:
    """One config and the processes run with it.

    A test may set `env` (LD_PRELOAD, say), `wrapper` (["prlimit", "--nofile=256"]) or `binary`.
    """

    def __init__(self, name, home, config):
        self.binary = build_dir() / name
        self.home = home
        self.config_path = home / "config.yaml"
        self.log_path = home / "log"
        self.config = {}
        self.env = {}
        self.wrapper = []
        self.process = None
        self._log_start = 0
        self._crashes = []
        home.mkdir(parents=True)
        self.log_path.touch()
        self.configure(**config)

    def configure(self, **overrides):
        """Merges into the config and writes it. metrics=True listens on a free port."""
        if overrides.get("metrics") is True:
            overrides["metrics"] = {"listen": f"{HOST}:{reserve_port()}"}
        self.config = merged(self.config, overrides)
        plain = json.loads(json.dumps(self.config, default=str))
        self.config_path.write_text(yaml.safe_dump(plain, sort_keys=False, allow_unicode=True))
        return self

    def command(self, *args):
        return [str(word) for word in (*self.wrapper, self.binary, *args, "-c", self.config_path)]

    def environment(self):
        return {**os.environ, **SANITIZER_OPTIONS, **{key: str(value) for key, value in self.env.items()}}

    def run(self, *args, status=0, timeout=DEADLINE, stdin=""):
        """Runs to the end and returns the CompletedProcess, as text. status=None accepts any exit status."""
        try:
            result = subprocess.run(
                self.command(*args),
                env=self.environment(),
                input=stdin,
                capture_output=True,
                errors="backslashreplace",
                timeout=timeout,
                check=False,
            )
        except subprocess.TimeoutExpired as expired:
            self._note(args, (expired.stderr or b"").decode(errors="backslashreplace"))
            raise
        self._note(args, result.stderr)
        self._note_exit(result.returncode)
        assert status in (None, result.returncode), (
            f"{self.binary.name} {args} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
        )
        return result

    def once(self, **options):
        return self.run("--once", **options)

    def start(self, *args):
        assert not self.running, f"{self.binary.name} is already running"
        self._note(args, "")
        self._log_start = self.log_path.stat().st_size
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(*args), env=self.environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def pid(self):
        return self.process.pid

    def signal(self, number):
        self.assert_running()
        self.process.send_signal(number)

    def freeze(self):
        self.signal(signal.SIGSTOP)
        wait_until(lambda: self._status("State").startswith("T"), "the process to stop")

    def thaw(self):
        self.signal(signal.SIGCONT)

    def wait(self, timeout=DEADLINE):
        """Waits for the process to end, and returns its exit status."""
        status = self.process.wait(timeout)
        self.process = None
        self._note_exit(status)
        return status

    def stop(self, status=0, timeout=DEADLINE):
        """SIGTERM. The leak check runs only on such a clean exit."""
        self.signal(signal.SIGTERM)
        actual = self.wait(timeout)
        assert status in (None, actual), f"{self.binary.name} exited with {actual}:\n{self.log[-4000:]}"
        return actual

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()
        return self

    @property
    def log(self):
        """What the program has printed since its last start()."""
        with self.log_path.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="backslashreplace")

    def wait_for_log(self, pattern, timeout=DEADLINE):
        def found():
            running = self.running
            match = re.search(pattern, self.log, re.M)
            assert match or running, (
                f"{self.binary.name} ended without logging {pattern!r}:\n{self.log[-4000:]}"
            )
            return match

        return wait_until(found, f"{self.binary.name} to log {pattern!r}", timeout)

    def http(self, path):
        """Returns status and text from the metrics listener, once that accepts connections."""

        def fetch():
            self.assert_running()
            try:
                with direct.open(f"http://{self.config['metrics']['listen']}{path}", timeout=30) as reply:
                    return reply.status, reply.read().decode()
            except urllib.error.HTTPError as error:
                return error.code, error.read().decode()
            except OSError:
                return None

        return wait_until(fetch, "the metrics listener")

    def metrics(self):
        """Returns {'name{labels}': value}."""
        samples = [line.rpartition(" ") for line in self.http("/metrics")[1].splitlines()]
        return {name: float(value) for name, _, value in samples if name and not name.startswith("#")}

    def metric(self, name, **labels):
        """The sum of the samples of that name that have those labels. An unknown name fails."""
        samples = {key: value for key, value in self.metrics().items() if key.partition("{")[0] == name}
        assert samples, f"there is no metric {name}"
        pairs = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(value for key, value in samples.items() if all(pair in key for pair in pairs))

    def resident_kib(self):
        return int(self._status("VmRSS").split()[0])

    def assert_running(self):
        status = self.process and self.process.poll()
        assert self.running, f"{self.binary.name} is not running (status {status}):\n{self.log[-4000:]}"

    def close(self):
        """Ends the process, and returns what went wrong in any run: crashes and sanitizer reports."""
        if self.process:
            self.process.kill()
            self.wait()
        log = self.log_path.read_text(errors="backslashreplace")
        report = SANITIZER_REPORT.search(log)
        return self._crashes + ([log[report.start() :][:6000]] if report else [])

    def _status(self, field):
        return re.search(rf"^{field}:\s*(.*)", Path(f"/proc/{self.pid}/status").read_text(), re.M)[1]

    def _note(self, args, text):
        if not self.running:  # `log` is the running process's alone, unless there is something to report
            text = f"$ {self.binary.name} {' '.join(map(str, args))}\n{text}"
        elif not SANITIZER_REPORT.search(text):
            return
        with self.log_path.open("a") as log:
            log.write(text)

    def _note_exit(self, status):
        if status in CRASHES:
            self._crashes.append(f"{self.binary.name} died of {signal.Signals(-status).name}")
