#include "event/catalogue.h"

#include <glib.h>
#include <linux/perf_event.h>

/* clang-format off */
#define SOFTWARE(config, traits) PERF_TYPE_SOFTWARE, (traits), PERF_COUNT_SW_##config
#define HARDWARE(config, traits) PERF_TYPE_HARDWARE, (traits), PERF_COUNT_HW_##config
#define CACHE_EVENT(name, description, cache, operation, result)                                  \
    {name, description, PERF_TYPE_HW_CACHE, 0,                                                    \
     PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |                      \
         PERF_COUNT_HW_CACHE_RESULT_##result << 16}
#define CACHE(name, description, cache)                                                           \
    CACHE_EVENT(name "-loads", description " loads", cache, READ, ACCESS),                        \
    CACHE_EVENT(name "-load-misses", description " load misses", cache, READ, MISS),              \
    CACHE_EVENT(name "-stores", description " stores", cache, WRITE, ACCESS),                     \
    CACHE_EVENT(name "-store-misses", description " store misses", cache, WRITE, MISS),           \
    CACHE_EVENT(name "-prefetches", description " prefetches", cache, PREFETCH, ACCESS),          \
    CACHE_EVENT(name "-prefetch-misses", description " prefetch misses", cache, PREFETCH, MISS)

static const struct event_kind kinds[] = {
    {"cpu-clock", "CPU time in nanoseconds", SOFTWARE(CPU_CLOCK, TRAIT_CLOCK)},
    {"task-clock", "Task CPU time in nanoseconds", SOFTWARE(TASK_CLOCK, TRAIT_CLOCK)},
    {"page-faults", "Page faults", SOFTWARE(PAGE_FAULTS, 0)},
    {"faults", "Page faults", SOFTWARE(PAGE_FAULTS, 0)},
    {"minor-faults", "Page faults served from memory", SOFTWARE(PAGE_FAULTS_MIN, 0)},
    {"major-faults", "Page faults that needed I/O", SOFTWARE(PAGE_FAULTS_MAJ, 0)},
    {"alignment-faults", "Unaligned accesses fixed by the kernel", SOFTWARE(ALIGNMENT_FAULTS, 0)},
    {"emulation-faults", "Instructions emulated by the kernel", SOFTWARE(EMULATION_FAULTS, 0)},
    {"context-switches", "Context switches", SOFTWARE(CONTEXT_SWITCHES, TRAIT_KERNEL_ONLY)},
    {"cs", "Context switches", SOFTWARE(CONTEXT_SWITCHES, TRAIT_KERNEL_ONLY)},
    {"cpu-migrations", "Moves to another CPU", SOFTWARE(CPU_MIGRATIONS, TRAIT_KERNEL_ONLY)},
    {"migrations", "Moves to another CPU", SOFTWARE(CPU_MIGRATIONS, TRAIT_KERNEL_ONLY)},

    {"cycles", "CPU cycles", HARDWARE(CPU_CYCLES, TRAIT_CYCLES)},
    {"cpu-cycles", "CPU cycles", HARDWARE(CPU_CYCLES, TRAIT_CYCLES)},
    {"ref-cycles", "CPU cycles at the reference frequency", HARDWARE(REF_CPU_CYCLES, 0)},
    {"bus-cycles", "Bus cycles", HARDWARE(BUS_CYCLES, 0)},
    {"instructions", "Retired instructions", HARDWARE(INSTRUCTIONS, 0)},
    {"branches", "Retired branches", HARDWARE(BRANCH_INSTRUCTIONS, 0)},
    {"branch-instructions", "Retired branches", HARDWARE(BRANCH_INSTRUCTIONS, 0)},
    {"branch-misses", "Mispredicted branches", HARDWARE(BRANCH_MISSES, 0)},
    {"cache-references", "Last level cache accesses", HARDWARE(CACHE_REFERENCES, 0)},
    {"cache-misses", "Last level cache misses", HARDWARE(CACHE_MISSES, 0)},
    {"stalled-cycles-frontend", "Cycles stalled in issue", HARDWARE(STALLED_CYCLES_FRONTEND, 0)},
    {"stalled-cycles-backend", "Cycles stalled in retirement", HARDWARE(STALLED_CYCLES_BACKEND, 0)},

    CACHE("L1-dcache", "Level 1 data cache", L1D),
    CACHE("L1-icache", "Level 1 instruction cache", L1I),
    CACHE("LLC", "Last level cache", LL),
    CACHE("dTLB", "Data TLB", DTLB),
    CACHE("iTLB", "Instruction TLB", ITLB),
    CACHE("branch", "Branch predictor", BPU),
    CACHE("node", "Local memory", NODE),

    /* What OProfile scripts call these two, on one CPU or another. */
    {"CPU_CLK_UNHALTED", "CPU cycles", HARDWARE(CPU_CYCLES, TRAIT_CYCLES)},
    {"cpu_clk_unhalted", "CPU cycles", HARDWARE(CPU_CYCLES, TRAIT_CYCLES)},
    {"CPU_CYCLES", "CPU cycles", HARDWARE(CPU_CYCLES, TRAIT_CYCLES)},
    {"CYCLES", "CPU cycles", HARDWARE(CPU_CYCLES, TRAIT_CYCLES)},
    {"INST_RETIRED", "Retired instructions", HARDWARE(INSTRUCTIONS, 0)},
    {"inst_retired", "Retired instructions", HARDWARE(INSTRUCTIONS, 0)},
    {"RETIRED_INSTRUCTIONS", "Retired instructions", HARDWARE(INSTRUCTIONS, 0)},
    {"INSTRUCTIONS", "Retired instructions", HARDWARE(INSTRUCTIONS, 0)},
};
/* clang-format on */

const struct event_kind *event_catalogue_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_str_equal(kinds[i].name, name))
            return &kinds[i];
    }
    return NULL;
}

const struct event_kind *event_catalogue_find_code(uint32_t type, uint64_t config)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (kinds[i].type == type && kinds[i].config == config)
            return &kinds[i];
    }
    return NULL;
}

const char *event_catalogue_examples(void)
{
    return "cpu-clock, page-faults, context-switches, cycles, instructions, cache-misses";
}
