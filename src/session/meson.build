uses = ['base']
needs = [dependency('libzstd'), deflate]
names = ['block', 'codec', 'reader', 'store', 'writer']
