#include "common/checkup.h"

#include "common/table.h"

struct checkup {
    struct report *report;
    int counts[FINDING_FAILED + 1];
};

void checkup_add(struct checkup *checkup, enum finding finding, const char *subject, const char *format, ...)
{
    static const char *const names[] = {"ok", "warning", "failed"};
    va_list args;
    va_start(args, format);
    AUTO_FREE char *detail = xvasprintf(format, args);
    va_end(args);
    checkup->counts[finding]++;
    report_text(checkup->report, span_of(names[finding]));
    report_text(checkup->report, span_of(subject));
    report_text(checkup->report, span_of(detail));
}

struct checkup *checkup_new(bool as_json)
{
    struct checkup *checkup = xcalloc(1, sizeof *checkup);
    checkup->report = report_new(as_json);
    report_table(checkup->report, "checks", COLUMNS("result", "subject", "detail"));
    return checkup;
}

int checkup_finish(struct checkup *checkup)
{
    int failures = checkup->counts[FINDING_FAILED];
    report_fact(checkup->report, "failures");
    report_number(checkup->report, failures);
    report_fact(checkup->report, "warnings");
    report_number(checkup->report, checkup->counts[FINDING_WARNING]);
    report_print(checkup->report);
    free(checkup);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

int checkup_run(const struct cli_args *args, const struct conf_table *table,
                void (*try_servers)(struct checkup *checkup, const void *config))
{
    bool as_json = cli_flag(args, "json");
    AUTO_BUF error = {0};
    void *config = as_json ? conf_load(table, args->config_path, &error)
                           : conf_load_or_explain(table, args->config_path);
    if (!config && !as_json)
        return EXIT_USAGE;
    struct checkup *checkup = checkup_new(as_json);
    if (!config) {
        checkup_add(checkup, FINDING_FAILED, "config", "%s", buf_text(&error));
        checkup_finish(checkup);
        return EXIT_USAGE;
    }
    checkup_add(checkup, FINDING_OK, "config", "%s is valid", args->config_path);
    if (!cli_flag(args, "offline"))
        try_servers(checkup, config);
    conf_free(config);
    return checkup_finish(checkup);
}
