#include "jvm.h"

#include "java_config.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static JavaVM *jvm;
static pthread_key_t attachment;

/* The collector with the cheapest barriers, on a young generation that is already paged in. */
static char *const flags[] = {
    "-XX:+UseParallelGC",
    /* Or workers that each push to a queue of their own all write one line of the card table. */
    "-XX:+UseCondCardMark", "-Xms192m", "-Xmn128m", "-XX:+AlwaysPreTouch", "-XX:-UsePerfData",
    "-Xrs", /* SIGINT and SIGTERM end the process at once */
};
enum { FLAG_COUNT = sizeof flags / sizeof *flags };

/* In the order in which the JVM reads them, so that a later one overrides an earlier. */
const char *jvm_flags(void)
{
    static char *text;
    size_t size;
    FILE *stream = text ? NULL : open_memstream(&text, &size);
    if (!stream)
        return text;
    const char *before = getenv("JAVA_TOOL_OPTIONS"), *after = getenv("_JAVA_OPTIONS");
    if (before && *before)
        fprintf(stream, "%s ", before);
    for (size_t i = 0; i < FLAG_COUNT; i++)
        fprintf(stream, i ? " %s" : "%s", flags[i]);
    if (after && *after)
        fprintf(stream, " %s", after);
    fclose(stream);
    return text;
}

static const char *java_home(void)
{
    const char *chosen = getenv("LFX_JAVA_HOME");
    return chosen && *chosen ? chosen : BUILD_JAVA_HOME;
}

const char *jvm_version(void)
{
    static char version[64];
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/release", java_home());
    FILE *file = fopen(line, "re");
    if (!file)
        return NULL;
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = sscanf(line, "JAVA_VERSION=\"%63[^\"]", version) == 1;
    fclose(file);
    return found ? version : NULL;
}

/* Below the program in a build directory, and in the data directory once installed. */
const char *jvm_jar_path(void)
{
    static const char *const places[] = {"peers/java/lfx-bench.jar", INSTALLED_JAR};
    static char path[PATH_MAX];
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return NULL;
    const char *directory = dirname(program);
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char candidate[PATH_MAX];
        snprintf(candidate, sizeof candidate, "%s/%s", directory, places[i]);
        if (realpath(candidate, path) && access(path, R_OK) == 0)
            return path;
    }
    return NULL;
}

static void detach(void *unused)
{
    (void)unused;
    (*jvm)->DetachCurrentThread(jvm);
}

lfx_status jvm_start(lfx_message *error)
{
    if (jvm)
        return LFX_OK;
    char text[PATH_MAX + 32 + sizeof LIBRARY_JARS];
    snprintf(text, sizeof text, "%s/lib/server/libjvm.so", java_home());
    void *library = dlopen(text, RTLD_NOW | RTLD_GLOBAL);
    void *symbol = library ? dlsym(library, "JNI_CreateJavaVM") : NULL;
    if (!symbol)
        return lfx_bench_explain(error, LFX_FAILED, "cannot load the JVM (set LFX_JAVA_HOME): %s",
                                 dlerror());
    if (!jvm_jar_path())
        return lfx_bench_explain(error, LFX_FAILED,
                                 "cannot find %s from the directory of lfx-bench", INSTALLED_JAR);
    snprintf(text, sizeof text, "-Djava.class.path=%s%s", jvm_jar_path(), LIBRARY_JARS);

    JavaVMOption options[1 + FLAG_COUNT] = {{text, NULL}};
    for (size_t i = 0; i < FLAG_COUNT; i++)
        options[1 + i].optionString = flags[i];
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, 1 + FLAG_COUNT, options, JNI_FALSE};
    void *env;
    jint status = ((jint(*)(JavaVM **, void **, void *))symbol)(&jvm, &env, &arguments);
    if (status != JNI_OK) {
        jvm = NULL;
        return lfx_bench_explain(error, LFX_FAILED, "the JVM did not start (JNI error %d)",
                                 (int)status);
    }
    pthread_key_create(&attachment, detach);
    return LFX_OK;
}

JNIEnv *jvm_env(void)
{
    void *env = NULL;
    if ((*jvm)->GetEnv(jvm, &env, JNI_VERSION_1_8) == JNI_OK)
        return env;
    if ((*jvm)->AttachCurrentThreadAsDaemon(jvm, &env, NULL) != JNI_OK)
        return NULL;
    pthread_setspecific(attachment, env);
    return env;
}
