/* `logonce-agent preview`: the events that a source would cut from a file. No server, no state. */
#include "agent/preview.h"

#include "agent/config.h"
#include "agent/find/glob.h"
#include "agent/find/path.h"
#include "agent/read/window.h"
#include "common/escape.h"
#include "common/timestamp.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define OFFSET_WIDTH 10

static void add_flags(struct buf *out, uint32_t flags, const char *quote)
{
    for (uint32_t left = flags; left; left &= left - 1)
        buf_printf(out, "%s%s%s%s", left == flags ? "" : ",", quote, event_flag_name(left & -left), quote);
}

static void show_as_json(struct buf *out, const struct event *event)
{
    buf_printf(out, "{\"offset\":%" PRIu64 ",\"end\":%" PRIu64 ",\"flags\":[", event->offset, event->end);
    add_flags(out, event->flags, "\"");
    buf_add_char(out, ']');
    if (event->time_ns) {
        buf_add(out, SPAN(",\"time\":\""));
        buf_add_timestamp(out, event->time_ns);
        buf_add_char(out, '"');
    }
    buf_add(out, SPAN(",\"message\":\""));
    escape_json(out, event->text);
    buf_add(out, SPAN("\"}\n"));
}

/* An event's later lines stand under its first, with no offset. */
static void show_as_text(struct buf *out, const struct event *event)
{
    buf_printf(out, "%*" PRIu64 "  ", OFFSET_WIDTH, event->offset);
    if (event->time_ns) {
        buf_add_timestamp(out, event->time_ns);
        buf_add_char(out, ' ');
    }
    if (event->flags) {
        buf_add_char(out, '[');
        add_flags(out, event->flags, "");
        buf_add(out, SPAN("] "));
    }
    const char *run = event->text.data, *stop = run + event->text.len;
    for (const char *at = run; at < stop; at++) {
        if (*at != '\n' && *at != '\t')
            continue;
        escape_terminal(out, span_between(run, at));
        buf_printf(out, "%c%*s", *at, *at == '\n' ? OFFSET_WIDTH + 2 : 0, "");
        run = at + 1;
    }
    escape_terminal(out, span_between(run, stop));
    buf_add_char(out, '\n');
}

static void show_block(struct cut_position at, const struct cut_result *cut, bool as_json)
{
    AUTO_BUF out = {0};
    struct event_reader reader = block_events(&(struct block){
        .start = at.covered, .end = cut->next.covered, .text = cut->text, .table = cut->table});
    for (struct event event; event_next(&reader, &event);)
        (as_json ? show_as_json : show_as_text)(&out, &event);
    fwrite(buf_text(&out), 1, out.len, stdout);
}

/* Takes the file as finished. Returns 0 or a negative errno. */
static int show_file(struct content *content, struct cutter *cutter, bool as_json)
{
    char head[4];
    int detected = content_detect(content);
    ssize_t head_len = detected < 0 ? detected : content_read(content, 0, head, sizeof head);
    if (head_len < 0)
        return (int)head_len;
    AUTO_BUF scratch = {0};
    struct cut_position at = cut_begin(cutter, (struct span){head, (size_t)head_len});
    struct window_request request = {.unit = cut_unit(cutter, at), .seek_past_zeros = true};
    for (bool ended = false, stuck = false; !ended;) {
        request.offset = at.resume;
        request.len = stuck ? 2 * request.len : BLOCK_TEXT_TARGET;
        struct window window;
        int result = window_read(content, request, &scratch, &window);
        if (result < 0)
            return result;
        struct cut_result cut;
        cut_window(cutter, window.bytes, at, window.at_end || window.hole_end ? CUT_FLUSH_ALL : CUT_WAIT,
                   &cut);
        show_block(at, &cut, as_json);
        stuck = !cut.more && cut.next.resume == at.resume && !window.hole_end;
        at = cut.next;
        at.resume = window.hole_end && !cut.more ? window.hole_end : at.resume;
        ended = window.at_end && !cut.more;
    }
    return 0;
}

static int preview(const struct cli_args *args, const struct source *source)
{
    struct content content = {.fd = open(args->operand, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    int result = content.fd < 0 ? -errno : show_file(&content, source->cut.cutter, cli_flag(args, "json"));
    content_rest(&content);
    if (content.fd >= 0)
        close(content.fd);
    if (result < 0)
        log_error("cannot read %s: %s", args->operand,
                  result == -EAGAIN    ? "the archive is unfinished"
                  : result == -EBADMSG ? "the archive is damaged"
                  : result == -ESPIPE  ? "it is a pipe; save it as a file first"
                                       : strerror(-result));
    else if (fflush(stdout) != 0 || ferror(stdout))
        log_error("cannot write the events: %s", strerror(errno));
    else
        return EXIT_SUCCESS;
    return EXIT_FAILURE;
}

static const struct source *choose_source(const struct agent_config *config, const struct cli_args *args)
{
    const char *name = cli_value(args, "source");
    AUTO_FREE char *path = path_absolute(args->operand);
    VEC_FOREACH (source, &config->sources)
        if (name ? strcmp(source->name, name) == 0 : (source_selects(source, path) & GLOB_WANTED) != 0)
            return source;
    return NULL;
}

static int preview_with_defaults(const struct cli_args *args)
{
    AUTO_BUF error = {0};
    struct source *source = allocated(
        conf_load_text(&source_table, "defaults", SPAN("{name: preview, paths: [/preview]}"), &error));
    int status = preview(args, source);
    conf_free(source);
    return status;
}

static int run_preview(const struct cli_args *args)
{
    const char *name = cli_value(args, "source");
    if (!args->config_given && !name && access(args->config_path, F_OK) != 0)
        return preview_with_defaults(args);
    struct agent_config *config = conf_load_or_explain(&agent_table, args->config_path);
    if (!config)
        return EXIT_USAGE;
    const struct source *source = choose_source(config, args);
    if (!source && !name)
        log_warn("no source in %s follows %s, so it is cut with the defaults; --source chooses one",
                 args->config_path, args->operand);
    int status = source ? preview(args, source)
                 : name ? cli_refuse(args, "%s has no source named '%s'", args->config_path, name)
                        : preview_with_defaults(args);
    conf_free(config);
    return status;
}

const struct cli_command preview_command = {
    .name = "preview",
    .operand = "FILE",
    .help = "Print the events that the file's source would cut, with no server and no state.",
    .run = run_preview,
    .options = {{"source", "NAME", "Use this source, whatever its paths."},
                {"json", NULL, "Print one JSON object for each event."}},
};
