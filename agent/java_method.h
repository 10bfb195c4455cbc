/* What the JVM can say about a method. Whatever it will not say is left out. */
#pragma once

#include <jvmti.h>
#include <stdint.h>

struct java_method {
    char *name; /* "Ldemo/Toy;warm(I)V", which reports make readable; or NULL */
    char *path; /* "demo/Toy.java", or NULL */
    jvmtiLineNumberEntry *lines;
    jint line_count;
};

struct java_method java_method_describe(jvmtiEnv *jvmti, jmethodID id);
void java_method_clear(jvmtiEnv *jvmti, struct java_method *method);

/* Returns the line of a bytecode, or 0. A negative index is the method's entry. */
uint32_t java_method_line(const struct java_method *method, jlocation index);
