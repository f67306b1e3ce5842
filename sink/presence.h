/* How a running sink lets `status` see it from anywhere: a field in a Redis hash that it renews every few
 * seconds. Its value is a JSON object:
 *
 *     {"host":"a","pid":1,"version":"0.1.0","uptime":62.0,"holding":null,"held_for":null,
 *      "counts":[{"name":"new","value":12}, ...],                  as stat_name() names them
 *      "partitions":[{"topic":"logs","partition":0,"position":12,"end":20,"lag":8,"paused":false,
 *                     "holding":null}]}
 *
 * Times are seconds, and what is unknown is null. */
#pragma once

#include "dedup/redis.h"

/* An empty `state` removes the field. */
MUST_CHECK bool presence_publish(struct redis *redis, const char *group, const char *instance,
                                 struct span state);

/* Returns an array with the state of each sink of the group that was alive just now, or NULL with the cause
 * in redis->error. */
redisReply *presence_list(struct redis *redis, const char *group);
