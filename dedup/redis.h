/* One connection to Redis, made on first use and again after a fault. It belongs to one thread. */
#pragma once

#include "common/tls.h"

#include <hiredis/hiredis.h>

struct redis_address {
    const char *host; /* or the path of a Unix socket */
    int port;         /* 0 for a Unix socket */
};

struct redis_sentinel_config {
    const char *master;
    struct conf_list addresses;
    const char *username;
    const char *password;
};

struct redis_config {
    const char *url;
    const char *username; /* once loaded, these two hold the URL's where it has them */
    const char *password;
    struct tls_config tls;
    struct redis_sentinel_config sentinel;
    int64_t ttl;
    int64_t timeout;

    /* From the URL. */
    struct redis_address address;
    int64_t database;
    bool uses_tls;
};

extern const struct conf_table redis_table;

/* Splits "host", "host:port" or "[::1]:port". The caller frees address->host. */
MUST_CHECK bool redis_parse_address(struct span text, int default_port, struct redis_address *address);

#define SENTINEL_PORT 26379

/* Zero it and set `config`. */
struct redis {
    const struct redis_config *config;
    char error[512]; /* after a failure: a sentence that names the server and holds no secret */
    bool is_cluster; /* the failure was that this server is part of a Redis Cluster */

    /* Private. */
    redisContext *context;
    struct ssl_st *tls;
    bool has_answered;
    char server[300];
};

struct redis_script {
    const char *text;
    char sha[41]; /* zero at first */
};

MUST_CHECK bool redis_connect(struct redis *redis);
void redis_close(struct redis *redis);

/* These connect if need be. They return NULL for any failure, an error reply included. */
redisReply *redis_call(struct redis *redis, const struct span *words, size_t count);
#define REDIS_CALL(redis, ...) \
    redis_call(redis, (const struct span[]){__VA_ARGS__}, LENGTH_OF(((const struct span[]){__VA_ARGS__})))

/* Words of a command, as they go to the server. Zeroed is empty. */
struct redis_words {
    struct buf text;
    size_t count;
};

/* Adds one word, given in two parts. */
void redis_add_word(struct redis_words *words, struct span start, struct span rest);
/* `words` is the keys, then the arguments. */
redisReply *redis_run(struct redis *redis, struct redis_script *script, const struct redis_words *words,
                      size_t key_count);

#define AUTO_REPLY CLEANUP(redis_reply_free) redisReply

static inline void redis_reply_free(redisReply **reply)
{
    if (*reply)
        freeReplyObject(*reply);
}

/* Empty for what is no string. */
static inline struct span redis_text(const redisReply *reply)
{
    return reply->str ? (struct span){reply->str, (size_t)reply->len} : SPAN("");
}
