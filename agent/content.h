/* A file's bytes by offset, whether it is plain or gzip. Offsets in gzip count decompressed bytes. */
#pragma once

#include "common/bytes.h"

#include <sys/types.h>

struct inflater;

/* The caller owns the descriptor. */
struct content {
    int fd;
    bool compressed;
    struct inflater *inflater; /* made by the first read of a gzip file; about 100 KiB and the last read */
};

/* Sets `compressed` from the file's first bytes. Returns 0 or a negative errno. */
MUST_CHECK int content_detect(struct content *content);

/* Returns how many bytes it read, fewer than `len` only at the end; or a negative errno: -EAGAIN where an
 * archive stops before its end, -EBADMSG where it is damaged. In gzip, a read that starts before the
 * previous one starts decompressing again from the top. */
MUST_CHECK ssize_t content_read(struct content *content, uint64_t offset, char *into, size_t len);

/* Moves `offset` to the next byte that is not NUL. Returns 1, 0 if there is none, or a negative errno. */
MUST_CHECK int content_skip_zeros(struct content *content, uint64_t *offset);

/* Frees the inflater. */
void content_rest(struct content *content);
