# These are loaded into other programs, so they need only libc, and no sanitizer's runtime.
in_any_program = {
  'include_directories': include_directories('../src'),
  'override_options': ['b_sanitize=none'],
}
writer = ['dump_writer.c', 'line_list.c']

product += shared_library(
  'opagent', 'opagent.c', writer, kwargs: in_any_program, version: '1.0.0',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'opagent.map',
  link_depends: 'opagent.map', install: true, install_dir: agent_directory,
)
install_headers('opagent.h')
import('pkgconfig').generate(
  name: 'opagent',
  description: 'Tells the profiler about generated code',
  version: '1.0',
  libraries: ['-L${libdir}/oprofile', '-Wl,-rpath,${libdir}/oprofile', '-lopagent'],
  variables: {'agentdir': '${libdir}/oprofile'},
)

# operf --heap preloads this. It is bound at once, since lazy binding takes much of a small stack.
#
# It must load into a program of any C library: musl, or a glibc that is older than this machine's.
# So it is linked without one, and then asks for no version of any function. Before glibc 2.34,
# dlsym() was in libdl. The loader adds an auxiliary library if it finds it, and otherwise goes on.
#
# On 32-bit Arm, a compiler may read the thread pointer by calling __aeabi_read_tp(). glibc has that
# only in its small static part, so that part is linked in.
static_part_of_libc = cc.get_supported_link_arguments('-l:libc_nonshared.a')
heap = []
foreach name : ['channel', 'free_hooks', 'lifetime', 'malloc_hooks', 'mmap_hooks', 'new_hooks',
                'next', 'python', 'report', 'sampling', 'tracked']
  heap += 'heap' / name + '.c'
endforeach
heap_library = shared_library(
  'opheap', heap, kwargs: in_any_program, gnu_symbol_visibility: 'hidden',
  c_args: ['-O2', '-fno-builtin', '-fno-strict-aliasing', '-fno-stack-protector',
           '-U_FORTIFY_SOURCE', '-fexceptions', '-fasynchronous-unwind-tables'],
  link_args: ['-Wl,-z,now', '-static-libgcc', '-nolibc', '-Wl,-z,undefs',
              '-Wl,--auxiliary=libdl.so.2', static_part_of_libc],
  install: true, install_dir: agent_directory,
)
product += heap_library

javac = find_program('javac', required: get_option('jdk'))
if javac.found()
  real_javac = run_command('realpath', javac.full_path(), check: true).stdout().strip()
  headers = import('fs').parent(real_javac) / '../include'
  jdk = ['-isystem', headers, '-isystem', headers / 'linux']
  if cc.has_header('jvmticmlr.h', args: jdk, required: get_option('jdk'))
    product += shared_library('jvmti_oprofile', 'java_method.c', 'jvmti_agent.c', writer,
                              kwargs: in_any_program, c_args: jdk, gnu_symbol_visibility: 'hidden',
                              install: true, install_dir: agent_directory)
  endif
endif
