#include "agent/track/store.h"

#include "agent/find/path.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUSY_TIMEOUT (2 * SECONDS)
#define DELETIONS_THAT_SHRINK 16
#define STATE_VERSION 1
/* The application id repeats the version, so that a flipped bit is not taken for a later release. */
#define APPLICATION_ID(version) (0x6c6f0000 + (int64_t)(version))

struct store {
    char *directory;
    char *path;
    bool read_only;
    int lock_fd;
    sqlite3 *database;
    sqlite3_stmt *put;
    sqlite3_stmt *delete;
    size_t deleted_count; /* in this transaction */
    int failure;
    struct buf cause;
};

static int make_directories(char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return -errno;
    *slash = '\0';
    int result = make_directories(path, slash[1] ? 0755 : mode);
    *slash = '/';
    return result < 0 || mkdir(path, mode) == 0 || errno == EEXIST ? result : -errno;
}

static bool take_lock(struct store *store)
{
    AUTO_FREE char *path = path_join(store->directory, "lock");
    int result = make_directories(store->directory, 0700);
    store->lock_fd = result < 0 ? -1 : open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock_fd < 0) {
        log_error("cannot use state_dir %s: %s", store->directory, strerror(result < 0 ? -result : errno));
        return false;
    }
    char holder[24] = "";
    if (flock(store->lock_fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno == EWOULDBLOCK && read(store->lock_fd, holder, sizeof holder - 1) >= 0)
            log_error("cannot use state_dir %s: another agent, process %ld, has it", store->directory,
                      strtol(holder, NULL, 10));
        else
            log_error("cannot lock %s: %s", path, strerror(errno));
        return false;
    }
    dprintf(store->lock_fd, "%-10d\n", (int)getpid());
    return true;
}

struct store *store_open(const char *directory, bool read_only)
{
    struct store *store = xmalloc(sizeof *store);
    *store = (struct store){.directory = xstrdup(directory),
                            .path = path_join(directory, "state.db"),
                            .read_only = read_only,
                            .lock_fd = -1};
    if (read_only || take_lock(store))
        return store;
    store_close(store);
    return NULL;
}

static void disconnect(struct store *store)
{
    sqlite3_finalize(store->put);
    sqlite3_finalize(store->delete);
    sqlite3_close(store->database);
    store->put = store->delete = NULL;
    store->database = NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    disconnect(store);
    if (store->lock_fd >= 0)
        close(store->lock_fd);
    buf_free(&store->cause);
    free(store->directory);
    free(store->path);
    free(store);
}

/* Remembers the first failure. Returns whether there has been none. */
static bool succeeded(struct store *store, int status)
{
    if (!store->failure && status != SQLITE_OK && status != SQLITE_DONE && status != SQLITE_ROW) {
        int error = store->database ? sqlite3_system_errno(store->database) : 0;
        bool from_system = status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
        store->failure = status;
        store->cause.len = 0;
        buf_add(&store->cause, span_of(from_system && error ? strerror(error) : sqlite3_errstr(status)));
    }
    return !store->failure;
}

static bool execute(struct store *store, const char *sql)
{
    return !store->failure && succeeded(store, sqlite3_exec(store->database, sql, NULL, NULL, NULL));
}

static bool prepare(struct store *store, const char *sql, sqlite3_stmt **statement)
{
    return !store->failure && succeeded(store, sqlite3_prepare_v2(store->database, sql, -1, statement, NULL));
}

static int64_t ask_number(struct store *store, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    bool answered = prepare(store, sql, &statement) && succeeded(store, sqlite3_step(statement));
    int64_t number = answered ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return number;
}

