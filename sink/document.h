/* Events as documents. See docs/parsing.md. Each function appends one JSON object, valid for any input and
 * with no line end in it or after it. The same input always gives the same document.
 * A builder belongs to one thread. */
#pragma once

#include "common/block.h"
#include "sink/parse/parsers.h"

struct builder;

/* Borrows `parsers`, which may be NULL for the built-in ones alone. */
struct builder *builder_new(const parser_list *parsers);
void builder_free(struct builder *builder);

/* Prepares for a block's events, and borrows what the block points to until the next call. */
void builder_start_block(struct builder *builder, const struct block *block);
void document_add(struct builder *builder, const struct event *event, struct buf *out);
/* The event as plain text, after the index refused its document for `reason`. */
void document_add_refused(struct builder *builder, const struct event *event, struct span reason,
                          struct buf *out);

/* Another producer's record. */
struct foreign_record {
    struct span value; /* JSON or text */
    struct span topic;
    int32_t partition;
    int64_t offset;
    int64_t time_ns;    /* Kafka's timestamp, used where the value has no time */
    struct span parser; /* empty: JSON where the value is an object, else text */
};

/* After either, call builder_start_block() again before adding a block's events. */
void document_add_foreign(struct builder *builder, const struct foreign_record *record, struct buf *out);
void document_add_foreign_refused(struct builder *builder, const struct foreign_record *record,
                                  struct span reason, struct buf *out);

/* Appends bytes, fit for hashing, that stand for the values of the named fields ("event.id") of a JSON value.
 * False, with nothing appended, unless each is there as a number or a string that is not empty. */
MUST_CHECK bool document_foreign_id(struct span value, const struct conf_list *fields, struct buf *id);

/* Documents built since the last call that did not parse, or named an unknown parser. For metrics. */
uint64_t builder_take_unparsed(struct builder *builder);
