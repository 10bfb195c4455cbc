uses = ['base', 'image', 'jit', 'profile']
needs = []
names = ['annotation', 'disassembly', 'excerpt', 'hot_spots', 'script_fit', 'source_fit',
         'source_text']
