/* The document builder's insides, shared by the code for blocks and for other producers' records. */
#pragma once

#include "sink/document.h"
#include "sink/parse/shape.h"

struct builder {
    const parser_list *parsers;
    struct map shapes; /* by the names of parser and static fields */
    struct buf shape_key;
    const struct map_entry *chosen; /* of `shapes` */
    const struct shape *shape;
    struct parsed parsed;
    struct block block;
    uint32_t block_flags;
    struct buf constants; /* the block's host, path, id and static values, as JSON */
    struct buf head;      /* a plain document, up to the digits of its offset */
    size_t head_stamp_len;
    char digits[3][DECIMAL_MAX];
    struct buf flag_names;
    uint64_t unparsed;
};

/* Forgets all fields, and chooses the parser and shape. */
void builder_choose(struct builder *builder, struct span parser, const struct field *statics,
                    size_t static_count, int64_t read_time_ns);
/* Runs the chosen parser and sets the message. Returns the flags that it earned. */
uint32_t builder_parse(struct builder *builder, struct span text, uint32_t event_flags);
/* Keeps the parsed time, and puts the whole text and the reason in place of the parsed fields. */
uint32_t builder_parse_refused(struct builder *builder, struct span text, uint32_t event_flags,
                               struct span reason);
/* `place` is which of builder->digits holds the number. */
void builder_set_number(struct builder *builder, enum field_id field, size_t place, uint64_t number);
/* Opens the document with its time: the parsed one if there is one, else `time_ns`. */
void builder_write(struct builder *builder, int64_t time_ns, uint32_t flags, struct buf *out);
void document_open(struct buf *out, int64_t time_ns);
