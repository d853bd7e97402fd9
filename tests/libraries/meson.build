as_target = ['b_sanitize=none', 'b_coverage=false', 'optimization=0']
libraries_programs = [
  executable('licensed', 'programs/licensed.c', c_args: '-fno-builtin', override_options: as_target),
  executable('licensed-static', 'programs/licensed.c', c_args: ['-fno-builtin', '-DSTATIC'],
    link_args: '-static', override_options: as_target + 'optimization=2'),
  shared_module('records', 'programs/records.c', override_options: as_target),
  shared_module('records-harness', 'programs/records.c', c_args: '-DHARNESS',
    override_options: as_target),
  shared_module('dongle', 'programs/dongle.c', override_options: as_target),
  shared_module('stand-ins', 'programs/stand_ins.c', include_directories: root,
    c_args: '-fno-builtin', override_options: as_target),
  shared_module('replace-example', '../../examples/replace.c', include_directories: public_headers,
    override_options: as_target),
]
test_depends += libraries_programs
alias_target('libraries-programs', libraries_programs)

test_programs += {'libraries': files('../reset/bed.c', 'test_call.c', 'test_replace.c')}
