uses = ['base']
needs = [dependency('libzstd'), deflate]
names = ['block', 'codec', 'digest', 'reader', 'retention', 'store', 'writer']
