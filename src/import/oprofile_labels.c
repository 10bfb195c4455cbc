#include "import/oprofile_labels.h"

#include "base/text.h"
#include "event/generic.h"
#include "import/oprofile_file.h"

enum { NEW = UINT8_MAX, CPU_TYPES = 88 };

/* In the order of their numbers since OProfile 1.0. */
static const struct oprofile_cpu cpus[] = {
    {0, "i386/ppro", "Pentium Pro"},
    {1, "i386/pii", "PII"},
    {2, "i386/piii", "PIII"},
    {3, "i386/athlon", "Athlon"},
    {4, "timer", "CPU with timer interrupt"},
    {6, "i386/p4", "P4 / Xeon"},
    {10, "x86-64/hammer", "AMD64 processors"},
    {11, "i386/p4-ht", "P4 / Xeon with 2 hyper-threads"},
    {16, "alpha/ev67", "Alpha EV67"},
    {17, "i386/p6_mobile", "Pentium M (P6 core)"},
    {18, "arm/xscale1", "ARM/XScale PMU1"},
    {19, "arm/xscale2", "ARM/XScale PMU2"},
    {20, "ppc64/power4", "ppc64 POWER4"},
    {21, "ppc64/power5", "ppc64 POWER5"},
    {22, "ppc64/power5+", "ppc64 POWER5+"},
    {23, "ppc64/970", "ppc64 970"},
    {24, "mips/20K", "MIPS 20K"},
    {25, "mips/24K", "MIPS 24K"},
    {26, "mips/25K", "MIPS 25K"},
    {27, "mips/34K", "MIPS 34K"},
    {28, "mips/5K", "MIPS 5K"},
    {29, "mips/r10000", "MIPS R10000"},
    {30, "mips/r12000", "MIPS R12000"},
    {31, "mips/rm7000", "QED RM7000"},
    {32, "mips/rm9000", "PMC-Sierra RM9000"},
    {33, "mips/sb1", "Sibyte SB1"},
    {34, "mips/vr5432", "NEC VR5432"},
    {35, "mips/vr5500", "NEC VR5500"},
    {36, "ppc/e500", "e500"},
    {37, "ppc/e500v2", "e500v2"},
    {38, "i386/core", "Core Solo / Duo"},
    {39, "ppc/7450", "PowerPC G4"},
    {40, "i386/core_2", "Core 2"},
    {41, "ppc64/power6", "ppc64 POWER6"},
    {42, "ppc64/970MP", "ppc64 970MP"},
    {44, "x86-64/family10", "AMD64 family10"},
    {46, "arm/mpcore", "ARM 11MPCore"},
    {47, "arm/armv6", "ARM V6 PMU"},
    {48, "ppc64/power5++", "ppc64 POWER5++"},
    {49, "ppc/e300", "e300"},
    {51, "arm/armv7", "ARM Cortex-A8"},
    {52, "i386/arch_perfmon", "Intel Architectural Perfmon"},
    {53, "x86-64/family11h", "AMD64 family11h"},
    {54, "ppc64/power7", "ppc64 POWER7"},
    {56, "i386/core_i7", "Intel Core/i7"},
    {57, "i386/atom", "Intel Atom"},
    {58, "mips/loongson2", "Loongson2"},
    {59, "i386/nehalem", "Intel Nehalem microarchitecture"},
    {60, "arm/armv7-ca9", "ARM Cortex-A9"},
    {61, "mips/74K", "MIPS 74K"},
    {62, "mips/1004K", "MIPS 1004K"},
    {63, "x86-64/family12h", "AMD64 family12h"},
    {64, "x86-64/family14h", "AMD64 family14h"},
    {65, "x86-64/family15h", "AMD64 family15h"},
    {66, "i386/westmere", "Intel Westmere microarchitecture"},
    {67, "arm/armv7-scorpion", "ARMv7 Scorpion"},
    {68, "arm/armv7-scorpionmp", "ARMv7 ScorpionMP"},
    {69, "i386/sandybridge", "Intel Sandy Bridge microarchitecture"},
    {70, "tile/tile64", "TILE64"},
    {71, "tile/tilepro", "TILEPro"},
    {72, "tile/tilegx", "TILE-GX"},
    {73, "s390/z10", "IBM System z10"},
    {74, "s390/z196", "IBM zEnterprise z196"},
    {75, "i386/ivybridge", "Intel Ivy Bridge microarchitecture"},
    {76, "arm/armv7-ca5", "ARM Cortex-A5"},
    {77, "arm/armv7-ca7", "ARM Cortex-A7"},
    {78, "arm/armv7-ca15", "ARM Cortex-A15"},
    {79, "i386/haswell", "Intel Haswell microarchitecture"},
    {80, "s390/zEC12", "IBM zEnterprise EC12"},
    {81, "x86-64/generic", "AMD64 generic"},
    {82, "ppc64/architected_events_v1", "IBM Power Architected Events V1"},
    {83, "ppc64/power8", "ppc64 POWER8"},
    {NEW, "ppc/e500mc", "e500mc"},
    {NEW, "ppc/e6500", "e6500"},
    {NEW, "i386/silvermont", "Intel Silvermont microarchitecture"},
    {NEW, "arm/armv7-krait", "ARMv7 Krait"},
    {NEW, "arm/armv8-xgene", "APM X-Gene"},
    {NEW, "i386/broadwell", "Intel Broadwell microarchitecture"},
    {NEW, "arm/armv8-ca57", "ARM Cortex-A57"},
    {NEW, "arm/armv8-ca53", "ARM Cortex-A53"},
    {NEW, "i386/skylake", "Intel Skylake microarchitecture"},
    {NEW, "i386/goldmont", "Intel Goldmont microarchitecture"},
    {NEW, "i386/goldmontplus", "Intel Goldmont Plus microarchitecture"},
    {NEW, "s390/z13", "IBM z13"},
    {NEW, "arm/armv7-ca17", "ARM Cortex-A17"},
    {NEW, "ppc64/power9", "ppc64 POWER9"},
    {NEW, "i386/knightslanding", "Intel Knights Landing"},
    {NEW, "arm/armv8-thunderx2", "Cavium ThunderX2"},

    /* Dropped in 1.0: */
    {5, "rtc", "CPU with RTC device"},
    {7, "ia64/ia64", "IA64"},
    {8, "ia64/itanium", "Itanium"},
    {9, "ia64/itanium2", "Itanium 2"},
    {12, "alpha/ev4", "Alpha EV4"},
    {13, "alpha/ev5", "Alpha EV5"},
    {14, "alpha/pca56", "Alpha PCA56"},
    {15, "alpha/ev6", "Alpha EV6"},
    {43, "ppc64/cell-be", "ppc64 Cell Broadband Engine"},
    {45, "ppc64/pa6t", "ppc64 PA6T"},
    {50, "avr32", "AVR32"},
    {55, "ppc64/ibm-compat-v1", "ppc64 compat version 1"},
};

