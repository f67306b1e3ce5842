/* TLS on a connection that hiredis made. Many builds of hiredis have none, and none checks host names. */
#pragma once

#include "common/tls.h"

#include <hiredis/hiredis.h>
#include <openssl/ssl.h>

/* Reads the certificates afresh and shakes hands. Returns NULL with the cause; otherwise SSL_free() it. */
SSL *redis_tls_start(const struct tls_config *config, int fd, const char *host, struct buf *cause);

/* Sends one command and reads its reply. Returns NULL with the cause. */
redisReply *redis_tls_exchange(SSL *session, redisReader *reader, struct span command, struct buf *cause);
