/* What the agent stores, against fixed values: state and ids must survive every upgrade. Run from the top
 * of the tree. */
#include "agent/track/stream.h"
#include "tests/unit/testing.h"

#include <sqlite3.h>
#include <stdio.h>

#define BORN 1798900000123456789
#define FIRST_ID "a3deb78b-530d-5237-bfc3-81c70f1b458e"
#define SECOND_ID "0b39e471-f38e-5fac-8bc9-aed399795d34"

struct fixture {
    char folder[32];
    struct agent_config *config;
    sqlite3 *database;
    struct tracker *tracker;
};

static int make_fixture(void **state)
{
    struct fixture *fixture = *state = xmalloc(sizeof *fixture);
    *fixture = (struct fixture){.folder = "/tmp/logonce-state-XXXXXX"};
    assert_non_null(mkdtemp(fixture->folder));
    AUTO_FREE char *yaml =
        xasprintf("{state_dir: %s, host_name: web-1, kafka: {brokers: none}}", fixture->folder);
    AUTO_BUF error = {0};
    fixture->config = conf_load_text(&agent_table, "config", span_of(yaml), &error);
    return !fixture->config;
}

static int remove_fixture(void **state)
{
    AUTO_FREE struct fixture *fixture = *state;
    tracker_close(fixture->tracker);
    sqlite3_close(fixture->database);
    conf_free(fixture->config);
    return remove_tree(fixture->folder);
}

static struct tracker *open_tracker(struct fixture *fixture)
{
    return fixture->tracker = allocated(tracker_open(fixture->config, TRACK_ONCE, (struct outlet){0}, 1));
}

static void assert_id(const uuid_t id, const char *expected)
{
    char text[UUID_STR_LEN];
    uuid_unparse_lower(id, text);
    assert_string_equal(text, expected);
}

TEST(file_ids_are_fixed)
{
    struct tracker *tracker = open_tracker(*state);
    snprintf(tracker->machine_id, sizeof tracker->machine_id, "0123456789abcdef0123456789abcdef");
    static const char *const generations[] = {FIRST_ID, SECOND_ID};
    for (size_t i = 0; i < LENGTH_OF(generations); i++) {
        struct stream *stream = stream_new();
        shared_path_set(&stream->home, SPAN("/any/path"));
        stream->identity = (struct identity){1234, BORN};
        stream->anchors.head =
            (struct head){anchor_before((struct known_bytes){0, SPAN("first line")}, 10), true};
        stream_restore(tracker, stream);
        stream_name(tracker, stream);
        assert_id(stream->id, generations[i]);
    }
}

static void assert_is_the_stored_stream(const struct stream *stream)
{
    assert_id(stream->id, SECOND_ID);
    assert_string_equal(stream->path, "/link/a.log");
    assert_string_equal(stream->home, "/real/a.log");
    assert_string_equal(stream->last_path, "/real/a.log.1.gz");
    assert_true(stream->named && stream->irreplaceable && stream->compressed && !stream->settled);
    assert_true(stream->identity.inode == 5678 && stream->identity.birth_ns == BORN + 1);
    assert_true(stream->begun_ns == BORN + 2 && stream->born_ns == BORN - 1 &&
                stream->modified_ns == BORN + 3);
    assert_true(stream->folder.inode == 99 && stream->folder.birth_ns == BORN - 2);
    assert_true(stream->first.resume == 3 && stream->read.resume == 4000 && stream->read.covered == 4100);
    assert_true(stream->read.carry == (1ULL << 40) + 1 && stream->length == 9000 && stream->file_size == 700);
    assert_true(stream->anchors.head.complete && stream->anchors.head.anchor.len == 10);
    assert_true(stream->anchors.count == 2 && stream->anchors.places[1].hash == 222);
    assert_true(stream->loose->cuts.count == 1 && stream->loose->cuts.items[0].offset == 3000);
    assert_true(stream->loose->cuts.items[0].flush == CUT_FLUSH_ALL && stream->loose->cuts.items[0].mattered);
}

TEST(a_database_of_version_1_is_read)
{
    struct fixture *fixture = *state;
    AUTO_BUF sql = {0};
    AUTO_FREE char *path = path_join(fixture->folder, "state.db");
    assert_int_equal(buf_add_file(&sql, "tests/unit/state-1.sql", MIB), 0);
    assert_int_equal(sqlite3_open(path, &fixture->database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(fixture->database, buf_text(&sql), NULL, NULL, NULL), SQLITE_OK);

    struct tracker *tracker = open_tracker(fixture);
    assert_int_equal(tracker->used_ids.count, 1);
    const struct used_id *used = map_next(&tracker->used_ids, NULL)->value;
    assert_id(used->id, FIRST_ID);
    assert_true(used->identity.inode == 1234 && used->identity.birth_ns == BORN);
    const struct stream *stream = allocated(stream_of_inode(tracker, 5678));
    assert_string_equal(stream->feed->name, "app");
    assert_int_equal(stream->feed->since_ns, BORN - 5);
    assert_is_the_stored_stream(stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(file_ids_are_fixed, make_fixture, remove_fixture),
        cmocka_unit_test_setup_teardown(a_database_of_version_1_is_read, make_fixture, remove_fixture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
