"""`lfx explore`, in brief. tests/explore/test_explore_command.py has the rest."""

import json
import re
import shutil
import subprocess

import pytest
from conftest import HERE

from lfxlab.explore import coverage, folding, interleaving, staleness
from lfxlab.vm import unseen


@pytest.fixture
def explorer(build):
    if not (build / "check/explore").is_dir():
        pytest.skip("this build has no explorer")


def inline(text):
    return f'\t.file 1 "a b.c"\n\t.loc 1 7 3\n#APP\n\t{text}\n#NO_APP\n\tmovq (%rax), %rbx\n'


@pytest.mark.parametrize(
    "text",
    [
        "",
        "pause",
        "rep; nop",
        ".byte 0xf3, 0x90",
        "prefetchw 64(%rdi)",
        "leaq 8(%rax,%rbx,2), %rcx # lock; movq (%rax), %rax",
        "1: bsrq %rax, %rbx; dec %ecx; jnz 1b",
        "xchg %ax, %ax",
        "mfence",
        "rdtsc",
        "lock orq $0, (%rsp)",
        "lock; addl $0,-4(%rsp)",
        "LOCK\n\tORL $0x0, 0(%RSP)",
        '.pushsection .note.stapsdt,"?","note"\n.8byte 0\n.popsection',
    ],
)
def test_harmless_and_modelled_assembly_is_accepted(text):
    assert not list(unseen.in_assembly(inline(text)))


@pytest.mark.parametrize(
    "text",
    [
        "lock; xaddq %rax, (%rdi)",
        "lock\n\tcmpxchg16b (%rdi)",
        "lock addl $1, (%rsp)",
        "lock orq $0, (%rdi)",
        "xchgq %rax, 8(%rdi)",
        "movq (%rdi), %rax",
        "movl $1, flag",
        "movq %fs:0, %rax",
        "nop; rep movsb",
        "call helper",
        "jmp helper",
        ".byte 0x0f, 0x31",
        '.pushsection .note,"?"\n.popsection\n.byte 0xf0',
        "sfence",
        "syscall",
        "RDTSCP",
    ],
)
def test_assembly_that_the_machine_would_miss_is_found_with_its_line(text):
    assert [(each.file, each.line) for each in unseen.in_assembly(inline(text))] == [("a b.c", 7)]


def test_a_function_that_opts_out_is_found_with_its_line():
    text = '# 5 "q.h" 1\nchar *s = "no_sanitize_thread";\n__attribute__((no_sanitize("thread")))\n'
    assert [(each.file, each.line) for each in unseen.in_preprocessed(text)] == [("q.h", 6)]
    assert not list(unseen.in_preprocessed(text.replace('"thread"', '"address"')))


def test_the_explored_library_has_no_instruction_that_the_machine_would_miss(build, explorer):
    def hidden(path):
        texts = {text for function in coverage.disassembly(path) for _, text in function}
        assert len(texts) > 1000
        return {text for text in texts if unseen.hidden_effect(" ".join(text.split()))}

    assert not hidden(build / "machine/liblfx-explored.so")
    assert hidden(build / "liblfx.so")


def event(kind, time, thread=1, address="block 1", size=8, **more):
    facts = dict(place="q.c:1", stack=["q.c:1"], order="relaxed", source=0, behind=0)
    return dict(facts, kind=kind, time=time, thread=thread, address=address, size=size, **more)


def printed(events, full=False, cut=False):
    staleness.annotate(events)
    lines = {each["place"]: {"text": None, "in_plugin": "q.c" in each["place"]} for each in events}
    execution = dict(events=events, detail="", address=None, cut=cut, blocks={}, lines=lines)
    return interleaving.table(execution, full)


def test_a_stale_access_names_what_it_saw_and_what_it_missed():
    text = "\n".join(
        printed(
            [
                event("store", 2, written="(1, 2)", size=16),
                event("store", 4, written="3", address="block 1+8"),
                event("store", 6, written="4"),
                event("store", 8, 2, "block 1+8", written="5", source=2, behind=1),
                event("load", 10, 3, "block 1+8", read="5", source=8, behind=1),
            ]
        )
    )
    assert "placed early: it follows step 1's store, and is overwritten by 3 from step 2" in text
    assert "stale: it saw step 4's store, and missed 3 from step 2" in text


