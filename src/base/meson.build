uses = []
needs = [glib]
names = ['array', 'error', 'file', 'idmap', 'options', 'prefix_tree', 'terminal', 'text',
         'timespan']
