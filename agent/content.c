#include "agent/content.h"

#include "common/service.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#define CHUNK (64 * KIB)
#define GZIP_ONLY (MAX_WBITS + 16)
#define GZIP_MAGIC SPAN("\x1f\x8b\x08")

struct inflater {
    z_stream zlib;
    uint64_t input_offset;
    bool between_members;
    struct buf recent; /* the bytes decompressed last, for the next read overlaps them */
    uint64_t recent_offset;
    char input[CHUNK];
};

static ssize_t read_plain(int fd, uint64_t offset, char *into, size_t len)
{
    ssize_t got = pread(fd, into, len, (off_t)offset);
    return got < 0 ? -errno : got;
}

int content_detect(struct content *content)
{
    char magic[3];
    ssize_t got = read_plain(content->fd, 0, magic, sizeof magic);
    content_rest(content);
    content->compressed = got > 0 && span_equal((struct span){magic, (size_t)got}, GZIP_MAGIC);
    return (int)MIN(got, 0);
}

void content_rest(struct content *content)
{
    if (!content->inflater)
        return;
    inflateEnd(&content->inflater->zlib);
    buf_free(&content->inflater->recent);
    free(content->inflater);
    content->inflater = NULL;
}

/* Adds up to `len` bytes to `recent`. Returns 1 while there may be more, 0 at the end, or a negative errno.
 */
static int inflate_more(struct inflater *inflater, int fd, size_t len)
{
    z_stream *zlib = &inflater->zlib;
    if (!zlib->avail_in) {
        ssize_t got = read_plain(fd, inflater->input_offset, inflater->input, sizeof inflater->input);
        if (got < 0)
            return (int)got;
        inflater->input_offset += (uint64_t)got;
        zlib->next_in = (Bytef *)inflater->input;
        zlib->avail_in = (uInt)got;
    }
    /* Like gzip itself, ignore padding after the last member. */
    if (inflater->between_members && (!zlib->avail_in || *zlib->next_in != (Bytef)GZIP_MAGIC.data[0]))
        return 0;
    zlib->next_out = (Bytef *)buf_reserve(&inflater->recent, len);
    zlib->avail_out = (uInt)len;
    int status = inflate(zlib, Z_NO_FLUSH);
    inflater->recent.len += len - zlib->avail_out;
    inflater->between_members = status == Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(zlib);
    return status == Z_OK || status == Z_STREAM_END ? 1 : status == Z_BUF_ERROR ? -EAGAIN : -EBADMSG;
}

static void forget_before(struct inflater *inflater, uint64_t offset)
{
    size_t dropped = MIN(offset - inflater->recent_offset, inflater->recent.len);
    if (!dropped)
        return;
    inflater->recent.len -= dropped;
    inflater->recent_offset += dropped;
    memmove(inflater->recent.data, inflater->recent.data + dropped, inflater->recent.len);
}

static ssize_t read_gzip(struct content *content, uint64_t offset, char *into, size_t len)
{
    if (content->inflater && offset < content->inflater->recent_offset)
        content_rest(content);
    if (!content->inflater) {
        content->inflater = xcalloc(1, sizeof *content->inflater);
        allocated(inflateInit2(&content->inflater->zlib, GZIP_ONLY) == Z_OK ? content : NULL);
    }
    struct inflater *inflater = content->inflater;
    int status = 1;
    forget_before(inflater, offset);
    while (status > 0 && inflater->recent_offset + inflater->recent.len < offset + len) {
        uint64_t missing = offset + len - inflater->recent_offset - inflater->recent.len;
        status = inflate_more(inflater, content->fd, MIN(missing, CHUNK));
        forget_before(inflater, offset);
        service_alive(); /* seeking far into an archive takes a while */
    }
    if (status < 0)
        return status;
    size_t got = MIN(len, inflater->recent.len);
    if (got)
        memcpy(into, inflater->recent.data, got);
    return (ssize_t)got;
}

ssize_t content_read(struct content *content, uint64_t offset, char *into, size_t len)
{
    return content->compressed ? read_gzip(content, offset, into, len)
                               : read_plain(content->fd, offset, into, len);
}

int content_skip_zeros(struct content *content, uint64_t *offset)
{
    static const char zeros[4 * KIB];
    char chunk[sizeof zeros];
    for (uint64_t at = *offset;; at += sizeof chunk) {
        ssize_t got = content_read(content, at, chunk, sizeof chunk);
        if (got <= 0)
            return (int)got;
        if (memcmp(chunk, zeros, (size_t)got) != 0) {
            const char *found = chunk;
            while (!*found)
                found++;
            *offset = at + (uint64_t)(found - chunk);
            return 1;
        }
        if ((size_t)got < sizeof chunk)
            return 0;
        if (content->compressed || (at - *offset) / sizeof chunk % 64 != 0)
            continue;
        service_alive();
        off_t data = lseek(content->fd, (off_t)(at + sizeof chunk), SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            return 0;
        if (data > (off_t)(at + sizeof chunk))
            at = (uint64_t)data - sizeof chunk;
    }
}
