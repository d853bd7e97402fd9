early = shared_library('early-files', 'programs/early.c', override_options: as_target,
  gnu_symbol_visibility: 'default')
test_depends += [
  executable('operations', 'programs/operations.c', override_options: as_target),
  executable('converter', 'programs/converter.c', link_with: early, override_options: as_target),
]

test_programs += {
  'files': run_support + files('../reset/bed.c', 'test_operations.c', 'test_private.c'),
}
