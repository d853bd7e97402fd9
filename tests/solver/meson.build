test_programs += {'solver': files('test_methods.c')}
if not has_labels
  subdir_done()
endif

foreach level : ['0', '2']
  test_depends += executable('riddles-O' + level, 'programs/riddles.c', link_args: '-s',
    c_args: '-U_FORTIFY_SOURCE', override_options: plain + ['optimization=' + level])
endforeach
test_depends += executable('gates', 'programs/gates.c', override_options: plain + ['optimization=0'])
test_programs += {
  'solver': files('../triage/support.c', 'test_frontier.c', 'test_methods.c', 'test_solve.c'),
}
