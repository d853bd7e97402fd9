# 32-bit programs: the portable ones of the folder above, and some of their own.
i386_target = {'include_directories': root, 'override_options': plain}
i386_libraries = {}
foreach name, flags : {
  'linked': ['-DROLE=ROLE_LIBRARY'],
  'plugin-a': ['-DROLE=ROLE_PLUGIN'],
  'plugin-b': ['-DROLE=ROLE_PLUGIN', '-DSECOND'],
}
  i386_libraries += {name: shared_library(name, name == 'linked' ? '../library.c' : '../plugin.c',
    '../announce.c', c_args: [i386_args, flags], link_args: i386_args, kwargs: i386_target)}
  test_depends += i386_libraries[name]
endforeach

i386_programs = {
  'encodings': {'sources': files('encodings.c')},
  'linked': {'sources': files('../linked.c'), 'libraries': i386_libraries['linked']},
}
foreach name : ['backtrace', 'branches', 'branches-lazy', 'branches-no-pie', 'branches-static',
                'coroutines', 'crash', 'longjmp', 'plugins', 'processes',
                'signal_altstack', 'signal_handlers', 'signal_restart', 'signal_suspend',
                'thread_life', 'threads', 'vdso']
  i386_programs += {name: programs[name]}
endforeach

i386_announce = static_library('announce', '../announce.c', c_args: i386_args, kwargs: i386_target)
test_depends += static_library('exercise', 'exercise.c', c_args: i386_args, kwargs: i386_target)
foreach name, program : i386_programs
  test_depends += executable(name, program['sources'],
    c_args: [i386_args, program.get('flags', [])],
    link_args: [i386_args, program.get('link', ['-Wl,-z,now'])],
    link_with: program.get('libraries', []), link_whole: i386_announce,
    build_rpath: program.get('rpath', ''), kwargs: i386_target)
endforeach