static bool connect_database(struct store *store)
{
    /* SQLite would make the file readable by all, and its journal takes after it. */
    if (!store->read_only)
        mknod(store->path, S_IFREG | 0600, 0);
    int flags = SQLITE_OPEN_NOMUTEX | (store->read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
    return succeeded(store, sqlite3_open_v2(store->path, &store->database, flags, NULL)) &&
           succeeded(store, sqlite3_busy_timeout(store->database, BUSY_TIMEOUT)) &&
           execute(store, "PRAGMA cache_size=-512; PRAGMA temp_store=MEMORY");
}

static enum store_result take_result(struct store *store)
{
    int failure = store->failure;
    store->failure = SQLITE_OK;
    if (!failure)
        return STORE_OK;
    disconnect(store);
    /* Our SQL is fixed, so an error in it means that the schema is not ours. */
    return failure == SQLITE_CORRUPT || failure == SQLITE_NOTADB || failure == SQLITE_ERROR ? STORE_DAMAGED
                                                                                            : STORE_FAILED;
}

static void load_rows(struct store *store, bool (*take)(void *, int64_t, struct span), void *context)
{
    sqlite3_stmt *rows = NULL;
    int status =
        prepare(store, "SELECT id, data, checksum FROM rows ORDER BY id", &rows) ? SQLITE_ROW : SQLITE_DONE;
    while (status == SQLITE_ROW && (status = sqlite3_step(rows)) == SQLITE_ROW) {
        int64_t id = sqlite3_column_int64(rows, 0);
        struct span row = {.data = sqlite3_column_blob(rows, 1)};
        row.len = (size_t)sqlite3_column_bytes(rows, 1);
        if (hash_bytes(row, (uint64_t)id) != (uint64_t)sqlite3_column_int64(rows, 2) ||
            !take(context, id, row))
            status = SQLITE_CORRUPT;
    }
    succeeded(store, status);
    sqlite3_finalize(rows);
}

/* A commit that was killed before its sync is read like any other, and must not be relied on until it has
 * one. */
static void sync_journal(struct store *store)
{
    sqlite3_file *journal = NULL;
    if (!store->read_only && !store->failure &&
        sqlite3_file_control(store->database, NULL, SQLITE_FCNTL_JOURNAL_POINTER, &journal) == SQLITE_OK &&
        journal->pMethods)
        succeeded(store, journal->pMethods->xSync(journal, SQLITE_SYNC_NORMAL));
}

enum store_result store_load(struct store *store, bool (*take)(void *, int64_t, struct span), void *context)
{
    if (access(store->path, F_OK) < 0 && errno == ENOENT)
        return STORE_OK;
    connect_database(store);
    int64_t version = ask_number(store, "PRAGMA user_version");
    int64_t application = ask_number(store, "PRAGMA application_id");
    if (version > STATE_VERSION && application == APPLICATION_ID(version)) {
        log_error("cannot read %s: a later release wrote it (format %" PRId64 "); upgrade the agent",
                  store->path, version);
        return STORE_FAILED;
    }
    if (version || application) {
        if (application != APPLICATION_ID(version) ||
            !ask_number(store, "SELECT quick_check = 'ok' FROM pragma_quick_check"))
            succeeded(store, SQLITE_CORRUPT);
        load_rows(store, take, context);
        sync_journal(store);
    }
    enum store_result result = take_result(store);
    if (result != STORE_OK)
        log_error("cannot read %s: %s", store->path, buf_text(&store->cause));
    return result;
}

void store_discard(struct store *store)
{
    disconnect(store);
    if (store->read_only)
        return;
    static const char *const suffixes[] = {"-wal", "-shm", ""};
    for (size_t i = 0; i < LENGTH_OF(suffixes); i++) {
        AUTO_FREE char *from = xasprintf("%s%s", store->path, suffixes[i]);
        AUTO_FREE char *to = xasprintf("%s.damaged%s", store->path, suffixes[i]);
        rename(from, to);
    }
}

static void prepare_to_write(struct store *store)
{
    if (!store->database)
        connect_database(store);
    execute(store, "PRAGMA auto_vacuum=FULL; PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
                   "PRAGMA wal_autocheckpoint=256; PRAGMA journal_size_limit=1100000");
    AUTO_FREE char *schema =
        xasprintf("BEGIN; CREATE TABLE rows (id INTEGER PRIMARY KEY, data BLOB, checksum INTEGER);"
                  "PRAGMA user_version=%d; PRAGMA application_id=%" PRId64 "; COMMIT",
                  STATE_VERSION, APPLICATION_ID(STATE_VERSION));
    if (!ask_number(store, "PRAGMA user_version"))
        execute(store, schema);
    prepare(store, "DELETE FROM rows WHERE id = ?", &store->delete);
    prepare(store, "INSERT INTO rows VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET data = ?2, checksum = ?3",
            &store->put);
}

void store_begin(struct store *store)
{
    if (!store->put)
        prepare_to_write(store);
    execute(store, "BEGIN IMMEDIATE");
}

static void run_for_row(struct store *store, sqlite3_stmt *statement, int64_t id)
{
    sqlite3_bind_int64(statement, 1, id);
    succeeded(store, sqlite3_step(statement));
    sqlite3_reset(statement);
}

void store_put(struct store *store, int64_t id, struct span row)
{
    if (store->failure)
        return;
    sqlite3_bind_blob64(store->put, 2, row.data, row.len, SQLITE_STATIC);
    sqlite3_bind_int64(store->put, 3, (int64_t)hash_bytes(row, (uint64_t)id));
    run_for_row(store, store->put, id);
}

void store_delete(struct store *store, int64_t id)
{
    store->deleted_count++;
    if (!store->failure)
        run_for_row(store, store->delete, id);
}

/* It would keep its size until the next write, which may never come. No reader is waited for, and a failure
 * loses nothing. */
static void shrink_journal(struct store *store)
{
    sqlite3_busy_timeout(store->database, 0);
    sqlite3_wal_checkpoint_v2(store->database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(store->database, BUSY_TIMEOUT);
}

enum store_result store_commit(struct store *store, struct buf *cause)
{
    if (!execute(store, "COMMIT"))
        buf_printf(cause, "cannot save %s: %s", store->path, buf_text(&store->cause));
    else if (store->deleted_count >= DELETIONS_THAT_SHRINK)
        shrink_journal(store);
    store->deleted_count = 0;
    return take_result(store);
}

int64_t store_first_start(const struct store *store)
{
    AUTO_FREE char *path = path_join(store->directory, "first-start");
    struct file_stat stat;
    return stat_at(AT_FDCWD, path, false, &stat) < 0 ? 0 : stat.modified_ns;
}

bool store_mark_first_start(const struct store *store, int64_t time_ns)
{
    /* The time is the empty file's own, so there are no contents to damage. */
    AUTO_FREE char *path = path_join(store->directory, "first-start");
    struct timespec time = {time_ns / NS_PER_SECOND, time_ns % NS_PER_SECOND};
    mknod(path, S_IFREG | 0600, 0);
    return utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0) == 0;
}
