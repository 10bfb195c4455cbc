uses = ['render']
needs = [deflate, dependency('libprotobuf-c')]
names = ['folded', 'gzip', 'pprof', 'pprof_message', 'terms']

generated = [
  custom_target(input: 'pprof.proto', output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
                command: [find_program('protoc-c'), '--c_out=@OUTDIR@',
                          '--proto_path=@CURRENT_SOURCE_DIR@', 'pprof.proto']),
]

commands += {'opexport': ['reader']}
