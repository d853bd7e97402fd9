# The manual pages and completions take commands and options from --help, so none can go stale.
install_data('hwcov.bash', rename: 'hwcov', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('hwcov.zsh', rename: '_hwcov', install_dir: get_option('datadir') / 'zsh/site-functions')
manual_folder = get_option('datadir') / 'doc/hwcov'
install_data('../../README.md', install_dir: manual_folder)
install_subdir('../../docs', install_dir: manual_folder)

help2man = find_program('help2man', required: false)
if not help2man.found() or meson.is_cross_build()
  subdir_done()
endif

foreach command : ['', 'doctor', 'afl', 'run', 'decode', 'cov', 'merge', 'diff', 'frontier', 'fuzz',
                   'solve', 'resume', 'triage', 'reproduce', 'debug', 'regress', 'seeds', 'send']
  page = command == '' ? 'hwcov.1' : 'hwcov-' + command + '.1'
  custom_target(page, output: page, input: [hwcov, 'see-also.h2m'],
    command: [find_program('make-page'), '@INPUT@', '@OUTPUT@', command],
    install: true, install_dir: get_option('mandir') / 'man1')
endforeach
