/* YAML mappings and lists into the structs that the key tables describe. */
#include "conf/loader.h"
#include "conf/value.h"

#define PAIR_DEPTH_MAX 8
#define FOREACH_PAIR(pair, node)                                          \
    for (const yaml_node_pair_t *pair = (node)->data.mapping.pairs.start; \
         (pair) < (node)->data.mapping.pairs.top; (pair)++)

typedef CONF_SECTIONS_OF(char) section_list;

static const yaml_node_t *node_at(const struct loader *loader, int index)
{
    return yaml_document_get_node(loader->document, index);
}

static const char *name_of(const struct loader *loader, const yaml_node_pair_t *pair)
{
    const yaml_node_t *key = node_at(loader, pair->key);
    return key->type == YAML_SCALAR_NODE ? (const char *)key->data.scalar.value : "";
}

static bool is_absent(const yaml_node_t *node)
{
    if (!node || node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return !node;
    const char *text = (const char *)node->data.scalar.value;
    return !*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0;
}

static const yaml_node_pair_t *find_pair(const struct loader *loader, const yaml_node_t *node,
                                         const char *name)
{
    if (node && node->type == YAML_MAPPING_NODE)
        FOREACH_PAIR (pair, node)
            if (strcmp(name_of(loader, pair), name) == 0)
                return pair;
    return NULL;
}

static const yaml_node_t *find_value(const struct loader *loader, const yaml_node_t *node, const char *name)
{
    const yaml_node_pair_t *pair = find_pair(loader, node, name);
    return pair && !is_absent(node_at(loader, pair->value)) ? node_at(loader, pair->value) : NULL;
}

/* A lone value counts as a list of one. */
static size_t item_count(const yaml_node_t *node)
{
    return node->type == YAML_SEQUENCE_NODE
               ? (size_t)(node->data.sequence.items.top - node->data.sequence.items.start)
               : 1;
}

static const yaml_node_t *item_at(const struct loader *loader, const yaml_node_t *node, size_t index)
{
    return node->type == YAML_SEQUENCE_NODE ? node_at(loader, node->data.sequence.items.start[index]) : node;
}

static bool spend_value(struct loader *loader, const yaml_node_t *node)
{
    return loader->values_left-- > 0 || loader_fail(loader, node, "the config has too many values");
}

static bool load_list(struct loader *loader, const yaml_node_t *node, struct conf_list *list)
{
    list->items = loader_own(loader, xcalloc(item_count(node), sizeof(char *)), free);
    for (; list->count < item_count(node); list->count++) {
        const yaml_node_t *item = item_at(loader, node, list->count);
        const char *text = spend_value(loader, item) ? scalar_text(loader, item) : NULL;
        if (!text)
            return false;
        if (!*text)
            return loader_fail(loader, item, "the list has an empty entry");
        list->items[list->count] = text;
    }
    return true;
}

struct pair_list {
    VEC(struct conf_pair) pairs;
};

static bool collect_pairs(struct loader *loader, const yaml_node_t *node, const char *prefix, int depth,
                          struct pair_list *found)
{
    if (node->type != YAML_MAPPING_NODE || depth > PAIR_DEPTH_MAX)
        return loader_fail(loader, node, "expected 'name: value' pairs, nested at most %d deep",
                           PAIR_DEPTH_MAX);
    FOREACH_PAIR (pair, node) {
        const yaml_node_t *value = node_at(loader, pair->value);
        if (!spend_value(loader, value))
            return false;
        if (!*name_of(loader, pair))
            return loader_fail(loader, value, "a value has no name");
        char *name =
            loader_own(loader, xasprintf("%s%s%s", prefix, depth ? "." : "", name_of(loader, pair)), free);
        if (value->type == YAML_MAPPING_NODE) {
            if (!collect_pairs(loader, value, name, depth + 1, found))
                return false;
            continue;
        }
        VEC_FOREACH (earlier, &found->pairs)
            if (strcmp(earlier->name, name) == 0)
                return loader_fail(loader, value, "'%s' is given twice", name);
        const char *text = scalar_text(loader, value);
        if (!text)
            return false;
        VEC_PUSH(&found->pairs, (struct conf_pair){name, text});
    }
    return true;
}

static bool load_pairs(struct loader *loader, const yaml_node_t *node, struct conf_pairs *pairs)
{
    struct pair_list found = {0};
    bool loaded = collect_pairs(loader, node, "", 0, &found);
    *pairs = (struct conf_pairs){loader_own(loader, found.pairs.items, free), found.pairs.count};
    return loaded;
}

static bool load_section(struct loader *loader, const struct conf_table *table, const yaml_node_t *node,
                         void *section)
{
    return section_fill(loader, table, node, section) && section_check(loader, table, node, section);
}

/* Appends, for drop-in files add to a list. Earlier sections move. */
static bool load_sections(struct loader *loader, const struct conf_table *table, const yaml_node_t *node,
                          section_list *list)
{
    char *items = loader_own(loader, xcalloc(list->count + item_count(node), table->size), free);
    if (list->count)
        memcpy(items, list->items, list->count * table->size);
    list->items = items;
    for (size_t i = 0; i < item_count(node); i++) {
        const yaml_node_t *item = item_at(loader, node, i);
        if (!spend_value(loader, item) ||
            !load_section(loader, table, item, items + list->count++ * table->size))
            return false;
    }
    return true;
}

static bool load_value(struct loader *loader, const struct conf_key *key, const yaml_node_t *node,
                       void *place)
{
    switch (key->type) {
    case CONF_LIST:
        return load_list(loader, node, place) &&
               (item_count(node) || !key->required || loader_fail(loader, node, "the list is empty"));
    case CONF_PAIRS:
        return load_pairs(loader, node, place);
    case CONF_SECTION:
        return load_section(loader, key->table, node, place);
    case CONF_SECTIONS:
        return load_sections(loader, key->table, node, place);
    default: {
        const char *text = scalar_text(loader, node);
        return text && scalar_store(loader, key, node, text, place);
    }
    }
}

static bool load_key(struct loader *loader, const struct conf_key *key, const yaml_node_t *parent,
                     void *place)
{
    bool is_lone_value = !is_absent(parent) && parent->type == YAML_SCALAR_NODE;
    const yaml_node_t *node =
        is_lone_value && key->shorthand ? parent : find_value(loader, parent, key->name);
    AUTO_FREE char *file_key = xasprintf("%s_file", key->name);
    const yaml_node_t *file_node = key->type == CONF_SECRET ? find_value(loader, parent, file_key) : NULL;
    if (node && file_node)
        return loader_fail(loader, file_node, "give either %s or %s, not both", key->name, file_key);
    if (file_node) {
        const char *secret = scalar_from_file(loader, file_node);
        return secret && scalar_store(loader, key, file_node, secret, place);
    }
    if (node)
        return load_value(loader, key, node, place);
    if (key->required)
        return loader_fail(loader, parent, "this key is required");
    if (key->type == CONF_SECTION)
        return load_section(loader, key->table, NULL, place);
    return !key->fallback || scalar_store(loader, key, parent, key->fallback, place);
}

static bool key_answers_to(const struct conf_key *key, const char *name)
{
    size_t len = strlen(key->name);
    return strncmp(name, key->name, len) == 0 &&
           (!name[len] || (key->type == CONF_SECRET && strcmp(name + len, "_file") == 0));
}

/* A key that is spelled right but indented wrongly belongs to a section further down. */
static bool find_home(const struct conf_table *table, const char *name, struct buf *path)
{
    for (const struct conf_key *key = table->keys; key->name; key++) {
        size_t len = path->len;
        buf_printf(path, "%s%s", len ? "." : "", key->name);
        if (key_answers_to(key, name) || (key->table && find_home(key->table, name, path)))
            return true;
        path->len = len;
    }
    return false;
}

/* A name cut short, like host for host_name, is one slip however much is missing. */
static size_t slips_from(const struct conf_key *key, const char *name)
{
    return span_starts_with(span_of(key->name), span_of(name)) ? 1 : edit_distance(name, key->name);
}

static bool refuse_unknown_key(struct loader *loader, const struct conf_table *table,
                               const yaml_node_pair_t *pair, bool in_braces)
{
    const yaml_node_t *node = node_at(loader, pair->key);
    if (strstr(name_of(loader, pair), NO_BREAK_SPACE))
        return loader_fail(loader, node, "unknown key" NO_BREAK_HINT);
    /* In {password:secret} the missing space makes the value part of the key. */
    AUTO_FREE char *name = xstrndup(name_of(loader, pair), MIN(strcspn(name_of(loader, pair), ":= "), 200));
    if (strlen(name) < strlen(name_of(loader, pair)))
        return loader_fail(loader, node, "expected a colon and a space after '%s'", name);
    /* In {password: one,two} the end of the value passes for a key that has none. */
    if (in_braces && is_absent(node_at(loader, pair->value)))
        return loader_fail(loader, node,
                           "an unknown key has no value; put values that have a comma in quotes");
    AUTO_BUF home = {0};
    if (find_home(table, name, &home))
        return loader_fail(loader, node, "unknown key '%s'; did you mean '%s'? Check the indentation", name,
                           buf_text(&home));
    const struct conf_key *nearest = table->keys;
    for (const struct conf_key *key = table->keys; key->name; key++)
        if (slips_from(key, name) < slips_from(nearest, name))
            nearest = key;
    return loader_fail(loader, node, "unknown key '%s'; did you mean '%s'?", name, nearest->name);
}

static bool check_shape(struct loader *loader, const struct conf_table *table, const yaml_node_t *node)
{
    if (node->type != YAML_MAPPING_NODE) {
        for (const struct conf_key *key = table->keys; key->name; key++)
            if (key->shorthand && node->type == YAML_SCALAR_NODE)
                return true;
        return loader_fail(loader, node, "expected keys such as '%s: ...'", table->keys[0].name);
    }
    FOREACH_PAIR (pair, node) {
        const char *name = name_of(loader, pair);
        const struct conf_key *key = table->keys;
        while (key->name && !key_answers_to(key, name))
            key++;
        if (!key->name)
            return refuse_unknown_key(loader, table, pair,
                                      node->data.mapping.style == YAML_FLOW_MAPPING_STYLE);
        if (find_pair(loader, node, name) != pair)
            return loader_fail(loader, node_at(loader, pair->key), "'%s' is given twice", name);
    }
    return true;
}

static size_t enter_key(struct loader *loader, const char *name)
{
    size_t outer_len = loader->key_path.len;
    buf_printf(&loader->key_path, "%s%s", outer_len ? "." : "", name);
    return outer_len;
}

bool section_fill(struct loader *loader, const struct conf_table *table, const yaml_node_t *node,
                  void *section)
{
    if (!is_absent(node) && !check_shape(loader, table, node))
        return false;
    for (const struct conf_key *key = table->keys; key->name; key++) {
        size_t outer_len = enter_key(loader, key->name);
        if (!load_key(loader, key, node, (char *)section + key->offset))
            return false;
        loader->key_path.len = outer_len;
    }
    return true;
}

bool section_add_drop_in(struct loader *loader, const struct conf_key *key, const yaml_node_t *node,
                         void *section)
{
    if (is_absent(node) ||
        (key->neighbour && find_pair(loader, node, key->neighbour) && !find_pair(loader, node, key->name)))
        return true;
    const yaml_node_t *list = node;
    if (find_pair(loader, node, key->name)) {
        FOREACH_PAIR (pair, node)
            if (pair != find_pair(loader, node, key->name))
                return loader_fail(loader, node_at(loader, pair->key),
                                   "a drop-in file holds one list of %s and nothing else", key->name);
        list = find_value(loader, node, key->name);
    }
    size_t outer_len = enter_key(loader, key->name);
    bool loaded = !list || load_value(loader, key, list, (char *)section + key->offset);
    loader->key_path.len = outer_len;
    return loaded;
}

bool section_check(struct loader *loader, const struct conf_table *table, const yaml_node_t *node,
                   void *section)
{
    return !table->check || table->check(section, &(struct conf_check){loader, node});
}

/* For "properties.linger.ms": that pair, or the nearest one around it. */
static const yaml_node_pair_t *find_dotted(const struct loader *loader, const yaml_node_t *node,
                                           const char *key)
{
    const yaml_node_pair_t *pair = find_pair(loader, node, key);
    const char *dot = strchr(key, '.');
    if (pair || !dot)
        return pair;
    AUTO_FREE char *outer_key = xstrndup(key, (size_t)(dot - key));
    const yaml_node_pair_t *outer = find_pair(loader, node, outer_key);
    pair = outer ? find_dotted(loader, node_at(loader, outer->value), dot + 1) : NULL;
    return pair ? pair : outer;
}

bool conf_refuse(struct conf_check *check, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *cause = xvasprintf(format, args);
    va_end(args);
    const yaml_node_pair_t *pair = key ? find_dotted(check->loader, check->node, key) : NULL;
    if (key)
        enter_key(check->loader, key);
    return loader_fail(check->loader, pair ? node_at(check->loader, pair->key) : check->node, "%s", cause);
}
