curl = dependency('libcurl', required: get_option('libcurl'))

uses = ['base', 'event', 'session', 'record', 'profile', 'export']
needs = [curl]
names = ['bare_limits', 'config', 'control', 'lock', 'log', 'push_losses', 'push_queue',
         'push_schedule', 'push_window', 'pusher',
         curl.found() ? 'pyroscope_curl' : 'pyroscope_none', 'pyroscope_verdict',
         'retention_thread', 'series', 'service', 'settings']

configure_file(input: 'oprofiled.service.in', output: 'oprofiled.service',
               configuration: {'bindir': get_option('prefix') / get_option('bindir')},
               install_dir: 'lib/systemd/system')
