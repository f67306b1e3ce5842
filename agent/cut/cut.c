/* Takes the channels' pieces in the order of their ends, filters and redacts them, and builds the block. */
#include "agent/cut/cutter.h"
#include "common/escape.h"

#include <assert.h>

/* With its headers a block stays under Kafka's default limit of 1 MB. */
#define BLOCK_BYTES_MAX (850 * KIB)
/* Each costs milliseconds, and the other files are waiting. */
#define GIVE_UPS_PER_BLOCK 16
#define UTF8_SAMPLE_LEN 1024

static const struct {
    struct span mark;
    const char *name;
} boms[CHOICES] = {
    [BOM_UTF8] = {{"\xef\xbb\xbf", 3}, "UTF-8"},       [BOM_UTF16LE] = {{"\xff\xfe", 2}, "UTF-16LE"},
    [BOM_UTF16BE] = {{"\xfe\xff", 2}, "UTF-16BE"},     [BOM_UTF32LE] = {{"\xff\xfe\0\0", 4}, "UTF-32LE"},
    [BOM_UTF32BE] = {{"\0\0\xfe\xff", 4}, "UTF-32BE"},
};

struct cut_position cut_begin(struct cutter *cutter, struct span head)
{
    (void)cutter;
    /* UTF-32's mark begins with UTF-16's, so it is tried first. */
    enum encoding_choice choice = CHOICES - 1;
    while (!span_starts_with(head, boms[choice].mark))
        choice--;
    return (struct cut_position){.resume = boms[choice].mark.len,
                                 .carry = carry_pack(&(struct carry){.encoding = choice})};
}

unsigned cut_unit(const struct cutter *cutter, struct cut_position at)
{
    enum encoding_choice choice = carry_unpack(at.carry).encoding;
    if (choice == AS_CONFIGURED)
        return cutter->encodings[choice].unit;
    return choice == BOM_UTF8 ? 1 : (unsigned)boms[choice].mark.len;
}

size_t cut_window_max(const struct cutter *cutter)
{
    size_t record = cutter->record_max + 8;
    size_t piece = record + (cutter->container + cutter->multiline.on) * (cutter->reach + record);
    /* The first piece may wait for one of the other channel, and that for the one after it. */
    return piece * (1 + cutter->container + (cutter->redactor.patterns.count > 0));
}

static const struct encoding *encoding_of(struct cutter *cutter, enum encoding_choice choice)
{
    struct encoding *encoding = &cutter->encodings[choice];
    if (!encoding->unit) {
        bool known = encoding_open(encoding, boms[choice].name);
        assert(known);
        (void)known;
    }
    return encoding;
}

/* The block being built. While its events are the file's own lines it is a slice of the window. */
struct builder {
    struct cut_result *result;
    uint64_t start;
    bool has_table;
    unsigned give_ups;
};

static void begin_table(struct cutter *cutter, struct builder *builder)
{
    const struct cut_result *result = builder->result;
    struct event_reader reader = block_events(
        &(struct block){.start = builder->start, .end = result->next.covered, .text = result->text});
    cutter->text.len = cutter->table.len = 0;
    for (struct event event; event_next(&reader, &event);)
        block_add_event(&cutter->text, &cutter->table, &event);
    builder->has_table = true;
}

static void add_event(struct cutter *cutter, struct builder *builder, const struct piece *piece, size_t end)
{
    struct cut_result *result = builder->result;
    const struct line_window *window = &cutter->window;
    if (window->base + end <= result->next.covered)
        return;
    const char *start = window->bytes.data + piece->start;
    bool as_slice = piece->verbatim && !piece->flags && window->base + piece->start >= result->next.covered &&
                    (!result->events || start == result->text.data + result->text.len);
    if (!builder->has_table && !as_slice)
        begin_table(cutter, builder);
    if (builder->has_table) {
        block_add_event(&cutter->text, &cutter->table,
                        &(struct event){.text = buf_span(&piece->text),
                                        .offset = window->base + piece->offset,
                                        .end = window->base + end,
                                        .covers_from = result->next.covered,
                                        .time_ns = piece->time_ns,
                                        .flags = piece->flags});
        result->text = buf_span(&cutter->text);
        result->table = buf_span(&cutter->table);
    } else {
        result->text = span_between(result->events ? result->text.data : start, window->bytes.data + end);
    }
    result->next.covered = window->base + end;
    result->events++;
}

