#include "agent/cut/container.h"

#include "agent/cut/config.h"
#include "common/json.h"
#include "common/timestamp.h"

#define CONTAINER_ID_LEN 64

static uint32_t stream_flag(struct span name)
{
    return span_equal(name, SPAN("stdout"))   ? EVENT_STDOUT
           : span_equal(name, SPAN("stderr")) ? EVENT_STDERR
                                              : 0;
}

/* 2027-01-02T14:35:11.123456789Z stdout F text */
static bool parse_cri(struct span record, struct fragment *fragment, struct buf *out)
{
    struct span time = take_until(&record, ' ');
    fragment->stream = stream_flag(take_until(&record, ' '));
    struct span tags = take_until(&record, ' ');
    if (!fragment->stream || !tags.len || (tags.data[0] != 'F' && tags.data[0] != 'P') ||
        (tags.len > 1 && tags.data[1] != ':') || !timestamp_parse(time, &fragment->time_ns))
        return false;
    fragment->unfinished = tags.data[0] == 'P';
    buf_add(out, record);
    return true;
}

/* {"log":"text\n","stream":"stdout","time":"2027-01-02T14:35:11.123456789Z"} */
static bool parse_docker(struct span record, struct fragment *fragment, struct buf *out)
{
    struct json_reader reader = json_members(record);
    struct json_value log = {0};
    bool timed = false;
    for (struct json_value key, value; json_next_member(&reader, &key, &value);) {
        if (value.type != JSON_STRING)
            continue;
        if (span_equal(json_inside(&key), SPAN("log")))
            log = value;
        else if (span_equal(json_inside(&key), SPAN("stream")))
            fragment->stream = stream_flag(json_inside(&value));
        else if (span_equal(json_inside(&key), SPAN("time")))
            timed = timestamp_parse(json_inside(&value), &fragment->time_ns);
    }
    if (reader.failed || !log.raw.len || !fragment->stream || !timed)
        return false;
    size_t start = out->len;
    json_unescape(out, &log);
    struct span text = span_after(buf_span(out), start);
    fragment->unfinished = !span_ends_with(text, SPAN("\n"));
    if (!fragment->unfinished)
        out->len -= span_ends_with(text, SPAN("\r\n")) ? 2 : 1;
    return true;
}

struct fragment container_parse(struct span record, struct buf *out)
{
    struct fragment fragment = {0};
    if ((span_starts_with(record, SPAN("{")) ? parse_docker : parse_cri)(record, &fragment, out))
        return fragment;
    buf_add(out, record);
    return (struct fragment){.stream = EVENT_NOT_CONTAINER};
}

/* Docker escapes every quote in the text, so the key's bytes can be nothing else. It is near the end. */
static bool docker_is_stderr(struct span record)
{
    for (const char *at = record.data + record.len;
         (at = memrchr(record.data, ',', (size_t)(at - record.data)));) {
        struct span member = span_between(at + 1, record.data + record.len);
        if (span_starts_with(member, SPAN("\"stream\":\"std")))
            return span_starts_with(member, SPAN("\"stream\":\"stderr\""));
    }
    return false;
}

bool container_is_stderr(struct span record)
{
    record = line_text(record);
    if (span_starts_with(record, SPAN("{")))
        return docker_is_stderr(record);
    take_until(&record, ' ');
    return span_starts_with(record, SPAN("stderr "));
}

/* Takes what stands after the last `separator`, and the separator; without one, everything. */
static struct span take_last(struct span *text, char separator)
{
    const char *found = memrchr(text->data, separator, text->len);
    struct span taken = span_after(*text, found ? (size_t)(found + 1 - text->data) : 0);
    text->len -= taken.len + (found != NULL);
    return taken;
}

static bool is_container_id(struct span text)
{
    return text.len == CONTAINER_ID_LEN && strspn(text.data, "0123456789abcdef") == CONTAINER_ID_LEN;
}

/* Splits A_B_C. No name in Kubernetes holds an underscore. */
static bool split_in_three(struct span text, struct span parts[3])
{
    parts[0] = take_until(&text, '_');
    parts[1] = take_until(&text, '_');
    parts[2] = text;
    return parts[0].len && parts[1].len && text.len && !memchr(text.data, '_', text.len);
}

size_t container_path_fields(const char *path, struct field fields[CONTAINER_FIELDS_MAX])
{
    struct span rest = span_of(path), parts[3];
    struct span file = take_last(&rest, '/');
    struct span folder = take_last(&rest, '/');
    struct span outer_folder = take_last(&rest, '/');
    const char *suffix = memrchr(file.data, '-', file.len);
    size_t count = 0;
    if (is_container_id(folder) && span_starts_with(file, folder)) {
        /* ID/ID-json.log */
        fields[count++] = (struct field){SPAN("container.id"), folder};
    } else if (suffix && split_in_three(span_between(file.data, suffix), parts) &&
               is_container_id((struct span){suffix + 1, strcspn(suffix + 1, ".")})) {
        /* POD_NAMESPACE_CONTAINER-ID.log */
        fields[count++] = (struct field){SPAN("kubernetes.namespace"), parts[1]};
        fields[count++] = (struct field){SPAN("kubernetes.pod.name"), parts[0]};
        fields[count++] = (struct field){SPAN("kubernetes.container.name"), parts[2]};
        fields[count++] = (struct field){SPAN("container.id"), {suffix + 1, CONTAINER_ID_LEN}};
    } else if (folder.len && split_in_three(outer_folder, parts) && strspn(file.data, "0123456789") &&
               span_starts_with(span_after(file, strspn(file.data, "0123456789")), SPAN(".log"))) {
        /* NAMESPACE_POD_UID/CONTAINER/RESTARTS.log */
        fields[count++] = (struct field){SPAN("kubernetes.namespace"), parts[0]};
        fields[count++] = (struct field){SPAN("kubernetes.pod.name"), parts[1]};
        fields[count++] = (struct field){SPAN("kubernetes.pod.uid"), parts[2]};
        fields[count++] = (struct field){SPAN("kubernetes.container.name"), folder};
    }
    return count;
}
