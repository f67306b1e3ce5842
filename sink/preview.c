/* `preview`: the documents that a file's lines would become. It asks no server. */
#include "common/cli.h"
#include "common/clock.h"
#include "common/log.h"
#include "sink/config.h"
#include "sink/document.h"
#include "sink/parse/parser.h"
#include "sink/parse/words.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* JSON lets the controls U+0080 to U+009F stand, but a terminal would obey them. */
static void print_document(struct span rest)
{
    while (rest.len) {
        struct span plain = take_until(&rest, '\xc2');
        fwrite(plain.data, 1, plain.len, stdout);
        if (rest.len && (unsigned char)rest.data[0] >= 0xa0)
            putchar('\xc2');
        else if (rest.len)
            printf("\\u%04x", (unsigned char)take_bytes(&rest, 1).data[0]);
    }
    putchar('\n');
}

static uint64_t print_documents(struct builder *builder, FILE *file)
{
    AUTO_FREE char *line = NULL;
    AUTO_BUF document = {0};
    struct event event = {0};
    uint64_t count = 0;
    size_t room = 0;
    for (ssize_t len; !ferror(stdout) && (len = getline(&line, &room, file)) > 0;) {
        struct span whole = {line, (size_t)len};
        event.text = line_text(event.end ? whole : without_bom(whole));
        event.offset = event.end + (uint64_t)(event.text.data - line);
        event.end += whole.len;
        if (!event.text.len)
            continue;
        document.len = 0;
        document_add(builder, &event, &document);
        print_document(buf_span(&document));
        event.covers_from = event.end;
        count++;
    }
    return count;
}

static int preview_file(const parser_list *parsers, const char *parser, const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file) {
        log_error("cannot open %s: %s", path, strerror(errno));
        return EXIT_FAILURE;
    }
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct builder *builder = builder_new(parsers);
    builder_start_block(builder, &(struct block){.read_time_ns = clock_wall_ns() / NS_PER_MS * NS_PER_MS,
                                                 .host = span_of(host),
                                                 .path = span_of(path),
                                                 .parser = span_of(parser)});
    uint64_t count = print_documents(builder, file), unparsed = builder_take_unparsed(builder);
    bool failed = ferror(file);
    if (failed)
        log_error("cannot read %s: %s", path, strerror(errno));
    else if (unparsed)
        log_warn("%" PRIu64 " of %" PRIu64 " lines did not parse as %s", unparsed, count, parser);
    builder_free(builder);
    fclose(file);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int refuse_parser(const struct cli_args *args, const parser_list *parsers, const char *parser)
{
    AUTO_BUF names = {0};
    parser_names(parsers, &names);
    return cli_refuse(args, "no parser is named '%s'; there are %s", parser, buf_text(&names));
}

static int preview(const struct cli_args *args)
{
    const char *parser = cli_value(args, "parser");
    struct sink_config *config = NULL;
    bool is_users = parser && !parser_find(NULL, span_of(parser));
    if (args->config_given || (is_users && access(args->config_path, F_OK) == 0)) {
        config = conf_load_or_explain(&sink_table, args->config_path);
        if (!config)
            return EXIT_USAGE;
    }
    const parser_list *parsers = config ? &config->parsers : NULL;
    int status = parser && !parser_find(parsers, span_of(parser))
                     ? refuse_parser(args, parsers, parser)
                     : preview_file(parsers, parser, args->operand);
    conf_free(config);
    return status;
}

const struct cli_command preview_command = {
    .name = "preview",
    .operand = "FILE",
    .help = "Print the document that each line of FILE (- for standard input) would become.",
    .run = preview,
    .options = {{"parser", "NAME", "json, logfmt, syslog, access, timestamped, or one from the config."}}};
