# hwcov under the names that afl-fuzz -Q and -A look for. They have a folder of their own, for
# AFL_PATH, so that they displace nothing of AFL++.
dropin_folder = get_option('prefix') / get_option('libdir') / 'hwcov' / 'afl'
installed_hwcov = run_command('realpath', '-ms', '--relative-to=' + dropin_folder,
  get_option('prefix') / get_option('bindir') / 'hwcov', check: true).stdout().strip()

dropins = []
foreach name : ['afl-qemu-trace', 'afl-cs-proxy']
  install_symlink(name, install_dir: dropin_folder, pointing_to: installed_hwcov)
  dropins += custom_target(name, input: hwcov, output: name, build_by_default: true,
    command: ['ln', '-sfr', '@INPUT@', '@OUTPUT@'])
endforeach
