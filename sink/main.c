#include "common/cli.h"
#include "sink/admin/admin.h"
#include "sink/config.h"
#include "sink/run.h"

/* For jemalloc. With more arenas, each broker's thread would keep a peak of its own. */
const char *malloc_conf = "narenas:1";

static int print_keys(const struct cli_args *args)
{
    (void)args;
    conf_print_reference(&sink_table);
    return EXIT_SUCCESS;
}

static const struct cli_command keys_command = {
    .name = "keys", .help = "Print every config key, with its default.", .run = print_keys};

extern const struct cli_command preview_command, verify_command;

static const struct cli_command *const commands[] = {
    &run_command,    &replay_command, &dead_letters_command, &check_command, &setup_command,
    &status_command, &verify_command, &preview_command,      &keys_command,  NULL,
};

int main(int argc, char **argv)
{
    const struct cli_program program = {"logonce-sink", "/etc/logonce/sink.yaml", commands};
    return cli_main(&program, argc, argv);
}
