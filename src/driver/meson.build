machine = host_machine.cpu_family()
wants_driver = get_option('libbpf').require(machine in ['x86_64', 'aarch64'],
                                            error_message: 'The driver is for x86-64 and arm64')
bpf = dependency('libbpf', version: '>= 1.0', required: wants_driver)
clang = find_program('clang', native: true, required: wants_driver)
has_driver = bpf.found() and clang.found()

if has_driver
  headers = meson.get_external_property('sys_root', '') + '/usr/include'
  driver_flags = ['-target', 'bpf', '-O2', '-g', '-Wall', '-Wextra',
                  '-DDRIVER_FOR_' + machine,
                  '-idirafter', headers / machine + '-linux-gnu', '-idirafter', headers,
                  '-fdebug-prefix-map=' + meson.project_build_root() + '=.']
  driver = custom_target(input: 'bpf/driver.c', output: 'driver.o', depfile: 'driver.d',
                         command: [clang, driver_flags, get_option('werror') ? '-Werror' : [],
                                   '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  generated += custom_target(input: driver, output: 'driver.bytes', feed: true, capture: true,
                             command: ['sh', '-c', 'od -An -v -tu1 | sed "s/[0-9][0-9]*/&,/g"'])
endif

uses = ['base', 'image', 'unwind', 'runtime', 'load', 'track', 'resolve']
needs = [has_driver ? bpf : []]
names = ['arena', 'block_rules', 'rule', 'tables']
names += has_driver ? ['btf_subset', 'driver_bpf'] : ['driver_none']
