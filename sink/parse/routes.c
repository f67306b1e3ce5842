/* Which keys of a line become fields of their own. */
#include "sink/parse/parser.h"

static const struct {
    const char *key;
    enum field_id field;
} synonyms[] = {
    {"msg", FIELD_MESSAGE},
    {"level", FIELD_LEVEL},
    {"lvl", FIELD_LEVEL},
    {"severity", FIELD_LEVEL},
    {"levelname", FIELD_LEVEL},
    {"logger", FIELD_LOGGER},
    {"logger_name", FIELD_LOGGER},
    {"pid", FIELD_PID},
    {"thread", FIELD_THREAD},
    {"thread_name", FIELD_THREAD},
    {"trace_id", FIELD_TRACE_ID},
    {"traceId", FIELD_TRACE_ID},
    {"span_id", FIELD_SPAN_ID},
    {"spanId", FIELD_SPAN_ID},
    {"stack_trace", FIELD_STACK_TRACE},
    {"stacktrace", FIELD_STACK_TRACE},
};

static const char *const time_keys[] = {"@timestamp", "timestamp", "time", "ts"};

struct route *route_for(struct map *routes, struct span key)
{
    struct route *route = map_get(routes, key);
    if (route)
        return route;
    route = xcalloc(1, sizeof *route);
    map_put(routes, key, route);
    const char *dot = memrchr(key.data, '.', key.len);
    if (dot)
        route_for(routes, span_between(key.data, dot))->has_inner = true;
    return route;
}

void routes_add_defaults(struct map *routes, bool with_time)
{
    for (unsigned field = FIELD_FIRST_PARSED; field < FIELDS_KNOWN; field++)
        route_for(routes, span_of(known_fields[field].name))->field = field;
    for (size_t i = 0; i < LENGTH_OF(synonyms); i++)
        route_for(routes, span_of(synonyms[i].key))->field = synonyms[i].field;
    for (size_t i = 0; with_time && i < LENGTH_OF(time_keys); i++)
        route_for(routes, span_of(time_keys[i]))->is_time = true;
}
