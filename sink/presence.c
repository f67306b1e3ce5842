#include "sink/presence.h"

/* A field is its time of expiry, by Redis's own clock, a space and the state. */
#define NOW "local now = tonumber(redis.call('TIME')[1])\n"
#define LIFE "15"

static const char publish_script[] =
    NOW "local all = redis.call('HGETALL', KEYS[1])\n"
        "for i = 1, #all, 2 do\n"
        "  if all[i] == ARGV[1] or tonumber(all[i + 1]:match('^%d+')) < now then\n"
        "    redis.call('HDEL', KEYS[1], all[i])\n"
        "  end\n"
        "end\n"
        "if ARGV[2] ~= '' then\n"
        "  redis.call('HSET', KEYS[1], ARGV[1], string.format('%d ', now + " LIFE ") .. ARGV[2])\n"
        "  redis.call('EXPIRE', KEYS[1], " LIFE ")\n"
        "end\n"
        "return 1\n";

static const char list_script[] = NOW "local all, alive = redis.call('HGETALL', KEYS[1]), {}\n"
                                      "for i = 2, #all, 2 do\n"
                                      "  local expiry, state = all[i]:match('^(%d+) (.*)')\n"
                                      "  if tonumber(expiry) >= now then alive[#alive + 1] = state end\n"
                                      "end\n"
                                      "return alive\n";

static redisReply *run(struct redis *redis, const char *script, const char *group, const char *instance,
                       struct span state)
{
    AUTO_FREE char *key = xasprintf("logonce:%s:sinks", group);
    return REDIS_CALL(redis, SPAN("EVAL"), span_of(script), SPAN("1"), span_of(key), span_of(instance),
                      state);
}

bool presence_publish(struct redis *redis, const char *group, const char *instance, struct span state)
{
    AUTO_REPLY *reply = run(redis, publish_script, group, instance, state);
    return reply;
}

redisReply *presence_list(struct redis *redis, const char *group)
{
    return run(redis, list_script, group, NULL, SPAN(""));
}
