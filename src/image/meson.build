iberty = cc.find_library('iberty', has_headers: ['libiberty/demangle.h'])

uses = ['base']
needs = [dependency('libelf'), dependency('libdw'), deflate, iberty]
names = ['binary', 'build_id', 'cfi', 'debug_file', 'demangle', 'elf_file', 'elf_symbols',
         'finder', 'java_name', 'kallsyms', 'line_header', 'line_table', 'plt', 'simplifier', 'symtab']
