/* A script in words. */
#include "options.h"
#include "pool_script.h"

#include <stdarg.h>
#include <stdio.h>

void say(sentence *into, const char *format, ...)
{
    if (into->used >= into->size)
        return;
    va_list arguments;
    va_start(arguments, format);
    into->used +=
        (size_t)vsnprintf(into->text + into->used, into->size - into->used, format, arguments);
    va_end(arguments);
}

const char *name_of_verb(uint32_t call)
{
    static const char *const names[VERBS] = {
        [EXECUTE] = "execute",
        [TRY] = "try_execute",
        [BULK] = "execute_bulk",
        [GET_FUTURE] = "submit and get",
        [CANCEL_FUTURE] = "submit and cancel",
        [RELEASE_FUTURE] = "submit and release",
        [SHUTDOWN] = "shutdown",
        [SHUTDOWN_NOW] = "shutdown_now",
        [PRESTART] = "prestart",
        [RAISE_CORE] = "raise the core size",
        [LOWER_CORE] = "lower the core size",
        [RAISE_MAX] = "raise the maximum",
        [LOWER_MAX] = "lower the maximum",
        [CORE_TIMEOUT] = "let core workers time out",
        [CUT_KEEP_ALIVE] = "cut the keep-alive",
        [AWAIT_TASKS] = "wait for its tasks",
        [OUTWAIT_KEEP_ALIVE] = "sleep for the keep-alive",
    };
    return names[verb_of(call)];
}

const char *name_of_wait(uint32_t wait)
{
    static const char *const waits[WAITS] = {"park", "adaptive", "adaptive without barging",
                                             "yield", "spin"};
    return waits[wait];
}

static void say_settings(sentence *into, const pool_script *script)
{
    static const char *const policies[POLICIES] = {"block", "abort", "caller runs", "discard",
                                                   "discard oldest"};
    static const char *const keep_alives[KEEP_ALIVES] = {"", ", a brief keep-alive",
                                                         ", a long keep-alive"};
    say(into, "core %u, max %u", script->core, script->core + script->extra);
    if (script->prestarted)
        say(into, ", %u %s", script->prestarted, script->unsettled ? "starting" : "prestarted");
    if (script->capacity)
        say(into, ", capacity %u", script->capacity);
    say(into, ", wait %s, policy %s%s%s%s%s", name_of_wait(script->wait), policies[script->policy],
        keep_alives[script->keep_alive], script->core_timeout ? ", core timeout" : "",
        script->hooked ? ", hooks" : "", script->limited ? ", max_submitters" : "");
    if (script->leased)
        say(into, ", after client A has earned a lease");
    const char *options = small_options(variant_of_script(script));
    if (options[0])
        say(into, ", queue options %s", options);
}

static void say_call(sentence *into, const subject *tested, uint32_t call)
{
    static const char *const kinds[] = {"",           " (holds its worker)", " (meets)",
                                        " (submits)", " (sleeps)",           " (slow)"};
    static const char *const dues[] = {"", " due in a moment", " due soon", " due late"};
    unsigned due = (call & DUE_BITS) / DUE_IN_A_MOMENT;
    say(into, "%s%s", name_of_verb(call), kinds[(call & KIND_BITS) / GATED]);
    if (tested->declared.order == LFX_ORDER_DELAY)
        say(into, "%s", dues[due]);
    else if (due)
        say(into, " of rank %u", due);
}

void describe_pool_scenario(const subject *tested, const scenario *numbers, char *text, size_t size)
{
    static const char *const endings[ENDINGS] = {"", "; then the pool comes to rest",
                                                 "; the main thread awaits termination",
                                                 "; the main thread destroys the pool"};
    const pool_script script = pool_script_of(numbers);
    sentence whole = {text, size, 0};
    if (!is_sound(tested, &script)) {
        say(&whole, "no scenario of this version");
        return;
    }
    say_settings(&whole, &script);
    for (unsigned client = 0; client < count_clients(&script); client++) {
        const uint32_t *calls = script.calls[client];
        say(&whole, "; client %c%s: ", 'A' + client, calls[0] & EARLY ? " beforehand" : "");
        for (unsigned index = 0; index < MOST_CALLS && calls[index]; index++) {
            if (index > 0)
                say(&whole, "%s", (calls[index - 1] ^ calls[index]) & EARLY ? ", now: " : ", ");
            say_call(&whole, tested, calls[index]);
        }
    }
    say(&whole, "%s", endings[script.ending]);
}
