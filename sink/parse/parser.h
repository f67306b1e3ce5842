/* A parser's insides, for sink/parse and the document builder. */
#pragma once

#include "common/map.h"
#include "sink/parse/event_time.h"
#include "sink/parse/parsed.h"
#include "sink/parse/parsers.h"

/* Returns false where the line is not in its format; the caller then clears `parsed`. */
typedef bool parse_function(struct parsed *parsed, struct span line);

parse_function parse_json, parse_logfmt, parse_syslog, parse_access, parse_timestamped, parse_patterns;

/* What a key means to a parser. */
struct route {
    unsigned field; /* 0 for none */
    bool is_time;
    bool has_inner; /* there are routes for keys inside its object */
};

struct captures {
    struct pattern *pattern;
    unsigned count;
    struct {
        unsigned group;
        struct span name;
    } named[PATTERN_GROUPS_MAX];
};

struct parser {
    parse_function *parse;
    struct field_spec fields[FIELD_FIRST_STATIC];
    unsigned field_count;
    struct map routes;
    VEC(struct captures) patterns;
    struct time_rule time;
    bool keep_original;
};

/* The config's parser of that name, else the built-in one, else NULL. `parsers` may be NULL. */
const struct parser *parser_find(const parser_list *parsers, struct span name);
/* Appends the names that parser_find() knows, with commas. */
void parser_names(const parser_list *parsers, struct buf *out);

/* Adds the keys that every parser knows: ECS names, their common synonyms and, if asked, the time keys. */
void routes_add_defaults(struct map *routes, bool with_time);
struct route *route_for(struct map *routes, struct span key);

/* Makes `*line` fit to be forwarded as JSON: no BOM, and invalid UTF-8 spelt out, in `scratch` if need be. */
void json_make_forwardable(struct span *line, struct buf *scratch);
