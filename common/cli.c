#include "common/cli.h"

#include "common/escape.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>

#define FIRST_OPTION_CODE 256

static size_t option_count(const struct cli_command *command)
{
    size_t count = 0;
    while (count < CLI_OPTIONS_MAX && command->options[count].name)
        count++;
    return count;
}

const char *cli_value(const struct cli_args *args, const char *option)
{
    for (size_t i = 0; i < option_count(args->command); i++)
        if (strcmp(args->command->options[i].name, option) == 0)
            return args->values[i];
    assert(!"the command has no such option");
    return NULL;
}

bool cli_flag(const struct cli_args *args, const char *option)
{
    return cli_value(args, option) != NULL;
}

int cli_refuse(const struct cli_args *args, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    AUTO_FREE char *message = xvasprintf(format, values);
    va_end(values);
    AUTO_BUF shown = {0};
    escape_terminal(&shown, span_of(message));
    const char *name = args->program->name;
    const char *command = args->command->name;
    fprintf(stderr, "%s: %s\nTry '%s %s%s--help'.\n", name, buf_text(&shown), name, command,
            *command ? " " : "");
    return EXIT_USAGE;
}

static void print_row(const char *dashes, const char *name, const char *value, const char *help)
{
    AUTO_FREE char *left = xasprintf("%s%s %s", dashes, name, value ? value : "");
    printf("  %-24s %s\n", left, help);
}

static void print_help(const struct cli_program *program, const struct cli_command *command)
{
    bool is_top = !*command->name;
    printf("Usage: %s %s [OPTIONS]%s%s\n\n%s\n\nOptions:\n", program->name,
           is_top ? "[COMMAND]" : command->name, command->operand ? " " : "",
           command->operand ? command->operand : "", command->help);
    AUTO_FREE char *config_help = xasprintf("Read this config, not %s.", program->default_config);
    print_row("-c, --", "config", "FILE", config_help);
    for (size_t i = 0; i < option_count(command); i++)
        print_row("    --", command->options[i].name, command->options[i].value, command->options[i].help);
    print_row("-h, --", "help", NULL, "Show this text.");
    print_row("    --", "version", NULL, "Show the version.");
    if (is_top) {
        puts("\nCommands (each takes --help):");
        for (const struct cli_command *const *other = program->commands + 1; *other; other++)
            print_row("", (*other)->name, (*other)->operand, (*other)->help);
    }
    puts("\nExit status: 0 success, 1 failure, 2 bad usage or config.");
}

/* Only -c and flags can stand before the subcommand, so it is the first other word. */
static const char *find_command_word(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "-c") == 0 || strcmp(argv[i], "--config") == 0)
            i++;
        else if (argv[i][0] != '-')
            return argv[i];
    }
    return "";
}

static int take_operands(struct cli_args *args, char **operands)
{
    if (*args->command->name && *operands)
        operands++;
    if (args->command->operand && !*operands)
        return cli_refuse(args, "%s needs a %s", args->command->name, args->command->operand);
    if (args->command->operand)
        args->operand = *operands++;
    return *operands ? cli_refuse(args, "unexpected argument '%s'", *operands) : EXIT_SUCCESS;
}

static int parse_and_run(struct cli_args *args, int argc, char **argv)
{
    struct option known[CLI_OPTIONS_MAX + 4] = {{"config", required_argument, NULL, 'c'},
                                                {"help", no_argument, NULL, 'h'},
                                                {"version", no_argument, NULL, 'V'}};
    for (size_t i = 0; i < option_count(args->command); i++) {
        const struct cli_option *option = &args->command->options[i];
        known[i + 3] = (struct option){option->name, option->value != NULL, NULL, FIRST_OPTION_CODE + (int)i};
    }
    for (int code; (code = getopt_long(argc, argv, ":c:h", known, NULL)) != -1;) {
        switch (code) {
        case 'c':
            args->config_path = optarg;
            args->config_given = true;
            break;
        case 'h':
            print_help(args->program, args->command);
            return EXIT_SUCCESS;
        case 'V':
            printf("%s %s\n", args->program->name, LOGONCE_VERSION);
            return EXIT_SUCCESS;
        case ':':
            return cli_refuse(args, "option '%s' needs a value", argv[optind - 1]);
        case '?':
            return optopt > 0 && optopt < FIRST_OPTION_CODE
                       ? cli_refuse(args, "unknown option '-%c'", optopt)
                       : cli_refuse(args, "unknown option '%s'", argv[optind - 1]);
        default:
            args->values[code - FIRST_OPTION_CODE] = optarg ? optarg : "";
        }
    }
    int status = take_operands(args, argv + optind);
    return status == EXIT_SUCCESS ? args->command->run(args) : status;
}

int cli_main(const struct cli_program *program, int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    struct cli_args args = {
        .config_path = program->default_config, .program = program, .command = program->commands[0]};
    const char *word = find_command_word(argc, argv);
    const struct cli_command *const *command = program->commands;
    while (*command && strcmp((*command)->name, word) != 0)
        command++;
    if (!*command)
        return cli_refuse(&args, "unknown command '%s'", word);
    args.command = *command;
    int status = parse_and_run(&args, argc, argv);
    if (fflush(stdout) != 0 && errno != EPIPE) {
        fprintf(stderr, "%s: cannot write to standard output: %s\n", program->name, strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
