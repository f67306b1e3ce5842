#include "tests/model/model.h"

#include "agent/find/path.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

unsigned long store_faults_fired;

static sqlite3_vfs *real_vfs;
static struct map open_paths; /* sqlite3_file to its path */
static struct map durable;    /* path to its contents at the last sync */
static unsigned operations_left;
static unsigned failures_left;
static bool is_frozen;

/* SQLite has one set of methods for the database and another, without locks, for its journals. */
static struct {
    const sqlite3_io_methods *real;
    sqlite3_io_methods faulty;
} methods[2];

static bool fails(void)
{
    if (is_frozen)
        return true;
    if (operations_left)
        operations_left--;
    if (operations_left || !failures_left)
        return false;
    failures_left--;
    store_faults_fired++;
    trace("the store fails");
    return true;
}

static const sqlite3_io_methods *real_methods(const sqlite3_file *file)
{
    return methods[file->pMethods == &methods[1].faulty].real;
}

static int faulty_write(sqlite3_file *file, const void *bytes, int len, sqlite3_int64 offset)
{
    return fails() ? SQLITE_FULL : real_methods(file)->xWrite(file, bytes, len, offset);
}

static int faulty_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return fails() ? SQLITE_IOERR_TRUNCATE : real_methods(file)->xTruncate(file, size);
}

static void image_free(void *image)
{
    if (image)
        buf_free(image);
    free(image);
}

static int faulty_sync(sqlite3_file *file, UNUSED int flags)
{
    if (fails())
        return SQLITE_IOERR_FSYNC;
    struct span path = span_of(map_get(&open_paths, MAP_KEY(file)));
    struct buf *image = xcalloc(1, sizeof *image);
    sqlite3_int64 size = 0;
    real_methods(file)->xFileSize(file, &size);
    real_methods(file)->xRead(file, buf_reserve(image, (size_t)size), (int)size, 0);
    image->len = (size_t)size;
    image_free(map_remove(&durable, path));
    map_put(&durable, path, image);
    return SQLITE_OK;
}

static int faulty_open(UNUSED sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
                       int *opened_as)
{
    int status = real_vfs->xOpen(real_vfs, path, file, flags, opened_as);
    if (status != SQLITE_OK)
        return status;
    size_t set = methods[0].real && methods[0].real != file->pMethods;
    methods[set].real = file->pMethods;
    methods[set].faulty = *file->pMethods;
    methods[set].faulty.xWrite = faulty_write;
    methods[set].faulty.xTruncate = faulty_truncate;
    methods[set].faulty.xSync = faulty_sync;
    file->pMethods = &methods[set].faulty;
    free(map_remove(&open_paths, MAP_KEY(file)));
    map_put(&open_paths, MAP_KEY(file), xstrdup(path ? path : ""));
    return SQLITE_OK;
}

static int faulty_delete(UNUSED sqlite3_vfs *vfs, const char *path, UNUSED int syncs_directory)
{
    if (is_frozen)
        return SQLITE_IOERR_DELETE;
    image_free(map_remove(&durable, span_of(path)));
    return real_vfs->xDelete(real_vfs, path, 0);
}

void store_faults_install(void)
{
    static sqlite3_vfs vfs;
    real_vfs = sqlite3_vfs_find(NULL);
    vfs = *real_vfs;
    vfs.zName = "faulty";
    vfs.xOpen = faulty_open;
    vfs.xDelete = faulty_delete;
    sqlite3_vfs_register(&vfs, 1);
}

void store_faults_reset(void)
{
    map_clear(&open_paths, free);
    map_clear(&durable, image_free);
    store_fail_after(0, 0);
}

void store_fail_after(unsigned operations, unsigned lasting)
{
    operations_left = operations;
    failures_left = operations ? lasting + 1 : 0;
}

void store_freeze(void)
{
    is_frozen = true;
}

void store_thaw(const char *directory, bool power_was_lost)
{
    static const char *const names[] = {"state.db", "state.db-wal", "state.db-journal", "state.db-shm"};
    is_frozen = false;
    for (size_t i = 0; power_was_lost && i < LENGTH_OF(names); i++) {
        AUTO_FREE char *path = path_join(directory, names[i]);
        const struct buf *image = map_get(&durable, span_of(path));
        unlink(path);
        if (!image)
            continue;
        int fd = open(path, O_WRONLY | O_CREAT, 0600);
        require(write(fd, image->data, image->len) == (ssize_t)image->len, path);
        close(fd);
    }
}
