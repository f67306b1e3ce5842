#include "dedup/redis.h"

#include "dedup/redis_tls.h"

#include <errno.h>
#include <stdio.h>

static PRINTF_LIKE(2, 3) void fail(struct redis *redis, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *cause = xvasprintf(format, args);
    va_end(args);
    snprintf(redis->error, sizeof redis->error, "cannot use %s: %s", redis->server, cause);
}

void redis_close(struct redis *redis)
{
    SSL_free(redis->tls);
    redis->tls = NULL;
    if (redis->context)
        redisFree(redis->context);
    redis->context = NULL;
}

static void fail_connection(struct redis *redis)
{
    bool timed_out = redis->context->err == REDIS_ERR_IO && errno == EAGAIN;
    bool hung_up =
        redis->context->err == REDIS_ERR_EOF || (redis->context->err == REDIS_ERR_IO && errno == ECONNRESET);
    fail(redis, "%s%s", timed_out ? "no answer within redis.timeout" : redis->context->errstr,
         hung_up && !redis->has_answered ? "; if this port takes TLS, use rediss://" : "");
    redis_close(redis);
}

static redisReply *exchange_securely(struct redis *redis, struct span command)
{
    AUTO_BUF cause = {0};
    redisReply *reply = redis_tls_exchange(redis->tls, redis->context->reader, command, &cause);
    if (!reply) {
        fail(redis, "%s", buf_text(&cause));
        redis_close(redis);
    }
    return reply;
}

void redis_add_word(struct redis_words *words, struct span start, struct span rest)
{
    char *to = buf_reserve(&words->text, start.len + rest.len + DECIMAL_MAX + strlen("$\r\n\r\n"));
    *to++ = '$';
    to = mempcpy(put_decimal(to, start.len + rest.len), "\r\n", 2);
    to = mempcpy(mempcpy(mempcpy(to, start.data, start.len), rest.data, rest.len), "\r\n", 2);
    words->text.len = (size_t)(to - words->text.data);
    words->count++;
}

/* Returns error replies too. `tail` may be NULL. */
static redisReply *exchange(struct redis *redis, const struct span *head, size_t head_count,
                            const struct redis_words *tail)
{
    struct redis_words words = {0};
    buf_printf(&words.text, "*%zu\r\n", head_count + (tail ? tail->count : 0));
    for (size_t i = 0; i < head_count; i++)
        redis_add_word(&words, head[i], SPAN(""));
    AUTO_BUF command = words.text;
    buf_add(&command, tail ? buf_span(&tail->text) : SPAN(""));
    if (redis->tls)
        return exchange_securely(redis, buf_span(&command));
    void *reply = NULL;
    if (redisAppendFormattedCommand(redis->context, command.data, command.len) != REDIS_OK ||
        redisGetReply(redis->context, &reply) != REDIS_OK)
        fail_connection(redis);
    redis->has_answered |= reply != NULL;
    return reply;
}

static const char *advice_for(struct span error)
{
    if (span_starts_with(error, SPAN("WRONGPASS")))
        return "wrong user name or password: ";
    return span_starts_with(error, SPAN("NOAUTH")) ? "it wants a login; set redis.password: " : "";
}

/* An error may mean that the master has moved, so it ends the connection. */
static redisReply *unless_error(struct redis *redis, redisReply *reply)
{
    if (!reply || reply->type != REDIS_REPLY_ERROR)
        return reply;
    /* An unknown command is answered with its arguments, which may be a password. */
    const char *quote = strstr(reply->str, ", with args");
    fail(redis, "%s%.*s", advice_for(redis_text(reply)), quote ? (int)(quote - reply->str) : 300, reply->str);
    freeReplyObject(reply);
    redis_close(redis);
    return NULL;
}

static redisReply *command(struct redis *redis, const struct span *words, size_t count)
{
    return unless_error(redis, exchange(redis, words, count, NULL));
}

static bool log_in(struct redis *redis, const char *username, const char *password)
{
    if (!password)
        return true;
    struct span words[] = {SPAN("AUTH"), span_of(username ? username : password), span_of(password)};
    AUTO_REPLY *reply = command(redis, words, username ? 3 : 2);
    return reply;
}

static bool start_tls(struct redis *redis, const char *host)
{
    AUTO_BUF cause = {0};
    redis->tls = redis_tls_start(&redis->config->tls, redis->context->fd, host, &cause);
    if (!redis->tls) {
        fail(redis, "%s", buf_text(&cause));
        redis_close(redis);
    }
    return redis->tls;
}

