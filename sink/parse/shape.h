/* The nesting of a document's fields, worked out once so that writing a document only copies. */
#pragma once

#include "sink/parse/parser.h"

struct slot {
    unsigned field;
    unsigned depth;                   /* objects around it */
    char *name;                       /* dotted */
    struct buf opener;                /* "log":{"file":{"id": */
    size_t opens_at[FIELD_DEPTH_MAX]; /* where each level starts in `opener` */
};

struct shape {
    const struct parser *parser;
    VEC(struct slot) slots;
    uint8_t places[FIELDS_MAX]; /* each field's slot */
    uint8_t *shared;            /* for each pair of slots, how many objects are around both */
    bool overridden[FIELD_FIRST_STATIC];
};

/* For the fields of `parser` (which may be NULL) and the names of `statics`. log.offset comes last. */
struct shape *shape_new(const parser_list *parsers, const struct parser *parser, const struct field *statics,
                        size_t static_count);
void shape_free(void *object);

/* Appends the values that are present, each after a comma, to an object that already has a member. */
void shape_write(const struct shape *shape, const struct parsed *parsed, struct buf *out);
