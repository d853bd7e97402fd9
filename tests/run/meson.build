test_depends += executable('afl-drive', 'afl_drive.c', 'afl_client.c', dependencies: core)
test_depends += executable('afl-feed', 'afl_feed.c', 'afl_client.c', dependencies: core)

test_depends += executable('stepper', 'stepper.c', 'shortcut.c', host_arch / 'step.c',
  include_directories: root, override_options: ['b_sanitize=none'])
test_depends += executable('confine', 'confine.c', include_directories: root,
  override_options: ['b_sanitize=none'])

run_support = files('afl_client.c', 'agreement.c', 'oracle.c', 'serving.c')
own_tests = []
subdir(host_arch)
test_programs += {
  'run': run_support + own_tests + files('test_afl_tools.c', 'test_errors.c', 'test_faults.c',
    'test_misbehaving.c', 'test_pitfalls.c',
    'test_delivery.c', 'test_large.c',
    'test_programs.c', 'test_protocol.c', 'test_scope.c', 'test_setup.c',
    'test_stepper.c', 'test_stock.c',
    'test_as_native.c', 'test_patches.c'),
}

if has_i386_libc
  test_programs += {'i386': run_support + files('x86_64/test_i386.c')}
endif
