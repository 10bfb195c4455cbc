uses = ['base', 'image', 'jit', 'unwind', 'session']
needs = []
names = ['address_space', 'bpf_code', 'code_image', 'generated', 'generated_rules', 'generators',
         'image_pool', 'jit_names', 'journal', 'kernel_map', 'kernel_oracle', 'moved_text',
         'perf_decoder', 'runtime', 'scribe', 'stack_builder', 'task_event', 'task_table',
         'tracker', 'wait']
