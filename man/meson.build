scdoc = find_program('scdoc', required: false)
if scdoc.found()
  foreach page : commands
    product += custom_target(input: page + '.1.scd', output: page + '.1', command: scdoc,
                             feed: true, capture: true, install: true,
                             install_dir: get_option('mandir') / 'man1')
  endforeach
endif
