#include "base/terminal.h"
#include "image/binary.h"
#include "image/demangle.h"
#include "image/kallsyms.h"
#include "image/simplifier.h"
#include "unit.h"
#include "unwind/table.h"

static void test_symtab_agrees_with_a_search(void)
{
    enum { SYMBOLS = 12, SPAN = 100 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 500; round++) {
        g_autoptr(symtab) table = symtab_new();
        uint64_t sizes[SPAN] = {0};
        for (int i = 0; i < SYMBOLS; i++) {
            struct symbol symbol = {below(chance, SPAN), 1 + below(chance, 30), ""};
            sizes[symbol.start] = sizes[symbol.start] ?: symbol.size;
            symtab_add(table, symbol, 0);
        }
        symtab_seal(table);

        for (int address = 0; address < SPAN; address++) {
            int start = address;
            while (start >= 0 && (uint64_t)(address - start) >= sizes[start])
                start--;
            const struct symbol *found = symtab_lookup(table, (uint64_t)address);
            g_assert_cmpint(found != NULL ? (int)found->start : -1, ==, start);
        }
    }
}

static const char kallsyms[] = "c1000000 T _stext\n"
                               "c1000000 T startup\n"
                               "c1000040 t helper\n"
                               "c1000100 T _etext\n"
                               "f0000010 t probe\t[disk]\n"
                               "f0000080 d table\t[disk]\n";

static const char *name_in(const GArray *parts, unsigned index, uint64_t offset)
{
    const struct symbol *symbol =
        symtab_lookup(g_array_index(parts, struct kernel_part, index).symbols, offset);
    return symbol != NULL ? symbol->name : NULL;
}

static void test_kallsyms_with_a_module(void)
{
    g_autoptr(GArray) parts = kallsyms_parse_modules("disk 4096 0 - Live 0xf0000000 (O)\n");
    g_assert_true(kallsyms_parse(kallsyms, parts, NULL));
    g_assert_cmpstr(name_in(parts, 0, 0x3f), ==, "startup");
    g_assert_cmpstr(name_in(parts, 0, 0xff), ==, "helper");
    g_assert_cmpstr(name_in(parts, 0, 0x100), ==, NULL);
    g_assert_cmpstr(name_in(parts, 1, 0x7f), ==, "probe");
    g_assert_cmpstr(name_in(parts, 1, 0x80), ==, NULL);
}

static void test_kallsyms_hidden(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) parts = kallsyms_parse_modules("");
    g_assert_false(kallsyms_parse("00000000 T _stext\n00000000 T _etext\n", parts, &error));
    g_assert_nonnull(strstr(error->message, "kptr_restrict"));
}

static void test_mutated_kallsyms_is_read_or_refused(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 3000; round++) {
        g_autofree char *text = g_strdup(kallsyms);
        mutate(chance, text, strlen(text), 2);
        g_autoptr(GError) error = NULL;
        g_autoptr(GArray) parts = kallsyms_parse_modules("disk 4096 0 - Live 0xf0000000\n");
        bool is_read = kallsyms_parse(text, parts, &error);
        g_assert_true(is_read ? parts->len == 2 : error != NULL);
    }
}

static const struct name {
    const char *path, *mangled, *readable;
} names[] = {
    {"/demangle/c", "_start", "_start"},
    {"/demangle/c++", "_ZN1a1bEib@plt", "a::b(int, bool)@plt"},
    {"/demangle/rust-legacy", "_ZN3app4work17h0123456789abcdefE", "app::work"},
    {"/demangle/rust-v0", "_RNvCs1234_3app4work", "app::work"},
    {"/demangle/d", "_D3app4workFiZv", "app.work(int)"},
    {"/demangle/java", "La/B;run([[JLa/C;)[Z~1", "boolean[] a.B.run(long[][], a.C)~1"},
    {"/demangle/not-java", "La/B;run(Q)V", "La/B;run(Q)V"},
    {"/demangle/java-cut-short", "La/B;run(I", "La/B;run(I"},
};

static void test_name(const void *data)
{
    const struct name *row = data;
    g_autofree char *readable = demangle(row->mangled);
    g_assert_cmpstr(readable, ==, row->readable);
}

static const struct name simplifications[] = {
    {"/simplify/nested",
     "std::vector<std::vector<int, std::allocator<int> >, std::allocator<std::vector<int, "
     "std::allocator<int> > > >::size()",
     "vector<vector<int>>::size()"},
    {"/simplify/map",
     "std::map<int, a<b, c>, std::less<int>, std::allocator<std::pair<int const, a<b, c> > > >",
     "map<int, a<b, c>>"},
    {"/simplify/own-comparator", "std::set<int, order, std::allocator<int> >", "set<int, order>"},
    {"/simplify/own-allocator", "std::list<int, pool<int> >", "list<int, pool<int>>"},
    {"/simplify/stream", "f(std::basic_ostream<char, std::char_traits<char> >&)", "f(ostream&)"},
    {"/simplify/iterator",
     "__gnu_cxx::__normal_iterator<int const*, std::vector<int, std::allocator<int> > >",
     "vector<int>::const_iterator"},
    {"/simplify/operator", "(anonymous namespace)::nostd::f<&operator> >", "nostd::f<&operator> >"},
};

