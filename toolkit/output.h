/* Writing the results of lfx-bench and lfx-check, so that none is lost in silence. */
#ifndef TOOLKIT_OUTPUT_H
#define TOOLKIT_OUTPUT_H

#include <jansson.h>
#include <stdbool.h>

/* Unbuffered. Its first failure is reported on standard error, with its name and the cause. */
struct output {
    const char *name;
    int descriptor;
    bool failed;
};

extern struct output standard_output;

/* Call it first. `program` begins each message. */
void output_begin(const char *program);

/*
 * While diverted, whatever else the process prints to `stdout` goes to standard error, and so a
 * plug-in stays out of the results. `standard_output` is not affected.
 */
void output_divert(bool diverted);

/* `mode` is O_APPEND or O_TRUNC. /dev/stdout is the real one only while nothing is diverted. */
bool output_open(struct output *output, const char *path, int mode);

void output_printf(struct output *output, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* With a newline, in one write. `flags` are Jansson's. Releases `value`. */
void output_json(struct output *output, json_t *value, size_t flags);

/* Whether all of it was written. Some file systems say only now that it was not. */
bool output_close(struct output *output);

/* The same for standard output and standard error. */
bool output_end(void);

#endif
