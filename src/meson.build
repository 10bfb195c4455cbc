glib = dependency('glib-2.0', version: '>= 2.72')
libelf = dependency('libelf')
zlib = dependency('zlib')
zstd = dependency('libzstd')
jansson = dependency('jansson')
threads = dependency('threads')
iberty = cc.find_library('iberty', has_headers: ['libiberty/demangle.h'])

# Each layer is a folder and a static library. It may use only the layers that it lists, and those
# that they list.
layer_table = {
  'base': {
    'uses': [],
    'needs': [glib],
    'files': ['array', 'error', 'file', 'idmap', 'options', 'prefix_tree', 'text', 'timespan'],
  },
  'image': {
    'uses': ['base'],
    'needs': [libelf, zlib, iberty],
    'files': ['binary', 'build_id', 'cfi', 'debug_file', 'demangle', 'elf_file', 'elf_symbols',
              'kallsyms', 'plt', 'symtab'],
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
    'needs': [zstd, zlib],
    'files': ['block', 'codec', 'reader', 'store', 'writer'],
  },
  'track': {
    'uses': ['unwind', 'session'],
    'needs': [],
    'files': ['address_space', 'code_image', 'image_pool', 'kernel_map', 'perf_decoder', 'scribe',
              'stack_builder', 'task_table', 'tracker'],
  },
  'record': {
    'uses': ['event', 'track'],
    'needs': [threads],
    'files': ['backlog', 'cgroup', 'clock', 'command', 'output', 'procfs', 'recorder', 'ring',
              'ring_set', 'sampler', 'scout', 'signals', 'target'],
  },
  'profile': {
    'uses': ['image', 'session'],
    'needs': [],
    'files': ['builder', 'columns', 'naming', 'order', 'profile', 'quality', 'query', 'selection',
              'summary', 'table'],
  },
  'render': {
    'uses': ['profile'],
    'needs': [jansson],
    'files': ['classic', 'folded', 'image_summary', 'json', 'stats', 'symbol_list'],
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

reader = ['tools/tool.c', 'tools/reader.c']
tools = {
  'operf': [['tools/tool.c'], 'record'],
  'opreport': [reader, 'render'],
  'opexport': [reader, 'render'],
}
foreach name, parts : tools
  executable(name, 'tools' / name + '.c', parts[0], dependencies: layers[parts[1]], install: true)
endforeach
