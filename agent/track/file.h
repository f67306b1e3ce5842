/* Files: which inode is at which path, and the descriptors that are open on them. */
#pragma once

#include "agent/track/types.h"

struct sighting {
    struct folder *folder; /* NULL outside every watched directory */
    const char *path;
    const char *shown_path;
    struct feed *feed;
    enum claim claim;
    struct file_stat stat;
    bool moved_here; /* by a rename */
};

/* The known file that this is, or NULL. */
struct file *file_with_stat(const struct tracker *tracker, const struct file_stat *stat);
struct file *file_named(const struct folder *folder, const char *name);
/* Whether a known file, on any device, has this identity. */
bool file_exists(const struct tracker *tracker, struct identity identity);
bool file_is_at(const struct file *file, const char *path);

/* A regular file was seen at a path. */
void file_sighted(struct tracker *tracker, const struct sighting *sighting);
/* The file may have changed: it is looked at as soon as its pace allows. */
void file_stirred(struct tracker *tracker, struct file *file);
/* The file was seen at its own path again. */
void file_seen_again(struct tracker *tracker, struct file *file, const struct file_stat *stat);
/* The file is no longer in its folder. Returns false if that was the end of it, and it is freed. */
bool file_left(struct tracker *tracker, struct file *file, bool unlinked);

/* Opens it if need be, and brings `stat` up to date. Returns 0, -ENOENT after freeing a file that is gone,
 * or another negative errno. */
MUST_CHECK int file_refresh(struct tracker *tracker, struct file *file);
/* Frees it; its stream is orphaned. */
void file_drop(struct tracker *tracker, struct file *file, enum stream_fate fate);
void files_free_all(struct tracker *tracker);
