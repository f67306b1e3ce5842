/* The body for PUT /_index_template/NAME. See docs/parsing.md. No I/O; any thread may call. */
#pragma once

#include "sink/parse/parsers.h"

/* The template's "version". */
#define TEMPLATE_VERSION 1

enum template_kind { TEMPLATE_DATA_STREAM, TEMPLATE_ALIAS, TEMPLATE_INDEX };

struct template_options {
    bool opensearch;
    int major, minor; /* the server's version; 0 where unknown, which is taken as recent */
    enum template_kind kind;
    struct conf_list patterns; /* index_patterns */
    int priority;
    const char *lifecycle;      /* the ILM policy's name, or NULL. ISM policies attach themselves. */
    const char *rollover_alias; /* for TEMPLATE_ALIAS under a policy, or NULL */
    const parser_list *parsers; /* their typed fields are mapped; may be NULL */
    /* Set by template_adapt(). */
    bool lacks_match_only_text;
    bool lacks_flat_type;
};

void template_body(const struct template_options *options, struct buf *out);

/* Given the reply that refused a template: whether it names a field type that this server lacks, in which
 * case `options` now does without it and a new body is worth sending. */
bool template_adapt(struct template_options *options, struct span reply);
