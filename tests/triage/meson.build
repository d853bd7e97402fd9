faults_options = ['b_sanitize=none', 'b_coverage=false', 'b_ndebug=false', 'optimization=2']
faults_flags = ['-fstack-protector-strong', '-U_FORTIFY_SOURCE']
foreach name, flags : {'faults': faults_flags, 'faults-fixed': faults_flags + '-DFIXED'}
  faults_library = shared_library(name, 'faults_library.c', c_args: flags, link_args: '-s',
    override_options: faults_options)
  test_depends += executable(name, 'faults.c', c_args: flags, link_args: '-s',
    link_with: faults_library, override_options: faults_options)
endforeach

add_languages('cpp', native: false)
test_depends += [
  executable('faults-symbols', 'faults.c', 'faults_library.c', c_args: faults_flags,
    override_options: faults_options + 'debug=true'),
  executable('faults-static', 'faults.c', 'faults_library.c', c_args: faults_flags,
    link_args: ['-static', '-s'], override_options: faults_options),
  executable('throws', 'throws.cpp', link_args: '-s', override_options: faults_options),
  executable('picky', 'picky.c', override_options: faults_options),
  executable('picky-fixed', 'picky.c', c_args: '-DFIXED', override_options: faults_options),
  shared_module('kill-at-rename', 'kill_at_rename.c', override_options: faults_options),
]

test_programs += {'triage': files('support.c', 'test_debug.c', 'test_heap_findings.c',
  'test_kinds.c', 'test_minimize.c', 'test_regress.c', 'test_replay.c',
  'test_runtimes.c', 'test_store.c')}