const struct oprofile_cpu *oprofile_cpu(uint64_t version, uint64_t type)
{
    static const struct oprofile_cpu unknown = {
        .old_type = NEW, .id = "unknown", .name = "invalid cpu type"};
    if (version == OPROFILE_VERSION_1)
        return type < CPU_TYPES ? &cpus[type] : &unknown;

    for (size_t i = 0; i < G_N_ELEMENTS(cpus) && type != NEW; i++) {
        if (cpus[i].old_type == type)
            return &cpus[i];
    }
    return &unknown;
}

char *oprofile_event_description(const struct oprofile_cpu *cpu, const char *event)
{
    if (g_ascii_strcasecmp(event, "CPU_CLK_UNHALTED") == 0)
        return g_strdup(g_str_has_prefix(cpu->id, "x86-64/") ? "CPU Clocks not Halted"
                                                             : "Clock cycles when not halted");

    /* Most others are described by their names: DATA_CACHE_MISSES as Data Cache Misses. */
    char *words = g_strdelimit(g_ascii_strdown(event, -1), "_", ' ');
    for (char *at = words; *at != '\0'; at++) {
        if (at == words || at[-1] == ' ')
            *at = g_ascii_toupper(*at);
    }
    return words;
}

const char *oprofile_mask_description(const struct oprofile_cpu *cpu, const char *event,
                                      uint64_t mask)
{
    static const char *const cache_misses[] = {
        [1] = "First data cache miss or streaming store to a 64B cache line",
        [2] = "First streaming store to a 64B cache line",
    };
    if (mask == 0)
        return "No unit mask";
    if (g_str_has_prefix(cpu->id, "x86-64/") && g_str_equal(event, "DATA_CACHE_MISSES") &&
        mask < G_N_ELEMENTS(cache_misses))
        return cache_misses[mask];
    return (mask & (mask - 1)) != 0 ? "multiple flags" : "one flag";
}

