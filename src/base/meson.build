uses = []
needs = [glib]
names = ['array', 'error', 'file', 'idmap', 'options', 'path', 'prefix_tree', 'terminal',
         'text', 'timespan']
