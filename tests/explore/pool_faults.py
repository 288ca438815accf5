"""Bugs to plant in the pool, and the building of a library that has one."""

import json
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2] / "src"
LIBRARY = "liblfx-explored.so"
FENCE = "lfx_full_fence();"
NOTIFY_IDLE = "lfx_eventcount_notify(&pool->idle);"
NOTIFY_ROOM = "lfx_eventcount_notify(&pool->room);"


@dataclass(frozen=True)
class Fault:
    """The first `old` after `after` becomes `new`, and `case` on `queue` must then fail."""

    name: str
    case: str
    queue: str
    path: str
    after: str
    old: str
    new: str = "{}"
    findings: str = "deadlock lost-wake-up"  # any one of them
    users: str = ""  # of a header: the sources to compile again


# fmt: off
FAULTS = [
    Fault("no wake after an offer", "parking", "default",
          "pool/execute.c", "void after_offer(", NOTIFY_IDLE),
    Fault("no fence after an offer", "parking", "vyukov",
          "pool/execute.c", "void after_offer(", FENCE),
    Fault("no fence in prepare_wait", "parking", "vyukov",
          "sync/eventcount.c", "void lfx_eventcount_prepare_wait(", FENCE),
    Fault("no poll after prepare_wait", "parking", "default",
          "pool/idle.c", "bool wait_on_queue(", "if (lfx_port_poll(",
          "if (!lfx_waiter_is_prepared(waiter) && lfx_port_poll("),
    Fault("no wake passed on", "parking", "default",
          "pool/idle.c", "void lfx_pass_on_wakeup(", "lfx_eventcount_wake_one(&pool->idle);"),
    Fault("a wake leaves the epoch alone", "parking", "default",
          "sync/eventcount.c", "void lfx_eventcount_wake_one(",
          "atomic_fetch_add(&events->epoch, 1);"),
    Fault("the epoch is read at the sleep", "parking", "default",
          "sync/eventcount.c", "int lfx_eventcount_commit_wait(",
          "entry->epoch", "atomic_load(&events->epoch)"),
    Fault("a delivery does not release", "parking", "handoff",
          "sync/parker.c", "bool add_and_wake(", "memory_order_release", "memory_order_relaxed",
          findings="data-race"),
    Fault("a parker sleeps on a changed word", "parking", "handoff",
          "sync/parker.c", "void lfx_parker_park(", "        return;",
          "        seen = atomic_fetch_or(&parker->word, ASLEEP);"),
    Fault("a future's outcome does not release", "parking", "default",
          "pool/future.c", "bool set_outcome(", "memory_order_release", "memory_order_relaxed",
          findings="data-race"),

    Fault("no fence after a poll", "blocking", "vyukov",
          "pool/worker.h", "void lfx_after_poll(", FENCE, users="pool/idle.c pool/worker.c"),
    Fault("no wake after a poll", "blocking", "default",
          "pool/worker.h", "void lfx_after_poll(", NOTIFY_ROOM, users="pool/idle.c pool/worker.c"),
    Fault("no wake after enlisting", "blocking", "handoff",
          "pool/idle.c", "void lfx_enlist(", NOTIFY_ROOM),
    Fault("a searching submitter passes no wake on", "blocking", "handoff",
          "pool/blocking.c", "bool poll_out_of_line(", NOTIFY_ROOM),
    Fault("a place goes before its turn is delivered", "blocking", "default",
          "sync/turnstile.c", "bool lfx_turnstile_leave(",
          "lfx_parker_await_delivery(&place->parker);", findings="data-race"),

    Fault("the alarm is not passed on", "alarm", "delay",
          "pool/idle.c", "bool has_work_to_pass_on(",
          "!lfx_eventcount_alarm_covers(&pool->idle, lfx_next_due(worker))",
          "lfx_work_is_due(pool, &worker->caller.port)"),
    Fault("an earlier task does not move the alarm", "alarm", "delay",
          "sync/eventcount.c", "bool take_alarm(", "due < alarm",
          "due < alarm && alarm == LFX_NEVER"),
    Fault("the alarm is not given up", "alarm", "delay",
          "sync/eventcount.c", "int lfx_eventcount_commit_wait(",
          "atomic_compare_exchange_strong(&events->alarm, &due, LFX_NEVER);"),

    Fault("no grace period", "shutdown", "default",
          "pool/shutdown.c", "lfx_status shut_down(", "lfx_rcu_synchronize();",
          findings="lost contract"),
    Fault("a bulk offer outside the read section", "shutdown", "default",
          "pool/execute.c", "size_t offer_chunk(", "? lfx_port_offer_bulk(",
          "? (lfx_rcu_leave(), lfx_rcu_enter(), lfx_port_offer_bulk)(", findings="lost contract"),
    Fault("no wake after the seal", "shutdown", "default",
          "pool/shutdown.c", '"shutdown.sealed"', "lfx_wake_everyone(pool);"),
    Fault("tidying does not wait for a shutdown", "shutdown", "default",
          "pool/shutdown.c", "bool begin_tidying(", "pool->shutdowns == 0", "true",
          findings="contract"),
    Fault("tidying begins twice", "shutdown", "default",
          "pool/shutdown.c", "bool begin_tidying(", "!lfx_has_reached(word, LFX_TIDYING)", "true",
          findings="contract"),
    Fault("tidying does not wait for a starting worker", "shutdown", "default",
          "pool/shutdown.c", "bool begin_tidying(", "lfx_workers_in(word) == 0", "true",
          findings="lost contract deadlock"),
    Fault("tidying does not wait for the queue", "shutdown", "default",
          "pool/shutdown.c", "bool begin_tidying(", "lfx_port_size(&pool->port) == 0", "true",
          findings="lost"),
    Fault("tidying does not wait for an eviction", "shutdown", "default",
          "pool/shutdown.c", "bool begin_tidying(", "atomic_load(&pool->evictions) == 0", "true",
          findings="lost"),
    Fault("an eviction does not try to terminate", "shutdown", "default",
          "pool/policy.c", "void end_eviction(", "lfx_try_terminate(*pool);"),
    Fault("a shutdown does not try to terminate", "shutdown", "default",
          "pool/shutdown.c", "void end_shutdown(", "lfx_try_terminate(pool);"),
    Fault("a leaving worker wakes no other", "shutdown", "delay",
          "pool/worker.c", "void end_worker(", "lfx_eventcount_wake_all(&pool->idle);"),
    Fault("a withdrawal is taken for granted", "shutdown", "handoff",
          "pool/idle.c", '"idle.withdrawing"', "&worker->receiver))", "&worker->receiver) || 1)",
          findings="lost use-after-free"),

    Fault("an offer does not look for the last worker", "retiring", "default",
          "pool/execute.c", "void after_offer(", " || workers == 0", ""),
    Fault("an offer does not look for a core worker", "retiring", "default",
          "pool/execute.c", "void after_offer(", "workers < wanted || ", ""),
    Fault("the last worker does not look at the queue", "retiring", "default",
          "pool/worker.c", "int workers_wanted(", "core == 0 && work_remains ? 1 : core", "core"),
    Fault("a core worker does not look at the queue", "retiring", "default",
          "pool/worker.c", "int workers_wanted(", " || lfx_work_is_due(pool, &pool->port)", ""),
    Fault("workers that time out together all go", "retiring", "default",
          "pool/idle.c", "bool uncount(", "bool gone =",
          "word = atomic_load(&pool->word);\nbool gone =", findings="contract"),
    Fault("a leaving worker passes no wake on", "retiring", "default",
          "pool/worker.c", "void end_worker(", "lfx_pass_on_wakeup(worker);"),
    Fault("a leaving worker wakes no submitter", "retiring", "handoff",
          "pool/worker.c", "void end_worker(", NOTIFY_ROOM),
    Fault("a setting wakes nobody", "retiring", "default",
          "pool/settings.c", "lfx_status commit_sizes(", "lfx_wake_everyone(pool);",
          findings="contract"),
    Fault("a higher core size starts no worker", "retiring", "default",
          "pool/settings.c", "lfx_status lfx_set_core_workers(", "= queued(pool);", "= 0;"),

    Fault("destroy does not wait for a submitter", "destroy", "default",
          "pool/caller.c", "bool anyone_inside(", "return true;", "continue;",
          findings="use-after-free data-race"),
    Fault("destroy does not wait for other calls", "destroy", "default",
          "pool/caller.c", "bool anyone_inside(",
          "atomic_load(&pool->calls_in_progress) > 0", "false",
          findings="use-after-free data-race"),
    Fault("a submitter's leaving does not release", "destroy", "default",
          "pool/caller.h", "void lfx_caller_leave(", "memory_order_release",
          "memory_order_relaxed", users="pool/execute.c", findings="use-after-free data-race"),
    Fault("destroy does not join the last worker", "destroy", "default",
          "pool/pool.c", "lfx_status lfx_pool_destroy(", "lfx_join_worker(pool->ended);",
          findings="leak"),
    Fault("destroy does not wait for workers' last steps", "destroy", "default",
          "pool/pool.c", "void await_last_thread(", "pool->threads == 0", "true",
          findings="use-after-free data-race"),
    Fault("an ending thread keeps its record", "destroy", "default",
          "pool/caller.c", "void at_thread_end(", "free_detached_records();", findings="leak"),
    Fault("a future's last owner does not acquire", "destroy", "default",
          "pool/future.c", "void lfx_future_release(",
          "memory_order_acq_rel", "memory_order_release", findings="use-after-free data-race"),
    Fault("a cancel does not wake its task", "destroy", "default",
          "pool/future.c", "bool lfx_future_cancel(", "lfx_parker_unpark(future->runner->parker);"),
]
# fmt: on


