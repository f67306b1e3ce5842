#include "tests/model/model.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#define LOGS 2
#define GENERATIONS_KEPT 4

struct generation {
    bool exists;
    bool compressed;
    bool was_renamed; /* so its writer may still have it open */
    bool ends_mid_line;
    bool was_seen;
    unsigned date;
    struct buf bytes;
    VEC(unsigned) tokens;
};

/* Generation 0 is the live file. */
struct log {
    char name;
    bool dated;
    unsigned banner_lines;
    struct generation generations[GENERATIONS_KEPT + 1];
};

static struct setup setup;
static void (*interlude)(void);
static struct log logs[LOGS];
static bool ids_are_derivable;

static char *path_of(const struct log *log, size_t age, const struct generation *generation)
{
    const char *suffix = generation->compressed ? ".gz" : "";
    if (age == 0)
        return xasprintf("%s/logs/%c.log", setup.directory, log->name);
    if (log->dated)
        return xasprintf("%s/logs/%s/%c.log-%u%s", setup.directory, setup.olddir, log->name,
                         20270100 + generation->date, suffix);
    return xasprintf("%s/logs/%s/%c.log.%zu%s", setup.directory, setup.olddir, log->name, age, suffix);
}

static struct log *pick_log(void)
{
    return &logs[one_in(4)];
}

static void generation_clear(struct generation *generation)
{
    buf_free(&generation->bytes);
    VEC_FREE(&generation->tokens);
    *generation = (struct generation){0};
}

void logs_reset(const struct setup *new_setup, void (*new_interlude)(void))
{
    setup = *new_setup;
    interlude = new_interlude;
    ids_are_derivable = !setup.multiline && !setup.container;
    for (size_t i = 0; i < LOGS; i++)
        logs[i] = (struct log){.name = (char)('a' + i), .dated = one_in(3), .banner_lines = below(3)};
    AUTO_FREE char *folder = xasprintf("%s/logs", setup.directory);
    AUTO_FREE char *olddir = xasprintf("%s/%s", folder, setup.olddir);
    require(mkdir(folder, 0700) == 0 && (mkdir(olddir, 0700) == 0 || errno == EEXIST), folder);
    AUTO_FREE char *config = xasprintf("%s/logrotate.conf", setup.directory);
    FILE *file = allocated(fopen(config, "w"));
    if (strchr(setup.olddir, '/'))
        fprintf(file, "%s/a.log %s/b.log {\nolddir %s\n}\n", folder, folder, setup.olddir);
    fclose(file);
}

void logs_free(void)
{
    for (size_t i = 0; i < LOGS; i++)
        for (size_t age = 0; age <= GENERATIONS_KEPT; age++)
            generation_clear(&logs[i].generations[age]);
}

static void start_line(struct buf *text, bool may_be_fragment)
{
    if (setup.container)
        buf_printf(text, "2027-01-02T03:04:05.000000006Z %s %c ", one_in(3) ? "stderr" : "stdout",
                   may_be_fragment && one_in(4) ? 'P' : 'F');
}

static unsigned add_token(struct generation *generation, struct buf *text)
{
    unsigned token = oracle_issue(text);
    VEC_PUSH(&generation->tokens, token);
    return token;
}

static void add_line(struct generation *generation, struct buf *text)
{
    if (!generation->ends_mid_line) {
        start_line(text, true);
        bool is_filtered = setup.filters && !setup.multiline && !setup.container && one_in(4);
        buf_add(text, span_of(is_filtered ? "debug " : setup.multiline && one_in(2) ? "  at " : ""));
        unsigned token = add_token(generation, text);
        if (is_filtered)
            oracle_forbid(token);
        if (setup.filters && one_in(4)) {
            buf_add(text, SPAN(" secret="));
            oracle_forbid(add_token(generation, text));
        }
        generation->ends_mid_line = !is_filtered && one_in(12);
        if (generation->ends_mid_line)
            return;
    } else {
        add_token(generation, text);
        generation->ends_mid_line = false;
    }
    buf_printf(text, "%*s%s", one_in(8) ? (int)below(3000) : 0, "",
               one_in(6)   ? "\r\n"
               : one_in(9) ? "\n\n"
                           : "\n");
}

