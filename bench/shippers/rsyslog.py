"""rsyslog: direct queues, list templates and large batches."""

from typing import ClassVar
from urllib.parse import urlsplit

from harness.pipeline import Pipeline
from harness.programs import Program

from .. import logs
from .base import HOST_NAME, UNPACKED, AgentJob, PeerProgram, Shipper, SinkJob, library_path

ROOT = UNPACKED / "rsyslog"
RECORD = r"""template(name="record" type="list") {
    constant(value="{\"@timestamp\":\"") property(name="timegenerated" dateFormat="rfc3339")
    constant(value="\",\"host.name\":\"%s\",\"log.file.path\":\"") property(name="$!metadata!filename")
    constant(value="\",\"message\":\"") property(name="%s" format="json") constant(value="\"}")
}"""
SYSLOG = r"""template(name="record" type="list") {
    constant(value="{\"@timestamp\":\"") property(name="timereported" dateFormat="rfc3339")
    constant(value="\",\"host\":\"") property(name="hostname")
    constant(value="\",\"program\":\"") property(name="programname")
    constant(value="\",\"pid\":\"") property(name="procid")
    constant(value="\",\"message\":\"") property(name="msg" format="json") constant(value="\"}")
}"""
VERBATIM = 'template(name="record" type="list") { property(name="%s") }'
REDACT = f"""set $.secret = re_extract($msg, "{logs.SECRET}", 0, 0, "");
    if $.secret == "" then set $.text = $msg; else set $.text = replace($msg, $.secret, "[REDACTED]");"""
RULES = {
    "logfmt": "time=%time:word% level=%level:word% thread=%thread:word% size=%size:number% msg=%msg:string%",
    "access": '%remote:word% %ident:word% %user:word% [%time:char-to:]%] "%method:word% %path:word% '
    '%protocol:char-to:"%" %code:number% %size:number% %referer:quoted-string% %agent:quoted-string%',
    "pattern": r"%time:word% %level:word% [%thread:char-to:]%] %logger:char-to:\x3a%: %message:rest%",
}


class Rsyslog(Shipper):
    name = "rsyslog"
    agent_features: ClassVar = {"plain", "bare", "multiline", "redaction", "format: json"}
    sink_features: ClassVar = {"plain", "format: json", "records", "json", "syslog", *RULES}
    version_flag = "-v"
    binary = ROOT / "usr/sbin/rsyslogd"

    def environment(self) -> dict[str, str]:
        modules = next(ROOT.rglob("omkafka.so")).parent
        return {"LD_LIBRARY_PATH": library_path(ROOT), "RSYSLOG_MODDIR": f"{modules}/"}

    def _program(self, pipe: Pipeline, config: str, rule: str = "") -> PeerProgram:
        head = """global(workDirectory="@HOME@/state" maxMessageSize="64k" abortOnUncleanConfig="on"
                   processInternalMessages="on" parser.escapeControlCharactersOnReceive="off")
            action(type="omfile" file="@HOME@/log")
        """
        files = {"main.conf": head + config, "rules": f"version=2\nrule=:{rule}\n"}
        return PeerProgram(pipe, self, ["-n", "-f", "@HOME@/main.conf", "-i", "@HOME@/pid"], files)

    def agent(self, pipe: Pipeline, job: AgentJob) -> Program:
        bare, redacts = job.feature == "bare", job.feature == "redaction"
        joins = f'startmsg.regex="{logs.EVENT_START}" escapeLF="off" readTimeout="1"'
        safest = 'persistStateInterval="100" reopenOnTruncate="on"'
        return self._program(
            pipe,
            f"""module(load="imfile" {'timeoutGranularity="1"' if job.feature == "multiline" else ""})
            module(load="omkafka")
            {VERBATIM % "msg" if bare else RECORD % (HOST_NAME, "$.text" if redacts else "msg")}
            input(type="imfile" file="{job.glob}" tag="app" ruleset="ship"
                  addMetadata="{"off" if bare else "on"}"
                  {joins if job.feature == "multiline" else ""} {safest if job.safest else ""})
            ruleset(name="ship" queue.type="Direct") {{
                {REDACT if redacts else ""}
                action(type="omkafka" broker="{pipe.kafka.address}" topic="{pipe.topic}" template="record"
                       partitions.auto="on" action.resumeRetryCount="-1"
                       resubmitOnFailure="{"on" if job.safest else "off"}"
                       confParam=["compression.codec={job.codec}", "linger.ms={0 if job.safest else 50}",
                                  "queue.buffering.max.messages=2000000"])
            }}""",
        )

    def sink(self, pipe: Pipeline, job: SinkJob) -> Program:
        module, options = "mmjsonparse", 'cookie="" useRawMsg="on"'
        if job.feature in RULES:
            module, options = "mmnormalize", 'rulebase="@HOME@/rules" useRawMsg="on"'
        parses = job.feature in RULES or job.feature == "json"
        ids = 'dynbulkid="on" bulkid="id" writeoperation="create"' if job.real_index else ""
        return self._program(
            pipe,
            f"""module(load="imkafka") module(load="omelasticsearch") module(load="{module}")
            {SYSLOG if job.feature == "syslog" else VERBATIM % ("$!" if parses else "rawmsg")}
            template(name="id" type="list") {{ property(name="uuid") }}
            input(type="imkafka" broker="{pipe.kafka.address}" topic="{pipe.topic}" ruleset="index"
                  consumergroup="{pipe.group}"
                  confParam=["auto.offset.reset=earliest", "queued.min.messages=500000",
                             "queued.max.messages.kbytes=131072"])
            ruleset(name="index" queue.type="FixedArray" queue.size="50000" queue.dequeueBatchSize="1024"
                    queue.minDequeueBatchSize="1024" queue.minDequeueBatchSize.timeout="250"
                    queue.timeoutEnqueue="600000") {{
                {f'action(type="{module}" {options})' if parses else ""}
                action(type="omelasticsearch" server="{urlsplit(job.url).hostname}" template="record"
                       serverport="{urlsplit(job.url).port}" searchIndex="{pipe.index}" searchType=""
                       esVersion.major="8" bulkmode="on" action.resumeRetryCount="-1" {ids})
            }}""",
            RULES.get(job.feature, ""),
        ).with_jemalloc()
