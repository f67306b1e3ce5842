/* The common and combined access logs of Apache and nginx. */
#include "sink/parse/parser.h"
#include "sink/parse/words.h"

static void add_unless_dash(struct parsed *parsed, enum field_id field, struct span text)
{
    if (text.len && !is_dash(text))
        parsed_add_field(parsed, field, text_value(unshield(text, "\"\\", &parsed->scratch)));
}

/* The client, the identity that nobody uses, and the user, whose name may hold spaces. */
static bool take_client(struct parsed *parsed, struct span *rest)
{
    struct span client = take_until(rest, ' ');
    take_until(rest, ' ');
    const char *stamp = memmem(rest->data, rest->len, " [", 2);
    if (!client.len || !stamp)
        return false;
    if (!parsed_try_field(parsed, FIELD_SOURCE_IP, text_value(client)))
        add_unless_dash(parsed, FIELD_SOURCE_ADDRESS, client);
    add_unless_dash(parsed, FIELD_USER, take_bytes(rest, (size_t)(stamp - rest->data)));
    take_bytes(rest, 2);
    return true;
}

/* 02/Jan/2027:14:35:11 +0100 */
static bool read_stamp(struct span text, struct civil_time *time)
{
    *time = (struct civil_time){.day = take_number(&text, 2)};
    if (!take_char(&text, '/') || !(time->month = take_month_name(&text)) || !take_char(&text, '/'))
        return false;
    time->year = take_number(&text, 4);
    if (time->year <= 0 || !take_char(&text, ':') || !take_time_of_day(&text, time))
        return false;
    take_char(&text, ' ');
    return timestamp_scan_offset(text, time) == text.len;
}

static void add_stamp(struct parsed *parsed, struct span text)
{
    const struct time_rule *rule = &parsed->parser->time;
    struct civil_time time;
    int64_t time_ns = 0;
    bool readable = read_stamp(text, &time) ? time_resolve(rule, time, parsed->read_time_ns, &time_ns)
                                            : time_read(rule, text, parsed->read_time_ns, &time_ns);
    parsed_set_time(parsed, readable, time_ns);
}

/* What scanners send in place of a request line is left to the message. */
static void add_request(struct parsed *parsed, struct span request)
{
    struct span method = take_until(&request, ' ');
    for (size_t i = 0; i < method.len; i++)
        if ((method.data[i] < 'A' || method.data[i] > 'Z') && method.data[i] != '-' && method.data[i] != '_')
            return;
    const char *space = memrchr(request.data, ' ', request.len);
    struct span protocol = space ? span_between(space, request.data + request.len) : SPAN("");
    if (span_starts_with(protocol, SPAN(" HTTP/"))) {
        add_unless_dash(parsed, FIELD_HTTP_VERSION, span_after(protocol, strlen(" HTTP/")));
        request.len -= protocol.len;
    }
    add_unless_dash(parsed, FIELD_METHOD, request.len ? method : SPAN(""));
    add_unless_dash(parsed, FIELD_URL, request);
}

static bool take_count(struct parsed *parsed, enum field_id field, struct span *rest)
{
    struct span word = take_until(rest, ' ');
    uint64_t count;
    add_unless_dash(parsed, field, word);
    return is_dash(word) || span_to_u64(word, &count);
}

bool parse_access(struct parsed *parsed, struct span line)
{
    struct span quoted;
    buf_reserve(&parsed->scratch, line.len);
    if (!take_client(parsed, &line))
        return false;
    add_stamp(parsed, take_until(&line, ']'));
    if (!take_char(&line, ' ') || !take_quoted(&line, &quoted) || !take_char(&line, ' '))
        return false;
    add_request(parsed, quoted);
    if (!take_count(parsed, FIELD_STATUS, &line) || !take_count(parsed, FIELD_BODY_BYTES, &line))
        return false;
    if (take_quoted(&line, &quoted))
        add_unless_dash(parsed, FIELD_REFERRER, quoted);
    if (take_char(&line, ' ') && take_quoted(&line, &quoted))
        add_unless_dash(parsed, FIELD_USER_AGENT, quoted);
    return true;
}
