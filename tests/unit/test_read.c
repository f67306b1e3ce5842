/* Content, anchors, windows and sniffing, on files in memory. */
#include "agent/read/sniff.h"
#include "agent/read/window.h"
#include "tests/unit/testing.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#define AUTO_CONTENT CLEANUP(content_close) struct content
#define SEED 20270102

static void content_close(struct content *content)
{
    content_rest(content);
    close(content->fd);
}

static void put(struct content *content, uint64_t offset, struct span bytes)
{
    assert_int_equal(pwrite(content->fd, bytes.data, bytes.len, (off_t)offset), bytes.len);
}

static struct content content_of(struct span bytes)
{
    struct content content = {.fd = memfd_create("log", MFD_CLOEXEC)};
    put(&content, 0, bytes);
    return content;
}

static struct content archive_of(struct span bytes)
{
    struct content content = content_of(SPAN(""));
    gzFile archive = gzdopen(dup(content.fd), "w");
    gzwrite(archive, bytes.data, (unsigned)bytes.len);
    gzclose(archive);
    assert_int_equal(content_detect(&content), 0);
    assert_true(content.compressed);
    return content;
}

static struct buf numbered_lines(int count)
{
    struct buf lines = {0};
    for (int i = 0; i < count; i++)
        buf_printf(&lines, "line %010d\n", i);
    return lines;
}

static size_t draw(unsigned *seed, size_t below)
{
    return (size_t)rand_r(seed) % below;
}

TEST(an_archive_reads_like_its_text_at_any_offset)
{
    AUTO_BUF text = numbered_lines(20000);
    AUTO_CONTENT archive = archive_of(buf_span(&text));
    AUTO_BUF got = {0};
    unsigned seed = SEED;
    for (int i = 0; i < 100; i++) {
        size_t offset = draw(&seed, text.len);
        size_t len = draw(&seed, 150000);
        got.len = 0;
        got.len = (size_t)content_read(&archive, offset, buf_reserve(&got, len + 1), len);
        assert_span_equal(buf_span(&got),
                          ((struct span){buf_text(&text) + offset, MIN(len, text.len - offset)}));
    }
    assert_int_equal(content_read(&archive, text.len + 5, got.data, 1), 0);
}

TEST(an_unfinished_archive_is_told_from_a_damaged_one)
{
    AUTO_CONTENT archive = archive_of(SPAN("one\ntwo\n"));
    off_t size = lseek(archive.fd, 0, SEEK_END);
    char got[100];
    assert_int_equal(ftruncate(archive.fd, size - 8), 0);
    assert_int_equal(content_read(&archive, 0, got, sizeof got), -EAGAIN);
    content_rest(&archive);
    put(&archive, (uint64_t)size - 8, SPAN("checksum"));
    assert_int_equal(content_read(&archive, 0, got, sizeof got), -EBADMSG);
}

static void assert_head(struct span bytes, uint64_t end, uint32_t len, bool complete)
{
    AUTO_CONTENT content = content_of(bytes);
    struct head head = {0};
    assert_int_equal(head_read(&content, &head), len > 0);
    assert_int_equal(head.anchor.end, end);
    assert_int_equal(head.anchor.len, len);
    assert_int_equal(head.complete, complete);
}

TEST(the_head_is_the_first_line_with_text)
{
    assert_head(SPAN("first\nsecond\n"), 5, 5, true);
    assert_head(SPAN("\r\n\0\0first\r\n"), 9, 5, true);
    assert_head(SPAN("half\0\0\0"), 4, 4, false);
    assert_head(SPAN("\n\0\r\n"), 0, 0, false);
    static char bytes[20000];
    memset(bytes + 10000, 'x', 10000);
    assert_head((struct span){bytes, sizeof bytes}, 10000 + ANCHOR_LEN, ANCHOR_LEN, true);
}

TEST(anchors_notice_a_change_at_any_place_that_they_keep)
{
    AUTO_BUF text = numbered_lines(64000);
    AUTO_CONTENT content = content_of(buf_span(&text));
    struct anchors anchors = {0};
    assert_int_equal(head_read(&content, &anchors.head), 1);
    for (uint64_t end = 1024; end <= text.len; end += 1024)
        anchors_add(&anchors, anchor_before((struct known_bytes){0, buf_span(&text)}, end));
    assert_int_equal(anchors.count, ANCHORS_MAX);
    assert_int_equal(anchors_end(&anchors), text.len);
    assert_in_range(anchors.places[0].end, 1, text.len - 10 * ANCHORS_MAX * 1024);
    for (unsigned i = 0; i < anchors.count; i++) {
        uint64_t last = anchors.places[i].end - 1;
        put(&content, last, SPAN("?"));
        assert_int_equal(anchors_hold_within(&anchors, &content, UINT64_MAX), 0);
        assert_int_equal(anchors_hold_within(&anchors, &content, last), 1);
        assert_int_equal(anchors_hold_now(&anchors, &content, (struct known_bytes){0}), 0);
        struct known_bytes reading_there = {.offset = anchors.places[i].end - ANCHOR_LEN};
        assert_int_equal(anchors_hold_now(&anchors, &content, reading_there), 0);
        struct known_bytes reading_at_end = {.offset = text.len - ANCHOR_LEN};
        assert_int_equal(anchors_hold_now(&anchors, &content, reading_at_end), i + 1 < anchors.count);
        put(&content, last, SPAN("\n"));
    }
    assert_int_equal(ftruncate(content.fd, (off_t)text.len - 1), 0);
    assert_int_equal(anchors_hold_now(&anchors, &content, (struct known_bytes){0}), 0);
    anchors_drop_past(&anchors, text.len - 1);
    assert_int_equal(anchors_hold_now(&anchors, &content, (struct known_bytes){0}), 1);
    put(&content, 0, SPAN("L"));
    assert_int_equal(anchors_hold_now(&anchors, &content, (struct known_bytes){0}), 0);
}

