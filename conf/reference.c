/* The key tables as Markdown, for `keys` and docs/config.md. */
#include "conf/conf.h"

#include <stdio.h>

static void print_type(const struct conf_key *key)
{
    static const char *const names[] = {
        [CONF_STRING] = "text",        [CONF_SECRET] = "secret",
        [CONF_BOOL] = "true or false", [CONF_INT] = "number",
        [CONF_SIZE] = "size",          [CONF_DURATION] = "duration",
        [CONF_LIST] = "list",          [CONF_PAIRS] = "name: value",
        [CONF_SECTION] = "section",    [CONF_SECTIONS] = "list of sections",
    };
    if (key->type != CONF_CHOICE)
        fputs(names[key->type], stdout);
    else
        for (size_t i = 0; key->choices[i]; i++)
            printf("%s`%s`", i ? ", " : "", key->choices[i]);
}

static void print_keys(const struct conf_table *table, const char *prefix)
{
    for (const struct conf_key *key = table->keys; key->name; key++) {
        if (key->help) {
            printf("| `%s%s` | ", prefix, key->name);
            print_type(key);
            if (key->fallback)
                printf(" | `%s` | %s |\n", key->fallback, key->help);
            else
                printf(" | %s | %s |\n", key->required ? "required" : "", key->help);
        }
        if (key->table) {
            AUTO_FREE char *inner =
                xasprintf("%s%s%s.", prefix, key->name, key->type == CONF_SECTIONS ? "[]" : "");
            print_keys(key->table, inner);
        }
    }
}

void conf_print_reference(const struct conf_table *table)
{
    puts("| Key | Value | Default | Meaning |\n|---|---|---|---|");
    print_keys(table, "");
}
