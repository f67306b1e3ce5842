"""Reading what `check` and `setup` report, and looking for secrets in all that a program shows."""

import json
import re
from pathlib import Path


def findings(program, result, command="check", *args, status=None):
    """Returns the findings with that result, as 'subject: detail' lines."""
    report = json.loads(program.run(command, *args, "--json", status=status).stdout)
    return "\n".join(f"{c['subject']}: {c['detail']}" for c in report["checks"] if c["result"] == result)


def assert_check_fails(program, pattern):
    failed = findings(program, "failed", status=1)
    assert re.search(pattern, failed), failed


def assert_check_passes(program):
    assert not findings(program, "failed")


def assert_shows_no_secret(program, *secrets):
    """For a running program with a metrics listener."""
    shown = [program.http(path)[1] for path in ("/metrics", "/healthz", "/readyz")]
    shown.append(Path(f"/proc/{program.pid}/cmdline").read_text())
    for command in (["status"], ["status", "--json"], ["check"]):
        result = program.run(*command, status=None)
        shown += [result.stdout, result.stderr]
    shown.append(program.log_path.read_text(errors="replace"))
    assert not [(secret, text[:2000]) for secret in secrets for text in shown if secret in text]
