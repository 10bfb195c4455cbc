uses = []
needs = [glib, jansson]
names = ['array', 'calendar', 'error', 'file', 'idmap', 'options', 'path', 'permission',
         'prefix_tree', 'priority', 'short_name', 'terminal', 'text', 'timespan']
