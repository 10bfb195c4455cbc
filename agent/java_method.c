#include "java_method.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void release(jvmtiEnv *jvmti, void *memory)
{
    (*jvmti)->Deallocate(jvmti, memory);
}

/* A class file names its source without a directory. By custom that is the package. */
static char *source_path(jvmtiEnv *jvmti, jclass class, const char *signature)
{
    char *file, *path;
    if ((*jvmti)->GetSourceFileName(jvmti, class, &file) != JVMTI_ERROR_NONE)
        return NULL;
    const char *slash = strrchr(signature, '/');
    int package_length = slash != NULL ? (int)(slash - signature) : 0;
    if (asprintf(&path, "%.*s%s", package_length, signature + 1, file) < 0)
        path = NULL;
    release(jvmti, file);
    return path;
}

struct java_method java_method_describe(jvmtiEnv *jvmti, jmethodID id)
{
    struct java_method method = {0};
    jclass class;
    char *class_signature = NULL, *name = NULL, *signature = NULL;

    if ((*jvmti)->GetMethodDeclaringClass(jvmti, id, &class) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetClassSignature(jvmti, class, &class_signature, NULL) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetMethodName(jvmti, id, &name, &signature, NULL) == JVMTI_ERROR_NONE) {
        if (asprintf(&method.name, "%s%s%s", class_signature, name, signature) < 0)
            method.name = NULL;
        method.path = source_path(jvmti, class, class_signature);
        if ((*jvmti)->GetLineNumberTable(jvmti, id, &method.line_count, &method.lines) !=
            JVMTI_ERROR_NONE)
            method.line_count = 0;
    }
    release(jvmti, class_signature);
    release(jvmti, name);
    release(jvmti, signature);
    return method;
}

void java_method_clear(jvmtiEnv *jvmti, struct java_method *method)
{
    free(method->name);
    free(method->path);
    release(jvmti, method->lines);
}

/* The table need not be in order. */
uint32_t java_method_line(const struct java_method *method, jlocation index)
{
    const jvmtiLineNumberEntry *best = NULL;
    for (jint i = 0; i < method->line_count; i++) {
        const jvmtiLineNumberEntry *entry = &method->lines[i];
        if (entry->start_location <= (index < 0 ? 0 : index) &&
            (best == NULL || entry->start_location > best->start_location))
            best = entry;
    }
    return best != NULL ? (uint32_t)best->line_number : 0;
}
