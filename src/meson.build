glib = dependency('glib-2.0', version: '>= 2.72')
libelf = dependency('libelf')
libdw = dependency('libdw')
deflate = cc.find_library('deflate', has_headers: ['libdeflate.h'])
zstd = dependency('libzstd')
jansson = dependency('jansson')
math = cc.find_library('m')
threads = dependency('threads')
iberty = cc.find_library('iberty', has_headers: ['libiberty/demangle.h'])

# Each layer is a folder and a static library. It may use only the layers that it lists, and those
# that they list.
layer_table = {
  'base': {
    'uses': [],
    'needs': [glib],
    'files': ['array', 'error', 'file', 'idmap', 'options', 'prefix_tree', 'terminal', 'text',
              'timespan'],
  },
  'image': {
    'uses': ['base'],
    'needs': [libelf, libdw, deflate, iberty],
    'files': ['binary', 'build_id', 'cfi', 'debug_file', 'demangle', 'elf_file', 'elf_symbols',
              'finder', 'java_name', 'kallsyms', 'line_table', 'plt', 'simplifier', 'symtab'],
  },
  'unwind': {
    'uses': ['image'],
    'needs': [],
    'files': ['expression', 'frame_pointer', 'rule', 'table', 'walk', 'x86_64'],
  },
  'event': {
    'uses': ['base'],
    'needs': [],
    'files': ['catalogue', 'machine', 'open', 'plan', 'spec'],
  },
  'session': {
    'uses': ['base'],
    'needs': [zstd, deflate],
    'files': ['block', 'codec', 'reader', 'store', 'writer'],
  },
  'track': {
    'uses': ['unwind', 'session'],
    'needs': [],
    'files': ['address_space', 'code_image', 'image_pool', 'journal', 'kernel_map', 'perf_decoder',
              'scribe', 'stack_builder', 'task_table', 'tracker'],
  },
  'record': {
    'uses': ['event', 'track'],
    'needs': [threads],
    'files': ['backlog', 'cgroup', 'clock', 'command', 'preface', 'procfs', 'recorder', 'ring',
              'ring_set', 'sampler', 'scout', 'signals', 'target'],
  },
  'import': {
    'uses': ['event', 'track'],
    'needs': [],
    'files': ['oprofile_abi', 'oprofile_file', 'oprofile_image', 'oprofile_labels', 'oprofile_path',
              'oprofile_session', 'oprofile_symbols', 'perf_events', 'perf_facts', 'perf_file',
              'perf_import', 'perf_order'],
  },
  'profile': {
    'uses': ['import'],
    'needs': [math],
    'files': ['annotation', 'binaries', 'builder', 'call_graph', 'columns', 'difference',
              'disassembly', 'groups', 'hot_spots', 'naming', 'order', 'places', 'profile',
              'quality', 'query', 'selection', 'source_text', 'summary', 'summing', 'table'],
  },
  'render': {
    'uses': ['profile'],
    'needs': [jansson],
    'files': ['annotated', 'archive_plan', 'archive_write', 'breakdown', 'classic', 'comparison',
              'folded', 'gmon', 'grid', 'image_summary', 'json', 'snippets', 'stack_list', 'stats',
              'symbol_list', 'view', 'xml', 'xml_preamble', 'xml_writer'],
  },
}

layers = {}
foreach name, layer : layer_table
  below = layer['needs']
  foreach used : layer['uses']
    below += layers[used]
  endforeach
  sources = []
  foreach file : layer['files']
    sources += name / file + '.c'
  endforeach

  library = static_library(name, sources, dependencies: below)
  layers += {
    name: declare_dependency(link_with: library, dependencies: below, include_directories: '.'),
  }

  # Static linking forgives a cycle, and a shared library with nothing left undefined does not.
  if get_option('layer_check')
    shared_library('check_' + name, link_whole: library, dependencies: below)
  endif
endforeach

tool = static_library('tool', 'tools/tool.c', 'tools/progress.c', dependencies: layers['base'])
reader = static_library('reader', 'tools/reader.c', link_with: tool, dependencies: layers['profile'])

# Each command's top layer, its library above, and any files besides its main.
tools = {
  'opannotate': ['render', reader, []],
  'oparchive': ['render', reader, []],
  'operf': ['record', tool, []],
  'opexport': ['render', reader, []],
  'opgprof': ['render', reader, []],
  'opimport': ['import', tool, []],
  'opreport': ['render', reader, ['tools/report_options.c']],
}
foreach name, parts : tools
  executable(name, 'tools' / name + '.c', parts[2], link_with: parts[1],
             dependencies: layers[parts[0]], install: true)
endforeach
