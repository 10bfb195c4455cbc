uses = []
needs = [glib, jansson]
names = ['array', 'error', 'file', 'idmap', 'options', 'path', 'prefix_tree', 'priority',
         'short_name', 'terminal', 'text', 'timespan']
