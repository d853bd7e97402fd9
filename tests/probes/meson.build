foreach name, program : {
  'puzzles': ['programs/puzzles.c', ['-s']],
  'puzzles-static': ['programs/puzzles.c', ['-s', '-static']],
  'maze': ['programs/maze.c', []],
  'comparer': ['programs/comparer.c', ['-pthread'], ['-fno-builtin-strcmp']],
  'trapper': ['programs/trapper.c', []],
  'strings': ['programs/strings.cpp', ['-s'], ['-fno-inline']],
  'forms': [host_arch / 'forms.S', []],
}
  test_depends += executable(name, program[0], c_args: program.get(2, []),
    cpp_args: program.get(2, []), link_args: program[1], override_options: plain)
endforeach

foreach level : ['0', '2']
  test_depends += executable('wide-puzzles-O' + level, 'programs/wide_puzzles.cpp', link_args: '-s',
    override_options: plain + ['optimization=' + level])
endforeach

early = shared_library('early-thread', 'programs/early_thread.c', override_options: plain)
test_depends += executable('early-thread', 'programs/maze.c', link_with: early,
  link_args: ['-Wl,--no-as-needed', early.full_path()], override_options: plain)

test_programs += {
  'probes': run_support + files('rows.c', 'test_cmplog.c', 'test_comparisons.c', 'test_compcov.c',
    'test_ijon.c', 'test_solving.c', 'test_stepping.c', host_arch / 'test_forms.c'),
}
