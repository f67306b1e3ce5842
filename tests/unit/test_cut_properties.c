/* Seeded properties of the cutter. SEED repeats a run, and ROUNDS lengthens it. */
#include "common/escape.h"
#include "tests/unit/cutting.h"
#include "tests/unit/testing.h"

#define FLUSHES_MAX 6
#define PICK(seed, array) (array)[(size_t)rand_r(seed) % LENGTH_OF(array)]

static unsigned first_seed = 1, rounds = 4000;

struct sample {
    struct buf stream;
    struct buf written[2]; /* the text of stdout and of stderr */
    struct flush_at flushes[FLUSHES_MAX];
    size_t flush_count;
};

static void sample_free(struct sample *sample)
{
    buf_free(&sample->stream);
    buf_free(&sample->written[0]);
    buf_free(&sample->written[1]);
}

static void draw_line(unsigned *seed, struct buf *line)
{
    static const char *const starts[] = {"",
                                         "",
                                         "skip ",
                                         "\tat ",
                                         "  ",
                                         "Caused by: ",
                                         "a.Error: ",
                                         "E",
                                         "ok",
                                         "panic: ",
                                         "f.g(x)",
                                         "goroutine x [a]:",
                                         "Traceback (most recent call last):"};
    static const char *const words[] = {"a", "bcd ", "é", "漢字", "😀", "secret=777777;", "#77777777"};
    line->len = 0;
    buf_add(line, span_of(PICK(seed, starts)));
    for (int left = rand_r(seed) % (rand_r(seed) % 8 ? 3 : 80); left > 0; left--)
        buf_add(line, span_of(PICK(seed, words)));
}

static void add_container_record(struct buf *stream, bool docker, int channel, struct span text, bool last)
{
    const char *name = channel ? "stderr" : "stdout";
    if (docker) {
        buf_add(stream, SPAN("{\"log\":\""));
        escape_json(stream, text);
        buf_printf(stream, "%s\",\"stream\":\"%s\",\"time\":\"2026-01-02T03:04:05Z\"}\n", last ? "\\n" : "",
                   name);
    } else {
        buf_printf(stream, "2026-01-02T03:04:05.5Z %s %c %.*s\n", name, last ? 'F' : 'P', SPAN_ARG(text));
    }
}

static void draw_container_stream(unsigned *seed, struct sample *sample)
{
    bool docker = rand_r(seed) % 2;
    struct buf lines[2] = {0};
    struct span rests[2] = {0};
    int rarity = 2 + rand_r(seed) % 10;
    for (int left = rand_r(seed) % 60; left > 0 || rests[0].len || rests[1].len; left--) {
        int channel = rand_r(seed) % rarity == 0;
        if (!rests[channel].len && left > 0) {
            draw_line(seed, &lines[channel]);
            rests[channel] = buf_span(&lines[channel]);
            buf_add(&sample->written[channel], rests[channel]);
        } else if (!rests[channel].len) {
            continue;
        }
        struct span text = rests[channel];
        size_t len = (size_t)rand_r(seed) % (docker || rand_r(seed) % 10 ? 24 : 500);
        text.len = len < text.len ? utf8_boundary(text.data, len) : text.len;
        rests[channel] = span_after(rests[channel], text.len);
        add_container_record(&sample->stream, docker, channel, text, !rests[channel].len);
    }
    buf_free(&lines[0]);
    buf_free(&lines[1]);
}

static void recode(struct buf *stream, const char *encoding)
{
    struct buf out = {0};
    iconv_t converter = iconv_open(encoding, "UTF-8");
    size_t room = 4 * stream->len + 8;
    char *from = buf_text(stream), *to = buf_reserve(&out, room);
    assert_int_equal(iconv(converter, &from, &stream->len, &to, &room), 0);
    iconv_close(converter);
    out.len = (size_t)(to - out.data);
    buf_free(stream);
    *stream = out;
}

static void draw_file(unsigned *seed, const struct cut_config *config, struct sample *sample)
{
    static const char *const with_mark[] = {"UTF-16", "UTF-32"};
    AUTO_BUF line = {0};
    for (int left = rand_r(seed) % 40; left > 0; left--) {
        draw_line(seed, &line);
        buf_add(&sample->written[0], buf_span(&line));
        buf_add(&sample->stream, buf_span(&line));
        buf_add(&sample->stream, rand_r(seed) % 4 ? SPAN("\n") : SPAN("\r\n"));
    }
    if (config->encoding)
        recode(&sample->stream, strcmp(config->encoding, "GBK") == 0 ? "GB18030" : config->encoding);
    else if (rand_r(seed) % 8 == 0)
        recode(&sample->stream, PICK(seed, with_mark));
}

/* Damage and flushes come with `rough`. */
static void draw_sample(unsigned *seed, const struct cut_config *config, bool rough, struct sample *sample)
{
    if (config->container)
        draw_container_stream(seed, sample);
    else
        draw_file(seed, config, sample);
    size_t len = sample->stream.len, offset = 4;
    for (int left = rough && len ? rand_r(seed) % 12 : 0; left > 0; left--)
        sample->stream.data[(size_t)rand_r(seed) % len] = PICK(seed, "\n\r\xff\x80 x");
    while (rough && sample->flush_count < FLUSHES_MAX - 1 &&
           (offset += 1 + (size_t)rand_r(seed) % (len + 1)) < len)
        sample->flushes[sample->flush_count++] =
            (struct flush_at){offset, rand_r(seed) % 2 ? CUT_FLUSH_ALL : CUT_FLUSH_GROUPS};
    sample->flushes[sample->flush_count++] = (struct flush_at){len, CUT_FLUSH_ALL};
}

