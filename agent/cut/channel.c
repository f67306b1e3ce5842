/* One channel's records become lines, and its lines events. A channel passes over the other's records and
 * remembers nothing of them, so each can be taken up again from a position of its own. */
#include "agent/cut/container.h"
#include "agent/cut/cutter.h"

#define NO_HORIZON SIZE_MAX
#define STREAM_FLAGS (EVENT_STREAMS | EVENT_NOT_CONTAINER)

/* Moves `at` to the channel's next record. With something open there is a horizon, and an endless record of
 * the other channel is beyond it too: a position cannot be both inside that record and before it. */
static enum reading seek_record(const struct cutter *cutter, const struct channel *channel, size_t *at,
                                size_t horizon, struct file_record *record)
{
    while (*at < horizon) {
        *record = record_find(&cutter->window, *at);
        if (record->how == RECORD_WAITS)
            return READ_NOTHING;
        if (cutter->channel_count == 1 || container_is_stderr(record->text) == channel->index)
            return READ_DONE;
        if (record->how == RECORD_TOO_LONG && horizon != NO_HORIZON)
            break;
        *at = record->how == RECORD_TOO_LONG ? record_skip(&cutter->window, *at) : record->end;
    }
    return READ_BEYOND;
}

/* Appends the record's text to the line. `before` is what an earlier piece left of the record. */
static struct fragment decode(struct cutter *cutter, const struct channel *channel,
                              struct file_record *record, const struct sequel *before, struct piece *line)
{
    bool within = before->place == WITHIN_RECORD, transcodes = cutter->window.encoding->to_utf8 != NULL;
    if (transcodes)
        record_transcode(&cutter->window, record, &cutter->decoded);
    struct span text = record->text;
    if (!within || before->link != LINK_SPLIT)
        while (text.len && text.data[0] == '\0')
            text = span_after(text, 1);
    if (!line->text.len)
        line->offset = line->start + (record->text.len - text.len) * cutter->window.encoding->unit;
    line->verbatim = !transcodes && !cutter->container && !within;
    if (cutter->container && !within && text.len)
        return container_parse(text, &line->text);
    buf_add(&line->text, text);
    if (!cutter->container)
        return (struct fragment){0};
    bool foreign = !within || before->foreign;
    return (struct fragment){.stream = foreign          ? EVENT_NOT_CONTAINER
                                       : channel->index ? EVENT_STDERR
                                                        : EVENT_STDOUT};
}

static void take_record(struct piece *line, const struct file_record *record, const struct fragment *fragment)
{
    line->end = line->own_end = line->next = record->end;
    line->flags |= fragment->stream | (record->bad_encoding ? EVENT_BAD_ENCODING : 0);
    line->after = (struct sequel){0};
    if (record->how != RECORD_ENDED)
        line->after = (struct sequel){.place = WITHIN_RECORD,
                                      .link = record->how == RECORD_TOO_LONG ? LINK_SPLIT : LINK_CLOSED_EARLY,
                                      .foreign = fragment->stream == EVENT_NOT_CONTAINER};
    else if (fragment->unfinished)
        line->after = (struct sequel){.place = BETWEEN_FRAGMENTS, .link = LINK_CLOSED_EARLY};
    if (record->how == RECORD_FLUSHED && fragment->unfinished)
        line->flags |= EVENT_PARTIAL;
}

/* The other channel's events pass an open line, so one that is closed from outside ends where that happens.
 */
static enum reading close_line(struct piece *line, size_t at, enum link link)
{
    line->end = line->next = at;
    line->after.link = link;
    line->flags |= link == LINK_CLOSED_EARLY ? EVENT_PARTIAL : 0;
    return READ_DONE;
}

static enum reading join_fragments(struct cutter *cutter, const struct channel *channel, struct piece *line)
{
    while (line->after.place == BETWEEN_FRAGMENTS) {
        struct file_record record;
        enum reading found = seek_record(cutter, channel, &line->end, line->start + cutter->reach, &record);
        if (found == READ_NOTHING && !cutter->window.final)
            return READ_OPEN;
        if (found != READ_DONE)
            return close_line(line, line->end, LINK_CLOSED_EARLY);
        size_t len = line->text.len;
        struct fragment fragment = decode(cutter, channel, &record, &line->after, line);
        bool same_stream = fragment.stream == (line->flags & STREAM_FLAGS);
        if (!same_stream || line->text.len > MAX(cutter->event_max, len)) {
            line->text.len = len;
            return close_line(line, line->end, same_stream ? LINK_SPLIT : LINK_CLOSED_EARLY);
        }
        take_record(line, &record, &fragment);
    }
    return READ_DONE;
}

static void judge_by_patterns(struct cutter *cutter, struct piece *line)
{
    enum match match = patterns_continue(&cutter->multiline, cutter->matcher, buf_span(&line->text));
    line->continues = match == MATCH_FOUND;
    line->flags |= match == MATCH_GAVE_UP ? EVENT_PATTERN_LIMIT : 0;
}

