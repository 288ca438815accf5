#include "cli/catalog.h"

#include "bench_config.h"
#include "cli/peer_adapters.h"
#include "cli/registry.h"
#include "harness/counters.h"
#include "harness/support.h"
#include "revision.h"
#if HAVE_JDK
#include "peers/java/jvm.h"
#endif

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

static void add_adapters(json_t *libraries)
{
    const lfx_queue *queue;
    for (size_t i = 0; lfx_adapter_at(i); i++)
        if (lfx_queue_load(lfx_adapter_at(i)->name, &queue, NULL) == LFX_OK)
            json_object_set_new(libraries, queue->library, text_to_json(queue->library_version));
}

static const lfx_executor *loaded_if(bool with_adapters, const lfx_executor *peer)
{
    lfx_message unused;
    return with_adapters ? load_peer(peer, &unused) : peer;
}

static json_t *describe_libraries(bool with_adapters)
{
    json_t *libraries = json_loads(BUILD_LIBRARIES, 0, NULL);
    if (with_adapters)
        add_adapters(libraries);
    for (const lfx_executor *const *row = builtin_peers; *row; row++) {
        const lfx_executor *peer = loaded_if(with_adapters, *row);
        const char *version = peer->library_version ? peer->library_version() : NULL;
        if (version)
            json_object_set_new(libraries, peer->library, text_to_json(version));
    }
    return libraries;
}

static json_t *describe_runtime_flags(bool with_adapters)
{
    json_t *flags = json_object();
    for (const lfx_executor *const *row = builtin_peers; *row; row++) {
        const lfx_executor *peer = loaded_if(with_adapters, *row);
        if (peer->runtime_flags)
            json_object_set_new(flags, peer->library, text_to_json(peer->runtime_flags()));
    }
    return flags;
}

static int add_shared_library(struct dl_phdr_info *library, size_t size, void *paths)
{
    (void)size;
    /* The program itself and the kernel's vDSO have no path. */
    if (strchr(library->dlpi_name, '/'))
        json_array_append_new(paths, text_to_json(library->dlpi_name));
    return 0;
}

/* Those loaded now, preloaded ones too: a version that the build saw may have been replaced. */
static json_t *describe_shared_libraries(void)
{
    json_t *paths = json_array();
    dl_iterate_phdr(add_shared_library, paths);
    return paths;
}

/* The file that was really loaded, which LD_LIBRARY_PATH may have changed. */
static json_t *describe_library_path(void)
{
    Dl_info library;
    char *path = dladdr(lfx_version(), &library) ? realpath(library.dli_fname, NULL) : NULL;
    json_t *string = text_to_json(path);
    free(path);
    return string;
}

static const char *jar_path(void)
{
#if HAVE_JDK
    return jvm_jar_path();
#else
    return NULL;
#endif
}

json_t *describe_build(bool with_adapters)
{
    /* Before any adapter is loaded: a sweep hashes only those that it runs. */
    json_t *shared_libraries = describe_shared_libraries();
    json_t *libraries = describe_libraries(with_adapters);
    bool from_git = *REVISION_COMMIT != '\0';
    return json_pack("{ss ss? so ss ss ss ss sb so so so so so}", "version", lfx_version(),
                     "commit", from_git ? REVISION_COMMIT : NULL, "dirty",
                     from_git ? json_boolean(REVISION_DIRTY) : json_null(), "compiler",
                     BUILD_COMPILER, "flags", BUILD_FLAGS, "buildtype", BUILD_TYPE, "sanitizer",
                     BUILD_SANITIZER, "instrumented", library_is_instrumented(), "library_path",
                     describe_library_path(), "jar_path", text_to_json(jar_path()), "libraries",
                     libraries, "runtime_flags", describe_runtime_flags(with_adapters),
                     "shared_libraries", shared_libraries);
}