def planted(fault: Fault) -> str:
    """The text of the faulty file. A ValueError means that the pool has changed under the fault."""
    text = (SOURCES / fault.path).read_text()
    start = text.index(fault.old, text.index(fault.after))
    return text[:start] + fault.new + text[start + len(fault.old) :]


def compile_commands(build: Path) -> dict[Path, list[str]]:
    """How the build compiled each source of the explored library."""
    return {
        (build / entry["file"]).resolve(): shlex.split(entry["command"])
        for entry in json.loads((build / "compile_commands.json").read_text())
        if f"{LIBRARY}.p/" in entry["output"]
    }


def build_with(fault: Fault, build: Path, folder: Path) -> Path:
    """Links the build's own objects, but for those that the fault changes."""
    changed = (folder / "src" / fault.path).resolve()
    changed.parent.mkdir(parents=True, exist_ok=True)
    changed.write_text(planted(fault))
    commands = compile_commands(build)
    objects = {source: words[words.index("-o") + 1] for source, words in commands.items()}
    for name in fault.users.split() or [fault.path]:
        original = (SOURCES / name).resolve()
        words = commands[original]
        objects[original] = str(folder / f"{original.stem}.o")
        source = original if fault.users else changed
        includes = [f"-iquote{folder / 'src'}", f"-iquote{original.parent}"]
        compiler = [*words[: words.index("-MD")], "-w", *includes]
        subprocess.run(
            [*compiler, "-c", str(source), "-o", objects[original]],
            cwd=build,
            check=True,
            timeout=60,
        )
    # With the original's soname, so that preloading it keeps the original out.
    library = folder / LIBRARY
    flags = ["-shared", f"-Wl,-soname,{LIBRARY},-z,now", "-lurcu-bp", "-lhwloc"]
    subprocess.run(
        ["cc", "-o", str(library), *objects.values(), *flags], cwd=build, check=True, timeout=60
    )
    return library