static bool dial(struct redis *redis, const char *role, struct redis_address address)
{
    int64_t timeout = redis->config->timeout;
    struct timeval patience = {.tv_sec = timeout / 1000, .tv_usec = timeout % 1000 * 1000};
    if (address.port) {
        snprintf(redis->server, sizeof redis->server, "%s at %s:%d", role, address.host, address.port);
        redis->context = allocated(redisConnectWithTimeout(address.host, address.port, patience));
    } else {
        snprintf(redis->server, sizeof redis->server, "%s at %s", role, address.host);
        redis->context = allocated(redisConnectUnixWithTimeout(address.host, patience));
    }
    if (redis->context->err || redisSetTimeout(redis->context, patience) != REDIS_OK) {
        fail_connection(redis);
        return false;
    }
    return !redis->config->uses_tls || start_tls(redis, address.host);
}

static bool select_database(struct redis *redis)
{
    if (!redis->config->database)
        return true;
    AUTO_BUF number = {0};
    buf_add_decimal(&number, (uint64_t)redis->config->database);
    AUTO_REPLY *reply = command(redis, (struct span[]){SPAN("SELECT"), buf_span(&number)}, 2);
    return reply;
}

/* A user who may not ask is let through: a write to the wrong kind of server fails by itself. */
static bool is_lone_master(struct redis *redis)
{
    AUTO_REPLY *reply = exchange(redis, &SPAN("INFO"), 1, NULL);
    if (!reply)
        return false;
    const char *info = reply->str ? reply->str : "";
    redis->is_cluster = strstr(info, "cluster_enabled:1");
    if (redis->is_cluster)
        fail(redis, "Redis Cluster is not supported; use a single Redis, with Sentinel for failover");
    else if (strstr(info, "redis_mode:sentinel"))
        fail(redis, "it is a Sentinel; name it under redis.sentinel");
    else if (strstr(info, "role:slave"))
        fail(redis, "it is a replica, and the ledger needs the master");
    else
        return true;
    redis_close(redis);
    return false;
}

static bool connect_to(struct redis *redis, struct redis_address address)
{
    return dial(redis, "Redis", address) && log_in(redis, redis->config->username, redis->config->password) &&
           is_lone_master(redis) && select_database(redis);
}

static bool connect_through(struct redis *redis, const char *sentinel_address)
{
    const struct redis_sentinel_config *sentinel = &redis->config->sentinel;
    struct redis_address address;
    if (!redis_parse_address(span_of(sentinel_address), SENTINEL_PORT, &address))
        return false;
    AUTO_FREE const char *host = address.host;
    if (!dial(redis, "the Redis Sentinel", (struct redis_address){host, address.port}) ||
        !log_in(redis, sentinel->username, sentinel->password))
        return false;
    struct span question[] = {SPAN("SENTINEL"), SPAN("get-master-addr-by-name"), span_of(sentinel->master)};
    AUTO_REPLY *reply = command(redis, question, LENGTH_OF(question));
    redis_close(redis);
    if (!reply)
        return false;
    uint64_t port;
    if (reply->elements != 2 || !reply->element[0]->str ||
        !span_to_u64(redis_text(reply->element[1]), &port)) {
        fail(redis, "it knows no master named %s", sentinel->master);
        return false;
    }
    return connect_to(redis, (struct redis_address){reply->element[0]->str, (int)port});
}

bool redis_connect(struct redis *redis)
{
    if (redis->context)
        return true;
    if (!redis->config->sentinel.master)
        return connect_to(redis, redis->config->address);
    VEC_FOREACH (address, &redis->config->sentinel.addresses)
        if (connect_through(redis, *address))
            return true;
    return false;
}

redisReply *redis_call(struct redis *redis, const struct span *words, size_t count)
{
    return redis_connect(redis) ? command(redis, words, count) : NULL;
}

static bool load_script(struct redis *redis, struct redis_script *script)
{
    AUTO_REPLY *reply = REDIS_CALL(redis, SPAN("SCRIPT"), SPAN("LOAD"), span_of(script->text));
    if (reply)
        snprintf(script->sha, sizeof script->sha, "%.*s", SPAN_ARG(redis_text(reply)));
    return reply;
}

redisReply *redis_run(struct redis *redis, struct redis_script *script, const struct redis_words *words,
                      size_t key_count)
{
    if (!redis_connect(redis) || (!script->sha[0] && !load_script(redis, script)))
        return NULL;
    char number[24];
    snprintf(number, sizeof number, "%zu", key_count);
    struct span head[] = {SPAN("EVALSHA"), span_of(script->sha), span_of(number)};
    redisReply *reply = exchange(redis, head, LENGTH_OF(head), words);
    if (reply && reply->type == REDIS_REPLY_ERROR && span_starts_with(redis_text(reply), SPAN("NOSCRIPT"))) {
        freeReplyObject(reply);
        reply = load_script(redis, script) ? exchange(redis, head, LENGTH_OF(head), words) : NULL;
    }
    return unless_error(redis, reply);
}
