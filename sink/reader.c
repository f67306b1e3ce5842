#include "sink/reader.h"

#include "common/clock.h"

#include <dlfcn.h>

#define ASK_TIMEOUT (30 * SECONDS)
/* The first release with fetch.queue.backoff.ms. */
#define HAS_QUEUE_BACKOFF (rd_kafka_version() >= 0x02020000)

#define ZSTD_SIZE_UNKNOWN (0ULL - 1)
#define ZSTD_RATIO_MAX 32
#define ZSTD_GUESS_MAX (4 * MIB)

typedef unsigned long long zstd_size_function(const void *frame, size_t len);
zstd_size_function ZSTD_getFrameContentSize;
static zstd_size_function *zstd_stated_size, *zstd_size_bound;

__attribute__((constructor)) static void find_zstd(void)
{
    zstd_stated_size = (zstd_size_function *)dlsym(RTLD_NEXT, "ZSTD_getFrameContentSize");
    zstd_size_bound = (zstd_size_function *)dlsym(RTLD_NEXT, "ZSTD_decompressBound");
}

/* Stands in for libzstd's. Kafka clients write frames that do not state their size, and librdkafka then tries
 * buffers of 2, 6, 18... times the frame, unpacking from the start each time. This only gives it a better
 * first size to try, which saves an eighth of the sink's work. */
unsigned long long ZSTD_getFrameContentSize(const void *frame, size_t len)
{
    unsigned long long size = zstd_stated_size ? zstd_stated_size(frame, len) : ZSTD_SIZE_UNKNOWN;
    if (size != ZSTD_SIZE_UNKNOWN || !zstd_size_bound)
        return size;
    size = zstd_size_bound(frame, len);
    /* The bound counts whole blocks of 128 KiB, which is far too much for a small frame. */
    size = size > 256 * KIB ? size : MIN(size, ZSTD_RATIO_MAX * len);
    return size && size <= ZSTD_GUESS_MAX ? size : ZSTD_SIZE_UNKNOWN;
}

rd_kafka_t *reader_new(const struct sink_kafka_config *config, bool follows, struct kafka_link *link,
                       rebalance_callback *on_rebalance, struct buf *error)
{
    const struct conf_pair settings[] = {
        {"group.id", config->group},
        {"enable.auto.commit", "false"},
        {"enable.auto.offset.store", "false"},
        {"auto.offset.reset", "earliest"},
        {"enable.partition.eof", "true"},
        /* A killed sink's partitions stand still this long. librdkafka would wait 45 s. */
        {"session.timeout.ms", "15000"},
        {"partition.assignment.strategy", "roundrobin,range"},
        {"topic.metadata.refresh.interval.ms", "5000"},
        {"metadata.max.age.ms", "900000"},
        /* A fetch is unpacked whole, and repetitive logs unpack to thousands of times their size. A broker
         * always sends one batch, however large, so a small fetch still moves a backlog quickly. */
        {"fetch.max.bytes", "16384"},
        {"fetch.min.bytes", "16384"},
        /* The end of a partition is told only by a fetch that has waited in vain. */
        {"fetch.wait.max.ms", follows ? "250" : "20"},
        {"queued.max.messages.kbytes", "3072"},
        {"queued.min.messages", "4000"},
        {HAS_QUEUE_BACKOFF ? "fetch.queue.backoff.ms" : NULL, "5"},
        {0}};
    rd_kafka_conf_t *conf = kafka_conf_new(&config->client, RD_KAFKA_CONSUMER, settings, link);
    /* It limits nothing that a consumer reads, but may not exceed fetch.max.bytes. */
    rd_kafka_conf_set(conf, "message.max.bytes", "1000", NULL, 0);
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    rd_kafka_t *client = kafka_client_new(RD_KAFKA_CONSUMER, conf, error);
    if (client)
        rd_kafka_poll_set_consumer(client);
    return client;
}

/* The caller frees it. */
static char *property_of(rd_kafka_t *client, const char *name)
{
    size_t size = 0;
    rd_kafka_conf_get(rd_kafka_conf(client), name, NULL, &size);
    char *value = xcalloc(size + 1, 1);
    if (size)
        rd_kafka_conf_get(rd_kafka_conf(client), name, value, &size);
    return value;
}

/* Before 2.2, a broker thread that found the queue full sleeps for a second. Setting the credentials, here to
 * what they are, is the one call that wakes those threads and neither blocks nor sends anything. */
void reader_nudge(rd_kafka_t *client)
{
    if (HAS_QUEUE_BACKOFF)
        return;
    AUTO_FREE char *username = property_of(client, "sasl.username");
    AUTO_FREE char *password = property_of(client, "sasl.password");
    rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(client, username, password));
}

int64_t reader_session_timeout(rd_kafka_t *client)
{
    AUTO_FREE char *digits = property_of(client, "session.timeout.ms");
    return strtoll(digits, NULL, 10);
}

static rd_kafka_resp_err_t list_partitions(rd_kafka_t *client, const char *topic,
                                           rd_kafka_topic_partition_list_t *list)
{
    rd_kafka_topic_t *handle = allocated(rd_kafka_topic_new(client, topic, NULL));
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t error = rd_kafka_metadata(client, 0, handle, &metadata, ASK_TIMEOUT);
    rd_kafka_topic_destroy(handle);
    if (error)
        return error;
    for (int i = 0; i < metadata->topic_cnt; i++) {
        error = metadata->topics[i].err;
        rd_kafka_topic_partition_list_add_range(list, topic, 0, metadata->topics[i].partition_cnt - 1);
    }
    rd_kafka_metadata_destroy(metadata);
    return error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? RD_KAFKA_RESP_ERR_NO_ERROR : error;
}

static void warn_of_removed(rd_kafka_t *client, const rd_kafka_topic_partition_t *start)
{
    int64_t low, high;
    if (start->offset > 0 &&
        !rd_kafka_query_watermark_offsets(client, start->topic, start->partition, &low, &high, ASK_TIMEOUT) &&
        low == start->offset)
        log_warn("partition %" PRId32
                 " of %s may no longer reach back that far: it starts at offset %" PRId64,
                 start->partition, start->topic, low);
}

bool reader_select(rd_kafka_t *client, const char *topic, int64_t since_ms,
                   rd_kafka_topic_partition_list_t *selected, struct buf *error)
{
    if (!kafka_await_brokers(client, ASK_TIMEOUT, error))
        return false;
    AUTO_PARTITIONS *all = rd_kafka_topic_partition_list_new(0);
    rd_kafka_resp_err_t failure = list_partitions(client, topic, all);
    for (int i = 0; i < all->cnt; i++)
        all->elems[i].offset = since_ms > 0 ? since_ms : RD_KAFKA_OFFSET_BEGINNING;
    if (!failure && all->cnt)
        failure = rd_kafka_offsets_for_times(client, all, ASK_TIMEOUT);
    for (int i = 0; !failure && i < all->cnt; i++) {
        failure = all->elems[i].err;
        if (since_ms > 0)
            warn_of_removed(client, &all->elems[i]);
        if (all->elems[i].offset >= 0)
            rd_kafka_topic_partition_list_add(selected, topic, all->elems[i].partition)->offset =
                all->elems[i].offset;
    }
    if (failure)
        buf_printf(error, "cannot read the topic %s: %s", topic, rd_kafka_err2str(failure));
    return !failure;
}
