uses = ['jit', 'unwind', 'session']
needs = []
names = ['address_space', 'anonymous', 'bpf_code', 'code_image', 'generated', 'image_pool',
         'jit_names', 'journal', 'kernel_map', 'perf_decoder', 'runtime', 'scribe', 'stack_builder',
         'task_table', 'tracker']