static bool is_full(const struct cutter *cutter, const struct builder *builder, const struct piece *piece)
{
    const struct cut_result *result = builder->result;
    /* A slice may still need a table: four numbers for each event. */
    size_t size = result->text.len + (builder->has_table ? result->table.len : 4 * result->events);
    size_t coming = cutter->redactor.patterns.count ? redacted_len_max(piece->text.len) : piece->text.len;
    bool got_on = result->events || cutter->channel_count == 1;
    return (got_on && builder->give_ups >= GIVE_UPS_PER_BLOCK) ||
           (result->events && (size >= cutter->block_target || size + coming > BLOCK_BYTES_MAX));
}

static enum match match_any(struct cutter *cutter, const struct patterns *patterns, struct piece *piece)
{
    enum match outcome = MATCH_NONE;
    VEC_FOREACH (pattern, patterns) {
        enum match match = pattern_match(*pattern, cutter->matcher, buf_span(&piece->text));
        if (match == MATCH_FOUND)
            return match;
        if (match == MATCH_GAVE_UP) {
            piece->flags |= EVENT_PATTERN_LIMIT;
            outcome = match;
        }
    }
    return outcome;
}

/* A pattern that gives up drops nothing. A piece that no include pattern matches leaves the verdict open. */
static enum verdict filter(struct cutter *cutter, struct piece *piece)
{
    if (match_any(cutter, &cutter->exclude, piece) == MATCH_FOUND)
        return EXCLUDED;
    return cutter->include.count && match_any(cutter, &cutter->include, piece) == MATCH_NONE ? UNDECIDED
                                                                                             : KEPT;
}

static void redact_piece(struct cutter *cutter, struct channel *channel)
{
    struct piece *piece = &channel->piece;
    struct onward onward = {
        .after_line_end = piece->after.place == BETWEEN_LINES, .text = SPAN(""), .open = true};
    if (piece->after.link == LINK_SPLIT) {
        onward.text = buf_span(&channel->following.text);
        onward.open = channel->following.after.link != LINK_NONE;
    }
    piece->after.mask = piece->continues ? channel->state.mask : 0;
    piece->flags |= redact(&cutter->redactor, cutter->matcher, &piece->text,
                           piece->after.link ? &onward : NULL, &piece->after.mask);
}

/* Filters and redacts the channel's piece. Returns whether it is shipped. */
static bool screen(struct cutter *cutter, struct channel *channel)
{
    struct piece *piece = &channel->piece;
    enum verdict verdict = piece->continues ? channel->state.verdict : UNDECIDED;
    if (verdict == UNDECIDED)
        verdict = filter(cutter, piece);
    if (cutter->redactor.patterns.count && (verdict == KEPT || piece->after.link))
        redact_piece(cutter, channel);
    piece->after.verdict = verdict;
    return verdict == KEPT;
}

static void retire(struct cutter *cutter, struct builder *builder, struct channel *channel)
{
    struct piece *piece = &channel->piece;
    const struct channel *other = &cutter->channels[!channel->index];
    if (piece->text.len) {
        builder->result->flush_mattered |= piece->continues && channel->state.link == LINK_CLOSED_EARLY;
        /* An event that passes the other channel's open one leaves it a byte: it may have to end here too. */
        bool passes = other->reading != READ_NOTHING && other->piece.start < piece->end;
        if (screen(cutter, channel))
            add_event(cutter, builder, piece, piece->end - passes);
        builder->give_ups += (piece->flags & EVENT_PATTERN_LIMIT) != 0;
    }
    channel->at = piece->next;
    channel->state = piece->after.link ? piece->after : (struct sequel){0};
}

/* The channel whose piece ends first, or may yet. Of two that end together, the one that wrote last. */
static struct channel *earliest(struct cutter *cutter)
{
    struct channel *a = &cutter->channels[0], *b = &cutter->channels[1];
    if (a->reading == READ_NOTHING || b->reading == READ_NOTHING)
        return b->reading == READ_NOTHING ? a : b;
    if (a->piece.end != b->piece.end)
        return a->piece.end < b->piece.end ? a : b;
    return a->piece.own_end > b->piece.own_end ? a : b;
}

