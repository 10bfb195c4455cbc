names = ['attrs', 'backup_samples', 'cgroup', 'clock', 'command', 'command_lines', 'counting',
         'duplicate_filter', 'hotplug', 'last_exits', 'method', 'offcpu_accounts', 'offcpu_sampler',
         'outcome', 'proc_probe', 'process_origin', 'process_reader', 'procfs', 'recorder', 'ring',
         'ring_merge', 'ring_set', 'run_header', 'sampler', 'sequence_thread', 'signals', 'sleepers',
         'stack_extension', 'target', 'task_filter', 'translator']

commands += {'ocount': ['runner'], 'operf': ['runner']}
