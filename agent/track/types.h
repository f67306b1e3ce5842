/* What the tracker's parts share. A file is an inode that we can reach; a stream is one append-only run of
 * bytes, which may pass from file to file. See docs/design.md.
 *
 * A host may have 100,000 of each, so their members are kept small, and rare ones are kept apart. */
#pragma once

#include "agent/find/links.h"
#include "agent/read/anchors.h"
#include "agent/track/index.h"
#include "agent/track/shared_path.h"
#include "agent/track/tracker.h"
#include "common/clock.h"
#include "common/list.h"
#include "common/trouble.h"

/* For what raises no event. */
#define POLL_EVERY (1 * SECONDS)
#define FILE_CLOCK_TICK_NS (4 * NS_PER_MS)

/* Stored: values never change. */
enum row_kind { ROW_FEED = 1, ROW_STREAM = 2, ROW_USED_ID = 3 };

/* The first member of everything that is stored. Memory is the truth, and the store follows it. */
struct row {
    int64_t id : 56;
    enum row_kind kind : 8;
    struct link unsaved;
};

/* The blocks on their way to one topic. */
struct route {
    char *topic;
    int64_t bytes_in_flight;
    struct list waiting; /* files, for room */
};

/* A source by name, across reloads and restarts. */
struct feed {
    struct row row;
    char *name;
    int64_t since_ns; /* its first start: the watermark of rotated siblings */
    bool is_first_start;
    const struct source *source; /* NULL once it has left the config */
    struct route *route;
    struct map olddirs;   /* a set of paths */
    struct map put_aside; /* by the path that a live file would have in its olddir */
    double rate_clear_at; /* when the bytes sent so far will have been earned */
};

/* A cut made by a timer. */
struct stored_cut {
    uint64_t offset;
    enum cut_flush flush;
    bool mattered; /* the bytes alone would not cut here, so `resend` needs it */
};

/* What few streams have. */
struct loose_ends {
    VEC(struct stored_cut) cuts;
    size_t next_cut;
    struct buf tail; /* read and not yet cut, in case the file goes */
    uint64_t resend_until;
    uint64_t holes_settle_below;
    int64_t holes_settle_at;
};

/* Why a stream has no file. Stored: values never change. */
enum PACKED stream_fate { FATE_NONE, FATE_MISSING, FATE_DELETED, FATE_TRUNCATED };

struct stream {
    struct row row;
    struct feed *feed;
    uuid_t id;
    const char *path;      /* as documents show it; all three are shared paths */
    const char *home;      /* the real path at which it was followed */
    const char *last_path; /* the real path of its file, if that is not `home` */
    struct identity identity;
    struct identity folder; /* its file's, which may be moved */
    int64_t begun_ns;       /* when we first read it */
    int64_t born_ns;        /* no copy of it is older; 0 if unknown */

    struct cut_position first;
    struct cut_position checkpoint;
    struct cut_position read;
    uint64_t length;                /* bytes known to have existed */
    uint64_t file_size;             /* of its file, when it was last seen to hold the stream */
    int64_t modified_ns;            /* likewise */
    const struct loose_ends *loose; /* never NULL; changed through stream_loose_ends() */
    struct list parcels;
    struct anchors anchors;

    bool named;         /* it has its id, which it gets with its first block */
    bool irreplaceable; /* its file alone would not lead to this id again */
    bool must_store;    /* no block leaves until its row is durable */
    bool compressed;
    bool settled; /* as an orphan: its tail is sent and its loss reported */
    enum stream_fate fate;
    uint32_t orphaned_in_scan;
    int64_t orphaned_at;
    struct file *file;

    struct link orphaned;
    struct index_link by_inode;
    struct index_link by_name;
    struct index_link by_stem;
};

/* An id that an inode has had, so that its next stream gets another. */
struct used_id {
    struct row row;
    uuid_t id;
    struct identity identity;
    int64_t missed_at;
};

/* How a source comes to a directory, or to one name in it. */
struct view {
    struct feed *feed;
    char *path; /* as the source's patterns see it */
    struct reach reach;
    uint64_t seen_in_scan;
};

struct folder {
    char *path;               /* real */
    struct identity identity; /* as of its last listing */
    int watch;                /* -1: none */
    bool polled;
    bool is_root; /* where a walk starts, or a link leads: no watched parent tells of its return */
    bool scan_again;
    VEC(struct view) views;
    struct map link_targets; /* name to struct view */
    struct index files;      /* by name */
    uint64_t seen_in_scan;
    struct link to_scan;
};

/* On what grounds a file is looked at, strongest first. */
enum PACKED claim {
    CLAIM_MATCHED,
    CLAIM_SIBLING,   /* a rotated name of a matched path */
    CLAIM_HEIR_ONLY, /* perhaps such a name: read only if it proves to carry on a stream */
    CLAIM_RENAMED,   /* by inode alone */
};

/* How far a file that may be a copy has been measured. */
struct survey {
    uint64_t length;
    struct anchor last;
    bool done;
};

