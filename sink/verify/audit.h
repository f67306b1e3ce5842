/* One run of `verify`, on one thread. A function that returns false has left the cause in `error`. */
#pragma once

#include "common/json.h"
#include "common/map.h"
#include "common/progress.h"
#include "sink/search.h"
#include "sink/verify/coverage.h"

#include <uuid/uuid.h>

#define NO_LIMIT INT64_MAX

/* What the operator asked about. */
struct scope {
    const char *indices; /* wildcards, with commas */
    const char *host;    /* this and the path may hold * and ?; NULL is all */
    const char *path;
    int64_t since_ms; /* 0 and NO_LIMIT are all time */
    int64_t until_ms;
};

struct file_names {
    char *host;
    char *path;
    char *index;
};

/* A file as the ledger knew it before the index was read. */
struct known_file {
    struct file_names names;
    int64_t done;
    int64_t began_ms;
    int64_t time_ms;
    bool in_scope;
    bool is_busy;
    bool audited;
};

enum finding_kind { FINDING_MISSING, FINDING_DOUBLED, FINDING_EXPIRED };

struct finding {
    enum finding_kind kind;
    struct range range;
};

struct file_findings {
    char id[UUID_STR_LEN];
    struct file_names names;
    VEC(struct finding) listed;
    int64_t ranges[3]; /* by kind, listed or not */
    int64_t bytes[3];
    bool in_ledger;
};

/* Part of a file to read: the documents whose offsets lie in `offsets`. */
struct slice {
    char id[UUID_STR_LEN];
    struct range offsets;
    struct range wanted; /* the bytes of the file that are asked about */
    bool is_last;
};

struct audit {
    struct scope scope;
    struct search *search;
    struct map known;        /* struct known_file, by file id */
    struct map oldest_index; /* struct oldest_index, by stream or alias */
    bool knows_retention;
    VEC(struct slice) slices;
    int64_t sliced_documents; /* about how many the slices hold */
    struct coverage coverage; /* of the file being read */
    VEC(struct file_findings) findings;
    int64_t listed, files, documents, documents_expected;
    struct progress progress;
    struct buf error;
};

/* queries.c */
MUST_CHECK bool audit_request(struct audit *audit, const char *method, const char *action, struct span body,
                              struct span *reply);
/* Frees `body`. The reply lasts until the next request. */
MUST_CHECK bool audit_search(struct audit *audit, struct buf *body, const char *kept, struct span *reply);
void add_scope_query(struct buf *out, const struct scope *scope);
void add_slice_query(struct buf *out, const char *id, struct range offsets);
/* The offset of the file's first or last document within `offsets`; left alone if there is none. */
MUST_CHECK bool find_offset(struct audit *audit, const char *id, struct range offsets, bool last,
                            int64_t *offset);
/* From the file's first document; left alone if there is none. */
MUST_CHECK bool find_names(struct audit *audit, const char *id, struct file_names *names);
/* The number at `path`, which may stand in quotes; else `otherwise`. */
int64_t number_at(struct span object, const char *path, int64_t otherwise);
struct span raw_at(struct span object, const char *path);
int64_t number_of(const struct json_value *value);

/* walk.c: reads every file in scope, and has each judged. */
MUST_CHECK bool audit_walk(struct audit *audit);

/* findings.c */
MUST_CHECK bool audit_judge_file(struct audit *audit, const struct slice *last);
void file_names_free(struct file_names *names);