static void open_channels(struct cutter *cutter, const struct carry *carry)
{
    for (unsigned i = 0; i < CHANNELS_MAX; i++) {
        struct channel *channel = &cutter->channels[i];
        channel->index = i;
        channel->at = cutter->channel_count == 1 ? 0 : carry->at[i];
        channel->state = carry->states[i];
        channel->line_cached = channel->group_waits = false;
        channel->reading = READ_NOTHING;
        if (i >= cutter->channel_count || channel->at > cutter->window.bytes.len)
            continue;
        if (cutter->channel_count > 1 && carry->states[!i].place == WITHIN_RECORD &&
            carry->at[!i] == channel->at && channel->state.place != WITHIN_RECORD)
            channel->at = record_skip(&cutter->window, channel->at);
        channel_read(cutter, channel);
    }
}

/* The leading channel is stored no further on than the last end, which bounds its lead. */
static void store_position(const struct cutter *cutter, struct carry *carry, size_t last_end,
                           struct cut_result *result)
{
    const struct channel *channels = cutter->channels;
    size_t resume = MIN(channels[0].at, channels[cutter->channel_count - 1].at);
    *carry = (struct carry){.encoding = carry->encoding};
    for (unsigned i = 0; i < cutter->channel_count; i++) {
        carry->at[i] = MAX(resume, MIN(channels[i].at, last_end)) - resume;
        carry->states[i] = channels[i].state;
        result->group_waits |= channels[i].group_waits;
    }
    result->next.resume += resume;
    result->next.carry = carry_pack(carry);
}

static void cut_channels(struct cutter *cutter, struct carry *carry, struct cut_result *result)
{
    struct builder builder = {.result = result, .start = result->next.covered};
    size_t last_end = MAX(carry->at[0], carry->at[1]);
    open_channels(cutter, carry);
    for (struct channel *channel; (channel = earliest(cutter))->reading == READ_DONE;) {
        result->more = is_full(cutter, &builder, &channel->piece);
        if (result->more)
            break;
        last_end = channel->piece.end;
        retire(cutter, &builder, channel);
        channel_read(cutter, channel);
    }
    store_position(cutter, carry, last_end, result);
}

void cut_window(struct cutter *cutter, struct span window, struct cut_position at, enum cut_flush flush,
                struct cut_result *result)
{
    struct carry carry = carry_unpack(at.carry);
    const struct encoding *encoding = encoding_of(cutter, carry.encoding);
    cutter->window = (struct line_window){.bytes = window.len ? window : SPAN(""),
                                          .base = at.resume,
                                          .encoding = encoding,
                                          .record_max = cutter->record_max,
                                          .final = flush == CUT_FLUSH_ALL};
    cutter->flush = flush;
    cutter->channel_count = cutter->container && !encoding->to_utf8 ? 2 : 1;
    *result = (struct cut_result){.next = at};
    bool plain = !encoding->to_utf8 && !cutter->container && !cutter->multiline.on && !cutter->matcher &&
                 !carry.states[0].link && at.covered <= at.resume;
    if (!plain || !cut_plain(cutter, at, result))
        cut_channels(cutter, &carry, result);
    if (result->events && !cutter->encoding_named) {
        struct span sample = result->text;
        if (sample.len > UTF8_SAMPLE_LEN)
            sample.len = utf8_boundary(sample.data, UTF8_SAMPLE_LEN);
        result->invalid_utf8 = !utf8_valid(sample);
    }
}

struct cut_position cut_carry_on(struct cutter *cutter, struct cut_position first, struct span tail)
{
    struct cut_result result = {.more = true};
    while (result.more)
        cut_window(cutter, span_after(tail, result.next.resume), result.next, CUT_FLUSH_ALL, &result);
    struct carry carry = carry_unpack(first.carry), before = carry_unpack(result.next.carry);
    for (unsigned i = 0; i < CHANNELS_MAX; i++)
        if (before.states[i].place == BETWEEN_FRAGMENTS)
            carry.states[i] = before.states[i];
    first.carry = carry_pack(&carry);
    return first;
}
