uses = ['base', 'jit', 'unwind', 'event', 'session', 'load', 'track', 'emit', 'pipeline', 'driver']
needs = [threads]
names = ['attrs', 'backup_samples', 'buffer_sizes', 'cgroup', 'clock', 'command', 'command_lines',
         'counting', 'duplicate_filter', 'event_layout', 'hotplug', 'last_exits', 'method',
         'offcpu_accounts', 'offcpu_sampler', 'outcome', 'proc_probe', 'process_origin',
         'process_reader', 'procfs', 'recorder', 'ring', 'ring_merge', 'ring_set', 'run_header',
         'sampler', 'sequence_thread', 'signals', 'sleepers', 'stack_extension', 'target',
         'task_filter', 'translator']

commands += {'ocount': ['runner'], 'operf': ['runner']}
