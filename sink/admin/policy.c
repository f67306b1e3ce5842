#include "sink/admin/policy.h"

#include "common/clock.h"

#define ROLLOVER_SIZE "\"50gb\""
#define ROLLOVER_AGE "\"30d\""

void policy_path(bool opensearch, const char *name, struct buf *out)
{
    buf_printf(out, "%s/%s", opensearch ? "/_plugins/_ism/policies" : "/_ilm/policy", name);
}

static void add_age(struct buf *out, int64_t age)
{
    bool in_days = age % DAYS == 0;
    buf_printf(out, "\"%lld%s\"", (long long)(in_days ? age / DAYS : age / SECONDS), in_days ? "d" : "s");
}

static void add_ilm_policy(struct buf *out, int64_t delete_after)
{
    buf_add(out, SPAN("{\"policy\":{\"phases\":{\"hot\":{\"actions\":{\"rollover\":{"
                      "\"max_primary_shard_size\":" ROLLOVER_SIZE ",\"max_age\":" ROLLOVER_AGE "}}}"));
    if (delete_after) {
        buf_add(out, SPAN(",\"delete\":{\"actions\":{\"delete\":{}},\"min_age\":"));
        add_age(out, delete_after);
        buf_add_char(out, '}');
    }
    buf_add(out, SPAN("}}}"));
}

static void add_ism_policy(struct buf *out, const struct index_patterns *patterns, int64_t delete_after)
{
    buf_add(out, SPAN("{\"policy\":{\"description\":\"Made by logonce-sink setup\",\"default_state\":\"hot\","
                      "\"states\":[{\"name\":\"hot\",\"actions\":[{\"rollover\":{\"min_primary_shard_"
                      "size\":" ROLLOVER_SIZE ",\"min_index_age\":" ROLLOVER_AGE "}}],\"transitions\":["));
    if (delete_after) {
        buf_add(out, SPAN("{\"state_name\":\"delete\",\"conditions\":{\"min_rollover_age\":"));
        add_age(out, delete_after);
        buf_add(out, SPAN("}}]},{\"name\":\"delete\",\"actions\":[{\"delete\":{}}],\"transitions\":["));
    }
    buf_printf(out, "]}],\"ism_template\":[{\"priority\":%d,\"index_patterns\":", SETUP_PRIORITY);
    index_patterns_add_json(patterns, out);
    buf_add(out, SPAN("}]}}"));
}

void policy_body(bool opensearch, const struct index_patterns *patterns, int64_t delete_after,
                 struct buf *out)
{
    if (opensearch)
        add_ism_policy(out, patterns, delete_after);
    else
        add_ilm_policy(out, delete_after);
}
