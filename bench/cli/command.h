/* Reading lfx-bench's command line, whose flags depend on the workload that it names. */
#ifndef BENCH_COMMAND_H
#define BENCH_COMMAND_H

#include "harness/cell.h"

enum action {
    ACTION_RUN,
    ACTION_DRY_RUN,
    ACTION_LIST,
    ACTION_BUILD_INFO,
    ACTION_PROBE,
    ACTION_HELP
};
enum { MAX_OPTION_BYTES = 1024 };

struct command {
    enum action action;
    const char *workload_name, *record_path, *probed_cpus;
    bool no_table;
    struct request request;
    char options[MAX_OPTION_BYTES], wait_options[MAX_OPTION_BYTES];
};

/* Also loads the workload and the executor. Release `request.given` either way. */
bool command_parse(struct command *command, int argc, char **argv, lfx_message *error);

void command_print_help(const struct command *command);

#endif
