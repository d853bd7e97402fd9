# 32-bit programs: the portable ones of other folders, and some of their own.
i386_target = {'include_directories': root, 'override_options': plain, 'build_by_default': false}
i386_libraries = {}
foreach name, flags : {
  'linked': ['-DROLE=ROLE_LIBRARY'],
  'plugin-a': ['-DROLE=ROLE_PLUGIN'],
  'plugin-b': ['-DROLE=ROLE_PLUGIN', '-DSECOND'],
}
  i386_libraries += {name: shared_library(name, name == 'linked' ? '../library.c' : '../plugin.c',
    '../announce.c', c_args: [i386_args, flags], link_args: i386_args, kwargs: i386_target)}
  slow_depends += i386_libraries[name]
endforeach

# As in the folder above.
i386_programs = {
  'encodings': {'sources': files('encodings.c')},
  'wild-calls': {'sources': files('wild_calls.c'), 'link': ['-pie']},
  'linked': {'sources': files('../linked.c'), 'libraries': i386_libraries['linked']},
  'puzzles': {'sources': files('../../probes/programs/puzzles.c'), 'link': ['-s']},
  'puzzles-old': {'sources': files('../../probes/programs/puzzles.c'),
    'flags': ['-march=i486', '-fno-pie'], 'link': ['-s', '-static']},
}
foreach name : ['backtrace', 'branches', 'branches-lazy', 'branches-no-pie', 'branches-static',
                'branches-static-pie', 'branches-stripped', 'coroutines', 'crash', 'exceptions',
                'longjmp', 'plugins', 'processes', 'signal_altstack', 'signal_handlers',
                'signal_restart', 'signal_suspend', 'thread_life', 'threads', 'vdso']
  i386_programs += {name: programs[name]}
endforeach
foreach level : ['0', '2']
  i386_programs += {
    'wide-puzzles-O' + level: {'sources': files('../../probes/programs/wide_puzzles.cpp'),
      'flags': ['-O' + level], 'link': ['-s']},
    'riddles-O' + level: {'sources': files('../../solver/programs/riddles.c'),
      'flags': ['-O' + level, '-U_FORTIFY_SOURCE'], 'link': ['-s']},
  }
endforeach
foreach name, program : {
  'code-O0': ['code.c', '-O0'],
  'code-O2': ['code.c', []],
  'code-old': ['code.c', '-march=i486'],
  'routines': ['routines.c', '-fno-builtin'],
  'flows': ['flows.c', '-fno-builtin'],
}
  i386_programs += {'labelled-' + name: {
    'sources': files('../../labels/programs' / program[0], '../../labels/programs/show.c'),
    'flags': program[1], 'link': ['-pthread', '-lm']}}
endforeach
i386_quick = ['branches', 'branches-static', 'encodings', 'labelled-code-old', 'processes',
  'puzzles', 'puzzles-old', 'wild-calls']

i386_announce = static_library('announce', '../announce.c', c_args: i386_args, kwargs: i386_target)
test_depends += static_library('exercise', 'exercise.c', c_args: i386_args, kwargs: i386_target)
foreach name, program : i386_programs
  flags = [i386_args, program.get('flags', [])]
  built = executable(name, program['sources'], c_args: flags, cpp_args: flags,
    link_args: [i386_args, program.get('link', ['-Wl,-z,now'])],
    link_with: program.get('libraries', []), link_whole: i386_announce,
    build_rpath: program.get('rpath', ''), kwargs: i386_target)
  slow_depends += built
  test_depends += name in i386_quick ? built : []
endforeach
