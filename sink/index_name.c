#include "sink/index_name.h"

#include <ctype.h>

/* A backing index adds 22 bytes to its stream's name, and may have 255. */
#define NAME_BYTES_MAX 230
#define VALUE_BYTES_MAX 100
#define SOURCE SPAN("{source}")
#define TOPIC SPAN("{topic}")

static bool is_safe(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || (byte && strchr("._-", byte));
}

static size_t placeholder_len(const char *at)
{
    return span_starts_with(span_of(at), SOURCE)  ? SOURCE.len
           : span_starts_with(span_of(at), TOPIC) ? TOPIC.len
                                                  : 0;
}

const char *index_pattern_fault(const char *pattern)
{
    if (!*pattern || strchr("._-", *pattern))
        return "an index name starts with a letter or a digit";
    size_t longest = 0;
    for (const char *at = pattern; *at;) {
        size_t len = placeholder_len(at);
        if (!len && !is_safe(*at))
            return "an index name holds a-z, 0-9, '.', '_' and '-', and the placeholders {source} and "
                   "{topic}";
        longest += len ? VALUE_BYTES_MAX : 1;
        at += len ? len : 1;
    }
    return longest > NAME_BYTES_MAX ? "the name could grow too long for an index" : NULL;
}

static void add_value(struct buf *out, struct span value, bool starts_name)
{
    if (!value.len)
        value = SPAN("unknown");
    for (size_t i = 0; i < MIN(value.len, VALUE_BYTES_MAX); i++) {
        char byte = (char)tolower((unsigned char)value.data[i]);
        if (starts_name && i == 0 && (!is_safe(byte) || strchr("._-", byte)))
            byte = 'x';
        buf_add_char(out, is_safe(byte) ? byte : '_');
    }
}

void index_name(const char *pattern, struct span source, struct span topic, struct buf *out)
{
    for (const char *at = pattern; *at;) {
        size_t len = *at == '{' ? placeholder_len(at) : 0;
        if (len)
            add_value(out, len == SOURCE.len ? source : topic, at == pattern);
        else
            buf_add_char(out, *at);
        at += len ? len : 1;
    }
}

void index_wildcard(const char *pattern, struct buf *out)
{
    for (const char *at = pattern; *at;) {
        size_t len = placeholder_len(at);
        buf_add_char(out, len ? '*' : *at);
        at += len ? len : 1;
    }
}
