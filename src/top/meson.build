curses = dependency('ncursesw', required: get_option('ncurses'))

uses = ['base', 'session', 'record', 'profile', 'annotate']
needs = [curses]
names = ['batch', 'browser', 'calls', 'code', 'live', 'page',
         curses.found() ? 'screen_curses' : 'screen_none', 'snapshot']
