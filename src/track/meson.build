uses = ['unwind', 'session']
needs = []
names = ['address_space', 'code_image', 'image_pool', 'journal', 'kernel_map', 'perf_decoder',
         'scribe', 'stack_builder', 'task_table', 'tracker']
