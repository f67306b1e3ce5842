#include "conf/value.h"

#include "common/clock.h"

#include <ctype.h>
#include <strings.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define QUANTITY_MAX 1e15

struct unit {
    const char *name;
    int64_t factor;
};

static const struct unit duration_units[] = {
    {"ms", 1},      {"s", SECONDS},   {"sec", SECONDS},
    {"m", MINUTES}, {"min", MINUTES}, {"h", HOURS},
    {"d", DAYS},    {"w", 7 * DAYS},  {0},
};

static const struct unit size_units[] = {
    {"", 1},
    {"B", 1},
    {"K", KIB},
    {"KiB", KIB},
    {"KB", 1000},
    {"M", MIB},
    {"MiB", MIB},
    {"G", GIB},
    {"MB", 1000000},
    {"GiB", GIB},
    {"GB", 1000000000},
    {"TiB", 1024 * GIB},
    {"TB", 1000000000000},
    {0},
};

/* Reads one number with its unit and adds it to `sum`. Returns the rest, or NULL. */
static const char *add_quantity(const char *text, const struct unit *units, int64_t *sum)
{
    char *end;
    double number = strtod(text, &end);
    if (!isdigit((unsigned char)*text) || (size_t)(end - text) != strspn(text, DIGITS "."))
        return NULL;
    end += strspn(end, " ");
    size_t len = strspn(end, LETTERS);
    while (units->name && (strlen(units->name) != len || strncasecmp(units->name, end, len) != 0))
        units++;
    if (!units->name || (double)*sum + number * (double)units->factor > QUANTITY_MAX)
        return NULL;
    *sum += (int64_t)(number * (double)units->factor);
    return end + len + strspn(end + len, " ");
}

bool parse_duration(const char *text, int64_t *milliseconds)
{
    int64_t sum = 0;
    const char *rest = strcmp(text, "0") == 0 ? "" : add_quantity(text, duration_units, &sum);
    while (rest && *rest)
        rest = add_quantity(rest, duration_units, &sum);
    if (rest)
        *milliseconds = sum;
    return rest != NULL;
}

bool parse_size(const char *text, int64_t *bytes)
{
    int64_t sum = 0;
    const char *rest = add_quantity(text, size_units, &sum);
    if (!rest || *rest)
        return false;
    *bytes = sum;
    return true;
}

bool parse_integer(const char *text, int64_t *value)
{
    bool negative = *text == '-';
    uint64_t magnitude;
    if (!span_to_u64(span_of(text + negative), &magnitude) || magnitude > INT64_MAX)
        return false;
    *value = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

bool parse_bool(const char *text, bool *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < LENGTH_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

/* The length of the reference that `text` starts with, or 0. ${1} is none: patterns use it. */
static size_t reference_len(const char *text, size_t *name_len)
{
    if (strncmp(text, "${", 2) != 0 || isdigit((unsigned char)text[2]))
        return 0;
    *name_len = strspn(text + 2, LETTERS DIGITS "_");
    const char *end = text + 2 + *name_len;
    if (strncmp(end, ":-", 2) == 0)
        end += strcspn(end, "{}");
    return *name_len && *end == '}' ? (size_t)(end + 1 - text) : 0;
}

bool expand_environment(const char *text, struct buf *out)
{
    while (*text) {
        size_t name_len = 0;
        size_t len = reference_len(text, &name_len);
        if (!len) {
            buf_add_char(out, *text);
            text += strncmp(text, "$${", 3) == 0 ? 2 : 1;
            continue;
        }
        AUTO_FREE char *name = xstrndup(text + 2, name_len);
        const char *value = getenv(name);
        const char *after_name = text + 2 + name_len;
        if (*after_name == ':' && (!value || !*value)) {
            buf_add(out, span_between(after_name + 2, text + len - 1));
        } else if (value) {
            buf_add(out, span_of(value));
        } else {
            out->len = 0;
            buf_add(out, span_of(name));
            return false;
        }
        text += len;
    }
    return true;
}

size_t edit_distance(const char *a, const char *b)
{
    size_t b_len = strlen(b);
    AUTO_FREE size_t *row = xcalloc(b_len + 1, sizeof *row);
    for (size_t j = 0; j <= b_len; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_len; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_len];
}
