/* Syslog as daemons write it to files: RFC 5424, and RFC 3164 with its own stamp or an ISO one. */
#include "sink/parse/parser.h"
#include "sink/parse/words.h"

#define PRIORITY_MAX 191
#define TAG_MAX 128
#define SD_NAME_MAX 64

static void add_priority(struct parsed *parsed, struct span digits, int priority)
{
    static const char *const levels[] = {"emergency", "alert",  "critical",      "error",
                                         "warning",   "notice", "informational", "debug"};
    static const char numbers[] = "000102030405060708091011121314151617181920212223";
    parsed_add_field(parsed, FIELD_PRIORITY, text_value(digits));
    parsed_add_field(parsed, FIELD_FACILITY, text_value((struct span){numbers + priority / 8 * 2, 2}));
    parsed_add_field(parsed, FIELD_SEVERITY, text_value((struct span){numbers + priority % 8 * 2, 2}));
    parsed_add_field(parsed, FIELD_LEVEL, text_value(span_of(levels[priority % 8])));
}

static bool take_priority(struct parsed *parsed, struct span *rest)
{
    if (!take_char(rest, '<'))
        return true;
    const char *first = rest->data;
    int priority = take_number(rest, 3);
    if (priority < 0 || priority > PRIORITY_MAX)
        return false;
    add_priority(parsed, span_between(first, rest->data), priority);
    return take_char(rest, '>');
}

/* "Jan  2 14:35:11", perhaps with a year before the time or a fraction after it. */
static bool take_bsd_stamp(struct span *rest, struct civil_time *time)
{
    *time = (struct civil_time){.month = take_month_name(rest)};
    if (!time->month || !take_char(rest, ' '))
        return false;
    take_char(rest, ' ');
    time->day = take_number(rest, 2);
    if (!take_char(rest, ' '))
        return false;
    if (rest->len > 4 && rest->data[4] == ' ' && rest->data[2] != ':') {
        time->year = take_number(rest, 4);
        take_char(rest, ' ');
    }
    return take_time_of_day(rest, time);
}

static bool take_stamp(struct parsed *parsed, struct span *rest)
{
    struct civil_time time;
    if (!take_bytes(rest, timestamp_scan(*rest, &time)).len && !take_bsd_stamp(rest, &time))
        return false;
    int64_t time_ns = 0;
    bool readable = time_resolve(&parsed->parser->time, time, parsed->read_time_ns, &time_ns);
    parsed_set_time(parsed, readable, time_ns);
    return take_char(rest, ' ');
}

static void add_unless_nil(struct parsed *parsed, enum field_id field, struct span text)
{
    if (text.len && !is_dash(text))
        parsed_add_field(parsed, field, text_value(text));
}

static void add_process_id(struct parsed *parsed, struct span id)
{
    if (!parsed_try_field(parsed, FIELD_PID, text_value(id)))
        add_unless_nil(parsed, FIELD_PROCID, id);
}

static struct span take_sd_name(struct span *rest)
{
    size_t len = 0;
    while (len < rest->len && len < SD_NAME_MAX && !strchr(" =]\"", rest->data[len]))
        len++;
    return take_bytes(rest, len);
}

/* [id name="value" ...] becomes the keys id.name. */
static bool take_sd_element(struct parsed *parsed, struct span *rest)
{
    char key[2 * SD_NAME_MAX + 1];
    struct span id = take_sd_name(rest), inside;
    char *stem = mempcpy(mempcpy(key, id.data, id.len), ".", 1);
    if (span_starts_with(*rest, SPAN("]")))
        parsed_add_data(parsed, text_value(id), json_value(SPAN("true")));
    while (take_char(rest, ' ')) {
        struct span name = take_sd_name(rest);
        if (!name.len || !take_char(rest, '=') || !take_quoted(rest, &inside))
            return false;
        parsed_add_key(parsed, text_value(span_between(key, mempcpy(stem, name.data, name.len))),
                       text_value(unshield(inside, "\"\\]", &parsed->scratch)));
    }
    return id.len && take_char(rest, ']');
}

static bool take_rfc5424_header(struct parsed *parsed, struct span *rest)
{
    if (span_starts_with(*rest, SPAN("- ")))
        take_bytes(rest, 2);
    else if (!take_stamp(parsed, rest))
        return false;
    add_unless_nil(parsed, FIELD_SYSLOG_HOST, take_until(rest, ' '));
    add_unless_nil(parsed, FIELD_PROCESS, take_until(rest, ' '));
    add_process_id(parsed, take_until(rest, ' '));
    add_unless_nil(parsed, FIELD_MSGID, take_until(rest, ' '));
    buf_reserve(&parsed->scratch, rest->len);
    if (!take_char(rest, '-')) {
        do {
            if (!take_char(rest, '[') || !take_sd_element(parsed, rest))
                return false;
        } while (span_starts_with(*rest, SPAN("[")));
    }
    if (rest->len && !take_char(rest, ' '))
        return false;
    *rest = without_bom(*rest);
    return true;
}

/* "name:" or "name[pid]:", then a space or the end. Takes nothing if there is none. */
static bool take_tag(struct parsed *parsed, struct span *rest)
{
    struct span after = *rest;
    struct span tag = take_until(&after, ' ');
    if (tag.len < 2 || tag.len > TAG_MAX || tag.data[--tag.len] != ':')
        return false;
    if (tag.data[tag.len - 1] == ']' && memchr(tag.data, '[', tag.len)) {
        tag.len--;
        add_unless_nil(parsed, FIELD_PROCESS, take_until(&tag, '['));
        add_process_id(parsed, tag);
    } else {
        add_unless_nil(parsed, FIELD_PROCESS, tag);
    }
    *rest = after;
    return true;
}

static bool take_rfc3164_header(struct parsed *parsed, struct span *rest)
{
    if (!take_stamp(parsed, rest))
        return false;
    if (!take_tag(parsed, rest)) {
        add_unless_nil(parsed, FIELD_SYSLOG_HOST, take_until(rest, ' '));
        take_tag(parsed, rest);
    }
    return true;
}

bool parse_syslog(struct parsed *parsed, struct span line)
{
    if (!take_priority(parsed, &line))
        return false;
    bool is_rfc5424 = span_starts_with(line, SPAN("1 "));
    take_bytes(&line, is_rfc5424 ? 2 : 0);
    if (!(is_rfc5424 ? take_rfc5424_header : take_rfc3164_header)(parsed, &line))
        return false;
    parsed_add_field(parsed, FIELD_MESSAGE, text_value(line));
    return true;
}
