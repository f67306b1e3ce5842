/* A lasting fault, such as a server that is down: logged when it starts and when it ends, quiet in
 * between, and readable by status and health checks. Zeroed is no trouble. Any thread may call. */
#pragma once

#include "common/bytes.h"

struct trouble {
    int64_t since; /* 0 while all is well */
    int64_t logged_at;
    unsigned causes_logged;
    char cause[512];
};

void trouble_report(struct trouble *trouble, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets the cause, or with NULL ends the trouble, and logs nothing. */
void trouble_note(struct trouble *trouble, const char *cause);

/* Logs `recovery` ("Redis answers again") if there was trouble. Cheap when there was none. */
void trouble_clear(struct trouble *trouble, const char *recovery);

/* Returns how long the trouble has lasted (at least 1) and appends its cause; 0 if there is none. */
int64_t trouble_describe(const struct trouble *trouble, struct buf *cause);
