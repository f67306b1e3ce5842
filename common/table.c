#include "common/table.h"

#include "common/clock.h"
#include "common/escape.h"

#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <wchar.h>

/* A longer value pushes the rest of its own row aside, so that it cannot widen every row. */
#define COLUMN_WIDTH_MAX 100
#define COLUMN_GAP 2

struct column {
    char *name;
    size_t width;
    bool is_numeric;
};

struct cell {
    size_t end; /* in the section's text */
    size_t width;
};

/* A table, or a run of facts, which a terminal shows as a table of two columns without a heading. */
struct section {
    enum { SECTION_NONE, SECTION_FACTS, SECTION_TABLE } kind;
    VEC(struct column) columns;
    size_t values;
    VEC(struct cell) cells; /* not for JSON, which goes straight out */
    struct buf text;
};

struct report {
    bool as_json;
    bool after_note;
    locale_t utf8;
    struct section section;
    struct buf out;
};

struct report *report_new(bool as_json)
{
    struct report *report = xcalloc(1, sizeof *report);
    report->as_json = as_json;
    if (as_json)
        buf_add_char(&report->out, '{');
    else
        report->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    return report;
}

static size_t screen_width(const struct report *report, struct span text)
{
    size_t width = 0;
    for (size_t len; text.len; text = span_after(text, len)) {
        len = (unsigned char)text.data[0] < 0x80 ? 1 : MAX(utf8_char_len(text), 1);
        int columns = 1;
        if (len > 1 && report->utf8) {
            locale_t previous = uselocale(report->utf8);
            wchar_t wide = L'?';
            mbrtowc(&wide, text.data, len, &(mbstate_t){0});
            columns = abs(wcwidth(wide));
            uselocale(previous);
        }
        width += (size_t)columns;
    }
    return width;
}

static void add_cell(struct report *report, struct span text, bool is_numeric)
{
    struct section *section = &report->section;
    struct column *column = &section->columns.items[section->cells.count % section->columns.count];
    size_t start = section->text.len;
    escape_terminal(&section->text, text);
    size_t width = screen_width(report, span_after(buf_span(&section->text), start));
    VEC_PUSH(&section->cells, (struct cell){section->text.len, width});
    column->width = MAX(column->width, MIN(width, COLUMN_WIDTH_MAX));
    column->is_numeric |= is_numeric && section->kind == SECTION_TABLE;
}

static void add_name_cell(struct report *report, const char *name, bool in_capitals)
{
    AUTO_FREE char *shown = xstrdup(name);
    for (char *at = shown; *at; at++)
        *at = *at == '_' ? ' ' : in_capitals || at == shown ? (char)toupper((unsigned char)*at) : *at;
    add_cell(report, span_of(shown), false);
}

static void add_spaces(struct buf *out, size_t count)
{
    memset(buf_reserve(out, count), ' ', count);
    out->len += count;
}

static void lay_out(const struct section *section, struct buf *out)
{
    if (out->len)
        buf_add_char(out, '\n');
    size_t start = 0;
    size_t owed = 0; /* spaces are written only where text follows them */
    for (size_t i = 0; i < section->cells.count; i++) {
        const struct cell *cell = &section->cells.items[i];
        const struct column *column = &section->columns.items[i % section->columns.count];
        size_t slack = column->width - MIN(column->width, cell->width);
        owed += column->is_numeric ? slack : 0;
        if (cell->end > start) {
            add_spaces(out, owed);
            buf_add(out, (struct span){section->text.data + start, cell->end - start});
            owed = 0;
        }
        owed += COLUMN_GAP + (column->is_numeric ? 0 : slack);
        start = cell->end;
        if ((i + 1) % section->columns.count == 0) {
            buf_add_char(out, '\n');
            owed = 0;
        }
    }
}

static void end_section(struct report *report)
{
    struct section *section = &report->section;
    if (report->as_json && section->kind == SECTION_TABLE) {
        buf_add(&report->out, section->values ? SPAN("}]") : SPAN("]"));
    } else if (!report->as_json && section->values) {
        lay_out(section, &report->out);
        report->after_note = false;
    }
    VEC_FOREACH (column, &section->columns)
        free(column->name);
    VEC_FREE(&section->columns);
    VEC_FREE(&section->cells);
    buf_free(&section->text);
    *section = (struct section){0};
}

static void start_section(struct report *report, int kind, const char *const *columns)
{
    end_section(report);
    report->section.kind = kind;
    for (; *columns; columns++)
        VEC_PUSH(&report->section.columns, (struct column){.name = xstrdup(*columns)});
}

