/* The rollover policy that `setup` installs: ILM's for Elasticsearch, ISM's for OpenSearch. No I/O. */
#pragma once

#include "sink/admin/admin.h"

/* Above the sink's own templates, and below those of Elastic's integrations. */
#define SETUP_PRIORITY 160

void policy_path(bool opensearch, const char *name, struct buf *out);

/* A `delete_after` of 0 deletes nothing; otherwise it counts from an index's rollover. */
void policy_body(bool opensearch, const struct index_patterns *patterns, int64_t delete_after,
                 struct buf *out);
