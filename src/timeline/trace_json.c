/* Writing a timeline in the Trace Event format. It prints no float, so no locale can change it. */
#include "timeline/timeline.h"

#include <inttypes.h>
#include <unistd.h>

typedef struct writer {
    const lfx_timeline *timeline;
    FILE *file;
    int process;
    uint64_t flows;
} writer;

static const char *const activity_names[] = {
    [LFX_IS_RUNNING] = "running",
    [LFX_IS_SIGNALLING] = "signalling",
    [LFX_IS_SPINNING] = "spinning",
    [LFX_IS_PAUSING] = "pausing: batching delay",
    [LFX_IS_IN_CROWDED_SLEEP] = "pausing: crowded sleep",
    [LFX_IS_PARKED] = "parked",
    [LFX_IS_WAKING] = "waking",
};

/* The length of the UTF-8 character beyond ASCII at `text` (RFC 3629), or 0 if there is none. */
static int character_length(const unsigned char *text)
{
    int length = *text > 0xf4 || *text < 0xc2 ? 0 : *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
    int low = *text == 0xe0 ? 0xa0 : *text == 0xf0 ? 0x90 : 0x80;
    int high = *text == 0xed ? 0x9f : *text == 0xf4 ? 0x8f : 0xbf;
    for (int i = 1; i < length; i++, low = 0x80, high = 0xbf)
        if (text[i] < low || text[i] > high)
            return 0;
    return length;
}

/* A thread's name is any bytes, and the kernel may have cut a character in two. */
static void write_text(FILE *file, const char *name)
{
    for (const unsigned char *text = (const unsigned char *)name; *text;) {
        int length = character_length(text);
        if (length)
            (void)fprintf(file, "%.*s", length, (const char *)text);
        else if (*text < ' ' || *text > '~' || *text == '"' || *text == '\\')
            (void)fprintf(file, "\\u%04x", *text < 0x80 ? *text : 0xfffd);
        else
            (void)fputc(*text, file);
        text += length ? length : 1;
    }
}

static void write_time(const writer *out, const char *key, int64_t ns)
{
    (void)fprintf(out->file, ",\"%s\":%" PRId64 ".%03d", key, ns / 1000, (int)(ns % 1000));
}

/* The caller adds any other fields, and the closing brace. */
static void open_event(const writer *out, char phase, const char *category, const char *name,
                       const lfx_track *track, int64_t time)
{
    (void)fprintf(out->file,
                  ",\n{\"ph\":\"%c\",\"cat\":\"%s\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d", phase,
                  category, name, out->process, track->id);
    write_time(out, "ts", time - LFX_PEEK(&out->timeline->from));
}

/* It ends 1 ns early. Viewers add times as floats, and drop a slice that seems to overlap. */
static void write_slice(const writer *out, const lfx_track *track, const char *name, int64_t begin,
                        int64_t end)
{
    open_event(out, 'X', "thread", name, track, begin);
    write_time(out, "dur", end - begin - 1);
    (void)fputc('}', out->file);
}

/* Each end lies just inside its slice, since a viewer may give a boundary to either neighbour. */
static void write_flow(writer *out, const lfx_track *sleeper, lfx_event waking)
{
    const lfx_track *waker = &out->timeline->tracks[waking.waker];
    /* Acquire pairs with lfx_track_open. */
    if (!atomic_load_explicit(&waker->is_ready, memory_order_acquire) ||
        waking.begin >= LFX_PEEK(&waker->dropped_from) || waking.end - waking.begin <= 3)
        return;
    open_event(out, 's', "wake", "wake", waker, waking.begin + 1);
    (void)fprintf(out->file, ",\"id\":%" PRIu64 "}", ++out->flows);
    open_event(out, 'f', "wake", "wake", sleeper, waking.end - 2);
    (void)fprintf(out->file, ",\"id\":%" PRIu64 ",\"bp\":\"e\"}", out->flows);
}

static void write_activity(const writer *out, const lfx_track *track, lfx_event event)
{
    if (event.kind != LFX_IS_GONE && event.end > event.begin)
        write_slice(out, track, activity_names[event.kind], event.begin, event.end);
}

static void write_event(writer *out, const lfx_track *track, lfx_event event)
{
    if (event.kind == LFX_DEPTH_READING) {
        open_event(out, 'C', "queue", "queue", track, event.begin);
        (void)fprintf(out->file, ",\"args\":{\"depth\":%" PRId64 "}}", event.end);
        return;
    }
    write_activity(out, track, event);
    if (event.kind == LFX_IS_WAKING)
        write_flow(out, track, event);
}