static void add_json_key(struct buf *out, const char *name)
{
    buf_add(out, out->data[out->len - 1] == '{' ? SPAN("\"") : SPAN(",\""));
    escape_json(out, span_of(name));
    buf_add(out, SPAN("\":"));
}

void report_fact(struct report *report, const char *name)
{
    if (report->section.kind != SECTION_FACTS)
        start_section(report, SECTION_FACTS, COLUMNS("name", "value"));
    if (report->as_json)
        add_json_key(&report->out, name);
    else
        add_name_cell(report, name, false);
}

void report_table(struct report *report, const char *name, const char *const *columns)
{
    start_section(report, SECTION_TABLE, columns);
    if (report->as_json) {
        add_json_key(&report->out, name);
        buf_add_char(&report->out, '[');
        return;
    }
    for (; *columns; columns++)
        add_name_cell(report, *columns, true);
}

void report_note(struct report *report, const char *format, ...)
{
    end_section(report);
    if (report->as_json)
        return;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *note = xvasprintf(format, args);
    va_end(args);
    if (report->out.len && !report->after_note)
        buf_add_char(&report->out, '\n');
    escape_terminal(&report->out, span_of(note));
    buf_add_char(&report->out, '\n');
    report->after_note = true;
}

/* `json` is the value as it stands in JSON; NULL makes it `text` as a string. */
static void add_value(struct report *report, struct span text, const char *json, bool is_numeric)
{
    struct section *section = &report->section;
    size_t place = section->values++;
    if (!report->as_json) {
        add_cell(report, text, is_numeric);
        return;
    }
    if (section->kind == SECTION_TABLE) {
        if (place % section->columns.count == 0)
            buf_add(&report->out, place ? SPAN("},{") : SPAN("{"));
        add_json_key(&report->out, section->columns.items[place % section->columns.count].name);
    }
    if (json) {
        buf_add(&report->out, span_of(json));
        return;
    }
    buf_add_char(&report->out, '"');
    escape_json(&report->out, text);
    buf_add_char(&report->out, '"');
}

void report_text(struct report *report, struct span text)
{
    add_value(report, text, NULL, false);
}

void report_printf(struct report *report, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    report_text(report, span_of(text));
}

void report_number(struct report *report, int64_t number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, number);
    add_value(report, span_of(digits), digits, true);
}

void report_size(struct report *report, int64_t bytes)
{
    if (report->as_json) {
        report_number(report, bytes);
        return;
    }
    AUTO_BUF text = {0};
    buf_add_size(&text, bytes);
    add_value(report, buf_span(&text), NULL, true);
}

void report_duration(struct report *report, int64_t milliseconds)
{
    char seconds[32];
    snprintf(seconds, sizeof seconds, "%.3f", (double)milliseconds / SECONDS);
    AUTO_BUF text = {0};
    buf_add_duration(&text, milliseconds);
    add_value(report, buf_span(&text), seconds, true);
}

void report_bool(struct report *report, bool value)
{
    add_value(report, value ? SPAN("yes") : SPAN("no"), value ? "true" : "false", false);
}

void report_none(struct report *report)
{
    add_value(report, SPAN("-"), "null", false);
}

void report_finish(struct report *report, struct buf *out)
{
    end_section(report);
    buf_add(out, buf_span(&report->out));
    if (report->as_json)
        buf_add(out, SPAN("}\n"));
    if (report->utf8)
        freelocale(report->utf8);
    buf_free(&report->out);
    free(report);
}

void report_print(struct report *report)
{
    AUTO_BUF out = {0};
    report_finish(report, &out);
    fwrite(buf_span(&out).data, 1, out.len, stdout);
    fflush(stdout);
}

void buf_add_size(struct buf *out, int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1023.95; unit++)
        amount /= 1024;
    buf_printf(out, "%.*f %s", unit > 0, amount, units[unit]);
}

void buf_add_duration(struct buf *out, int64_t milliseconds)
{
    int64_t seconds = milliseconds / SECONDS;
    if (milliseconds < MINUTES)
        buf_printf(out, "%.*fs", milliseconds < 10 * SECONDS, (double)milliseconds / SECONDS);
    else if (milliseconds < HOURS)
        buf_printf(out, "%dm%02ds", (int)(seconds / 60), (int)(seconds % 60));
    else if (milliseconds < DAYS)
        buf_printf(out, "%dh%02dm", (int)(seconds / 3600), (int)(seconds / 60 % 60));
    else
        buf_printf(out, "%" PRId64 "d%02dh", milliseconds / DAYS, (int)(seconds / 3600 % 24));
}