static void test_simplification(const void *data)
{
    const struct name *row = data;
    simplifier *rules = simplifier_new();
    g_autofree char *simple = simplifier_apply(rules, row->mangled);
    g_assert_cmpstr(simple, ==, row->readable);
    simplifier_free(rules);
}

/* Each is fitted to the length of its short form. */
static const struct name shortenings[] = {
    {"/shorten/return-type", "std::pair<a, b> ns::find<a>(int) [clone .isra.0]",
     "ns::find<a>(int)"},
    {"/shorten/scopes", "unsigned long outer::Inner<int>::lookup<char>(long, long) const",
     "lookup"},
    {"/shorten/class", "(anonymous namespace)::Parser::next_token(char const*)",
     "Parser::next_token"},
    {"/shorten/c-clone", "scan_tokens.constprop.0.cold", "scan_tokens"},
    {"/shorten/operator", "bool geo::Point::operator< <int>(int) const", "operator< "},
    {"/shorten/lambda", "app::run(int)::{lambda(int)#1}::operator()(int) const", "run::{lambda#1}"},
    {"/shorten/rust", "<alloc::vec::Vec<T> as core::ops::Drop>::drop_all", "drop_all"},
    {"/shorten/go", "example.org/store/index.(*Tree).Insert", "Insert"},
    {"/shorten/own-name", "ns::a_very_long_name(int)", "a_very..."},
};

static void test_shortening(const void *data)
{
    const struct name *row = data;
    g_autofree char *fitted = terminal_fit(row->mangled, TEXT_NAME, strlen(row->readable));
    g_assert_cmpstr(fitted, ==, row->readable);
}

static void test_long_name_is_demangled(void)
{
    g_autoptr(GString) name = g_string_new("_Z1f");
    for (int i = 0; i < 300; i++)
        g_string_append(name, "6Widget");
    g_autofree char *readable = demangle(name->str);
    g_assert_true(g_str_has_prefix(readable, "f(Widget, Widget, "));
}

/* Returns how many of its addresses have a function. */
static unsigned probe_binary(const char *path)
{
    elf_file *file = elf_file_open(path, NULL);
    if (file == NULL)
        return 0;
    g_autoptr(binary) code = binary_new(file, path);
    g_autoptr(unwind_table) rules = unwind_table_new(code);

    unsigned found = 0;
    for (uint64_t address = 0; address < 1 << 16; address += 61) {
        struct symbol function;
        if (rules != NULL)
            unwind_table_lookup(rules, address);
        if (!binary_function_at(code, address, &function))
            continue;
        g_assert_cmpuint(address - function.start, <, function.size);
        found++;
    }
    return found;
}

static void test_mutated_elf_costs_only_its_names(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autofree char *original = NULL, *path = scratch_file();
    size_t size;
    g_assert_true(g_file_get_contents("/bin/true", &original, &size, NULL));
    g_assert_cmpuint(probe_binary("/bin/true"), >, 10);

    for (unsigned round = 0; round < 400; round++) {
        g_autofree char *bytes = g_memdup2(original, size);
        mutate(chance, bytes, size, round * 4);
        write_file(path, bytes, round % 8 == 0 ? below(chance, size) : size);
        probe_binary(path);
    }
    g_unlink(path);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/symtab/model", test_symtab_agrees_with_a_search);
    g_test_add_func("/kallsyms/module", test_kallsyms_with_a_module);
    g_test_add_func("/kallsyms/hidden", test_kallsyms_hidden);
    g_test_add_func("/kallsyms/mutated", test_mutated_kallsyms_is_read_or_refused);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        g_test_add_data_func(names[i].path, &names[i], test_name);
    for (size_t i = 0; i < G_N_ELEMENTS(simplifications); i++)
        g_test_add_data_func(simplifications[i].path, &simplifications[i], test_simplification);
    for (size_t i = 0; i < G_N_ELEMENTS(shortenings); i++)
        g_test_add_data_func(shortenings[i].path, &shortenings[i], test_shortening);
    g_test_add_func("/demangle/long", test_long_name_is_demangled);
    g_test_add_func("/elf/mutated", test_mutated_elf_costs_only_its_names);
    return g_test_run();
}
