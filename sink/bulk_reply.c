#include "sink/bulk_reply.h"

#include "common/json.h"

bool bulk_all_created(struct span reply, size_t count)
{
    const struct span opening = SPAN("\"items\":[");
    const struct span item = SPAN("{\"create\":{\"status\":201}}");
    const char *found = memmem(reply.data, MIN(reply.len, 64), opening.data, opening.len);
    if (!found || !count)
        return false;
    struct span rest = span_between(found + opening.len, reply.data + reply.len);
    size_t step = item.len + 1;
    size_t len = count * step - 1;
    /* Text that equals itself shifted by one item is that item, repeated. */
    return rest.len > len && span_starts_with(rest, item) &&
           span_starts_with(span_after(rest, len), SPAN("]}")) &&
           (count == 1 ||
            (rest.data[item.len] == ',' && memcmp(rest.data, rest.data + step, len - step) == 0));
}

static struct span string_at(struct span object, struct span path)
{
    struct json_value value;
    return json_find(object, path, &value) && value.type == JSON_STRING ? json_inside(&value) : SPAN("");
}

static bool mentions(struct span text, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (memmem(text.data, text.len, *phrases, strlen(*phrases)))
            return true;
    return false;
}

/* Only what is known to be about the document is refused, since a refusal can end among the dead letters. */
static enum item_outcome judge_error(int status, struct span error)
{
    static const char *const content_types[] = {
        "mapper_parsing_exception",         "document_parsing_exception",
        "strict_dynamic_mapping_exception", "not_x_content_exception",
        "x_content_parse_exception",        "json_parse_exception",
        "fail_processor_exception",         NULL};
    static const char *const content_reasons[] = {"Limit of total fields", "Limit of mapping depth",
                                                  "Limit of nested",       "number of nested documents",
                                                  "immense term",          "mapper [",
                                                  "can't merge",           "timestamp field",
                                                  "Field name [",          "DocValuesField",
                                                  "object mapping [",      NULL};
    static const char *const cluster_types[] = {"validation_exception", "index_", "cluster_", "security_",
                                                NULL};
    static const char *const cluster_reasons[] = {"shards open", "write index", "pipeline with id", NULL};

    struct span type = string_at(error, SPAN("type"));
    struct span reason = string_at(error, SPAN("reason"));
    struct json_value processor;
    bool failed_in_pipeline = json_find(error, SPAN("header.processor_type"), &processor);
    if ((status == 400 || status == 500) && (failed_in_pipeline || mentions(type, content_types)))
        return ITEM_REFUSED;
    if (status >= 500 || status == 408)
        return ITEM_UNKNOWN;
    if (status != 400 || mentions(type, cluster_types) || mentions(reason, cluster_reasons))
        return ITEM_HELD;
    return mentions(reason, content_reasons) ? ITEM_REFUSED : ITEM_UNCLEAR;
}

static bool read_item(struct span text, struct bulk_item *item)
{
    struct json_reader actions = json_members(text);
    struct json_value key, result, value;
    if (!json_next_member(&actions, &key, &result))
        return false;
    uint64_t status = 0;
    bool in_failure_store = false;
    item->error = SPAN("{}");
    for (struct json_reader members = json_members(result.raw); json_next_member(&members, &key, &value);) {
        if (span_equal(json_inside(&key), SPAN("status")) && !span_to_u64(value.raw, &status))
            return false;
        if (span_equal(json_inside(&key), SPAN("error")))
            item->error = value.raw;
        if (span_equal(json_inside(&key), SPAN("failure_store")))
            in_failure_store = span_equal(value.raw, SPAN("\"used\""));
    }
    item->status = (int)status;
    if (in_failure_store)
        item->error =
            SPAN("{\"type\":\"failure_store\",\"reason\":\"the stream put it in its failure store\"}");
    item->outcome = in_failure_store    ? ITEM_REFUSED
                    : status / 100 == 2 ? ITEM_STORED
                    : status == 409     ? ITEM_PRESENT
                                        : judge_error(item->status, item->error);
    return status >= 200 && status <= 599;
}

bool bulk_read_items(struct span reply, struct bulk_item *items, size_t count)
{
    struct json_value list, item;
    if (!json_find(reply, SPAN("items"), &list))
        return false;
    size_t read = 0;
    struct json_reader reader = json_elements(list.raw);
    while (json_next_element(&reader, &item))
        if (read == count || !read_item(item.raw, &items[read++]))
            return false;
    return !reader.failed && read == count;
}