/* Reads into channel->line. Unless it returns READ_DONE or READ_OPEN, only the line's `start` is set. */
static enum reading read_line(struct cutter *cutter, struct channel *channel, size_t at,
                              const struct sequel *before, size_t horizon)
{
    struct piece *line = &channel->line;
    if (channel->line_cached && line->start == at && before->place == BETWEEN_LINES && at < horizon)
        return READ_DONE;
    channel->line_cached = false;
    line->start = at;
    struct file_record record;
    enum reading reading = READ_DONE;
    if (before->place != WITHIN_RECORD)
        reading = seek_record(cutter, channel, &line->start, horizon, &record);
    else if ((record = record_find(&cutter->window, at)).how == RECORD_WAITS)
        reading = READ_NOTHING;
    if (reading != READ_DONE)
        return reading;
    line->text.len = line->flags = 0;
    struct fragment fragment = decode(cutter, channel, &record, before, line);
    line->time_ns = fragment.time_ns;
    take_record(line, &record, &fragment);
    if (!line->text.len)
        return READ_DONE;
    reading = join_fragments(cutter, channel, line);
    if (reading == READ_DONE && before->place == BETWEEN_LINES) {
        if (cutter->multiline.on && !cutter->multiline.preset)
            judge_by_patterns(cutter, line);
        channel->line_cached = true;
    }
    return reading;
}

static bool line_continues(const struct cutter *cutter, unsigned *rule, const struct piece *line)
{
    enum preset preset = cutter->multiline.preset;
    return preset ? preset_continues(preset, rule, buf_span(&line->text)) : line->continues;
}

static void append_line(struct piece *piece, const struct piece *line, size_t newlines, unsigned rule)
{
    memset(buf_reserve(&piece->text, newlines), '\n', newlines);
    piece->text.len += newlines;
    buf_add(&piece->text, buf_span(&line->text));
    piece->end = line->end;
    piece->own_end = line->own_end;
    piece->next = line->next;
    piece->flags |= line->flags;
    piece->verbatim = false;
    piece->after = line->after;
    piece->after.rule = rule;
}

/* Blank lines belong to a group only where it goes on after them. */
static enum reading join_lines(struct cutter *cutter, struct channel *channel, struct piece *piece)
{
    const struct piece *line = &channel->line;
    size_t newlines = 1;
    for (size_t at = piece->next; piece->after.place == BETWEEN_LINES; at = line->next) {
        enum reading reading = read_line(cutter, channel, at, &piece->after, piece->start + cutter->reach);
        if (reading != READ_DONE && reading != READ_BEYOND && cutter->flush == CUT_WAIT) {
            channel->group_waits = true;
            return READ_OPEN;
        }
        if (reading != READ_DONE || (!line->text.len && line->after.place == WITHIN_RECORD)) {
            piece->after.link = LINK_CLOSED_EARLY;
            break;
        }
        if (!line->text.len) {
            newlines += line->after.place == BETWEEN_LINES;
            continue;
        }
        unsigned rule = piece->after.rule;
        bool continues =
            !((line->flags ^ piece->flags) & STREAM_FLAGS) && line_continues(cutter, &rule, line);
        if (!continues || piece->text.len + newlines + line->text.len > cutter->event_max) {
            piece->after.link = continues ? LINK_SPLIT : LINK_NONE;
            piece->next = line->start;
            break;
        }
        append_line(piece, line, newlines, rule);
        newlines = 1;
    }
    return READ_DONE;
}

/* A blank line or an empty fragment makes no event, and leaves the event before it as open as it was. */
static struct sequel pass_blank(const struct cutter *cutter, struct sequel before, const struct sequel *blank)
{
    if (blank->place == WITHIN_RECORD) {
        before.place = WITHIN_RECORD;
        before.link = LINK_CLOSED_EARLY;
        before.foreign = blank->foreign;
    } else if (before.place != BETWEEN_LINES) {
        before.place = blank->place;
        before.foreign = false;
        if (blank->place == BETWEEN_LINES)
            before.link = cutter->multiline.on ? LINK_CLOSED_EARLY : LINK_NONE;
    }
    return before.link ? before : (struct sequel){0};
}

/* Takes the line's buffer and gives it the piece's. */
static void begin_piece(struct cutter *cutter, struct channel *channel, const struct sequel *before,
                        struct piece *piece)
{
    unsigned rule = before->rule;
    bool continues = before->place != BETWEEN_LINES;
    if (!continues && cutter->multiline.on && channel->line.text.len)
        continues = line_continues(cutter, &rule, &channel->line) && before->link;
    struct buf spare = piece->text;
    *piece = channel->line;
    channel->line.text = spare;
    channel->line_cached = false;
    piece->continues = continues;
    piece->after.rule = rule;
    if (continues)
        piece->flags |= before->link == LINK_SPLIT ? EVENT_SPLIT : EVENT_PARTIAL;
}

static enum reading read_piece(struct cutter *cutter, struct channel *channel, size_t at,
                               const struct sequel *before, struct piece *piece)
{
    enum reading reading = read_line(cutter, channel, at, before, NO_HORIZON);
    piece->start = channel->line.start;
    if (reading == READ_NOTHING)
        return reading;
    begin_piece(cutter, channel, before, piece);
    if (!piece->text.len)
        piece->after = pass_blank(cutter, *before, &piece->after);
    else if (reading == READ_DONE && cutter->multiline.on)
        reading = join_lines(cutter, channel, piece);
    if (piece->after.link == LINK_SPLIT)
        piece->flags |= EVENT_SPLIT;
    return reading;
}

void channel_read(struct cutter *cutter, struct channel *channel)
{
    struct piece *piece = &channel->piece;
    channel->reading = read_piece(cutter, channel, channel->at, &channel->state, piece);
    channel->at = piece->start;
    /* A secret may lie across the cut, so a split piece waits for the one after it. */
    if (channel->reading == READ_DONE && cutter->redactor.patterns.count && piece->text.len &&
        piece->after.link == LINK_SPLIT &&
        read_piece(cutter, channel, piece->next, &piece->after, &channel->following) != READ_DONE)
        channel->reading = READ_OPEN;
}
