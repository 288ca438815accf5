#include "harness/resident.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t status_bytes(const char *label)
{
    FILE *file = fopen("/proc/self/status", "re");
    if (!file)
        return -1;
    int64_t bytes = -1;
    char line[256];
    while (bytes < 0 && fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0)
            bytes = strtoll(line + strlen(label), NULL, 10) * 1024;
    fclose(file);
    return bytes;
}

int64_t resident_bytes(void)
{
    return status_bytes("VmRSS:");
}

/* getrusage would not do: its peak survives exec, and so includes the program that started us. */
int64_t resident_peak_bytes(void)
{
    return status_bytes("VmHWM:");
}

bool resident_reset_peak(void)
{
    FILE *file = fopen("/proc/self/clear_refs", "we");
    if (!file)
        return false;
    fputs("5", file);
    return fclose(file) == 0;
}
