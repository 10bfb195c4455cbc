uses = ['base', 'image', 'unwind', 'event', 'session', 'track', 'emit', 'pipeline']
needs = []
names = ['oprofile_abi', 'oprofile_file', 'oprofile_image', 'oprofile_labels', 'oprofile_path',
         'oprofile_session', 'oprofile_symbols', 'perf_events', 'perf_facts', 'perf_file',
         'perf_import', 'perf_order']

commands += {'opimport': ['judgement']}