static void write_lines(struct log *log, size_t age)
{
    struct generation *generation = &log->generations[age];
    AUTO_BUF text = {0};
    size_t first_token = generation->tokens.count;
    bool has_banner = !generation->bytes.len && log->banner_lines && !setup.container &&
                      !setup.rate_limited && !setup.multiline;
    if (has_banner)
        buf_printf(&text, "%s%*s\n", BANNER, log->banner_lines > 1 ? 1500 : 0, "");
    /* A generation that is only its banner could not be told from the next, by any means. */
    if (has_banner) {
        oracle_add_banner(add_token(generation, &text));
        buf_add_char(&text, '\n');
    }
    for (unsigned lines = 1 + below(4); lines; lines--) {
        add_line(generation, &text);
        if (generation->ends_mid_line)
            break;
    }
    ids_are_derivable &= !generation->ends_mid_line;
    size_t start = generation->bytes.len;
    for (size_t i = 0; i < text.len; i++)
        buf_add(&generation->bytes, (struct span){(char[]){text.data[i], '\0'}, setup.utf16 ? 2 : 1});
    trace("tokens %u to %u%s", generation->tokens.items[first_token],
          generation->tokens.items[generation->tokens.count - 1],
          generation->ends_mid_line ? ", mid-line" : "");
    AUTO_FREE char *path = path_of(log, age, generation);
    disk_append(path, span_after(buf_span(&generation->bytes), start));
    generation->was_seen = false;
}

static void ensure_live(struct log *log)
{
    AUTO_FREE char *path = path_of(log, 0, log->generations);
    if (!log->generations[0].exists)
        disk_create(path);
    log->generations[0].exists = true;
}

void logs_append(void)
{
    struct log *log = pick_log();
    ensure_live(log);
    write_lines(log, 0);
}

void logs_append_late(void)
{
    struct log *log = pick_log();
    if (log->generations[1].was_renamed && !log->generations[1].compressed)
        write_lines(log, 1);
}

static void destroy_tokens(const struct generation *generation, size_t from, bool is_held_open)
{
    for (size_t i = from; i < generation->tokens.count; i++)
        oracle_destroy(generation->tokens.items[i], is_held_open);
}

static void delete_generation(struct log *log, size_t age)
{
    struct generation *generation = &log->generations[age];
    if (!generation->exists)
        return;
    AUTO_FREE char *path = path_of(log, age, generation);
    disk_unlink(path);
    destroy_tokens(generation, 0, generation->was_seen);
    ids_are_derivable &= world.has_birth_times;
    generation_clear(generation);
}

static void move_up(struct log *log, size_t age)
{
    static unsigned dates;
    struct generation *generation = &log->generations[age];
    generation->date = age == 0 ? dates++ % 1000 : generation->date;
    AUTO_FREE char *from = path_of(log, age, generation);
    AUTO_FREE char *to = path_of(log, age + 1, generation);
    if (generation->exists && strcmp(from, to) != 0)
        disk_rename(from, to);
    generation[1] = generation[0];
    generation[0] = (struct generation){0};
}

static void make_room(struct log *log)
{
    delete_generation(log, GENERATIONS_KEPT);
    for (size_t age = GENERATIONS_KEPT - 1; age > 0; age--) {
        move_up(log, age);
        if (one_in(3))
            interlude();
    }
}

void logs_rotate_by_rename(void)
{
    struct log *log = pick_log();
    if (!log->generations[0].exists)
        return;
    make_room(log);
    move_up(log, 0);
    log->generations[1].was_renamed = true;
    interlude();
    if (one_in(2))
        ensure_live(log);
}

static void write_in_two_parts(const char *path, struct span bytes)
{
    size_t first = below((unsigned)bytes.len + 1);
    disk_create(path);
    interlude();
    disk_append(path, (struct span){bytes.data, first});
    interlude();
    disk_append(path, span_after(bytes, first));
}

