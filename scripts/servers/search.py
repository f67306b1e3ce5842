"""A single node of OpenSearch or Elasticsearch, from the integration-test zip that each publishes."""

import hashlib
import json
import os
import pwd
import shutil
import subprocess
import urllib.request
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from . import maven
from .process import HOST, Server, reserve_port

SETTINGS: dict[str, object] = {
    "discovery.type": "single-node",
    "network.host": HOST,
    "cluster.routing.allocation.disk.threshold_enabled": False,
    "cluster.max_shards_per_node": 5000,
    # The serial collector lets the heap fill up, which this breaker would take for a shortage.
    "indices.breaker.total.use_real_memory": False,
}

Modules = tuple[tuple[str, str], ...]


class SearchServer(Server):
    """Neither product runs as root, so under root the user `nobody` must be able to reach `home`."""

    product: ClassVar[str]
    version: ClassVar[str]
    env_prefix: ClassVar[str]
    modules: Modules  # artifact and class of each that the zip lacks

    def __init__(
        self, home: Path, port: int | None = None, *, settings: Mapping[str, object] | None = None
    ) -> None:
        super().__init__(home, port)
        self.url = f"http://{HOST}:{self.port}"
        self.settings = dict(settings or {})
        self.headers: dict[str, str] = {}

    def install(self, folder: Path) -> None:
        artifact = f"org.{self.product}.distribution.integ-test-zip:{self.product}:{self.version}"
        maven.fetch_zip(folder, artifact)
        for name, class_name in self.modules:
            module = folder / "modules" / name
            maven.fetch_jars(module, f"org.{self.product}.plugin:{name}:{self.version}")
            for jar in (folder / "lib").glob("*.jar"):
                (module / jar.name).unlink(missing_ok=True)
            (module / "plugin-descriptor.properties").write_text(
                f"name={name}\ndescription={name}\nclassname=org.{self.product}.{class_name}\n"
                f"version={self.version}\n{self.product}.version={self.version}\njava.version=11\n"
            )

    def _configure(self, distribution: Path) -> None:
        shutil.copytree(distribution / "config", self.home / "config", dirs_exist_ok=True)
        for name in ("data", "logs", "tmp"):
            (self.home / name).mkdir(exist_ok=True)
        settings = {
            **SETTINGS,
            "http.port": self.port,
            "transport.port": reserve_port(),
            "path.data": str(self.home / "data"),
            "path.logs": str(self.home / "logs"),
            **self.settings,
        }
        (self.home / f"config/{self.product}.yml").write_text(json.dumps(settings, indent=2))
        sizing = ["-Xms2g", "-Xmx2g"] if self.detached else ["-Xms512m", "-Xmx512m", *maven.SHORT_LIVED_JVM]
        options = [*maven.FRUGAL_JVM, *sizing, f"-Djava.io.tmpdir={self.home}/tmp"]
        (self.home / "config/jvm.options").write_text(
            "\n".join([*options, "18-:-Djava.security.manager=allow"])
        )

    def launch(self) -> None:
        distribution = maven.cached(f"{self.product}-{self.version}", self.install)
        self._configure(distribution)
        user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        if user is not None:
            folders = [self.home / name for name in ("config", "data", "logs", "tmp")]
            subprocess.run(["chown", "-R", str(user), *folders], check=True)
        env = {
            f"{self.env_prefix}_JAVA_HOME": str(maven.java_home()),
            f"{self.env_prefix}_PATH_CONF": str(self.home / "config"),
            f"{self.env_prefix}_TMPDIR": str(self.home / "tmp"),
        }
        self.spawn([distribution / "bin" / self.product], env, user)

    def answers(self) -> bool:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        health = f"{self.url}/_cluster/health?wait_for_status=yellow&timeout=5s"
        with direct.open(urllib.request.Request(health, headers=self.headers), timeout=10):
            return True


class OpenSearch(SearchServer):
    product = "opensearch"
    version = "2.19.6"
    env_prefix = "OPENSEARCH"
    modules: Modules = (("ingest-common", "ingest.common.IngestCommonPlugin"),)


class Elasticsearch(SearchServer):
    """Has data streams and users. Lacks `GET /`, /_data_stream, ILM, API keys and match_only_text."""

    product = "elasticsearch"
    version = "8.19.4"
    env_prefix = "ES"
    modules: Modules = ()

    def __init__(
        self,
        home: Path,
        port: int | None = None,
        *,
        settings: Mapping[str, object] | None = None,
        users: Mapping[str, tuple[str, object]] | None = None,
    ) -> None:
        """`users`, {name: (password, role)}, turns security on. `headers` then grant all rights."""
        super().__init__(home, port, settings={"xpack.security.enabled": bool(users), **(settings or {})})
        self.users = dict(users or {})
        if users:
            password = os.urandom(16).hex()
            everything = {"cluster": ["all"], "indices": [{"names": ["*"], "privileges": ["all"]}]}
            self.users["tester"] = (password, everything)
            self.headers["Authorization"] = f"Basic {b64encode(f'tester:{password}'.encode()).decode()}"

    def _configure(self, distribution: Path) -> None:
        super()._configure(distribution)
        files = {"users": "", "users_roles": "", "roles.yml": ""}
        for name, (password, role) in self.users.items():
            salt = os.urandom(32)
            key = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, 1000, 32)
            files["users"] += f"{name}:{{PBKDF2}}1000${b64encode(salt).decode()}${b64encode(key).decode()}\n"
            files["users_roles"] += f"{name}:{name}\n"
            files["roles.yml"] += f"{name}: {json.dumps(role)}\n"
        for name, text in files.items():
            (self.home / "config" / name).write_text(text)


class Elasticsearch7(Elasticsearch):
    """Has `GET /` and match_only_text. Lacks data streams and ILM."""

    version = "7.17.28"
    modules = (("mapper-extras-client", "index.mapper.MapperExtrasPlugin"),)
