if has_labels
  foreach level : ['O0', 'O2']
    # Debian 12's Valgrind cannot read clang's DWARF 5.
    test_depends += executable('uninit-uses-' + level, 'uses.c',
      c_args: ['-' + level, '-gdwarf-4', '-fno-builtin', '-U_FORTIFY_SOURCE', '-w'],
      link_args: '-pthread', override_options: plain)
  endforeach
endif

test_programs += {'uninit': files('test_uninit.c')}