def test_a_long_trace_keeps_what_explains_it_and_folds_the_rest():
    noise = [event("load", 0, read="0", place=f"q.c:{at}", stack=[str(at)]) for at in range(200)]
    spin = [event("load", 0, 2, read="0", stack=[str(at % 3)]) for at in range(3000)]
    events = [event("store", 2, written="7"), *noise, event("load", 4, 2, read="0", behind=1)]
    events += [*spin, event("store", 6, written="8")]
    lines = printed(events)
    assert len(lines) <= folding.MOST_ROWS + 4
    text = "\n".join(lines)
    assert "block 1 = 7" in text and "missed 7 from step 1" in text and "block 1 = 8" in text
    assert "steps 203-205 repeat 999 times" in text
    assert len(printed(events, full=True)) > len(events)


def steps(count, thread, name):
    """With no loop in them."""
    stacks = ([f"{name}{at}"] for at in range(count))
    return [event("load", 0, thread, "block 9", read="0", stack=stack) for stack in stacks]


def test_a_stale_load_is_not_folded_into_its_loop():
    scan = [event("load", 0, 2, read="0", behind=int(at == 20)) for at in range(40)]
    assert "^ stale" in "\n".join(printed([event("store", 2, written="7"), *scan]))


@pytest.mark.parametrize(
    "between, is_aba",
    [("5 4", True), ("5 4 4", True), ("", False), ("4", False), ("5 4 returns", False)],
)
def test_an_aba_is_marked_and_kept(between, is_aba):
    events = [event("load", 1, read="4"), *steps(50, 2, "a")]
    for time, word in enumerate(between.split(), 2):
        note = dict(kind="note", thread=1, text="poll returns 16", place="q.c:1", stack=[])
        events.append(note if word == "returns" else event("store", time, 2, written=word))
    source = max(each.get("time", 0) for each in events)
    events += [*steps(50, 2, "b"), event("update", 9, read="4", written="6", source=source)]
    text = "\n".join(printed([*events, *steps(50, 1, "c")]))
    assert ("ABA: it changed after step 1 read it" in text) == is_aba


def test_thread_0_counts_as_a_rival_until_it_tidies_up():
    rival = event("store", 2, 0, written="77")
    events = [*steps(40, 1, "a"), *steps(9, 0, "b"), rival, *steps(9, 0, "c"), *steps(40, 1, "d")]
    text = "\n".join(printed([*events, event("store", 4, 0, written="88"), *steps(9, 0, "e")]))
    assert "= 77" in text and "= 88" not in text


def test_the_steps_of_lfx_leave_room_for_the_queues():
    ours = [event("store", 0, written="1", place="lfx.c:1", stack=[str(at)]) for at in range(50)]
    text = "\n".join(printed([*steps(9, 1, "a"), event("store", 2, written="77"), *ours]))
    assert "= 77" in text


def test_a_failure_is_explained_and_its_command_repeats_it(lfx, explorer, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(lfx.folder / "cache"))
    source = shutil.copy(HERE / "data/spin_queue.c", lfx.folder / "it's mine.c")
    lines = source.read_text().splitlines()
    peek = next(number for number, line in enumerate(lines, 1) if "the peek" in line)
    words = ["--case=seq_cst", "--executions=2000", "--", "-DPEEK_ORDER=(memory_order_relaxed)"]
    shown = lfx.run("explore", source.name, *words, status=1).stdout
    assert re.search(rf"it's mine.c:{peek} +load relaxed +block \d+ = 0\n +\^ stale", shown)
    assert lines[peek - 1].strip() in shown and len(shown.splitlines()) < 50

    command = re.search("^replay: (.*)", shown, re.MULTILINE)[1].replace(" -- ", " --json -- ")
    again = subprocess.run(["sh", "-c", command], cwd=lfx.folder, capture_output=True, timeout=60)
    assert (again.returncode, again.stderr) == (1, b"")
    report = json.loads(again.stdout)
    assert report["finding"] == "seq-cst" and report["token"] in command


def test_a_build_with_no_explorer_says_so(fake):
    assert "has no explorer" in fake.run("explore", "default", status=2).stderr
