/* What the loader's own files share: conf.c reads files and owns memory, section.c walks the tables. */
#pragma once

#include "conf/conf.h"

#include <yaml.h>

/* It comes with text copied from a web page, and looks like a space. */
#define NO_BREAK_SPACE "\xc2\xa0"
#define NO_BREAK_HINT "; the file has no-break spaces (U+00A0): replace them with plain ones"

struct loader {
    void *config;
    struct buf *error;
    const char *file;
    yaml_document_t *document;
    struct buf key_path; /* "kafka.tls" while that section is read */
    size_t values_left;  /* aliases can repeat a node without end */
};

struct conf_check {
    struct loader *loader;
    const yaml_node_t *node;
};

bool loader_fail(struct loader *loader, const yaml_node_t *node, const char *format, ...) PRINTF_LIKE(3, 4);
void *loader_own(struct loader *loader, void *object, void (*release)(void *));

/* A NULL node is an absent section. */
bool section_fill(struct loader *loader, const struct conf_table *table, const yaml_node_t *node,
                  void *section);
bool section_add_drop_in(struct loader *loader, const struct conf_key *key, const yaml_node_t *node,
                         void *section);
bool section_check(struct loader *loader, const struct conf_table *table, const yaml_node_t *node,
                   void *section);

/* Sets a key of any type that is written as one value. `node` only places messages. */
bool scalar_store(struct loader *loader, const struct conf_key *key, const yaml_node_t *node,
                  const char *text, void *place);
/* The node's text with the environment filled in, owned by the config; NULL after failing. */
const char *scalar_text(struct loader *loader, const yaml_node_t *node);
/* The contents of the file that the node names, without the final line end. */
const char *scalar_from_file(struct loader *loader, const yaml_node_t *node);
