#include "cli/registry.h"

#include "builtins.h"
#include "cli/peer_adapters.h"
#include "harness/support.h"
#include "src/queue/plugin_name.h"

#include <dlfcn.h>
#include <errno.h>
#include <lfx/catalog.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DECLARE_WORKLOAD(name) extern const lfx_workload name##_workload;
#define DECLARE_PEER(name) extern const lfx_executor name##_executor;
#define WORKLOAD_ADDRESS(name) &name##_workload,
#define PEER_ADDRESS(name) &name##_executor,
EACH_WORKLOAD(DECLARE_WORKLOAD)
EACH_PEER(DECLARE_PEER)
extern const lfx_executor lfx_pool_executor;

const lfx_workload *const builtin_workloads[] = {EACH_WORKLOAD(WORKLOAD_ADDRESS) NULL};
const lfx_executor *const builtin_peers[] = {EACH_PEER(PEER_ADDRESS) NULL};

#define CK_QUEUE(queue_name, queue_summary)                                                        \
    &(const lfx_executor)                                                                          \
    {                                                                                              \
        .version = LFX_BENCH_VERSION, .struct_size = sizeof(lfx_executor), .name = (queue_name),   \
        .summary = (queue_summary), .order = LFX_ORDER_FIFO, .progress = LFX_BLOCKING,             \
        .flags = LFX_EXECUTOR_BOUNDED, .package = "libck-dev"                                      \
    }

const lfx_executor *const optional_queues[] = {
    CK_QUEUE("ck", "Concurrency Kit's MPMC ring"),
    CK_QUEUE("ck-yield", "Concurrency Kit's MPMC ring, yielding while it waits its turn"),
    NULL,
};

lfx_executor outline_adapter(const lfx_adapter *adapter)
{
    return (lfx_executor){
        .version = LFX_BENCH_VERSION,
        .struct_size = sizeof(lfx_executor),
        .name = adapter->name,
        .summary = "An adapter for another project's queue",
        .order = adapter->order,
        .progress = adapter->progress,
        .flags = (adapter->capacities & LFX_QUEUE_BOUNDED ? LFX_EXECUTOR_BOUNDED : 0) |
                 (adapter->capacities & LFX_QUEUE_UNBOUNDED ? LFX_EXECUTOR_UNBOUNDED : 0),
        .package = adapter->package,
    };
}

const lfx_executor *find_executor(const lfx_executor *const *table, const char *name)
{
    while (*table && strcmp((*table)->name, name) != 0)
        table++;
    return *table;
}

bool names_a_plugin(const char *name)
{
    return lfx_names_a_file(name);
}

/* Messages give the cause first, as paths can be long. A plug-in stays loaded. */
static void *open_plugin(const char *name, lfx_message *error)
{
    struct stat file;
    const char *cause = stat(name, &file) != 0   ? strerror(errno)
                        : !S_ISREG(file.st_mode) ? "not a regular file"
                        : lfx_is_source(name)    ? LFX_SOURCE_CAUSE
                                                 : NULL;
    if (!cause) {
        /* Without a slash, dlopen would search the system's libraries instead. */
        char path[PATH_MAX + sizeof "./"];
        int length = snprintf(path, sizeof path, "%s%s", strchr(name, '/') ? "" : "./", name);
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (library)
            return library;
        cause = dlerror();
        if (strncmp(cause, path, (size_t)length) == 0 && strncmp(cause + length, ": ", 2) == 0)
            cause += length + 2;
    }
    complain(error, "%s: cannot load plug-in '%s'", cause, name);
    return NULL;
}

static const lfx_workload *find_workload(const char *name, lfx_message *error)
{
    if (!names_a_plugin(name)) {
        for (const lfx_workload *const *workload = builtin_workloads; *workload; workload++)
            if (strcmp((*workload)->name, name) == 0)
                return *workload;
        complain(error, "no workload is called \"%s\"; see `lfx list`", name);
        return NULL;
    }
    void *library = open_plugin(name, error);
    const lfx_workload *found = library ? dlsym(library, "lfx_workload_plugin") : NULL;
    if (library && !found) {
        bool is_executor =
            dlsym(library, "lfx_queue_plugin") || dlsym(library, "lfx_executor_plugin");
        complain(error, "%s: plug-in '%s'",
                 is_executor ? "this is a queue or an executor, and not a workload"
                             : "the symbol lfx_workload_plugin is missing",
                 name);
    }
    return found;
}