static void truncate_live(struct log *log, size_t tokens_copied)
{
    AUTO_FREE char *path = path_of(log, 0, log->generations);
    disk_truncate(path);
    destroy_tokens(log->generations, tokens_copied, false);
    generation_clear(log->generations);
    log->generations[0].exists = true;
    ids_are_derivable = false;
}

void logs_rotate_by_copy(void)
{
    struct log *log = pick_log();
    struct generation *live = &log->generations[0];
    if (!live->exists)
        return;
    make_room(log);
    struct generation copy = {.exists = true, .date = 1000 + (unsigned)world.now % 1000000};
    buf_add(&copy.bytes, buf_span(&live->bytes));
    AUTO_FREE char *path = path_of(log, 1, &copy);
    bool was_being_read = false;
    VEC_FOREACH (token, &live->tokens)
        was_being_read |= oracle_was_sent(*token);
    write_in_two_parts(path, buf_span(&copy.bytes));
    VEC_FOREACH (token, &live->tokens)
        VEC_PUSH(&copy.tokens, *token);
    /* Lines that come between the copy and the truncation are in no file afterwards. */
    if (one_in(3) && (!copy.bytes.len || memchr(copy.bytes.data, '\n', copy.bytes.len))) {
        size_t open_line_tokens = live->ends_mid_line ? MIN(copy.tokens.count, 1U + setup.filters) : 0;
        size_t open_tokens = setup.multiline || setup.container ? copy.tokens.count : open_line_tokens;
        for (size_t i = copy.tokens.count - open_tokens; i < copy.tokens.count; i++)
            oracle_tear(copy.tokens.items[i]);
        VEC_FOREACH (token, &copy.tokens)
            if (!was_being_read)
                oracle_allow_double(*token);
        write_lines(log, 0);
    }
    interlude();
    truncate_live(log, copy.tokens.count);
    log->generations[1] = copy;
}

static void gzip(struct span bytes, struct buf *out)
{
    z_stream zlib = {.next_in = (const Bytef *)bytes.data, .avail_in = (uInt)bytes.len};
    require(deflateInit2(&zlib, 1, Z_DEFLATED, 9 + 16, 1, Z_DEFAULT_STRATEGY) == Z_OK, "deflateInit2");
    zlib.avail_out = (uInt)bytes.len * 2 + 100;
    zlib.next_out = (Bytef *)buf_reserve(out, zlib.avail_out);
    require(deflate(&zlib, Z_FINISH) == Z_STREAM_END, "deflate");
    out->len = zlib.total_out;
    deflateEnd(&zlib);
}

void logs_compress(void)
{
    struct log *log = pick_log();
    size_t age = 1 + below(2);
    struct generation *generation = &log->generations[age];
    if (!generation->exists || generation->compressed)
        return;
    AUTO_FREE char *plain = path_of(log, age, generation);
    AUTO_FREE char *archive = xasprintf("%s.gz", plain);
    AUTO_BUF packed = {0};
    gzip(buf_span(&generation->bytes), &packed);
    write_in_two_parts(archive, buf_span(&packed));
    /* gzip and logrotate keep the time; the kubelet, which only renames, does not. */
    if (!generation->was_renamed || one_in(2))
        disk_copy_time(plain, archive);
    interlude();
    disk_unlink(plain);
    generation->compressed = true;
    generation->was_seen = ids_are_derivable = false;
}

void logs_truncate(void)
{
    struct log *log = pick_log();
    if (log->generations[0].exists)
        truncate_live(log, 0);
}

void logs_delete(void)
{
    delete_generation(pick_log(), below(GENERATIONS_KEPT + 1));
}

static void mark_all(bool was_seen)
{
    for (size_t i = 0; i < LOGS; i++)
        for (size_t age = 0; age <= GENERATIONS_KEPT; age++)
            logs[i].generations[age].was_seen = was_seen && logs[i].generations[age].exists;
}

void logs_were_seen(void)
{
    mark_all(true);
}

void logs_agent_died(void)
{
    mark_all(false);
}

bool logs_survive_state_loss(void)
{
    return ids_are_derivable;
}
