uses = ['base', 'image', 'jit', 'unwind', 'event', 'session', 'load', 'track', 'emit', 'pipeline']
needs = []
names = ['deferred_chains',
         'oprofile_abi', 'oprofile_file', 'oprofile_image', 'oprofile_labels', 'oprofile_path',
         'oprofile_session', 'oprofile_symbols', 'perf_dates', 'perf_events', 'perf_facts',
         'perf_file', 'perf_generated', 'perf_import', 'perf_kernel', 'perf_order']
