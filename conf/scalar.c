/* Single YAML values into typed settings. */
#include "common/clock.h"
#include "conf/loader.h"
#include "conf/value.h"

#include <inttypes.h>
#include <strings.h>

#define SECRET_FILE_MAX (64 * KIB)

const char *scalar_text(struct loader *loader, const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE) {
        loader_fail(loader, node, "expected a single value, not a %s%s",
                    node->type == YAML_SEQUENCE_NODE ? "list" : "mapping",
                    "; put text that has brackets, braces or ': ' in quotes");
        return NULL;
    }
    const char *written = (const char *)node->data.scalar.value;
    AUTO_BUF text = {0};
    if (strlen(written) != node->data.scalar.length)
        loader_fail(loader, node, "the value contains a NUL character");
    else if (!expand_environment(written, &text))
        loader_fail(loader, node, "the environment variable %s is not set (write $${ for a literal ${)",
                    buf_text(&text));
    else
        return loader_own(loader, xstrdup(buf_text(&text)), free);
    return NULL;
}

const char *scalar_from_file(struct loader *loader, const yaml_node_t *node)
{
    const char *path = scalar_text(loader, node);
    if (!path)
        return NULL;
    AUTO_BUF contents = {0};
    int result = buf_add_file(&contents, path, SECRET_FILE_MAX);
    if (result < 0) {
        loader_fail(loader, node, "cannot read %s: %s", path, strerror(-result));
        return NULL;
    }
    struct span text = without_bom(buf_span(&contents));
    while (span_ends_with(text, SPAN("\n")) || span_ends_with(text, SPAN("\r")))
        text.len--;
    if (!text.len) {
        loader_fail(loader, node, "%s is empty", path);
        return NULL;
    }
    return loader_own(loader, xstrndup(text.data, text.len), free);
}

static bool store_number(struct loader *loader, const struct conf_key *key, const yaml_node_t *node,
                         const char *text, int64_t *place)
{
    static const struct {
        bool (*parse)(const char *, int64_t *);
        const char *example;
        const char *unit;
    } kinds[] = {
        [CONF_INT] = {parse_integer, "a whole number", ""},
        [CONF_SIZE] = {parse_size, "a size such as 512KiB or 10MB", " bytes"},
        [CONF_DURATION] = {parse_duration, "a duration such as 500ms, 30s, 5m or 7d", "ms"},
    };
    if (!kinds[key->type].parse(text, place))
        return loader_fail(loader, node, "'%s' is not %s", text, kinds[key->type].example);
    if (*place < key->min)
        return loader_fail(loader, node, "'%s' is too small; the least is %" PRId64 "%s", text, key->min,
                           kinds[key->type].unit);
    if (key->max && *place > key->max)
        return loader_fail(loader, node, "'%s' is too large; the most is %" PRId64 "%s", text, key->max,
                           kinds[key->type].unit);
    return true;
}

static bool store_choice(struct loader *loader, const struct conf_key *key, const yaml_node_t *node,
                         const char *text, int *place)
{
    AUTO_BUF choices = {0};
    for (int i = 0; key->choices[i]; i++) {
        if (strcasecmp(key->choices[i], text) == 0) {
            *place = i;
            return true;
        }
        buf_printf(&choices, "%s%s", i ? ", " : "", key->choices[i]);
    }
    return loader_fail(loader, node, "'%s' is not one of: %s", text, buf_text(&choices));
}

bool scalar_store(struct loader *loader, const struct conf_key *key, const yaml_node_t *node,
                  const char *text, void *place)
{
    switch (key->type) {
    case CONF_BOOL:
        return parse_bool(text, place) || loader_fail(loader, node, "'%s' is neither true nor false", text);
    case CONF_INT:
    case CONF_SIZE:
    case CONF_DURATION:
        return store_number(loader, key, node, text, place);
    case CONF_CHOICE:
        return store_choice(loader, key, node, text, place);
    case CONF_LIST: {
        struct conf_list *list = place;
        *list = (struct conf_list){loader_own(loader, xmalloc(sizeof(char *)), free), 1};
        list->items[0] = text;
        return *text || loader_fail(loader, node, "the value is empty");
    }
    default:
        *(const char **)place = text;
        return *text || !key->required || loader_fail(loader, node, "the value is empty");
    }
}