const struct oprofile_cpu *oprofile_cpu_find(const char *text)
{
    uint64_t type;
    if (text_to_number(text, 0, CPU_TYPES - 1, &type))
        return &cpus[type];
    for (size_t i = 0; i < CPU_TYPES; i++) {
        if (g_str_equal(cpus[i].id, text))
            return &cpus[i];
    }
    return NULL;
}

const char *oprofile_cpu_vendor_model(const struct oprofile_cpu *cpu)
{
    /* clang-format off */
    static const char *const models[][2] = {
        {"ppro", "ppro"}, {"pii", "pii"}, {"piii", "p6"}, {"p6_mobile", "pm"}, {"core", "coreduo"},
        {"p4", "netburst"}, {"p4-ht", "netburst_p"}, {"core_2", "core"}, {"core_i7", "nhm"},
        {"nehalem", "nhm"}, {"westmere", "wsm"}, {"sandybridge", "snb"}, {"ivybridge", "ivb"},
        {"haswell", "hsw"}, {"broadwell", "bdw"}, {"skylake", "skl"}, {"silvermont", "slm"},
        {"goldmont", "glm"}, {"goldmontplus", "glm"}, {"knightslanding", "knl"},
        {"arch_perfmon", "core"}, {"athlon", "amd64_k7"}, {"hammer", "amd64_k8_revg"},
        {"family10", "amd64_fam10h_istanbul"}, {"family11h", "amd64_fam11h_turion"},
        {"family12h", "amd64_fam12h_llano"}, {"family14h", "amd64_fam14h_bobcat"},
        {"family15h", "amd64_fam15h_interlagos"}, {"generic", "amd64_fam15h_interlagos"},
        {"armv7-ca7", "arm_ac7"}, {"armv7", "arm_ac8"}, {"armv7-ca9", "arm_ac9"},
        {"armv7-ca15", "arm_ac15"}, {"armv7-krait", "qcom_krait"}, {"armv8-ca53", "arm_ac53"},
        {"armv8-ca57", "arm_ac57"}, {"armv8-xgene", "arm_xgene"}, {"970", "ppc970"},
        {"armv8-thunderx2", "arm_thunderx2"}, {"970MP", "ppc970mp"}, {"power5+", "power5p"},
    };
    /* clang-format on */
    const char *model = text_base_name(cpu->id);
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        if (g_str_equal(models[i][0], model))
            return models[i][1];
    }
    return model;
}

const char *oprofile_cpu_family(G_GNUC_UNUSED const char *vendor_model)
{
#if defined(__x86_64__) || defined(__i386__)
    return g_str_has_prefix(vendor_model ?: "", "amd") ? "x86-64/" : "i386/";
#elif defined(__aarch64__) || defined(__arm__)
    return "arm/";
#else
    return "ppc64/";
#endif
}

const char *oprofile_default_event(const char *id)
{
    static const char *const defaults[][2] = {
        {"i386/skylake", "cpu_clk_unhalted"},
        {"i386/goldmont", "cpu_clk_unhalted"},
        {"i386/p4", "GLOBAL_POWER_EVENTS"},
        {"i386/", "CPU_CLK_UNHALTED"},
        {"x86-64/", "CPU_CLK_UNHALTED"},
        {"arm/", "CPU_CYCLES"},
        {"s390/", "CPU_CYCLES"},
        {"ppc/e", "CPU_CLK"},
        {"tile/", "ONE"},
        {"", "CYCLES"},
    };
    size_t i = 0;
    while (!g_str_has_prefix(id, defaults[i][0]))
        i++;
    return defaults[i][1];
}

void oprofile_event_code(const char *id, const char *event, uint64_t *code)
{
    static const struct {
        const char *family;
        uint8_t cycles, instructions;
    } codes[] = {{"x86-64/", 0x76, 0xc0}, {"i386/", 0x3c, 0xc0}, {"arm/", 0x11, 0x08}};

    const struct generic_event *generic = generic_event_find(event);
    bool is_classic =
        generic != NULL && (generic->traits & TRAIT_STEADY) != 0 && strchr(event, '_') != NULL;
    for (size_t i = 0; is_classic && i < G_N_ELEMENTS(codes); i++) {
        if (g_str_has_prefix(id, codes[i].family))
            *code = (generic->traits & TRAIT_CYCLES) != 0 ? codes[i].cycles : codes[i].instructions;
    }
}