TEST(holes_are_found_as_a_plain_search_finds_them)
{
    static const char hole[HOLE_MIN];
    char bytes[6 * HOLE_MIN];
    unsigned seed = SEED;
    for (int i = 0; i < 3000; i++) {
        memset(bytes, 'x', sizeof bytes);
        for (int runs = 0; runs < 3; runs++)
            memset(bytes + draw(&seed, 4 * HOLE_MIN), 0, HOLE_MIN - 3 + draw(&seed, 5));
        size_t len = draw(&seed, sizeof bytes);
        const char *expected = memmem(bytes, len, hole, sizeof hole);
        assert_int_equal(find_hole((struct span){bytes, len}), expected ? (size_t)(expected - bytes) : len);
    }
}

static struct window read_window(struct content *content, uint64_t offset, unsigned unit, struct buf *scratch)
{
    struct window window;
    struct window_request request = {.offset = offset, .len = 4096, .unit = unit, .seek_past_zeros = true};
    assert_int_equal(window_read(content, request, scratch, &window), 0);
    return window;
}

TEST(a_window_stops_before_zeros_and_says_what_follows)
{
    AUTO_BUF scratch = {0};
    AUTO_CONTENT content = content_of(SPAN("one\nt\0o\n\0\0"));
    struct window window = read_window(&content, 4, 1, &scratch);
    assert_span_equal(window.bytes, SPAN("t\0o\n"));
    assert_true(window.at_end && window.zeros_follow && !window.hole_end && window.known.offset == 0);

    assert_int_equal(ftruncate(content.fd, GIB), 0);
    window = read_window(&content, 4, 1, &scratch);
    assert_true(window.end == 8 && window.at_end && window.zeros_follow && !window.hole_end);

    put(&content, GIB + 1, SPAN("three\n"));
    window = read_window(&content, 4, 1, &scratch);
    assert_true(window.end == 8 && !window.at_end && window.hole_end == GIB + 1);
    assert_int_equal(read_window(&content, 4, 2, &scratch).hole_end, GIB);
}

TEST(the_last_nul_of_a_wide_character_stays_in_the_window)
{
    AUTO_BUF scratch = {0};
    AUTO_CONTENT content = content_of(SPAN("a\0\n\0"));
    struct window window = read_window(&content, 0, 2, &scratch);
    assert_true(window.end == 4 && window.at_end && !window.zeros_follow);
}

TEST(formats_are_named_by_their_first_bytes)
{
    assert_string_equal(sniff_format(SPAN("BZh91AY&SY")), "a bzip2 archive");
    assert_string_equal(sniff_format(SPAN("\x28\xb5\x2f\xfd\x04")), "a zstd archive");
    assert_null(sniff_format(SPAN("\x28\xb5")));
    assert_null(sniff_format(SPAN("")));
    assert_null(sniff_format(SPAN("PKI: certificate renewed\n")));
}

TEST(only_what_is_surely_not_text_is_binary)
{
    assert_true(sniff_binary(SPAN("\7\0\0\0\x12\x34\0\0pts/0\0\0\0\0\0\0\0root")));
    assert_true(sniff_binary(SPAN("l\0o\0g\0\n\0")));
    assert_false(sniff_binary(SPAN("\033[1mbold\033[0m\b\a\r\n")));
    assert_false(sniff_binary(SPAN("8=FIX.4.2\0019=5\00135=0\001")));
    assert_false(sniff_binary(SPAN("\xc8\xd5\xd6\xbe\xce\xc4\xbc\xfe\n")));
    assert_false(sniff_binary(SPAN("\0\0\0\0\0\0after a crash\0\0\0\0")));
    assert_false(sniff_binary(SPAN("\1\0\2\0\3\0junk\nand then a line of text\n")));
    assert_false(sniff_binary(SPAN("")));
}

int main(void)
{
    print_message("seed %d\n", SEED);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_archive_reads_like_its_text_at_any_offset),
        cmocka_unit_test(an_unfinished_archive_is_told_from_a_damaged_one),
        cmocka_unit_test(the_head_is_the_first_line_with_text),
        cmocka_unit_test(anchors_notice_a_change_at_any_place_that_they_keep),
        cmocka_unit_test(holes_are_found_as_a_plain_search_finds_them),
        cmocka_unit_test(a_window_stops_before_zeros_and_says_what_follows),
        cmocka_unit_test(the_last_nul_of_a_wide_character_stays_in_the_window),
        cmocka_unit_test(formats_are_named_by_their_first_bytes),
        cmocka_unit_test(only_what_is_surely_not_text_is_binary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
