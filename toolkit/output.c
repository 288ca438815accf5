#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct output standard_output = {.name = "standard output"};

static const char *program_name;

static void report_failure(struct output *output, int cause)
{
    if (!output->failed)
        (void)fprintf(stderr, "%s: cannot write %s: %s\n", program_name, output->name,
                      strerror(cause));
    output->failed = true;
    /* The reader has left, so end as a shell's pipeline expects. */
    if (cause == EPIPE) {
        (void)signal(SIGPIPE, SIG_DFL);
        (void)raise(SIGPIPE);
    }
}

void output_begin(const char *program)
{
    program_name = program;
    /* Either would end the process before it could say which file was at fault. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    /* The next file would take a closed one's number. Writing to standard output still fails. */
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            (void)open("/dev/null", descriptor == STDERR_FILENO ? O_WRONLY : O_RDONLY);
    standard_output.descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    (void)setvbuf(stdout, NULL, _IOLBF, 0); /* keeps a plug-in's last words before a crash */
}

void output_divert(bool diverted)
{
    (void)fflush(stdout);
    dup2(diverted ? STDERR_FILENO : standard_output.descriptor, STDOUT_FILENO);
}

bool output_open(struct output *output, const char *path, int mode)
{
    *output = (struct output){path, open(path, O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0666), false};
    if (output->descriptor < 0)
        report_failure(output, errno);
    return !output->failed;
}

void output_printf(struct output *output, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): misreported after another file */
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        report_failure(output, ENOMEM);
        return;
    }
    for (ssize_t done = 0; done < length && !output->failed;) {
        ssize_t written = write(output->descriptor, text + done, (size_t)(length - done));
        if (written >= 0)
            done += written;
        else if (errno != EINTR)
            report_failure(output, errno);
    }
    free(text);
}

void output_json(struct output *output, json_t *value, size_t flags)
{
    char *text = json_dumps(value, flags);
    if (text)
        output_printf(output, "%s\n", text);
    else
        report_failure(output, ENOMEM);
    free(text);
    json_decref(value);
}

bool output_close(struct output *output)
{
    if (output->descriptor >= 0 && close(output->descriptor) != 0 && errno != EINTR)
        report_failure(output, errno);
    output->descriptor = -1;
    return !output->failed;
}

bool output_end(void)
{
    return output_close(&standard_output) && !ferror(stderr);
}
