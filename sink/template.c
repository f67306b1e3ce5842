#include "sink/template.h"

#include "sink/parse/parser.h"

#include <cJSON.h>

/* The most characters that always fit the 32,766 bytes of a term. */
#define KEYWORD_LEN_MAX 8191

static bool is_at_least(const struct template_options *options, int major, int minor)
{
    return !options->major || options->major > major || (options->major == major && options->minor >= minor);
}

static const char *text_mapping(const struct template_options *options)
{
    bool known = options->opensearch ? is_at_least(options, 2, 12) : is_at_least(options, 7, 14);
    return known && !options->lacks_match_only_text ? "{\"type\":\"match_only_text\"}"
                                                    : "{\"type\":\"text\",\"norms\":false}";
}

#define UNINDEXED_OBJECT "{\"type\":\"object\",\"enabled\":false}"

static const char *flat_mapping(const struct template_options *options)
{
    if (options->lacks_flat_type || (options->opensearch && !is_at_least(options, 2, 7)))
        return UNINDEXED_OBJECT;
    return options->opensearch ? "{\"type\":\"flat_object\"}"
                               : "{\"type\":\"flattened\",\"depth_limit\":100}";
}

static cJSON *mapping(const struct template_options *options, enum field_type type)
{
    switch (type) {
    case TYPE_TEXT:
        return cJSON_Parse(text_mapping(options));
    case TYPE_FLAT:
        return cJSON_Parse(flat_mapping(options));
    case TYPE_DATE:
        return cJSON_Parse("{\"type\":\"date\",\"ignore_malformed\":false}");
    case TYPE_UNINDEXED_OBJECT:
        return cJSON_Parse(UNINDEXED_OBJECT);
    case TYPE_UNINDEXED_TEXT:
        return cJSON_Parse("{\"type\":\"keyword\",\"index\":false,\"doc_values\":false}");
    case TYPE_READABLE_LONG:
        return cJSON_Parse("{\"type\":\"long\",\"index\":false}");
    default:
        break;
    }
    cJSON *simple = cJSON_CreateObject();
    cJSON_AddStringToObject(simple, "type", field_type_names[type]);
    if (type == TYPE_KEYWORD)
        cJSON_AddNumberToObject(simple, "ignore_above", KEYWORD_LEN_MAX);
    return simple;
}

static cJSON *child(cJSON *object, const char *name)
{
    cJSON *found = cJSON_GetObjectItemCaseSensitive(object, name);
    return found ? found : allocated(cJSON_AddObjectToObject(object, name));
}

static void add_field(const struct template_options *options, cJSON *parent, const struct field_spec *field)
{
    AUTO_FREE char *path = xstrdup(field->name);
    char *name = path;
    for (char *dot; (dot = strchr(name, '.')); name = dot + 1) {
        *dot = '\0';
        parent = child(child(parent, "properties"), name);
    }
    if (!cJSON_GetObjectItemCaseSensitive(child(parent, "properties"), name))
        cJSON_AddItemToObject(child(parent, "properties"), name, allocated(mapping(options, field->type)));
}

/* Only operators add fields to it, by static fields and Beats: a line's keys go to `data`. */
static void add_mappings(const struct template_options *options, cJSON *mappings)
{
    cJSON_AddFalseToObject(mappings, "date_detection");
    cJSON *rule = allocated(cJSON_CreateObject());
    cJSON_AddItemToArray(cJSON_AddArrayToObject(mappings, "dynamic_templates"), rule);
    cJSON_AddStringToObject(child(rule, "strings"), "match_mapping_type", "string");
    cJSON_AddItemToObject(child(rule, "strings"), "mapping", mapping(options, TYPE_KEYWORD));
    for (unsigned field = 0; field < FIELDS_KNOWN; field++)
        add_field(options, mappings, &known_fields[field]);
    for (size_t i = 0; options->parsers && i < options->parsers->count; i++) {
        const struct parser *parser = options->parsers->items[i].parser;
        for (unsigned field = FIELDS_KNOWN; field < parser->field_count; field++)
            add_field(options, mappings, &parser->fields[field]);
    }
}

static void add_settings(const struct template_options *options, cJSON *settings)
{
    cJSON_AddTrueToObject(settings, "index.mapping.ignore_malformed");
    if (!options->opensearch && options->major && is_at_least(options, 8, 13))
        cJSON_AddTrueToObject(settings, "index.mapping.total_fields.ignore_dynamic_beyond_limit");
    if (!options->opensearch && options->lifecycle)
        cJSON_AddStringToObject(settings, "index.lifecycle.name", options->lifecycle);
    if (options->kind == TEMPLATE_ALIAS && options->rollover_alias)
        cJSON_AddStringToObject(settings,
                                options->opensearch ? "index.plugins.index_state_management.rollover_alias"
                                                    : "index.lifecycle.rollover_alias",
                                options->rollover_alias);
}

void template_body(const struct template_options *options, struct buf *out)
{
    cJSON *body = allocated(cJSON_CreateObject());
    cJSON *patterns = cJSON_AddArrayToObject(body, "index_patterns");
    VEC_FOREACH (pattern, &options->patterns)
        cJSON_AddItemToArray(patterns, cJSON_CreateString(*pattern));
    cJSON_AddNumberToObject(body, "priority", options->priority);
    cJSON_AddNumberToObject(body, "version", TEMPLATE_VERSION);
    cJSON_AddStringToObject(child(body, "_meta"), "managed_by", "logonce");
    if (options->kind == TEMPLATE_DATA_STREAM)
        child(body, "data_stream");
    add_settings(options, child(child(body, "template"), "settings"));
    add_mappings(options, child(child(body, "template"), "mappings"));
    AUTO_FREE char *text = allocated(cJSON_PrintUnformatted(body));
    buf_add(out, span_of(text));
    cJSON_Delete(body);
}

static bool give_up_type(bool *lacks, struct span reply, const char *type)
{
    AUTO_FREE char *mention = xasprintf("type [%s]", type);
    if (*lacks || !reply.len || !memmem(reply.data, reply.len, mention, strlen(mention)))
        return false;
    return *lacks = true;
}

bool template_adapt(struct template_options *options, struct span reply)
{
    return give_up_type(&options->lacks_match_only_text, reply, "match_only_text") ||
           give_up_type(&options->lacks_flat_type, reply, options->opensearch ? "flat_object" : "flattened");
}
