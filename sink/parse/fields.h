/* The fields that documents have: the sink's own, which no line can set, and the ECS fields that parsers
 * fill. */
#pragma once

#include "common/bytes.h"

enum field_type {
    TYPE_KEYWORD,
    TYPE_TEXT,
    TYPE_LONG,
    TYPE_DOUBLE,
    TYPE_BOOLEAN,
    TYPE_IP,
    /* Users may choose only those above. */
    TYPE_DATE,
    TYPE_FLAT,
    TYPE_UNINDEXED_OBJECT,
    TYPE_UNINDEXED_TEXT,
    TYPE_READABLE_LONG, /* can be aggregated and sorted by, but has no index of its own */
};

extern const char *const field_type_names[TYPE_IP + 2];

struct field_spec {
    const char *name;
    enum field_type type;
};

enum field_id {
    FIELD_TIMESTAMP,
    FIELD_HOST,
    FIELD_PATH,
    FIELD_FILE_ID,
    FIELD_OFFSET,
    FIELD_SPAN,
    FIELD_GAP,
    FIELD_FLAGS,
    FIELD_STREAM,
    FIELD_DATA,
    FIELD_DATA_UNINDEXED,
    FIELD_ORIGINAL,
    FIELD_REFUSAL,
    FIELD_TOPIC,
    FIELD_PARTITION,
    FIELD_KAFKA_OFFSET,

    FIELD_MESSAGE,
    FIELD_LEVEL,
    FIELD_LOGGER,
    FIELD_PRIORITY,
    FIELD_FACILITY,
    FIELD_SEVERITY,
    FIELD_SYSLOG_HOST,
    FIELD_PROCID,
    FIELD_MSGID,
    FIELD_PROCESS,
    FIELD_PID,
    FIELD_THREAD,
    FIELD_SERVICE,
    FIELD_TRACE_ID,
    FIELD_SPAN_ID,
    FIELD_EVENT_ID,
    FIELD_DURATION,
    FIELD_ERROR_TYPE,
    FIELD_STACK_TRACE,
    FIELD_SOURCE_IP,
    FIELD_SOURCE_ADDRESS,
    FIELD_USER,
    FIELD_METHOD,
    FIELD_URL,
    FIELD_HTTP_VERSION,
    FIELD_STATUS,
    FIELD_BODY_BYTES,
    FIELD_REFERRER,
    FIELD_USER_AGENT,
    FIELDS_KNOWN
};

/* Lines can set this field and those after it. */
#define FIELD_FIRST_PARSED FIELD_MESSAGE
/* The fields of one parser's `types` follow the known ones, and a block's static fields follow those. */
#define FIELDS_TYPED_MAX 128
#define FIELD_FIRST_STATIC (FIELDS_KNOWN + FIELDS_TYPED_MAX)
#define FIELD_DEPTH_MAX 10

extern const struct field_spec known_fields[FIELDS_KNOWN];

/* Whether an index takes the name: printable, not too deep, no empty part, no leading underscore. */
bool field_name_is_sound(struct span name);

/* Whether one name would be a value where the other needs an object, as `a` and `a.b` would. */
bool field_names_clash(struct span a, struct span b);

/* Orders names so that the members of an object are neighbours. */
int field_name_compare(struct span a, struct span b);

/* How many enclosing objects two names have in common. */
unsigned field_shared_depth(struct span a, struct span b);
