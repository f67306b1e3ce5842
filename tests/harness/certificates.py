"""Certificate authorities for tests, through the openssl command."""

import shutil
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from servers.process import HOST


def _openssl(*words):
    subprocess.run(["openssl", *map(str, words)], check=True, capture_output=True)


@dataclass
class Identity:
    cert_file: Path
    key_file: Path

    def config(self):
        return {"cert_file": self.cert_file, "key_file": self.key_file}

    def bundle(self):
        """Returns one file with the key and the certificate."""
        path = self.cert_file.with_suffix(".bundle")
        path.write_text(self.key_file.read_text() + self.cert_file.read_text())
        return path

    def renew_as(self, other):
        shutil.copy(other.cert_file, self.cert_file)
        shutil.copy(other.key_file, self.key_file)


class Authority:
    def __init__(self, home):
        self.home = home
        home.mkdir(parents=True)
        self._issued = 0
        self._root = self._make(home.name, ["-noenc"])
        self.file = self._root.cert_file

    def issue(self, name, password=None):
        """For a client, or for a server on the loopback address. It is not valid for `localhost`."""
        return self._make(
            name,
            ["-passout", f"pass:{password}"] if password else ["-noenc"],
            ["-CA", self.file, "-CAkey", self._root.key_file],
            ["-addext", f"subjectAltName=IP:{HOST}", "-addext", "basicConstraints=CA:FALSE"],
        )

    def server_context(self, wants_client_certificate=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.issue("server").bundle())
        if wants_client_certificate:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self.file)
        return context

    def _make(self, name, *options):
        self._issued += 1
        identity = Identity(self.home / f"{self._issued}.pem", self.home / f"{self._issued}.key")
        _openssl(
            *("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-days", 2),
            *("-subj", f"/CN={name}", "-out", identity.cert_file, "-keyout", identity.key_file),
            *(word for words in options for word in words),
        )
        return identity


def by_other_name(address):
    return address.replace(HOST, "localhost")
