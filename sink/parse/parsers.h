/* The parsers that sources may name: the built-in ones and those of the config's `parsers:` list.
 * Read-only once loaded, so all lanes share them. */
#pragma once

#include "conf/conf.h"

struct parser;

struct parser_config {
    const char *name;
    const char *type;
    struct conf_list patterns;
    struct conf_pairs types;
    struct conf_pairs rename;
    const char *time_field;
    struct conf_list time_formats;
    const char *timezone;
    bool keep_original;
    struct parser *parser;
};

typedef CONF_SECTIONS_OF(struct parser_config) parser_list;

/* For the key {"parsers", CONF_AT(..., CONF_SECTIONS), .table = &parser_table}, held in a parser_list. */
extern const struct conf_table parser_table;

/* For the enclosing table's check: refuses what is wrong only across parsers. */
bool parsers_check(const parser_list *parsers, struct conf_check *check);
