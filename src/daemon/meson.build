curl = dependency('libcurl', required: get_option('libcurl'))

uses = ['base', 'event', 'session', 'record', 'profile', 'export']
needs = [curl]
names = ['bare_limits', 'config', 'control', 'lock', 'log', 'pusher',
         curl.found() ? 'pyroscope_curl' : 'pyroscope_none', 'retention_thread', 'series',
         'service', 'settings']

commands += {'opcontrol': ['control_options'], 'oprofiled': []}

configure_file(input: 'oprofiled.service.in', output: 'oprofiled.service',
               configuration: {'bindir': get_option('prefix') / get_option('bindir')},
               install_dir: 'lib/systemd/system')
