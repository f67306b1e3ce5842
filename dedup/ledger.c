#include "dedup/ledger.h"

#include "common/clock.h"
#include "common/map.h"

#include <endian.h>

#define ENTRY_VERSION 1
#define OFFSET_BYTES 6
#define HASH_BYTES 8
/* Redis serves nobody else while a script runs. */
#define KEYS_PER_CALL 1024
#define ID_CLAIMED 'c'
#define ID_DONE 'd'

/* Merges a fresh entry into each key. Returns, each after a 32-bit length, what the keys held: nothing, or
 * the version and claimed mark, or all of it where a claim starts below that mark. An argument is an id's
 * state, or the lowest start and the fresh entry. */
static const char merge_script[] =
    "local ttl, layout, held = ARGV[1], '>BI6I6I6I6I2c0', redis.call('MGET', unpack(KEYS))\n"
    "for i, key in ipairs(KEYS) do\n"
    "  local given, old = ARGV[i + 1], held[i]\n"
    "  local fresh = #given == 1 and given or given:sub(7)\n"
    "  if not old then\n"
    "    redis.call('SET', key, fresh, 'NX', 'EX', ttl)\n"
    "  elseif #given == 1 then\n"
    "    redis.call('SET', key, fresh == 'd' and fresh or old, 'EX', ttl)\n"
    "  elseif old:byte(1) ~= fresh:byte(1) then\n"
    "    return redis.error_reply('ERR ' .. key .. ' has the format of another release of logonce')\n"
    "  else\n"
    "    local version, claimed, done, _, began, hashes = struct.unpack(layout, old)\n"
    "    local _, new_claimed, new_done, time, _, new_hashes, label = struct.unpack(layout, fresh)\n"
    "    hashes = (hashes .. new_hashes):sub(-512)\n"
    "    redis.call('SET', key, struct.pack(layout, version, math.max(claimed, new_claimed),\n"
    "               math.max(done, new_done), time, began, #hashes, hashes) .. fresh:sub(label), 'EX', ttl)\n"
    "    if struct.unpack('>I6', given) >= claimed then old = old:sub(1, 7) end\n"
    "  end\n"
    "  held[i] = old and struct.pack('>I4c0', #old, old) or '\\0\\0\\0\\0'\n"
    "end\n"
    "return table.concat(held)\n";
_Static_assert(DONE_HASHES_MAX *HASH_BYTES == 512, "the script trims the hashes");

static void add_key_prefix(struct buf *out, struct span group, enum claim_kind kind)
{
    static const char *const kinds[] = {
        [CLAIM_FILE] = ":file:", [CLAIM_PARTITION] = ":partition:", [CLAIM_ID] = ":id:"};
    buf_add(out, SPAN("logonce:"));
    buf_add(out, group);
    buf_add(out, span_of(kinds[kind]));
}

void ledger_open(struct ledger *ledger, const struct redis_config *config, const char *group)
{
    *ledger = (struct ledger){.redis = {.config = config}, .group = group, .script = {.text = merge_script}};
    for (size_t kind = 0; kind < LENGTH_OF(ledger->key_prefixes); kind++)
        add_key_prefix(&ledger->key_prefixes[kind], span_of(group), (enum claim_kind)kind);
}

void ledger_close(struct ledger *ledger)
{
    redis_close(&ledger->redis);
    for (size_t kind = 0; kind < LENGTH_OF(ledger->key_prefixes); kind++)
        buf_free(&ledger->key_prefixes[kind]);
    buf_free(&ledger->words.text);
    buf_free(&ledger->argument);
}

static void add_number(struct buf *out, uint64_t value, int bytes)
{
    uint64_t big_endian = htobe64(value);
    buf_add(out, span_after(MAP_KEY(big_endian), sizeof big_endian - (size_t)bytes));
}

static void add_done_hashes(struct buf *out, const struct claims *claims, const struct claim_key *key,
                            bool done)
{
    uint64_t newest[DONE_HASHES_MAX];
    size_t count = 0;
    for (uint32_t at = key->first; done; at = claims->all.items[at].next) {
        if (claims->all.items[at].verdict != VERDICT_DUPLICATE)
            newest[count++ % DONE_HASHES_MAX] = claims->all.items[at].hash;
        if (at == key->last)
            break;
    }
    size_t kept = MIN(count, DONE_HASHES_MAX);
    add_number(out, kept * HASH_BYTES, 2);
    for (size_t i = count - kept; i < count; i++)
        add_number(out, newest[i % DONE_HASHES_MAX], HASH_BYTES);
}

static void add_argument(struct buf *out, const struct claims *claims, const struct claim_key *key, bool done,
                         int64_t now_ns)
{
    if (key->kind == CLAIM_ID) {
        buf_add_char(out, done ? ID_DONE : ID_CLAIMED);
        return;
    }
    uint64_t end = claims->all.items[key->last].end;
    add_number(out, done ? UINT64_MAX : claims->all.items[key->first].start, OFFSET_BYTES);
    add_number(out, ENTRY_VERSION, 1);
    add_number(out, end, OFFSET_BYTES);
    add_number(out, done ? end : 0, OFFSET_BYTES);
    add_number(out, (uint64_t)(now_ns / NS_PER_MS), OFFSET_BYTES);
    bool begins = !done && claims->all.items[key->first].start == 0;
    add_number(out, begins ? (uint64_t)(now_ns / NS_PER_MS) : 0, OFFSET_BYTES);
    add_done_hashes(out, claims, key, done);
    buf_add_sized(out, key->label.host);
    buf_add_sized(out, key->label.path);
    buf_add_sized(out, key->label.index);
    buf_add_sized(out, key->label.topic);
}

