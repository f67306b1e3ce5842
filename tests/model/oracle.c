#include "tests/model/model.h"

#include <stdio.h>

struct token {
    unsigned copies; /* in the index */
    bool forbidden;  /* filtered or redacted */
    bool at_risk;
    bool excused;
    bool has_banner;
    bool torn;
    bool sent;
    bool may_double;
};

unsigned long oracle_tokens_checked;

static VEC(struct token) tokens;
static struct map document_ids;
static unsigned banners_indexed;

void oracle_reset(void)
{
    VEC_FREE(&tokens);
    map_clear(&document_ids, NULL);
    banners_indexed = 0;
}

unsigned oracle_issue(struct buf *text)
{
    buf_printf(text, "<%zu>", tokens.count);
    VEC_PUSH(&tokens, (struct token){0});
    return (unsigned)tokens.count - 1;
}

void oracle_add_banner(unsigned token)
{
    tokens.items[token].has_banner = true;
}

void oracle_forbid(unsigned token)
{
    tokens.items[token].forbidden = true;
}

void oracle_destroy(unsigned token, bool is_held_open)
{
    tokens.items[token].at_risk = true;
    tokens.items[token].excused |= !is_held_open;
}

void oracle_tear(unsigned token)
{
    tokens.items[token].torn = true;
}

void oracle_agent_died(void)
{
    VEC_FOREACH (token, &tokens) {
        token->excused |= token->at_risk;
        token->may_double |= token->torn;
    }
}

static void count_tokens(struct span text, unsigned copies)
{
    for (const char *open; (open = memchr(text.data, '<', text.len));) {
        text = span_between(open + 1, text.data + text.len);
        const char *close = memchr(text.data, '>', text.len);
        uint64_t number = 0;
        require(close && span_to_u64(span_between(text.data, close), &number) && number < tokens.count,
                "reading a token");
        tokens.items[number].copies += copies;
        tokens.items[number].sent = true;
    }
}

void oracle_allow_double(unsigned token)
{
    tokens.items[token].may_double = true;
}

void oracle_note_sent(const struct block *block)
{
    count_tokens(block->text, 0);
}

bool oracle_was_sent(unsigned token)
{
    return tokens.items[token].sent;
}

void oracle_deliver(const struct block *block)
{
    require(block_is_sound(block), "checking a block");
    struct event_reader reader = block_events(block);
    for (struct event event; event_next(&reader, &event);) {
        char id[EVENT_ID_LEN];
        event_id(block->stream_id, event_id_seed(block), &event, id);
        if (map_get(&document_ids, MAP_KEY(id)))
            continue;
        trace("  indexed %.24s at %llu: %.*s", id, (unsigned long long)event.offset,
              (int)MIN(event.text.len, 40), event.text.data);
        map_put(&document_ids, MAP_KEY(id), &document_ids);
        count_tokens(event.text, 1);
        banners_indexed += memmem(event.text.data, event.text.len, BANNER, strlen(BANNER)) != NULL;
    }
}

bool oracle_agrees(void)
{
    unsigned faults = 0;
    unsigned banners_least = 0;
    unsigned banners_most = 0;
    VEC_FOREACH (token, &tokens) {
        bool is_lost = !token->copies && !token->excused && !token->forbidden;
        if ((is_lost || token->copies > (token->forbidden ? 0 : 1U + token->may_double)) && faults++ == 0)
            printf("token %td is %s\n", token - tokens.items,
                   is_lost            ? "lost"
                   : token->forbidden ? "leaked"
                                      : "doubled");
        banners_least += token->has_banner && !token->excused;
        banners_most += token->has_banner ? 1U + token->may_double : 0;
    }
    if ((banners_indexed < banners_least || banners_indexed > banners_most) && faults++ == 0)
        printf("%u banners are indexed, not %u to %u\n", banners_indexed, banners_least, banners_most);
    oracle_tokens_checked += tokens.count;
    return faults == 0;
}
