core_sources += files('branches.c', 'congruence.c', 'describe.c', 'detours.c', 'follow.c', 'formula.c', 'input.c', 'invert.c',
  'judge.c', 'loops.c', 'parts.c',
  'path.c', 'query.c', 'risks.c', 'seeds.c', 'smt.c', 'solver.c', 'sums.c', 'survey.c',
  'switches.c')

# A program of its own, as loading Z3 would slow every start of hwcov. Its limit on memory leaves no
# room for a sanitizer.
z3 = dependency('z3', required: get_option('z3'), include_type: 'system')
smt_program = []
if z3.found()
  smt_program = executable('hwcov-smt', 'smt_program.c', include_directories: root,
    dependencies: z3, override_options: ['b_sanitize=none'],
    install: true, install_dir: get_option('libdir') / 'hwcov')
endif
