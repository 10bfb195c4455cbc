uses = []
needs = [glib, jansson]
names = ['array', 'calendar', 'error', 'file', 'idmap', 'options', 'path', 'permission',
         'prefix_tree', 'priority', 'procfs_stat', 'short_name', 'terminal', 'text', 'timespan']
