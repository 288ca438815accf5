#include "cli/catalog.h"

#include "cli/peer_adapters.h"
#include "cli/registry.h"
#include "harness/condition.h"
#include "harness/support.h"

#include <dlfcn.h>
#include <lfx/lfx.h>
#include <math.h>
#include <string.h>

static json_t *describe_names(const char *const *names)
{
    json_t *array = json_array();
    for (; names && *names; names++)
        json_array_append_new(array, text_to_json(*names));
    return array;
}

static json_t *describe_ignored(bool is_peer, uint32_t flags)
{
    json_t *array = json_array();
    for (const lfx_parameter *row = standard_parameters(); row->name; row++)
        if (executor_ignores(is_peer, flags, row->name))
            json_array_append_new(array, json_string(row->name));
    if (executor_ignores(is_peer, flags, GROUP_OFFERS))
        json_array_append_new(array, json_string(GROUP_OFFERS));
    return array;
}

static json_t *describe_option(const lfx_queue_option *option)
{
    if (option->words)
        return json_pack("{ss so so sn sn so}", "name", option->name, "help",
                         text_to_json(option->help), "default",
                         text_to_json(option->words[option->initial]), "min", "max", "words",
                         describe_names(option->words));
    return json_pack("{ss so sI sI sI sn}", "name", option->name, "help",
                     text_to_json(option->help), "default", (json_int_t)option->initial, "min",
                     (json_int_t)option->min, "max", (json_int_t)option->max, "words");
}

static json_t *describe_options(const lfx_queue_option *table)
{
    json_t *options = json_array();
    for (; table && table->name; table++)
        json_array_append_new(options, describe_option(table));
    return options;
}

/* A queue's own options, then the one that its channel adds. A handoff stores nothing to box. */
static json_t *describe_queue_options(const lfx_queue *queue)
{
    static const char *const words[] = {"auto", "on", NULL};
    static const lfx_queue_option boxed = {
        .name = "boxed",
        .help = "`on` puts each item in a box, as a pool must for a one-word queue",
        .words = words,
    };
    bool wanted = queue->order != LFX_ORDER_HANDOFF;
    for (const lfx_queue_option *own = queue->options; own && own->name; own++)
        wanted &= strcmp(own->name, boxed.name) != 0;
    json_t *options = describe_options(queue->options);
    if (wanted)
        json_array_append_new(options, describe_option(&boxed));
    return options;
}

static void add_queue_flags(json_t *entry, uint32_t flags)
{
    static const struct {
        const char *key;
        uint32_t flag;
    } keys[] = {
        {"bounded", LFX_QUEUE_BOUNDED},
        {"unbounded", LFX_QUEUE_UNBOUNDED},
        {"early_full", LFX_QUEUE_EARLY_FULL},
        {"early_empty", LFX_QUEUE_EARLY_EMPTY},
        {"boxed", LFX_QUEUE_ONE_WORD}, /* in a pool */
        {"one_word", LFX_QUEUE_ONE_WORD},
        {"single_producer", LFX_QUEUE_SINGLE_PRODUCER},
        {"single_consumer", LFX_QUEUE_SINGLE_CONSUMER},
        {"rounds_up", LFX_QUEUE_ROUNDS_UP},
        {"may_starve", LFX_QUEUE_MAY_STARVE},
    };
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        json_object_set_new(entry, keys[i].key, json_boolean(flags & keys[i].flag));
}

static json_t *describe_thread_limit(size_t limit)
{
    return limit ? json_integer(limit > INT64_MAX ? INT64_MAX : (json_int_t)limit) : json_null();
}

static json_t *describe_queue(const lfx_queue *declared, bool available, const char *package)
{
    lfx_queue queue;
    lfx_queue_read(declared, &queue, sizeof queue);
    json_t *entry = json_pack(
        "{ss so ss ss ss so so so so so sb ss? so so}", "name", queue.name, "summary",
        text_to_json(queue.summary), "order", lfx_order_name(queue.order), "offer_progress",
        lfx_progress_name(queue.offer_progress), "poll_progress",
        lfx_progress_name(queue.poll_progress), "max_threads",
        describe_thread_limit(queue.max_threads), "memory", text_to_json(queue.memory), "advice",
        text_to_json(queue.advice), "library", text_to_json(queue.library), "library_version",
        text_to_json(queue.library_version), "available", available, "package", package, "options",
        describe_queue_options(&queue), "ignores", describe_ignored(false, queue.flags));
    if (entry)
        add_queue_flags(entry, queue.flags);
    json_t *counters = json_array();
    for (const lfx_queue_counter *row = queue.counters; row && row->name; row++)
        json_array_append_new(counters, json_pack("{so so}", "name", text_to_json(row->name),
                                                  "help", text_to_json(row->help)));
    json_object_set_new(entry, "counters", counters);
    return entry;
}

static json_t *describe_absent(const lfx_executor *absent)
{
    lfx_queue outline = {
        .struct_size = sizeof outline,
        .name = absent->name,
        .summary = absent->summary,
        .order = absent->order,
        .offer_progress = absent->progress,
        .poll_progress = absent->progress,
        .flags = executor_capacities(absent),
    };
    return describe_queue(&outline, false, absent->package);
}