struct file {
    struct file_stat stat;
    const char *path;       /* real; where it was last. Both are shared paths. */
    const char *shown_path; /* as its source sees it */
    struct folder *folder;  /* NULL once deleted, or moved out of every watched directory */
    struct feed *feed;
    struct stream *stream;
    struct content content;
    const char *remark;    /* why it waits or was passed over */
    struct survey *survey; /* while it is judged, or waits to be again */
    uint64_t first_size; /* when it was first seen: what --once ships, and what `skips_old_bytes` does not */
    uint64_t read_end;
    int64_t active_at; /* when it last changed */
    int64_t paced_until;

    int16_t error; /* of the last attempt to open or read it */
    enum claim claim;
    uint8_t events_with_invalid_text;
    bool claim_is_current : 1; /* neither the sources nor the ways to its folder have changed since */
    bool is_listed : 1;        /* seen since its folder's latest listing began */
    bool deleted : 1;
    bool deleted_remotely : 1; /* NFS keeps it under another name, and cannot say who else has it open */
    bool replaces : 1;         /* it was renamed over a followed file */
    bool awaited : 1;          /* deleted, and its replacement is waiting */
    bool verified : 1;         /* every anchor has been checked since it was opened */
    bool drained : 1;
    bool zeros_follow : 1;
    bool skips_old_bytes : 1;
    bool passed_over : 1;
    bool notice_given : 1;
    bool awaits_judging : 1;
    bool inflating : 1;
    bool writers_gone : 1; /* deleted, and nobody can write to it any more */

    uint32_t heap_place; /* 0: not scheduled */
    uint32_t turn;
    int64_t due;
    struct link open; /* tracker.open_files, or tracker.deleted_files */
    /* With a stream: for room, or for an inflater. Without: tracker.to_judge or tracker.waiting_copies. */
    struct link queue;
    struct link moved; /* tracker.moved_files */
    struct index_link by_inode;
    struct index_link by_name;
};

struct tracker {
    const struct agent_config *config;
    enum tracker_mode mode;
    struct outlet outlet;
    int64_t now;
    bool stopping;
    bool started;
    int64_t looked_around_at;
    struct tally tally;
    struct buf scratch;
    int64_t chores_at;

    struct map feeds;  /* by name */
    struct map routes; /* by topic */

    /* state.c */
    struct store *store;
    struct list unsaved;
    VEC(int64_t) deleted_rows;
    int64_t last_row_id;
    int64_t save_at;
    int64_t opened_ns;
    int64_t first_start_ns; /* 0: this is the first */
    bool state_was_lost;
    struct trouble save_trouble;

    /* stream.c */
    struct list orphans;
    struct index streams_by_inode;
    struct index streams_by_name;
    struct index streams_by_stem;
    struct map used_ids;
    char machine_id[33];
    int64_t tail_bytes;

    /* file.c */
    struct index files; /* by inode */

    /* descriptors.c */
    struct list open_files; /* least recently used first */
    struct list deleted_files;
    size_t open_count;
    size_t open_max;
    struct list waiting_to_inflate;
    size_t inflating;

    /* schedule.c */
    VEC(struct file *) heap;
    uint32_t turns;

    /* heirs.c */
    struct list moved_files; /* since their last turn; a copy of one is not found by their name */
    struct list to_judge;
    struct list waiting_copies;
    bool to_judge_is_sorted;
    bool has_new_orphans;

    /* olddirs.c */
    int64_t olddirs_read_at;
    bool has_orphans_to_place;

    /* parcels.c */
    struct list unsent;
    size_t parcel_count;
    int64_t bytes_queued; /* ever */

    /* folder.c, scan.c and watch.c */
    char *real_state_dir;
    struct map folders; /* by real path */
    struct map folders_by_watch;
    struct map notices; /* by path */
    struct list to_scan;
    void *listing; /* the DIR of the first folder to scan */
    uint64_t scans_begun;
    uint64_t scans_done;
    int64_t rescan_at;
    int64_t poll_at;
    bool polls_folders;
    int inotify_fd;
    int64_t events_rest_until;
    bool told_of_watch_limit;
};

static inline bool file_is_with_judge(const struct file *file)
{
    return !file->stream && link_is_listed(&file->queue);
}

static inline bool tracker_follows(const struct tracker *tracker)
{
    return tracker->mode == TRACK_FOLLOW;
}

static inline bool tracker_stores(const struct tracker *tracker)
{
    return tracker->mode == TRACK_FOLLOW || tracker->mode == TRACK_ONCE;
}

#define FILES_FOREACH(file_, tracker) INDEX_FOREACH (file_, &(tracker)->files, struct file, by_inode)
#define FOLDER_FOREACH(file_, folder) INDEX_FOREACH (file_, &(folder)->files, struct file, by_name)
#define STREAMS_FOREACH(stream_, tracker) \
    INDEX_FOREACH (stream_, &(tracker)->streams_by_inode, struct stream, by_inode)

/* How long a file that looks like a copy in progress waits, and how long a missing stream is kept. */
static inline int64_t copy_wait(const struct tracker *tracker)
{
    return tracker_follows(tracker) ? 6 * tracker->config->rotate_wait
                                    : MIN(2 * SECONDS, tracker->config->rotate_wait);
}

/* How long an idle rotated file stays open. */
static inline int64_t close_wait(const struct tracker *tracker)
{
    return 30 * tracker->config->rotate_wait;
}
