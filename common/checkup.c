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

int checkup_run(const struct cli_args *args, const struct conf_table *table,
                void (*try_servers)(struct checkup *checkup, const void *config))
{
    bool as_json = cli_flag(args, "json");
    AUTO_BUF error = {0};
    void *config = as_json ? conf_load(table, args->config_path, &error)
                           : conf_load_or_explain(table, args->config_path);
    if (!config && !as_json)
        return EXIT_USAGE;
    struct checkup checkup = {.report = report_new(as_json)};
    report_table(checkup.report, "checks", COLUMNS("result", "subject", "detail"));
    if (config)
        checkup_add(&checkup, FINDING_OK, "config", "%s is valid", args->config_path);
    else
        checkup_add(&checkup, FINDING_FAILED, "config", "%s", buf_text(&error));
    if (config && !cli_flag(args, "offline"))
        try_servers(&checkup, config);
    report_fact(checkup.report, "failures");
    report_number(checkup.report, checkup.counts[FINDING_FAILED]);
    report_fact(checkup.report, "warnings");
    report_number(checkup.report, checkup.counts[FINDING_WARNING]);
    report_print(checkup.report);
    int status = !config ? EXIT_USAGE : checkup.counts[FINDING_FAILED] ? EXIT_FAILURE : EXIT_SUCCESS;
    conf_free(config);
    return status;
}
