#include "agent/read/sniff.h"

#include "agent/read/window.h"
#include "common/escape.h"

const char *sniff_format(struct span start)
{
#define MAGIC(offset, bytes, format)             \
    {                                            \
        offset, bytes, sizeof(bytes) - 1, format \
    }
    static const struct {
        size_t offset;
        const char *bytes;
        size_t len;
        const char *format;
    } magics[] = {
        MAGIC(0,
              "\xfd"
              "7zXZ\0",
              "an xz archive"),
        MAGIC(0, "\x28\xb5\x2f\xfd", "a zstd archive"),
        MAGIC(4, "1AY&SY", "a bzip2 archive"),
        MAGIC(0, "\x04\x22\x4d\x18", "an lz4 archive"),
        MAGIC(0, "PK\x03\x04", "a zip archive"),
        MAGIC(0, "7z\xbc\xaf\x27\x1c", "a 7z archive"),
        MAGIC(0, "\x1f\x9d", "a compress archive"),
        MAGIC(0, "\x1f\x8b\x08", "an archive in an archive"),
        MAGIC(257, "ustar\0", "a tar archive"),
        MAGIC(257, "ustar  \0", "a tar archive"),
        MAGIC(0, "LPKSHHRH", "a systemd journal"),
        MAGIC(0, "SQLite format 3\0", "an SQLite database"),
        MAGIC(0,
              "\x7f"
              "ELF",
              "a program or core dump"),
        MAGIC(0, "b0VIM ", "an editor's swap file"),
    };
#undef MAGIC
    for (size_t i = 0; i < LENGTH_OF(magics); i++)
        if (start.len > magics[i].offset && span_starts_with(span_after(start, magics[i].offset),
                                                             (struct span){magics[i].bytes, magics[i].len}))
            return magics[i].format;
    return NULL;
}

static size_t count_odd_bytes(struct span bytes)
{
    size_t odd = 0;
    for (size_t i = 0; i < bytes.len; i++) {
        unsigned char byte = (unsigned char)bytes.data[i];
        odd += byte < '\a' || (byte > '\r' && byte < ' ' && byte != '\033');
    }
    return odd;
}

bool sniff_has_lines(struct span sample)
{
    size_t enough = MIN(sample.len / 8 + 1, 64);
    size_t clean = 0;
    for (const char *newline; (newline = memchr(sample.data, '\n', sample.len));) {
        struct span line = span_between(sample.data, newline + 1);
        if (line.len > 2 && !count_odd_bytes(line) && utf8_valid(line))
            clean += line.len;
        sample = span_after(sample, line.len);
    }
    return clean >= enough;
}

bool sniff_binary(struct span sample)
{
    while (sample.len && !sample.data[0])
        sample = span_after(sample, 1);
    sample.len = find_hole(sample);
    while (sample.len && !sample.data[sample.len - 1])
        sample.len--;
    return memchr(sample.data, '\0', sample.len) && count_odd_bytes(sample) > sample.len / 20 &&
           !sniff_has_lines(sample);
}
