/* A command's report, written once and printed as aligned tables or as one JSON object. One thread.
 *
 *     struct report *report = report_new(cli_flag(args, "json"));
 *     report_fact(report, "running");
 *     report_bool(report, true);
 *     report_table(report, "files", COLUMNS("path", "bytes_behind"));
 *     report_text(report, path);
 *     report_size(report, behind);
 *     report_print(report);
 *
 * gives {"running":true,"files":[{"path":"...","bytes_behind":2048}]}. Names are JSON keys as they are; a
 * terminal gets them with spaces for underscores. Any bytes are safe in a value. */
#pragma once

#include "common/bytes.h"

#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct report;

struct report *report_new(bool as_json);

/* One value follows. */
void report_fact(struct report *report, const char *name);
/* Values follow, row by row. A terminal is not shown a table without rows. The names are copied. */
void report_table(struct report *report, const char *name, const char *const *columns);
/* A line for people, left out of JSON. It ends a table. */
void report_note(struct report *report, const char *format, ...) PRINTF_LIKE(2, 3);

void report_text(struct report *report, struct span text);
void report_printf(struct report *report, const char *format, ...) PRINTF_LIKE(2, 3);
void report_number(struct report *report, int64_t number);
/* "1.5 MiB"; bytes in JSON. */
void report_size(struct report *report, int64_t bytes);
/* "2m05s"; seconds in JSON. */
void report_duration(struct report *report, int64_t milliseconds);
/* "yes" or "no". */
void report_bool(struct report *report, bool value);
/* "-"; null in JSON. */
void report_none(struct report *report);

/* Both free the report. */
void report_finish(struct report *report, struct buf *out);
void report_print(struct report *report);

void buf_add_size(struct buf *out, int64_t bytes);
void buf_add_duration(struct buf *out, int64_t milliseconds);
