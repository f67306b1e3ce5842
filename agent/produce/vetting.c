#include "agent/produce/vetting.h"

#include "common/clock.h"
#include "common/log.h"

#define ANSWER_WITHIN (10 * SECONDS)
#define ASK_AGAIN_AFTER SECONDS
#define DOUBT_AGAIN_AFTER (5 * SECONDS)
#define LOOK_AGAIN_AFTER (5 * MINUTES)

int64_t vetting_tend(struct vetting *vetting, rd_kafka_t *client, rd_kafka_queue_t *queue, bool in_use,
                     int64_t now)
{
    if (vetting->asking || (vetting->verdict == TOPIC_USABLE && !in_use))
        return NEVER;
    if (now < vetting->due_at)
        return vetting->due_at;
    vetting->asking = true;
    struct kafka_topic_plan plan = {.name = vetting->topic, .partitions = KAFKA_TOPIC_PARTITIONS};
    if (vetting->must_create)
        kafka_topic_ask_create(client, &plan, ANSWER_WITHIN, queue, vetting);
    else
        kafka_topic_ask_describe(client, vetting->topic, ANSWER_WITHIN, queue, vetting);
    return NEVER;
}

static void accept_topic(struct vetting *vetting, int64_t look_again_at)
{
    vetting->verdict = TOPIC_USABLE;
    vetting->due_at = look_again_at;
}

static void take_description(struct vetting *vetting, const struct kafka_topic_facts *facts, int64_t now)
{
    if (facts->compacted) {
        vetting->verdict = TOPIC_COMPACTED;
        vetting->due_at = now + DOUBT_AGAIN_AFTER;
        trouble_report(&vetting->trouble, "cannot use topic %s: " KAFKA_COMPACTION_ADVICE, vetting->topic);
    } else if (!facts->error) {
        vetting->known_to_exist = true;
        trouble_clear(&vetting->trouble, "the topic can be used now");
        accept_topic(vetting, now + LOOK_AGAIN_AFTER);
    } else if (facts->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        vetting->must_create = true;
    } else {
        if (!vetting->told_cannot_describe)
            log_warn(
                "cannot make sure that topic %s is not compacted: %s; DescribeConfigs on it would allow that",
                vetting->topic, facts->detail);
        vetting->told_cannot_describe = true;
        vetting->must_create = !vetting->known_to_exist;
        if (vetting->known_to_exist)
            accept_topic(vetting, now + LOOK_AGAIN_AFTER);
    }
}

static void take_creation(struct vetting *vetting, const struct kafka_topic_facts *facts, int64_t now)
{
    vetting->must_create = false;
    if (!facts->error) {
        log_info("created topic %s with %d partitions", vetting->topic, KAFKA_TOPIC_PARTITIONS);
        vetting->known_to_exist = true;
        trouble_clear(&vetting->trouble, "the topic can be used now");
        accept_topic(vetting, now + LOOK_AGAIN_AFTER);
    } else if (vetting->told_cannot_describe) {
        vetting->known_to_exist = true; /* until records bounce */
        accept_topic(vetting, now + LOOK_AGAIN_AFTER);
    } else if (facts->error == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
        vetting->due_at = now + ASK_AGAIN_AFTER / 10; /* someone was quicker: see what they made */
    } else {
        /* The broker may yet create it for the first record. */
        trouble_report(
            &vetting->trouble,
            "topic %s does not exist and cannot be created: %s; create it, as logonce-sink setup does",
            vetting->topic, facts->detail);
        accept_topic(vetting, now + DOUBT_AGAIN_AFTER);
    }
}

static bool went_unanswered(rd_kafka_resp_err_t error)
{
    return (error < RD_KAFKA_RESP_ERR__END && error != RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE) ||
           error == RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT || error == RD_KAFKA_RESP_ERR_NOT_CONTROLLER;
}

void vetting_take_answer(rd_kafka_event_t *answer, int64_t now)
{
    struct vetting *vetting = rd_kafka_event_opaque(answer);
    struct kafka_topic_facts facts = kafka_topic_answer(answer);
    vetting->asking = false;
    vetting->answered_at = now;
    if (went_unanswered(facts.error))
        vetting->due_at = now + ASK_AGAIN_AFTER;
    else if (vetting->must_create)
        take_creation(vetting, &facts, now);
    else
        take_description(vetting, &facts, now);
}

void vetting_suspect(struct vetting *vetting)
{
    vetting->known_to_exist = false;
    vetting->due_at = MIN(vetting->due_at, vetting->answered_at + DOUBT_AGAIN_AFTER);
}

void vetting_restart(struct vetting *vetting)
{
    vetting->asking = vetting->must_create = vetting->known_to_exist = false;
    vetting->due_at = 0;
}
