/* Streams: their ids, how they are found again, and their passing from file to file. */
#pragma once

#include "agent/track/types.h"

/* An empty one, for stream_restore(). */
struct stream *stream_new(void);
/* Starts a stream in a file that has none. */
struct stream *stream_begin(struct tracker *tracker, struct file *file, struct head head,
                            struct cut_position first);
/* Takes in a stream read from the store. It is missing until its file is sighted. */
void stream_restore(struct tracker *tracker, struct stream *stream);
/* Frees it and leaves its row alone. */
void stream_free(struct tracker *tracker, struct stream *stream);
void streams_free_all(struct tracker *tracker);

/* Gives the stream its UUID. */
void stream_name(struct tracker *tracker, struct stream *stream);
void stream_set_head(struct tracker *tracker, struct stream *stream, struct head head);
struct loose_ends *stream_loose_ends(struct stream *stream);
void stream_keep_tail(struct tracker *tracker, struct stream *stream, struct span tail);
/* Moves the read position back. */
void stream_rewind(struct stream *stream, struct cut_position position);
/* Drops the cuts that neither a restart nor `resend` will need. */
void stream_prune_cuts(struct stream *stream);

/* Gives an orphan a file: its own again, or an heir. */
void stream_attach(struct tracker *tracker, struct stream *stream, struct file *file);
/* Call when the stream's file has a new path, feed or identity. */
void stream_follow_file(struct tracker *tracker, struct stream *stream);
void stream_orphan(struct tracker *tracker, struct stream *stream, enum stream_fate fate);
/* Keeps the stream's id from being given to its inode again. */
void stream_retire_id(struct tracker *tracker, const struct stream *stream);

static inline const char *stream_file_path(const struct stream *stream)
{
    return stream->last_path ? stream->last_path : stream->home;
}

/* Any stream, with a file or without, whose file had this inode number; NULL if there is none. */
struct stream *stream_of_inode(const struct tracker *tracker, uint64_t inode);
/* The missing stream whose file this is, or NULL. */
struct stream *stream_missing_from(const struct tracker *tracker, struct identity identity, const char *path);

struct stream_list {
    VEC(struct stream *) streams;
};

/* Adds the streams that may start with `head` and were followed under `name`, or under any name of that stem.
 */
void streams_named(const struct tracker *tracker, const char *name, struct head head,
                   struct stream_list *found);
void streams_of_stem(const struct tracker *tracker, const char *name, struct head head,
                     struct stream_list *found);
