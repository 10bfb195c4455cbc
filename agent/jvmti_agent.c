/* libjvmti_oprofile: announces a JVM's compiled methods and stubs, from its start or on attaching.
 *
 * The dump is never closed, since the JVM may call from other threads until the process ends. */
#include "dump_writer.h"
#include "java_method.h"

#include <errno.h>
#include <jvmticmlr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A method that is part of the compiled one, with the offsets of its strings in the list. */
struct known_method {
    jmethodID id;
    struct java_method facts;
    uint32_t name, file;
    struct known_method *next;
};

struct compilation {
    jvmtiEnv *jvmti;
    struct known_method *methods;
    struct line_list lines;
};

static dump_writer *writer_of(jvmtiEnv *jvmti)
{
    void *writer = NULL;
    (*jvmti)->GetEnvironmentLocalStorage(jvmti, &writer);
    return writer;
}

static const struct known_method *know(struct compilation *c, jmethodID id)
{
    struct known_method *method = c->methods;
    while (method != NULL && method->id != id)
        method = method->next;
    if (method != NULL || (method = malloc(sizeof *method)) == NULL)
        return method;

    *method = (struct known_method){id, java_method_describe(c->jvmti, id), .next = c->methods};
    method->name = line_list_add_string(&c->lines, method->facts.name ?: "[unknown]");
    method->file = line_list_add_string(&c->lines, method->facts.path ?: "");
    return c->methods = method;
}

static void add_row(struct compilation *c, const void *start, jmethodID id, jlocation index,
                    bool is_inlined)
{
    const struct known_method *method = know(c, id);
    c->lines.failed |= method == NULL;
    if (method != NULL)
        line_list_add_row(&c->lines, (struct jitdump_row){
                                         .address = (uintptr_t)start,
                                         .line = java_method_line(&method->facts, index),
                                         .file = method->file,
                                         .inlined = is_inlined ? method->name : 0,
                                     });
}

/* HotSpot describes each run of instructions by the address at which it ends. What follows the last
 * is stubs, of no line. */
static void add_inlined_rows(struct compilation *c, const void *code,
                             const jvmtiCompiledMethodLoadInlineRecord *record, uint32_t own_file)
{
    const void *start = code;
    for (const PCStackInfo *run = record->pcinfo; run < record->pcinfo + record->numpcs; run++) {
        if (run->pc <= start)
            continue;
        for (jint i = 0; i < run->numstackframes; i++)
            add_row(c, start, run->methods[i], run->bcis[i], i + 1 < run->numstackframes);
        start = run->pc;
    }
    if (start > code)
        line_list_add_row(&c->lines,
                          (struct jitdump_row){.address = (uintptr_t)start, .file = own_file});
}

static void JNICALL method_loaded(jvmtiEnv *jvmti, jmethodID id, jint size, const void *code,
                                  jint map_length, const jvmtiAddrLocationMap *map,
                                  const void *records)
{
    const jvmtiCompiledMethodLoadRecordHeader *inlining = records;
    while (inlining != NULL && inlining->kind != JVMTI_CMLR_INLINE_INFO)
        inlining = inlining->next;

    struct compilation c = {.jvmti = jvmti};
    const struct known_method *method = know(&c, id);
    if (method == NULL)
        return;
    if (inlining != NULL)
        add_inlined_rows(&c, code, (const void *)inlining, method->file);
    for (jint i = 0; inlining == NULL && map != NULL && i < map_length; i++)
        add_row(&c, map[i].start_address, id, map[i].location, false);
    dump_writer_load(writer_of(jvmti), method->facts.name ?: "[unknown]", (uintptr_t)code, code,
                     (size_t)size, &c.lines);

    for (struct known_method *next; c.methods != NULL; c.methods = next) {
        next = c.methods->next;
        java_method_clear(jvmti, &c.methods->facts);
        free(c.methods);
    }
    line_list_clear(&c.lines);
}

static void JNICALL method_unloaded(jvmtiEnv *jvmti, jmethodID id, const void *code)
{
    (void)id;
    dump_writer_unload(writer_of(jvmti), (uintptr_t)code);
}

static void JNICALL stub_generated(jvmtiEnv *jvmti, const char *name, const void *code, jint size)
{
    dump_writer_load(writer_of(jvmti), name, (uintptr_t)code, code, (size_t)size, NULL);
}

static jvmtiError subscribe(jvmtiEnv *jvmti)
{
    static const jvmtiEvent events[] = {JVMTI_EVENT_COMPILED_METHOD_LOAD,
                                        JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
                                        JVMTI_EVENT_DYNAMIC_CODE_GENERATED};
    const jvmtiEventCallbacks callbacks = {.CompiledMethodLoad = method_loaded,
                                           .CompiledMethodUnload = method_unloaded,
                                           .DynamicCodeGenerated = stub_generated};
    const jvmtiCapabilities needs = {.can_generate_compiled_method_load_events = 1,
                                     .can_get_source_file_name = 1,
                                     .can_get_line_numbers = 1};

    jvmtiError result = (*jvmti)->AddCapabilities(jvmti, &needs)
                            ?: (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        result = result ?: (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
    return result;
}

/* Returns NULL after saying why. */
static jvmtiEnv *start(JavaVM *vm)
{
    dump_writer *writer = dump_writer_open(JITDUMP_BY_JVM_AGENT);
    if (writer == NULL) {
        fprintf(stderr,
                "jvmti_oprofile: cannot create a dump: %s; set JITDUMPDIR to a directory that is "
                "writable and is not mounted noexec\n",
                strerror(errno));
        return NULL;
    }

    jvmtiEnv *jvmti;
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) == JNI_OK &&
        (*jvmti)->SetEnvironmentLocalStorage(jvmti, writer) == JVMTI_ERROR_NONE &&
        subscribe(jvmti) == JVMTI_ERROR_NONE)
        return jvmti;
    fputs("jvmti_oprofile: this JVM does not report the code that it compiles\n", stderr);
    return NULL;
}

/* A program that cannot be profiled should still run, so this does not fail. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)options, (void)reserved;
    start(vm);
    return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    (void)options, (void)reserved;
    jvmtiEnv *jvmti = start(vm);
    if (jvmti == NULL)
        return JNI_ERR;
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    return JNI_OK;
}
