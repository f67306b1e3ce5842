#include "agent/check.h"
#include "agent/find/path.h"
#include "agent/preview.h"
#include "agent/shipper.h"
#include "agent/status.h"

static int run_agent(const struct cli_args *args)
{
    if (cli_flag(args, "json") && !cli_flag(args, "once"))
        return cli_refuse(args, "--json goes with --once; for the log, set log.format");
    return shipper_run(&(struct shipment){.config_path = args->config_path,
                                          .mode = cli_flag(args, "once") ? TRACK_ONCE : TRACK_FOLLOW,
                                          .summary_as_json = cli_flag(args, "json")});
}

static int run_resend(const struct cli_args *args)
{
    AUTO_FREE char *path = path_absolute(args->operand);
    return shipper_run(&(struct shipment){args->config_path, TRACK_RESEND, path, cli_flag(args, "json")});
}

static int run_keys(UNUSED const struct cli_args *args)
{
    conf_print_reference(&agent_table);
    return EXIT_SUCCESS;
}

static const struct cli_command agent_command = {
    .name = "",
    .help =
        "Ships every line of the configured log files to Kafka, until SIGTERM. SIGHUP reloads the config.",
    .run = run_agent,
    .options = {{"once", NULL, "Ship what exists now, wait for Kafka, print a summary and exit."},
                {"json", NULL, "Print that summary as JSON."}},
};

static const struct cli_command resend_command = {
    .name = "resend",
    .operand = "PATH",
    .help = "Send a file, with its rotated generations, or a directory again; the sink adds only what is "
            "missing.",
    .run = run_resend,
    .options = {{"json", NULL, "Print the summary as JSON."}},
};

static const struct cli_command keys_command = {
    .name = "keys", .help = "List every config key.", .run = run_keys};

int main(int argc, char **argv)
{
    static const struct cli_command *const commands[] = {
        &agent_command,  &preview_command, &check_command, &status_command,
        &resend_command, &keys_command,    NULL,
    };
    return cli_main(&(struct cli_program){"logonce-agent", "/etc/logonce/agent.yaml", commands}, argc, argv);
}
