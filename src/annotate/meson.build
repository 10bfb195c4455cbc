uses = ['base', 'image', 'jit', 'profile']
needs = []
names = ['annotation', 'assembly', 'disassembly', 'excerpt', 'hot_code', 'hot_spots', 'objdump',
         'script_fit', 'source_fit', 'source_text']