static void write_track(writer *out, const lfx_track *track)
{
    lfx_track_reading reading;
    if (!lfx_track_read(track, &reading))
        return;
    int64_t from = LFX_PEEK(&out->timeline->from), until = LFX_PEEK(&out->timeline->until);
    open_event(out, 'M', "__metadata", "thread_name", track, from);
    (void)fprintf(out->file, ",\"args\":{\"name\":\"%s ",
                  LFX_PEEK(&track->is_worker) ? "worker" : "submitter");
    write_text(out->file, track->name);
    (void)fputs("\"}}", out->file);

    const lfx_event_page *page = NULL;
    for (uint64_t i = 0; i < reading.events; i++) {
        if (i % LFX_EVENTS_PER_PAGE == 0)
            page = page ? page->next : track->first_page;
        write_event(out, track, page->events[i % LFX_EVENTS_PER_PAGE]);
    }
    int64_t dropped_from = LFX_PEEK(&track->dropped_from);
    if (dropped_from < until)
        write_slice(out, track, "dropped: the timeline is full",
                    dropped_from > from ? dropped_from : from, until);
    else if (LFX_PEEK(&out->timeline->has_pool)) /* from outside, no activity is known */
        write_activity(out, track, reading.last);
}

static void write_edge(const writer *out, const lfx_sample *sample, char phase, const char *name,
                       int64_t time)
{
    open_event(out, phase, "task", name, sample->submitter, time);
    (void)fprintf(out->file, ",\"id2\":{\"local\":\"0x%tx\"}", sample - out->timeline->samples + 1);
}

static void write_task(const writer *out, const lfx_sample *sample)
{
    lfx_journey task;
    if (!lfx_sample_read(sample, &task))
        return;
    bool slept = task.slept_until > task.slept_from;
    const struct {
        const char *name;
        int64_t begin, end;
    } stages[] = {
        {"being submitted", task.submitted, task.queued},
        {"in the queue", task.queued, slept ? task.slept_from : task.started},
        {"waiting for a wake-up", task.slept_from, task.slept_until},
        {"in the queue", slept ? task.slept_until : task.started, task.started},
        {"running", task.started, task.ended},
    };
    write_edge(out, sample, 'b', "task", task.submitted);
    (void)fprintf(out->file,
                  ",\"args\":{\"submitter\":%d,\"worker\":%d,\"stands_for\":%" PRId64 "}}",
                  sample->submitter->id, sample->runner ? sample->runner->id : 0, sample->weight);
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++) {
        if (stages[i].end == stages[i].begin)
            continue;
        write_edge(out, sample, 'b', stages[i].name, stages[i].begin);
        (void)fputc('}', out->file);
        write_edge(out, sample, 'e', stages[i].name, stages[i].end);
        (void)fputc('}', out->file);
    }
    write_edge(out, sample, 'e', "task", task.ended);
    (void)fputc('}', out->file);
}

lfx_status lfx_timeline_write(const lfx_timeline *timeline, FILE *file)
{
    lfx_timeline_summary summary = {.struct_size = sizeof summary};
    if (!file || lfx_timeline_summarize(timeline, &summary) != LFX_OK)
        return LFX_INVALID;
    writer out = {timeline, file, getpid(), 0};
    (void)fprintf(file,
                  "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"version\":\"lfx %s\","
                  "\"duration_ns\":%" PRId64 ",\"dropped_events\":%" PRIu64
                  ",\"dropped_tasks\":%" PRIu64 ",\"dropped_threads\":%" PRIu64 "},\n"
                  "\"traceEvents\":[\n"
                  "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"lfx\"}}",
                  LFX_VERSION, summary.duration_ns, summary.dropped_events, summary.dropped_tasks,
                  summary.dropped_threads, out.process);
    for (size_t i = 0; i < lfx_taken(&timeline->tracks_taken, timeline->most_tracks); i++)
        write_track(&out, &timeline->tracks[i]);
    for (size_t i = 0; i < lfx_taken(&timeline->samples_taken, timeline->most_samples); i++)
        write_task(&out, &timeline->samples[i]);
    (void)fputs("\n]}\n", file);
    return fflush(file) == 0 && !ferror(file) ? LFX_OK : LFX_FAILED;
}