static struct cutting cut_sample(struct cutter *cutter, const struct sample *sample, unsigned *seed)
{
    return cut_stream(cutter, buf_span(&sample->stream), sample->flushes, sample->flush_count, seed);
}

/* Returns NULL, or what is wrong. */
typedef const char *(*property)(const struct cut_config *config, unsigned *seed);

static void for_all_features(property holds)
{
    for (size_t i = 0; i < LENGTH_OF(every_feature); i++) {
        struct test_source *source = load_source(every_feature[i]);
        for (unsigned round = i; round < rounds; round += LENGTH_OF(every_feature)) {
            unsigned seed = first_seed + round;
            shrink_limits(source->cut.cutter, 24 + (size_t)rand_r(&seed) % 100);
            const char *fault = holds(&source->cut, &seed);
            if (fault)
                fail_msg("%s, with '%s' in round %u", fault, every_feature[i], round);
        }
        conf_free(source);
    }
}

static const char *windows_do_not_matter(const struct cut_config *config, unsigned *seed)
{
    CLEANUP(sample_free) struct sample sample = {0};
    draw_sample(seed, config, rand_r(seed) % 2, &sample);
    AUTO_CUTTING whole = cut_sample(config->cutter, &sample, NULL);
    AUTO_CUTTING stepwise = cut_sample(config->cutter, &sample, seed);
    return same_events(&whole, &stepwise) ? NULL : "the events differ";
}

TEST(any_windows_and_restarts_give_the_same_events)
{
    for_all_features(windows_do_not_matter);
}

static const char *text_is_kept(const struct cut_config *config, unsigned *seed)
{
    if (config->cutter->matcher || (config->encoding && strcmp(config->encoding, "GBK") == 0))
        return NULL;
    CLEANUP(sample_free) struct sample sample = {0};
    draw_sample(seed, config, false, &sample);
    AUTO_CUTTING cutting = cut_sample(config->cutter, &sample, seed);
    struct span rests[2] = {buf_span(&sample.written[0]), buf_span(&sample.written[1])};
    VEC_FOREACH (event, &cutting.events) {
        struct span *rest = &rests[(event->flags & EVENT_STDERR) != 0];
        if (!utf8_valid(event->text) || event->text.len > config->cutter->record_max)
            return "a piece is too long, or cut inside a character";
        for (size_t i = 0; i < event->text.len; i++) {
            if (event->text.data[i] == '\n')
                continue;
            if (!rest->len || rest->data[0] != event->text.data[i])
                return "the text differs";
            *rest = span_after(*rest, 1);
        }
    }
    return rests[0].len || rests[1].len ? "text is missing" : NULL;
}

TEST(every_character_arrives_once_and_in_order)
{
    for_all_features(text_is_kept);
}

static const char *secrets_stay(const struct cut_config *config, unsigned *seed)
{
    if (!config->redact.count)
        return NULL;
    CLEANUP(sample_free) struct sample sample = {0};
    draw_sample(seed, config, false, &sample);
    /* What is closed early shows the start of a secret that has not been written yet. */
    config->cutter->reach = sample.stream.len + 1;
    config->cutter->record_max = config->container ? 1000 : config->cutter->record_max;
    AUTO_CUTTING cutting = cut_sample(config->cutter, &sample, seed);
    VEC_FOREACH (event, &cutting.events)
        if (memchr(event->text.data, '7', event->text.len))
            return "part of a secret was shipped";
    return NULL;
}

TEST(no_digit_of_a_secret_survives_pieces_or_fragments)
{
    for_all_features(secrets_stay);
}

static const char *shortcut_agrees(const struct cut_config *config, unsigned *seed)
{
    static const char bytes[] =
        "\n\n\r\0\0\t\x01 abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz\xc3\xa9";
    if (config->cutter->matcher || config->container || config->encoding || config->multiline.preset)
        return NULL;
    CLEANUP(sample_free) struct sample sample = {.flush_count = 1};
    size_t from = rand_r(seed) % 2 ? 0 : 7;
    for (int left = rand_r(seed) % 6000; left > 0; left--)
        buf_add_char(&sample.stream, rand_r(seed) % 50
                                         ? bytes[from + (size_t)rand_r(seed) % (sizeof bytes - 1 - from)]
                                         : '\n');
    sample.flushes[0] = (struct flush_at){sample.stream.len, CUT_FLUSH_ALL};
    struct test_source *filtered = load_source("exclude_lines: [never-there]");
    size_t limit = rand_r(seed) % 2 ? config->cutter->event_max : 10000;
    shrink_limits(config->cutter, limit);
    shrink_limits(filtered->cut.cutter, limit);
    AUTO_CUTTING quick = cut_sample(config->cutter, &sample, NULL);
    AUTO_CUTTING slow = cut_sample(filtered->cut.cutter, &sample, seed);
    conf_free(filtered);
    return same_events(&quick, &slow) ? NULL : "the events differ";
}

TEST(the_shortcut_and_the_long_way_give_the_same_events)
{
    for_all_features(shortcut_agrees);
}

int main(void)
{
    first_seed = number_from_environment("SEED", first_seed);
    rounds = number_from_environment("ROUNDS", rounds);
    printf("SEED=%u\n", first_seed);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_windows_and_restarts_give_the_same_events),
        cmocka_unit_test(every_character_arrives_once_and_in_order),
        cmocka_unit_test(no_digit_of_a_secret_survives_pieces_or_fragments),
        cmocka_unit_test(the_shortcut_and_the_long_way_give_the_same_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
