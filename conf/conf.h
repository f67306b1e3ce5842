/* The config loader. One table per section gives each key's type, place, default and description, and
 * feeds loading, error messages and the reference in the docs. */
#pragma once

#include "common/bytes.h"

#include <stddef.h>

struct conf_list {
    const char **items;
    size_t count;
};

struct conf_pair {
    const char *name;
    const char *value;
};

struct conf_pairs {
    struct conf_pair *items;
    size_t count;
};

/* A list of sections; VEC_FOREACH walks it, as it does the two above. */
#define CONF_SECTIONS_OF(type) \
    struct {                   \
        type *items;           \
        size_t count;          \
    }

enum conf_type {
    CONF_STRING,   /* const char *; NULL when absent */
    CONF_SECRET,   /* the same, never shown; NAME_file reads it from a file */
    CONF_BOOL,     /* bool */
    CONF_INT,      /* int64_t */
    CONF_SIZE,     /* int64_t bytes, written 512KiB */
    CONF_DURATION, /* int64_t milliseconds, written 7d */
    CONF_CHOICE,   /* int: the index in `choices` */
    CONF_LIST,     /* struct conf_list; a lone string is a list of one */
    CONF_PAIRS,    /* struct conf_pairs; nested names are joined with dots; values are never shown */
    CONF_SECTION,  /* the struct of `table`, embedded; when absent it holds its defaults */
    CONF_SECTIONS, /* CONF_SECTIONS_OF(the struct of `table`) */
};

struct conf_key {
    const char *name;
    enum conf_type type;
    size_t offset;
    const char *fallback; /* the default, written as a user would; zero or empty without one */
    bool required;
    bool shorthand;        /* a lone value in place of the section sets this key: `multiline: java` */
    bool drop_in;          /* files in conf.d, beside the config, add to this list of sections */
    const char *neighbour; /* the other program's drop-in list: its files are passed over */
    int64_t min;
    int64_t max; /* 0 is no limit */
    const char *const *choices;
    const struct conf_table *table;
    const char *help;
};

struct conf_check;

struct conf_table {
    size_t size;
    /* Runs on each loaded section, inner ones first, absent ones too. Returns conf_refuse() or true. */
    bool (*check)(void *section, struct conf_check *check);
    const struct conf_key *keys; /* ends with a nameless key */
};

#define CONF_AT(section, member, conf_type) .type = (conf_type), .offset = offsetof(section, member)
#define CONF_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CONF_TABLE(section, check_function, ...)                                              \
    {                                                                                         \
        .size = sizeof(section), .check = (check_function), .keys = (const struct conf_key[]) \
        {                                                                                     \
            __VA_ARGS__,                                                                      \
            {                                                                                 \
                0                                                                             \
            }                                                                                 \
        }                                                                                     \
    }

/* Returns the table's struct, to be given to conf_free(), or NULL with "FILE:LINE: cause" in `error`. */
void *conf_load(const struct conf_table *table, const char *path, struct buf *error);
/* The same from text; "" gives the defaults. `name` stands for the file in messages. */
void *conf_load_text(const struct conf_table *table, const char *name, struct span yaml, struct buf *error);
/* conf_load() for a command: prints the error. On NULL, exit with EXIT_USAGE. */
void *conf_load_or_explain(const struct conf_table *table, const char *path);
/* Frees the struct and all that it points to. Accepts NULL. */
void conf_free(void *config);

/* For a table's check: fails the load at the line of `key`, or of the section if that is NULL or absent. */
bool conf_refuse(struct conf_check *check, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);
/* For a table's check: conf_free() will pass `object` to `release`. Returns `object`. */
void *conf_own(struct conf_check *check, void *object, void (*release)(void *));

/* Prints every key as a Markdown table. */
void conf_print_reference(const struct conf_table *table);
