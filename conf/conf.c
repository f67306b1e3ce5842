/* Config files into YAML documents, and the memory that a loaded config owns. */
#include "common/escape.h"
#include "conf/loader.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>

#define FILE_MAX (4 * MIB)
#define VALUES_MAX 200000
#define NESTING_MAX 32

struct owned {
    void *object;
    void (*release)(void *);
};

/* The caller's struct follows its list of possessions. */
struct holder {
    VEC(struct owned) owned;
    max_align_t config[];
};

static struct holder *holder_of(void *config)
{
    return (struct holder *)((char *)config - offsetof(struct holder, config));
}

void *loader_own(struct loader *loader, void *object, void (*release)(void *))
{
    VEC_PUSH(&holder_of(loader->config)->owned, (struct owned){object, release});
    return object;
}

void *conf_own(struct conf_check *check, void *object, void (*release)(void *))
{
    return loader_own(check->loader, object, release);
}

void conf_free(void *config)
{
    if (!config)
        return;
    struct holder *holder = holder_of(config);
    for (size_t i = holder->owned.count; i-- > 0;)
        holder->owned.items[i].release(holder->owned.items[i].object);
    VEC_FREE(&holder->owned);
    free(holder);
}

bool loader_fail(struct loader *loader, const yaml_node_t *node, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *cause = xvasprintf(format, args);
    va_end(args);
    buf_printf(loader->error, "%s:%zu: %s%s%s", loader->file, node ? node->start_mark.line + 1 : 1,
               buf_text(&loader->key_path), loader->key_path.len ? ": " : "", cause);
    return false;
}

static bool refuse_syntax(struct loader *loader, const yaml_parser_t *parser, struct span text)
{
    yaml_node_t place = {.start_mark = parser->problem_mark};
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MIN(parser->problem_offset, text.len); i++)
            place.start_mark.line += text.data[i] == '\n';
        return loader_fail(loader, &place, "%s; save the file as UTF-8", parser->problem);
    }
    const char *problem = parser->problem ? parser->problem : "invalid YAML";
    const char *hint =
        memmem(text.data, text.len, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) ? NO_BREAK_HINT
        : strstr(problem, "cannot start any token") || strstr(problem, " tab ")
            ? "; indent with spaces, not tabs, and put values that start with a symbol in quotes"
        : strstr(problem, "escape") ? "; put patterns in single quotes"
        : strstr(problem, "alias") || strstr(problem, "alphabetic or numeric")
            ? "; put values that start with * in quotes"
            : "";
    if (!parser->context)
        return loader_fail(loader, &place, "%s%s", problem, hint);
    return loader_fail(loader, &place, "%s %s from line %zu%s", problem, parser->context,
                       parser->context_mark.line + 1, hint);
}

static void start_parser(yaml_parser_t *parser, struct span text)
{
    allocated(yaml_parser_initialize(parser) ? parser : NULL);
    yaml_parser_set_input_string(parser, (const unsigned char *)text.data, text.len);
}

/* A first pass, for libyaml takes quadratic time on deep nesting, and would ignore a second document. */
static bool check_outline(struct loader *loader, struct span text)
{
    CLEANUP(yaml_parser_delete) yaml_parser_t parser;
    start_parser(&parser, text);
    int depth = 0;
    int documents = 0;
    for (yaml_event_t event; yaml_parser_parse(&parser, &event);) {
        yaml_event_type_t type = event.type;
        yaml_node_t place = {.start_mark = event.start_mark};
        yaml_event_delete(&event);
        bool opens = type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        if (opens && depth == 0 && ++documents > 1)
            return loader_fail(loader, &place,
                               "a second YAML document starts here; remove the '---' before it");
        depth += opens - (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
        if (depth > NESTING_MAX)
            return loader_fail(loader, &place, "nested more than %d deep", NESTING_MAX);
        if (type == YAML_STREAM_END_EVENT)
            return true;
    }
    return refuse_syntax(loader, &parser, text);
}

static bool parse_document(struct loader *loader, struct span text)
{
    if (!check_outline(loader, text))
        return false;
    CLEANUP(yaml_parser_delete) yaml_parser_t parser;
    start_parser(&parser, text);
    return yaml_parser_load(&parser, loader->document) || refuse_syntax(loader, &parser, text);
}

static bool read_file(const char *path, struct buf *text, struct buf *error)
{
    int result = buf_add_file(text, path, FILE_MAX);
    if (result < 0)
        buf_printf(error, "cannot read config %s: %s", path,
                   result == -EFBIG ? "larger than 4 MiB" : strerror(-result));
    return result == 0;
}

static bool load_drop_in(const struct loader *outer, const struct conf_key *key, const char *path)
{
    AUTO_BUF text = {0};
    CLEANUP(yaml_document_delete) yaml_document_t document = {0};
    struct loader loader = {outer->config, outer->error, path, &document, {0}, VALUES_MAX};
    bool loaded = read_file(path, &text, loader.error) && parse_document(&loader, buf_span(&text)) &&
                  section_add_drop_in(&loader, key, yaml_document_get_root_node(&document), loader.config);
    buf_free(&loader.key_path);
    return loaded;
}

static int is_drop_in(const struct dirent *entry)
{
    struct span name = span_of(entry->d_name);
    return name.data[0] != '.' && (span_ends_with(name, SPAN(".yaml")) || span_ends_with(name, SPAN(".yml")));
}

static bool load_drop_ins(const struct loader *loader, const struct conf_key *key)
{
    AUTO_FREE char *file = xstrdup(loader->file);
    AUTO_FREE char *folder = xasprintf("%s/conf.d", dirname(file));
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_drop_in, alphasort);
    bool loaded = count >= 0 || errno == ENOENT;
    if (!loaded)
        buf_printf(loader->error, "cannot read %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, entries[i]->d_name);
        loaded = loaded && load_drop_in(loader, key, path);
        free(entries[i]);
    }
    return loaded;
}

static void *load(const struct conf_table *table, const char *name, struct span text, bool with_drop_ins,
                  struct buf *error)
{
    struct holder *holder = xcalloc(1, sizeof *holder + table->size);
    CLEANUP(yaml_document_delete) yaml_document_t document = {0};
    struct loader loader = {holder->config, error, name, &document, {0}, VALUES_MAX};
    bool loaded = parse_document(&loader, text);
    const yaml_node_t *root = loaded ? yaml_document_get_root_node(&document) : NULL;
    loaded = loaded && section_fill(&loader, table, root, loader.config);
    for (const struct conf_key *key = table->keys; with_drop_ins && key->name; key++)
        loaded = loaded && (!key->drop_in || load_drop_ins(&loader, key));
    loaded = loaded && section_check(&loader, table, root, loader.config);
    buf_free(&loader.key_path);
    if (loaded)
        return loader.config;
    conf_free(loader.config);
    return NULL;
}

void *conf_load_text(const struct conf_table *table, const char *name, struct span yaml, struct buf *error)
{
    return load(table, name, yaml, false, error);
}

void *conf_load(const struct conf_table *table, const char *path, struct buf *error)
{
    AUTO_BUF text = {0};
    return read_file(path, &text, error) ? load(table, path, buf_span(&text), true, error) : NULL;
}

void *conf_load_or_explain(const struct conf_table *table, const char *path)
{
    AUTO_BUF error = {0};
    void *config = conf_load(table, path, &error);
    if (!config) {
        AUTO_BUF shown = {0};
        escape_terminal(&shown, buf_span(&error));
        fprintf(stderr, "%s\n", buf_text(&shown));
    }
    return config;
}
