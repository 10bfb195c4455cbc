uses = ['import', 'jit']
needs = [math]
names = ['annotation', 'binaries', 'builder', 'call_graph', 'columns', 'difference', 'disassembly',
         'generated', 'groups', 'hot_spots', 'line_reading', 'naming', 'order', 'places', 'profile',
         'quality', 'query', 'selection', 'settling', 'source_fit', 'source_text', 'summary',
         'summing', 'table']
