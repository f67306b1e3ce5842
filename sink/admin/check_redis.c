#include "common/clock.h"
#include "dedup/ledger.h"
#include "sink/admin/admin.h"

#define NEARLY_FULL_PERCENT 90

/* Empty if it is not there. */
static struct span info_field(const char *info, const char *name)
{
    AUTO_FREE char *label = xasprintf("\n%s:", name);
    const char *at = strstr(info, label);
    return at ? (struct span){at + strlen(label), strcspn(at + strlen(label), "\r\n")} : SPAN("");
}

static void judge_memory(struct checkup *checkup, const char *info)
{
    struct span policy = info_field(info, "maxmemory_policy");
    uint64_t limit = strtoull(info_field(info, "maxmemory").data, NULL, 10);
    uint64_t used = strtoull(info_field(info, "used_memory").data, NULL, 10);
    if (!policy.len)
        checkup_add(
            checkup, FINDING_WARNING, "redis",
            "cannot make sure that it does not evict keys; grant +info, or see that its maxmemory-policy is "
            "noeviction");
    else if (!span_equal(policy, SPAN("noeviction")))
        checkup_add(
            checkup, limit ? FINDING_FAILED : FINDING_WARNING, "redis",
            "it evicts keys (%.*s) %s, and a forgotten claim can double lines; set maxmemory-policy to "
            "noeviction",
            SPAN_ARG(policy), limit ? "when full" : "once maxmemory is set");
    else if (limit && used > limit / 100 * NEARLY_FULL_PERCENT)
        checkup_add(checkup, FINDING_WARNING, "redis",
                    "it is nearly full, and the sink holds when it is; raise maxmemory or lower redis.ttl");
    else
        checkup_add(checkup, FINDING_OK, "redis", "version %.*s, which evicts nothing",
                    SPAN_ARG(info_field(info, "redis_version")));
}

static bool try_claiming(struct ledger *ledger)
{
    AUTO_FREE struct claims *claims = xcalloc(1, sizeof *claims);
    struct file_label label = {SPAN(""), SPAN(""), SPAN(""), SPAN("")};
    claims_add(claims, CLAIM_ID, SPAN("check"), &label, (struct claim){.end = 1});
    bool works = ledger_claim(ledger, claims);
    claims_free(claims);
    return works;
}

void check_redis(struct checkup *checkup, const struct sink_config *config)
{
    struct redis_config brief = config->redis;
    brief.ttl = 2 * SECONDS;
    CLEANUP(ledger_close) struct ledger ledger;
    ledger_open(&ledger, &brief, config->kafka.group);
    if (!redis_connect(&ledger.redis)) {
        checkup_add(checkup, FINDING_FAILED, "redis", "%s", ledger.redis.error);
        return;
    }
    if (!try_claiming(&ledger)) {
        bool denied = strstr(ledger.redis.error, "NOPERM") || strstr(ledger.redis.error, "user executing");
        checkup_add(checkup, FINDING_FAILED, "redis", "%s%s", ledger.redis.error,
                    denied ? "; grant ~logonce:* +evalsha +script|load +mget +set" : "");
        return;
    }
    checkup_add(checkup, FINDING_OK, "redis", "this user may keep the ledger");
    AUTO_REPLY *info = REDIS_CALL(&ledger.redis, SPAN("INFO"));
    judge_memory(checkup, info ? redis_text(info).data : "");
    if (brief.uses_tls && !brief.tls.verify)
        checkup_add(checkup, FINDING_WARNING, "redis",
                    "certificates are not checked; remove redis.tls.verify");
}
