names = {'commands': ' '.join(commands)}

# bash-completion seeks a file with the name of the command.
bash_directory = get_option('datadir') / 'bash-completion/completions'
configure_file(input: 'opsis.bash', output: 'opsis', configuration: names,
               install_dir: bash_directory)
foreach name : commands
  install_symlink(name, pointing_to: 'opsis', install_dir: bash_directory)
endforeach

configure_file(input: 'opsis.zsh', output: '_opsis', configuration: names,
               install_dir: get_option('datadir') / 'zsh/site-functions')
