"""Java servers come from Maven Central and are unpacked once into a cache outside the checkout."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from .process import ServerError

PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1"
# Start-up dominates a short life, so such a server does without the optimising compiler.
SHORT_LIVED_JVM = ["-XX:TieredStopAtLevel=1"]
FRUGAL_JVM = ["-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError"]


def cache_dir() -> Path:
    """The same place as in scripts/deps. Root's is outside its home, which the search server cannot read."""
    if chosen := os.environ.get("LOGONCE_CACHE"):
        return Path(chosen).absolute()
    if os.geteuid() == 0:
        return Path("/var/cache/logonce-dev")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "logonce-dev"


def java_home() -> Path:
    """Kafka 4 needs Java 17 or later, and OpenSearch 2 runs on nothing after 21."""
    if chosen := os.environ.get("LOGONCE_JAVA_HOME"):
        return Path(chosen)
    for version in (17, 21):
        for java in Path("/usr/lib/jvm").glob(f"*-{version}-*/bin/java"):
            return java.parent.parent
    raise ServerError("cannot find Java 17 or 21: run `scripts/deps services` or set LOGONCE_JAVA_HOME")


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns the cache's folder `name`, which `fill` makes if need be. It appears whole or not at all."""
    folder = cache_dir() / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Downloading {name} from Maven Central into {folder}", file=sys.stderr)
            partial = folder.parent / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            subprocess.run(["chmod", "-R", "a+rX", partial], check=True)
            partial.rename(folder)
    return folder


def _maven(folder: str, goal: str, *options: str) -> None:
    command = ["mvn", "--batch-mode", "--quiet", f"{PLUGIN}:{goal}", *options]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise ServerError(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")


def fetch_jars(target: Path, *artifacts: str) -> None:
    """Copies each group:artifact:version, and all that it needs to run, into `target`."""
    template = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
    needs = "".join(f"<dependency>{template.format(*name.split(':'))}</dependency>" for name in artifacts)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pom.xml").write_text(
            f"<project><modelVersion>4.0.0</modelVersion>{template.format('logonce', 'servers', 1)}"
            f"<dependencies>{needs}</dependencies></project>"
        )
        _maven(folder, "copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={target}")


def fetch_zip(target: Path, artifact: str) -> None:
    """Unpacks the zip of group:artifact:version into `target`, without its top folder."""
    with tempfile.TemporaryDirectory() as folder:
        _maven(folder, "copy", f"-Dartifact={artifact}:zip", f"-DoutputDirectory={folder}")
        with zipfile.ZipFile(next(Path(folder).glob("*.zip"))) as archive:
            for member in archive.infolist():
                member.filename = member.filename.partition("/")[2] or "./"
                path = Path(archive.extract(member, target))
                if member.external_attr >> 16 & 0o100:
                    path.chmod(0o755)
