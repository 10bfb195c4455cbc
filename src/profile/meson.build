uses = ['base', 'image', 'session']
needs = [math]
names = ['binaries', 'builder', 'call_graph', 'columns', 'difference', 'generated', 'groups',
         'line_reading', 'naming', 'order', 'places', 'profile', 'quality', 'query', 'selection',
         'settling', 'summary', 'summing', 'table']
