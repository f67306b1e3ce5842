#include "agent/find/lineage.h"

#include <ctype.h>
#include <stdio.h>

#define SHORT_DATE_DIGITS 6
#define DATE_DIGITS 8
#define COUNTER_DIGITS 3

struct lineage lineage_of(const char *name)
{
    struct lineage lineage = {.certain = true};
    *stpncpy(lineage.name, name, NAME_MAX) = '\0';
    return lineage;
}

static bool take_suffix(struct lineage *lineage)
{
    static const struct {
        const char *text;
        bool compressor;
    } suffixes[] = {{".gz", true},  {".xz", true}, {".bz2", true},  {".zst", true}, {".lz4", true},
                    {".zip", true}, {".Z", true},  {".tmp", false}, {".old", false}};
    char *dot = strrchr(lineage->name, '.');
    for (size_t i = 0; dot && dot > lineage->name && i < LENGTH_OF(suffixes); i++) {
        if (strcmp(dot, suffixes[i].text) == 0) {
            *dot = '\0';
            lineage->compressed |= suffixes[i].compressor;
            return true;
        }
    }
    return false;
}

/* Takes out the separator and the number or time that end at `end`. Returns the separator, or 0. */
static char take_number(struct lineage *lineage, char *end)
{
    char *first = end;
    unsigned digits = 0;
    while (first > lineage->name && (isdigit((unsigned char)first[-1]) || strchr("TZ:", first[-1])))
        digits += isdigit((unsigned char)*--first) != 0;
    if (first - lineage->name < 2 || first == end || !isdigit((unsigned char)*first) ||
        !strchr(".-_", first[-1]))
        return 0;
    char separator = first[-1];
    memmove(first - 1, end, strlen(end) + 1);
    lineage->digits += digits;
    return separator;
}

bool lineage_next(struct lineage *lineage)
{
    if (take_suffix(lineage))
        return true;
    char separator = take_number(lineage, strchr(lineage->name, '\0'));
    if (separator) {
        lineage->certain =
            separator == '.' || strchr(lineage->name, '.') || lineage->digits >= SHORT_DATE_DIGITS;
        return true;
    }
    if (!lineage->in_middle)
        lineage->digits = 0;
    lineage->in_middle = true;
    char *extension = strrchr(lineage->name, '.');
    separator = extension ? take_number(lineage, extension) : 0;
    if (separator)
        lineage->certain =
            lineage->digits >= DATE_DIGITS || (separator == '.' && lineage->digits <= COUNTER_DIGITS);
    return separator != 0;
}

struct lineage lineage_stem(const char *name)
{
    struct lineage lineage = lineage_of(name);
    while (lineage_next(&lineage))
        continue;
    return lineage;
}

bool have_one_stem(const char *name, const char *other)
{
    return strcmp(lineage_stem(name).name, lineage_stem(other).name) == 0;
}

bool looks_rotated(const char *name)
{
    struct lineage lineage = lineage_of(name);
    return lineage_next(&lineage);
}

bool is_surely_rotated(const char *name)
{
    for (struct lineage lineage = lineage_of(name); lineage_next(&lineage);)
        if (lineage.certain)
            return true;
    return false;
}

bool lineage_includes(const char *name, const char *earlier)
{
    for (struct lineage lineage = lineage_of(name); lineage_next(&lineage);)
        if (strcmp(lineage.name, earlier) == 0)
            return true;
    return false;
}

bool looks_like_olddir(struct span name)
{
    static const char *const names[] = {"old",     "olddir",   "oldlogs",  "old_logs", "old-logs",
                                        "archive", "archives", "archived", "rotated"};
    for (size_t i = 0; i < LENGTH_OF(names); i++)
        if (strlen(names[i]) == name.len && strncasecmp(names[i], name.data, name.len) == 0)
            return true;
    return false;
}