/* Returns false if `entry` is cut short, leaving zeros in what it lacks. */
static bool read_entry(struct span entry, struct ledger_file *file, struct span *hashes)
{
    struct cursor cursor = {.rest = entry};
    uint64_t version = cursor_big_endian(&cursor, 1);
    file->claimed = cursor_big_endian(&cursor, OFFSET_BYTES);
    file->done = cursor_big_endian(&cursor, OFFSET_BYTES);
    file->time_ns = (int64_t)(cursor_big_endian(&cursor, OFFSET_BYTES) * NS_PER_MS);
    file->began_ns = (int64_t)(cursor_big_endian(&cursor, OFFSET_BYTES) * NS_PER_MS);
    *hashes = cursor_bytes(&cursor, cursor_big_endian(&cursor, 2));
    file->label.host = cursor_sized(&cursor);
    file->label.path = cursor_sized(&cursor);
    file->label.index = cursor_sized(&cursor);
    file->label.topic = cursor_sized(&cursor);
    return !cursor.failed && version == ENTRY_VERSION;
}

FLATTEN static redisReply *merge(struct ledger *ledger, const struct claims *claims, size_t first,
                                 size_t count, bool done)
{
    const struct claim_key *keys = claims->keys.items + first;
    struct redis_words *words = &ledger->words;
    struct buf *argument = &ledger->argument;
    words->text.len = words->count = argument->len = 0;
    for (size_t i = 0; i < count; i++)
        redis_add_word(words, buf_span(&ledger->key_prefixes[keys[i].kind]),
                       (struct span){keys[i].name, keys[i].name_len});
    buf_add_decimal(argument, (uint64_t)(ledger->redis.config->ttl / SECONDS));
    redis_add_word(words, buf_span(argument), SPAN(""));
    int64_t now_ns = clock_wall_ns();
    for (size_t i = 0; i < count; i++) {
        argument->len = 0;
        add_argument(argument, claims, &keys[i], done, now_ns);
        redis_add_word(words, buf_span(argument), SPAN(""));
    }
    return redis_run(&ledger->redis, &ledger->script, words, count);
}

static void judge(struct claims *claims, const struct claim_key *key, struct span held)
{
    static const char id_hash[HASH_BYTES];
    if (key->kind == CLAIM_ID) {
        bool done = held.len && held.data[0] == ID_DONE;
        claims_judge(claims, key, held.len > 0, (struct span){id_hash, done ? HASH_BYTES : 0});
        return;
    }
    struct ledger_file file;
    struct span hashes;
    read_entry(held, &file, &hashes);
    claims_judge(claims, key, file.claimed, hashes);
}

bool ledger_claim(struct ledger *ledger, struct claims *claims)
{
    for (size_t first = 0; first < claims->keys.count; first += KEYS_PER_CALL) {
        size_t count = MIN(claims->keys.count - first, KEYS_PER_CALL);
        AUTO_REPLY *reply = merge(ledger, claims, first, count, false);
        if (!reply)
            return false;
        struct cursor held = {.rest = redis_text(reply)};
        for (size_t i = 0; i < count; i++)
            judge(claims, &claims->keys.items[first + i], cursor_bytes(&held, cursor_big_endian(&held, 4)));
        if (held.failed)
            return false;
    }
    return true;
}

bool ledger_mark_done(struct ledger *ledger, const struct claims *claims)
{
    for (size_t first = 0; first < claims->keys.count; first += KEYS_PER_CALL) {
        AUTO_REPLY *reply =
            merge(ledger, claims, first, MIN(claims->keys.count - first, KEYS_PER_CALL), true);
        if (!reply)
            return false;
    }
    return true;
}

static bool visit_keys(struct ledger *ledger, const redisReply *keys,
                       void (*visit)(const struct ledger_file *file, void *context), void *context)
{
    if (!keys->elements)
        return true;
    AUTO_FREE struct span *words = xcalloc(keys->elements + 1, sizeof *words);
    words[0] = SPAN("MGET");
    for (size_t i = 0; i < keys->elements; i++)
        words[i + 1] = redis_text(keys->element[i]);
    AUTO_REPLY *entries = redis_call(&ledger->redis, words, keys->elements + 1);
    for (size_t i = 0; entries && i < MIN(entries->elements, keys->elements); i++) {
        const char *key_end = words[i + 1].data + words[i + 1].len;
        struct ledger_file file;
        struct span hashes;
        if (words[i + 1].len > CLAIM_NAME_MAX &&
            uuid_parse_range(key_end - CLAIM_NAME_MAX, key_end, file.id) == 0 &&
            read_entry(redis_text(entries->element[i]), &file, &hashes))
            visit(&file, context);
    }
    return entries;
}

bool ledger_list_files(struct ledger *ledger, void (*visit)(const struct ledger_file *file, void *context),
                       void *context)
{
    AUTO_BUF group = {0};
    for (const char *at = ledger->group; *at; at++) {
        if (strchr("*?[]\\", *at))
            buf_add_char(&group, '\\');
        buf_add_char(&group, *at);
    }
    AUTO_BUF pattern = {0};
    add_key_prefix(&pattern, buf_span(&group), CLAIM_FILE);
    buf_add_char(&pattern, '*');
    AUTO_BUF position = {0};
    buf_add_char(&position, '0');
    do {
        AUTO_REPLY *page = REDIS_CALL(&ledger->redis, SPAN("SCAN"), buf_span(&position), SPAN("MATCH"),
                                      buf_span(&pattern), SPAN("COUNT"), SPAN("2000"));
        if (!page || page->elements != 2 || !visit_keys(ledger, page->element[1], visit, context))
            return false;
        position.len = 0;
        buf_add(&position, redis_text(page->element[0]));
    } while (!span_equal(buf_span(&position), SPAN("0")));
    return true;
}