static json_t *describe_adapter(const lfx_adapter *adapter)
{
    const lfx_queue *queue;
    lfx_executor absent = outline_adapter(adapter);
    bool loaded = lfx_queue_load(adapter->name, &queue, NULL) == LFX_OK;
    json_t *entry =
        loaded ? describe_queue(queue, true, adapter->package) : describe_absent(&absent);
    Dl_info file; /* for a sweep to hash and watch */
    if (loaded && dladdr(queue, &file))
        json_object_set_new(entry, "path", text_to_json(file.dli_fname));
    json_object_set_new(entry, "adapter", json_true());
    return entry;
}

static json_t *describe_queues(void)
{
    json_t *queues = json_array();
    for (size_t i = 0; lfx_queue_at(i); i++) {
        const lfx_executor *optional = find_executor(optional_queues, lfx_queue_at(i)->name);
        json_array_append_new(
            queues, describe_queue(lfx_queue_at(i), true, optional ? optional->package : NULL));
    }
    for (const lfx_executor *const *absent = optional_queues; *absent; absent++)
        if (!lfx_queue_find((*absent)->name))
            json_array_append_new(queues, describe_absent(*absent));
    for (size_t i = 0; lfx_adapter_at(i); i++)
        json_array_append_new(queues, describe_adapter(lfx_adapter_at(i)));
    return queues;
}

/* The built-in workloads that it runs, or null if it has no limit but the need for a pool. */
static json_t *describe_reach(const lfx_executor *peer)
{
    if (!peer->stand_in && !(peer->flags & LFX_EXECUTOR_HOSTED))
        return json_null();
    json_t *names = json_array();
    for (const lfx_workload *const *workload = builtin_workloads; *workload; workload++)
        if (executor_runs(peer, *workload))
            json_array_append_new(names, json_string((*workload)->name));
    return names;
}

static json_t *describe_peer(const lfx_executor *peer)
{
    return json_pack("{ss so so ss ss sb so so so so so so}", "name", peer->name, "summary",
                     text_to_json(peer->summary), "method", text_to_json(peer->method), "order",
                     lfx_order_name(peer->order), "progress", lfx_progress_name(peer->progress),
                     "available", executor_is_built(peer), "package", text_to_json(peer->package),
                     "library", text_to_json(peer->library), "library_version",
                     text_to_json(peer->library_version ? peer->library_version() : NULL),
                     "options", describe_options(peer->options), "ignores",
                     describe_ignored(true, executor_capacities(peer)), "workloads",
                     describe_reach(peer));
}

static json_t *describe_builtin_peer(const lfx_executor *peer)
{
    lfx_message unused;
    lfx_executor whole; /* one in another language may declare only the first fields */
    bool usable = executor_read(load_peer(peer, &unused), &whole, &unused);
    json_t *entry = describe_peer(usable ? &whole : peer);
    char path[PATH_MAX]; /* for a sweep to hash and watch */
    if (is_peer_adapter(peer))
        json_object_set_new(entry, "adapter", json_true());
    if (peer_adapter_path(peer, path))
        json_object_set_new(entry, "path", text_to_json(path));
    return entry;
}

static json_t *describe_wait_strategies(void)
{
    json_t *strategies = json_array();
    const lfx_wait_info *info;
    for (lfx_wait wait = LFX_WAIT_ADAPTIVE; (info = lfx_wait_describe(wait)); wait++) {
        json_t *options = describe_options(info->options);
        for (size_t i = 0; i < json_array_size(options); i++)
            json_object_set_new(json_array_get(options, i), "reason",
                                json_string(info->reasons[i]));
        json_array_append_new(strategies, json_pack("{ss ss so}", "name", info->name, "summary",
                                                    info->summary, "options", options));
    }
    return strategies;
}

static json_t *describe_limit(const lfx_parameter *row, double limit)
{
    if (row->type == LFX_PARAMETER_FLOAT && isfinite(limit))
        return json_real(limit);
    if (row->type == LFX_PARAMETER_INT || row->type == PARAMETER_CAPACITY)
        return json_integer(limit >= 0x1p63 ? INT64_MAX : (json_int_t)limit);
    return json_null();
}

static json_t *describe_parameter(const lfx_parameter *row)
{
    static const char *const types[] = {"int",    "float",    "string", "choice",
                                        "string", "capacity", "tasks"};
    lfx_message unused;
    return json_pack("{ss so so so so so so sb sb}", "type", types[row->type], "default",
                     parameter_to_json(row, row->initial, &unused), "min",
                     describe_limit(row, row->min), "max", describe_limit(row, row->max), "choices",
                     describe_names(row->type == LFX_PARAMETER_CHOICE ? row->choices : NULL),
                     "help", text_to_json(row->help), "title", text_to_json(row->title), "is_file",
                     row->type == LFX_PARAMETER_FILE, "standard",
                     find_parameter(standard_parameters(), row->name) != NULL);
}

