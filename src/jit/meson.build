uses = ['base', 'image']
needs = []
names = ['clock', 'code', 'conversion', 'dump', 'dump_details', 'dwarf_writer', 'elf_writer',
         'file_index', 'log', 'map', 'timeline', 'v8_lines']

# In a header, so that a new prefix rebuilds only what names it.
agent_directory = get_option('prefix') / get_option('libdir') / 'oprofile'
configure_file(output: 'agent_directory.h',
               configuration: {'OPSIS_AGENT_DIR': '"@0@"'.format(agent_directory)})
