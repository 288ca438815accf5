/* A JVM inside this process: started on first use, and gone when the process is. */
#ifndef BENCH_JVM_H
#define BENCH_JVM_H

#include <jni.h>
#include <lfx/bench.h>

/* Starts the JVM unless it is running. For the timing thread only. */
lfx_status jvm_start(lfx_message *error);

/* The calling thread's way into the JVM, attached if need be and detached when the thread ends. */
JNIEnv *jvm_env(void);

/* These do not start it, and return NULL if there is no answer. */
const char *jvm_flags(void);
const char *jvm_version(void);
const char *jvm_jar_path(void);

#endif
