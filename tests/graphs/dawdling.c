/* The example executor, which here sleeps before each task. */
#include <lfx/bench.h>

#define lfx_executor_plugin example
#include "../../examples/my_executor.c" /* NOLINT(bugprone-suspicious-include) */

enum { DELAY_NS = 2000000 };

static void run_late(void *box)
{
    lfx_item task = *(lfx_item *)box;
    free(box);
    lfx_bench_sleep(DELAY_NS);
    task.fn(task.arg);
}

static lfx_status submit_late(void *pool, lfx_fn fn, void *arg)
{
    lfx_item *box = malloc(sizeof *box);
    if (!box)
        return LFX_NO_MEMORY;
    *box = (lfx_item){fn, arg};
    lfx_status status = example.submit(pool, run_late, box);
    if (status != LFX_OK)
        free(box);
    return status;
}

__attribute__((visibility("default"))) lfx_executor plugin __asm__("lfx_executor_plugin");

__attribute__((constructor)) static void declare(void)
{
    plugin = example;
    plugin.submit = submit_late;
}
