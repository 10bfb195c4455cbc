uses = ['base', 'jit', 'unwind', 'event', 'session', 'load', 'track', 'emit', 'pipeline', 'driver']
needs = [math, threads]
names = ['attrs', 'cgroup', 'clock', 'command', 'command_lines', 'counting', 'duplicate_filter',
         'hotplug', 'method', 'offcpu_accounts', 'offcpu_sampler', 'outcome',
         'proc_probe', 'process_reader', 'procfs', 'recorder', 'ring', 'ring_merge', 'ring_set',
         'run_header', 'sampler', 'sequence_thread', 'signals', 'sleepers', 'stack_extension',
         'target']
names += ['cgroup_members', 'offcpu_look', 'switch_follower', 'thread_account', 'wall_source']

commands += {'ocount': ['runner'], 'operf': ['runner']}
