#include "sink/parse/fields.h"

#include "common/escape.h"

#define FIELD_NAME_MAX 255

const char *const field_type_names[TYPE_IP + 2] = {"keyword", "text", "long", "double", "boolean", "ip"};

const struct field_spec known_fields[FIELDS_KNOWN] = {
    [FIELD_TIMESTAMP] = {"@timestamp", TYPE_DATE},
    [FIELD_HOST] = {"host.name", TYPE_KEYWORD},
    [FIELD_PATH] = {"log.file.path", TYPE_KEYWORD},
    [FIELD_FILE_ID] = {"log.file.id", TYPE_KEYWORD},
    [FIELD_OFFSET] = {"log.offset", TYPE_LONG},
    [FIELD_SPAN] = {"log.span", TYPE_READABLE_LONG},
    [FIELD_GAP] = {"log.gap", TYPE_READABLE_LONG},
    [FIELD_FLAGS] = {"log.flags", TYPE_KEYWORD},
    [FIELD_STREAM] = {"stream", TYPE_KEYWORD},
    [FIELD_DATA] = {"data", TYPE_FLAT},
    [FIELD_DATA_UNINDEXED] = {"data_unindexed", TYPE_UNINDEXED_OBJECT},
    [FIELD_ORIGINAL] = {"event.original", TYPE_UNINDEXED_TEXT},
    [FIELD_REFUSAL] = {"error.message", TYPE_TEXT},
    [FIELD_TOPIC] = {"kafka.topic", TYPE_KEYWORD},
    [FIELD_PARTITION] = {"kafka.partition", TYPE_LONG},
    [FIELD_KAFKA_OFFSET] = {"kafka.offset", TYPE_LONG},
    [FIELD_MESSAGE] = {"message", TYPE_TEXT},
    [FIELD_LEVEL] = {"log.level", TYPE_KEYWORD},
    [FIELD_LOGGER] = {"log.logger", TYPE_KEYWORD},
    [FIELD_PRIORITY] = {"log.syslog.priority", TYPE_LONG},
    [FIELD_FACILITY] = {"log.syslog.facility.code", TYPE_LONG},
    [FIELD_SEVERITY] = {"log.syslog.severity.code", TYPE_LONG},
    [FIELD_SYSLOG_HOST] = {"log.syslog.hostname", TYPE_KEYWORD},
    [FIELD_PROCID] = {"log.syslog.procid", TYPE_KEYWORD},
    [FIELD_MSGID] = {"log.syslog.msgid", TYPE_KEYWORD},
    [FIELD_PROCESS] = {"process.name", TYPE_KEYWORD},
    [FIELD_PID] = {"process.pid", TYPE_LONG},
    [FIELD_THREAD] = {"process.thread.name", TYPE_KEYWORD},
    [FIELD_SERVICE] = {"service.name", TYPE_KEYWORD},
    [FIELD_TRACE_ID] = {"trace.id", TYPE_KEYWORD},
    [FIELD_SPAN_ID] = {"span.id", TYPE_KEYWORD},
    [FIELD_EVENT_ID] = {"event.id", TYPE_KEYWORD},
    [FIELD_DURATION] = {"event.duration", TYPE_LONG},
    [FIELD_ERROR_TYPE] = {"error.type", TYPE_KEYWORD},
    [FIELD_STACK_TRACE] = {"error.stack_trace", TYPE_TEXT},
    [FIELD_SOURCE_IP] = {"source.ip", TYPE_IP},
    [FIELD_SOURCE_ADDRESS] = {"source.address", TYPE_KEYWORD},
    [FIELD_USER] = {"user.name", TYPE_KEYWORD},
    [FIELD_METHOD] = {"http.request.method", TYPE_KEYWORD},
    [FIELD_URL] = {"url.original", TYPE_KEYWORD},
    [FIELD_HTTP_VERSION] = {"http.version", TYPE_KEYWORD},
    [FIELD_STATUS] = {"http.response.status_code", TYPE_LONG},
    [FIELD_BODY_BYTES] = {"http.response.body.bytes", TYPE_LONG},
    [FIELD_REFERRER] = {"http.request.referrer", TYPE_KEYWORD},
    [FIELD_USER_AGENT] = {"user_agent.original", TYPE_KEYWORD},
};

bool field_name_is_sound(struct span name)
{
    if (!name.len || name.len > FIELD_NAME_MAX || name.data[0] == '_' || !utf8_valid(name))
        return false;
    unsigned depth = 1;
    for (size_t i = 0; i < name.len; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        bool at_edge = i == 0 || i + 1 == name.len || name.data[i - 1] == '.';
        if (byte < ' ' || ((byte == '.' || byte == ' ') && at_edge))
            return false;
        depth += byte == '.';
    }
    return depth <= FIELD_DEPTH_MAX;
}

static size_t common_prefix(struct span a, struct span b)
{
    size_t len = 0;
    while (len < a.len && len < b.len && a.data[len] == b.data[len])
        len++;
    return len;
}

bool field_names_clash(struct span a, struct span b)
{
    size_t len = common_prefix(a, b);
    return a.len != b.len && len == MIN(a.len, b.len) && (a.len > len ? a : b).data[len] == '.';
}

static int sort_weight(struct span name, size_t at)
{
    return at == name.len ? -2 : name.data[at] == '.' ? -1 : (unsigned char)name.data[at];
}

int field_name_compare(struct span a, struct span b)
{
    size_t len = common_prefix(a, b);
    return sort_weight(a, len) - sort_weight(b, len);
}

unsigned field_shared_depth(struct span a, struct span b)
{
    unsigned depth = 0;
    for (size_t len = common_prefix(a, b); len--;)
        depth += a.data[len] == '.';
    return depth;
}
