"""syslog-ng, as an agent only: Debian's has no Kafka source."""

from typing import ClassVar

from harness.pipeline import Pipeline
from harness.programs import Program

from .. import logs
from .base import HOST_NAME, UNPACKED, AgentJob, PeerProgram, Shipper, library_path

ROOT = UNPACKED / "syslog-ng"
RECORD = (
    f"$(format-flat-json @timestamp=$R_ISODATE host.name={HOST_NAME} "
    "log.file.path=$FILE_NAME message=$MESSAGE)"
)
SOURCES = {
    "multiline": f'multi-line-mode(regexp) multi-line-prefix("{logs.EVENT_START}") multi-line-timeout(2)',
    "utf-16": 'encoding("UTF-16")',
    "gbk": 'encoding("GBK")',
}
REDACT = f'rewrite {{ subst("{logs.SECRET}", "[REDACTED]", value("MESSAGE") flags(global)); }};'


class SyslogNg(Shipper):
    name = "syslog-ng"
    agent_features: ClassVar = {"plain", "bare", "redaction", "format: json", *SOURCES}
    binary = ROOT / "usr/sbin/syslog-ng"

    def environment(self) -> dict[str, str]:
        return {"LD_LIBRARY_PATH": library_path(ROOT)}

    def agent(self, pipe: Pipeline, job: AgentJob) -> Program:
        files = max(len(list(job.folder.iterdir())), 10)
        config = f"""@version: current
            options {{ stats-freq(0); use-dns(no); dns-cache(no); }};
            log {{
                source {{
                    wildcard-file(base-dir("{job.folder}") filename-pattern("*.log") flags(no-parse)
                        max-files({files}) log-iw-size({max(files * 100, 100000)}) log-fetch-limit(1000)
                        {SOURCES.get(job.feature, "")});
                }};
                {REDACT if job.feature == "redaction" else ""}
                destination {{
                    kafka-c(bootstrap-servers("{pipe.kafka.address}") topic("{pipe.topic}")
                        message("{"$MESSAGE" if job.feature == "bare" else RECORD}")
                        config("compression.codec" => "{job.codec}",
                               "linger.ms" => "{0 if job.safest else 50}",
                               "queue.buffering.max.messages" => "2000000"));
                }};
                flags(flow-control);
            }};
        """
        arguments = ["--foreground", "--stderr", "--no-caps", "--cfgfile=@HOME@/main.conf"]
        arguments += [
            "--persist-file=@HOME@/state/persist",
            "--pidfile=@HOME@/pid",
            "--control=@HOME@/control",
        ]
        arguments += [f"--module-path={next(ROOT.rglob('libaffile.so')).parent}"]
        return PeerProgram(pipe, self, arguments, {"main.conf": config})