static json_t *describe_metric(const lfx_metric *row)
{
    static const char *const directions[] = {"none", "higher", "lower"};
    return json_pack("{so ss so so sb}", "unit", text_to_json(row->unit), "better",
                     directions[row->better], "help", text_to_json(row->help), "title",
                     text_to_json(row->title), "standard",
                     find_metric(standard_metrics(), row->name) != NULL);
}

/*
 * The catalog's `parameters` and `metrics` hold the first declaration of each name. Two workloads
 * may mean different things by one name, so each also lists its own declarations.
 */
static void add_parameters(json_t *catalog, json_t *entry, const struct workload *workload)
{
    json_t *all = json_object_get(catalog, "parameters");
    for (const lfx_parameter *row = workload->parameters; row->name; row++) {
        if (row->fixed)
            continue;
        json_t *described = describe_parameter(row),
               *initial = json_object_get(described, "default");
        json_array_append_new(json_object_get(entry, "parameters"), json_string(row->name));
        if (!find_parameter(standard_parameters(), row->name))
            json_object_set(json_object_get(entry, "own_parameters"), row->name, described);
        if (!json_object_get(all, row->name))
            json_object_set(all, row->name, described);
        if (!json_equal(initial, json_object_get(json_object_get(all, row->name), "default")))
            json_object_set(json_object_get(entry, "defaults"), row->name, initial);
        json_decref(described);
    }
}

static void add_metrics(json_t *catalog, json_t *entry, const struct workload *workload)
{
    json_t *all = json_object_get(catalog, "metrics");
    for (const lfx_metric *row = workload->metrics; row->name; row++) {
        json_array_append_new(json_object_get(entry, "metrics"), json_string(row->name));
        if ((row->flags & LFX_SHOW_IN_TABLE) && row != workload->metrics)
            json_array_append_new(json_object_get(entry, "secondary"), json_string(row->name));
        if (!find_metric(standard_metrics(), row->name))
            json_object_set_new(json_object_get(entry, "own_metrics"), row->name,
                                describe_metric(row));
        if (!json_object_get(all, row->name))
            json_object_set_new(all, row->name, describe_metric(row));
    }
}

static json_t *describe_workload(json_t *catalog, const struct workload *workload)
{
    const lfx_workload *declared = &workload->declared;
    json_t *entry =
        json_pack("{ss so s[] s{} sb ss s[] s[] s{} s{}}", "name", declared->name, "summary",
                  text_to_json(declared->summary), "parameters", "defaults", "uses_executor",
                  declared->subject != LFX_SUBJECT_MACHINE, "primary", workload->metrics[0].name,
                  "metrics", "secondary", "own_parameters", "own_metrics");
    add_parameters(catalog, entry, workload);
    add_metrics(catalog, entry, workload);
    json_object_set_new(entry, "conditions", conditions_to_json(workload));
    return entry;
}

static void append(json_t *catalog, const char *section, json_t *entry, bool is_plugin)
{
    if (is_plugin)
        json_object_set_new(entry, "plugin", json_true());
    json_array_append_new(json_object_get(catalog, section), entry);
}

static bool add_builtins(json_t *catalog, lfx_message *error)
{
    for (const lfx_parameter *row = standard_parameters(); row->name; row++)
        json_object_set_new(json_object_get(catalog, "parameters"), row->name,
                            describe_parameter(row));
    for (const lfx_metric *row = standard_metrics(); row->name; row++)
        json_object_set_new(json_object_get(catalog, "metrics"), row->name, describe_metric(row));
    for (const lfx_executor *const *peer = builtin_peers; *peer; peer++)
        append(catalog, "peers", describe_builtin_peer(*peer), false);
    static struct workload workload;
    for (const lfx_workload *const *declared = builtin_workloads; *declared; declared++) {
        if (!workload_read(*declared, &workload, error))
            return false;
        append(catalog, "workloads", describe_workload(catalog, &workload), false);
    }
    return true;
}

static bool add_executor_plugin(json_t *catalog, const struct request *request, lfx_message *error)
{
    const lfx_queue *queue = request->queue;
    json_t *entry = NULL;
    if (!queue)
        entry = describe_peer(&request->executor);
    else if (queue->name)
        entry = describe_queue(queue, true, NULL);
    if (entry)
        append(catalog, queue ? "queues" : "peers", entry, true);
    return entry ||
           complain(
               error,
               "its declaration lacks a name, or has an unknown order or progress: plug-in '%s'",
               request->executor_name);
}

json_t *describe_catalog(const struct request *request, bool workload_is_plugin, lfx_message *error)
{
    json_t *catalog = json_pack("{so s[] so s{} s[] s{}}", "queues", describe_queues(), "peers",
                                "wait_strategies", describe_wait_strategies(), "parameters",
                                "workloads", "metrics");
    if (!add_builtins(catalog, error) ||
        (names_a_plugin(request->executor_name) && !add_executor_plugin(catalog, request, error))) {
        json_decref(catalog);
        return NULL;
    }
    if (workload_is_plugin)
        append(catalog, "workloads", describe_workload(catalog, &request->workload), true);
    return catalog;
}
