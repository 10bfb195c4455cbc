uses = ['render']
needs = []
names = ['folded']

commands += {'opexport': ['reader']}
