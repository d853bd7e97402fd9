as_target = ['b_sanitize=none', 'b_coverage=false', 'optimization=0']
libm = cc.find_library('m')
pool = shared_library('pool', 'programs/pool.c', dependencies: libm, include_directories: root,
  override_options: as_target)
test_depends += [
  executable('pooled', 'programs/pooled.c', dependencies: libm, include_directories: root,
    link_with: pool, override_options: as_target),
  executable('residue', 'programs/residue.c', dependencies: libm, override_options: as_target),
  executable('residue-static', 'programs/residue.c', dependencies: libm, link_args: '-static',
    override_options: as_target),
  executable('parser', 'programs/parser.c', link_args: '-Wl,-z,now', override_options: as_target),
  executable('identity', 'programs/identity.c', include_directories: root,
    override_options: as_target),
  executable('moments', 'programs/moments.c', dependencies: dependency('threads'),
    link_with: shared_library('dawn', 'programs/dawn.c', override_options: as_target),
    override_options: as_target),
  executable('opener', 'programs/opener.c', override_options: as_target),
  executable('reader', 'programs/reader.c', override_options: as_target),
  executable('starter', 'programs/starter.c', override_options: as_target),
  executable('starter-stripped', 'programs/starter.c', link_args: ['-static', '-s'],
    override_options: as_target),
  executable('large', 'programs/large.c', override_options: as_target),
  shared_library('hook', 'programs/hook.c', override_options: as_target),
  executable('mappings', 'programs/mappings.c', override_options: as_target),
  executable('objects', 'programs/objects.c', override_options: as_target),
  executable('settings', 'programs/settings.c', override_options: as_target),
  shared_library('early', 'programs/plugin.c', c_args: '-DNAME="early"',
    override_options: as_target),
  shared_library('late', 'programs/plugin.c', c_args: '-DNAME="late"', override_options: as_target),
  dropins,
]
foreach shape : ['plain', 'nested', 'parses_after', 'parses_inside', 'parses_rarely',
  'parses_inline', 'parses_first', 'parser_frees', 'parser_frees_after', 'loops', 'calls_twice']
  test_depends += executable('wrecker-' + shape, 'programs/wrecker.c',
    c_args: '-D' + shape.to_upper(), override_options: as_target)
endforeach
test_depends += [
  executable('wrecker-small', 'programs/wrecker.c', c_args: ['-DPLAIN', '-DNODES=20'],
    override_options: as_target),
  executable('wrecker-static', 'programs/wrecker.c', c_args: '-DPLAIN', link_args: '-static',
    override_options: as_target),
]

test_programs += {
  'reset': run_support + files('bed.c', 'test_dropin.c', 'test_futex.c', 'test_loop.c',
    'test_snapshot.c', 'test_start.c',
    'test_state.c', 'test_teardown.c', 'test_threads.c', 'test_time.c'),
}
