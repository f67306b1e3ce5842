#include "agent/find/logrotate.h"

#include "agent/find/path.h"
#include "common/log.h"
#include "common/map.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#define CONFIG_SIZE_MAX (16 * MIB)

struct reading {
    olddir_rules rules;
    struct map visited;
    char *default_olddir;
};

/* Where one file's text stands. */
struct section {
    struct buf names; /* as written */
    char *olddir;
    bool is_open;
    bool in_script;
};

static void read_path(struct reading *reading, const char *path);

static struct span trimmed(struct span text)
{
    while (text.len && isspace((unsigned char)text.data[0]))
        text = span_after(text, 1);
    while (text.len && isspace((unsigned char)text.data[text.len - 1]))
        text.len--;
    return text;
}

/* Names are quoted as in a shell. */
static void take_name(struct span *rest, struct buf *name)
{
    char quote = 0;
    for (name->len = 0; rest->len && (quote || !isspace((unsigned char)*rest->data));
         *rest = span_after(*rest, 1)) {
        if (quote ? *rest->data == quote : *rest->data == '"' || *rest->data == '\'') {
            quote = (char)(quote ? 0 : *rest->data);
            continue;
        }
        *rest = span_after(*rest, !quote && *rest->data == '\\' && rest->len > 1);
        buf_add_char(name, *rest->data);
    }
}

static void close_section(struct reading *reading, struct section *section)
{
    AUTO_BUF name = {0};
    for (struct span rest = buf_span(&section->names); section->olddir && (rest = trimmed(rest)).len;) {
        take_name(&rest, &name);
        if (*buf_text(&name) == '/' && *section->olddir != '~')
            VEC_PUSH(&reading->rules, (struct olddir_rule){path_clean(name.data), xstrdup(section->olddir)});
    }
    free(section->olddir);
    buf_free(&section->names);
    *section = (struct section){0};
}

static bool starts_script(struct span word)
{
    static const char *const scripts[] = {"prerotate", "postrotate", "firstaction", "lastaction",
                                          "preremove"};
    for (size_t i = 0; i < LENGTH_OF(scripts); i++)
        if (span_equal(word, span_of(scripts[i])))
            return true;
    return false;
}

static struct span take_word(struct span *rest)
{
    struct span word = {rest->data, 0};
    while (word.len < rest->len && isalpha((unsigned char)rest->data[word.len]))
        word.len++;
    *rest = trimmed(span_after(*rest, word.len));
    return word;
}

/* This and the next return what is left of the line. */
static struct span take_directive(struct reading *reading, struct section *section, struct span rest)
{
    struct span word = take_word(&rest);
    struct span value = trimmed(span_after(rest, span_starts_with(rest, SPAN("="))));
    char **olddir = section->is_open ? &section->olddir : &reading->default_olddir;
    if (span_equal(word, SPAN("olddir")) || span_equal(word, SPAN("noolddir"))) {
        free(*olddir);
        *olddir = *word.data == 'o' && value.len ? xstrndup(value.data, value.len) : NULL;
        return *olddir ? SPAN("") : rest;
    }
    if (span_equal(word, SPAN("include")) && span_starts_with(value, SPAN("/"))) {
        AUTO_FREE char *path = xstrndup(value.data, value.len);
        read_path(reading, path);
    }
    section->in_script = starts_script(word);
    /* More directives may follow one that takes no value. */
    bool goes_on = word.len && rest.len && (isalpha((unsigned char)*rest.data) || *rest.data == '}');
    return goes_on ? rest : SPAN("");
}

static struct span take_names(const struct reading *reading, struct section *section, struct span rest)
{
    section->is_open = memchr(rest.data, '{', rest.len);
    buf_add(&section->names, take_until(&rest, '{'));
    buf_add_char(&section->names, ' ');
    if (section->is_open && reading->default_olddir)
        section->olddir = xstrdup(reading->default_olddir);
    return rest;
}

static void read_line(struct reading *reading, struct section *section, struct span rest)
{
    while ((rest = trimmed(rest)).len && *rest.data != '#') {
        if (section->in_script) {
            section->in_script = !span_equal(take_word(&rest), SPAN("endscript"));
            rest.len = section->in_script ? 0 : rest.len;
        } else if (*rest.data == '}') {
            close_section(reading, section);
            rest = span_after(rest, 1);
        } else if (!section->is_open && (section->names.len || strchr("/\"'~", *rest.data))) {
            rest = take_names(reading, section, rest);
        } else {
            rest = take_directive(reading, section, rest);
        }
    }
}

static void read_file(struct reading *reading, const char *path)
{
    AUTO_BUF text = {0};
    int result = buf_add_file(&text, path, CONFIG_SIZE_MAX);
    if (result < 0)
        log_debug("cannot look for an olddir in %s: %s", path, strerror(-result));
    struct section section = {0};
    for (struct span rest = without_bom(buf_span(&text)); rest.len;)
        read_line(reading, &section, take_until(&rest, '\n'));
    close_section(reading, &section);
}

/* Not what package managers and editors leave behind, which logrotate passes over too. */
static int is_current(const struct dirent *entry)
{
    static const char leftovers[] = "*@(~|,v|.@(bak|cfsaved|disabled|dpkg-*|new|old|orig|pac@(new|orig|save)|"
                                    "rhn-cfg-tmp-*|rpm@(new|orig|save)|swp|ucf-*))";
    return fnmatch(leftovers, entry->d_name, FNM_EXTMATCH) != 0;
}

static void read_directory(struct reading *reading, const char *path)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_current, alphasort);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *inner = path_join(path, entries[i]->d_name);
        struct stat found;
        if (stat(inner, &found) == 0 && S_ISREG(found.st_mode))
            read_path(reading, inner);
        free(entries[i]);
    }
    free(entries);
}

static void read_path(struct reading *reading, const char *path)
{
    struct stat found;
    if (map_get(&reading->visited, span_of(path)) || stat(path, &found) < 0)
        return;
    map_put(&reading->visited, span_of(path), reading);
    if (S_ISDIR(found.st_mode))
        read_directory(reading, path);
    else if (S_ISREG(found.st_mode))
        read_file(reading, path);
}

olddir_rules logrotate_read(const char *path)
{
    struct reading reading = {0};
    read_path(&reading, path);
    map_clear(&reading.visited, NULL);
    free(reading.default_olddir);
    return reading.rules;
}

void olddir_rules_free(olddir_rules *rules)
{
    VEC_FOREACH (rule, rules) {
        free(rule->pattern);
        free(rule->olddir);
    }
    VEC_FREE(rules);
}
