/* The command line of both programs, from one table of commands. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Beside EXIT_SUCCESS and EXIT_FAILURE: bad usage or a bad config. */
#define EXIT_USAGE 2
#define CLI_OPTIONS_MAX 12

struct cli_option {
    const char *name;  /* without the dashes */
    const char *value; /* what --help calls its value; NULL for a flag */
    const char *help;
};

struct cli_args;

struct cli_command {
    const char *name;    /* "" is the program run without a subcommand, and comes first */
    const char *operand; /* what --help calls its one operand; NULL if it takes none */
    const char *help;
    int (*run)(const struct cli_args *args);
    struct cli_option options[CLI_OPTIONS_MAX];
};

struct cli_program {
    const char *name;
    const char *default_config;
    const struct cli_command *const *commands; /* ends with NULL */
};

struct cli_args {
    const char *config_path;
    bool config_given; /* by -c, not by default */
    const char *operand;
    const struct cli_program *program;
    const struct cli_command *command;
    const char *values[CLI_OPTIONS_MAX];
};

/* Parses, answers --help and --version, runs the command and returns the exit status. */
int cli_main(const struct cli_program *program, int argc, char **argv);

/* The option's value, "" for a flag that was given, or NULL. */
const char *cli_value(const struct cli_args *args, const char *option);
bool cli_flag(const struct cli_args *args, const char *option);

/* Says what is wrong with the command line and returns EXIT_USAGE. */
int cli_refuse(const struct cli_args *args, const char *format, ...) __attribute__((format(printf, 2, 3)));