bool load_workload(const char *name, struct request *request, lfx_message *error)
{
    const lfx_workload *found = find_workload(name, error);
    lfx_message cause;
    return found && (workload_read(found, &request->workload, &cause) ||
                     complain(error, "%s: workload '%s'", cause.text, name));
}

static const lfx_executor *pool_on_queue(const char *name, struct request *request,
                                         lfx_message *error)
{
    return lfx_queue_load(name, &request->queue, error) == LFX_OK ? &lfx_pool_executor : NULL;
}

static const lfx_executor *executor_in_plugin(const char *name, struct request *request,
                                              lfx_message *error)
{
    void *library = open_plugin(name, error);
    if (!library)
        return NULL;
    if (dlsym(library, "lfx_queue_plugin"))
        return pool_on_queue(name, request, error);
    const lfx_executor *found = dlsym(library, "lfx_executor_plugin");
    if (!found)
        complain(error, "%s: plug-in '%s'",
                 dlsym(library, "lfx_workload_plugin")
                     ? "this is a workload, and not a queue or an executor"
                     : "the symbol lfx_queue_plugin is missing, and so is lfx_executor_plugin",
                 name);
    return found;
}

/* One that cannot be loaded is no mistake of the user's: its cells are unsupported. */
static const lfx_executor *pool_on_adapter(const lfx_adapter *adapter, struct request *request)
{
    static lfx_executor absent;
    absent = outline_adapter(adapter);
    const lfx_executor *pool = pool_on_queue(adapter->name, request, &request->absence);
    return pool ? pool : &absent;
}

#ifdef LOADS_PEER_ADAPTERS
static const lfx_executor *const peer_adapters[] = {EACH_PEER_ADAPTER(PEER_ADDRESS) NULL};
#else /* The simulator cannot run compiled code, and keeps the outlines. */
static const lfx_executor *const peer_adapters[] = {NULL};
#endif

bool is_peer_adapter(const lfx_executor *peer)
{
    return find_executor(peer_adapters, peer->name) != NULL;
}

/* Only beside the program, so that two builds never mix and either can be moved. */
bool peer_adapter_path(const lfx_executor *peer, char path[PATH_MAX])
{
    static const char *const folders[] = {"peers/adapters", INSTALLED_PEER_ADAPTERS};
    char home[PATH_MAX], file[PATH_MAX];
    if (!is_peer_adapter(peer) || !realpath("/proc/self/exe", home))
        return false;
    *strrchr(home, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (snprintf(file, PATH_MAX, "%s/%s/%s.so", home, folders[i], peer->name) < PATH_MAX &&
            realpath(file, path))
            return true;
    return false;
}

const lfx_executor *load_peer(const lfx_executor *peer, lfx_message *absence)
{
    char path[PATH_MAX];
    if (!is_peer_adapter(peer))
        return peer;
    if (!peer_adapter_path(peer, path)) {
        complain(absence, "this build lacks %s, which needs %s: run scripts/build-adapters",
                 peer->name, peer->package);
        return peer;
    }
    void *library = open_plugin(path, absence);
    const lfx_executor *loaded = library ? dlsym(library, "lfx_executor_plugin") : NULL;
    if (library && !loaded)
        complain(absence, "the symbol lfx_executor_plugin is missing: plug-in '%s'", path);
    return loaded ? loaded : peer;
}

static const lfx_executor *executor_named(const char *name, struct request *request,
                                          lfx_message *error)
{
    if (names_a_plugin(name))
        return executor_in_plugin(name, request, error);
    if (lfx_queue_find(name))
        return pool_on_queue(name, request, error);
    if (lfx_adapter_find(name))
        return pool_on_adapter(lfx_adapter_find(name), request);
    const lfx_executor *found = find_executor(builtin_peers, name);
    if (found)
        return load_peer(found, &request->absence);
    found = find_executor(optional_queues, name);
    if (!found)
        complain(error, "no queue or peer is called \"%s\"; see `lfx list`", name);
    return found;
}

bool load_executor(const char *name, struct request *request, lfx_message *error)
{
    request->executor_name = name;
    const lfx_executor *found = executor_named(name, request, error);
    lfx_message cause;
    return found && (executor_read(found, &request->executor, &cause) ||
                     complain(error, "%s: executor '%s'", cause.text, name));
}
