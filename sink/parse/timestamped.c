/* Plain text that starts with its time. */
#include "sink/parse/parser.h"
#include "sink/parse/words.h"

bool parse_timestamped(struct parsed *parsed, struct span line)
{
    int64_t time_ns = 0;
    const struct time_rule *rule = &parsed->parser->time;
    bool readable = time_read_start(rule, line, parsed->read_time_ns, &time_ns) ||
                    (take_char(&line, '[') && time_read_start(rule, line, parsed->read_time_ns, &time_ns));
    parsed_set_time(parsed, readable, time_ns);
    return readable;
}
