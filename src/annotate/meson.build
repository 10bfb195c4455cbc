uses = ['base', 'image', 'jit', 'profile']
needs = []
names = ['annotation', 'disassembly', 'excerpt', 'hot_spots', 'source_fit', 'source_text']
