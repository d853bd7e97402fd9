test_programs += {'i386-tools': run_support + files('../../probes/rows.c', '../../reset/bed.c',
  'test_sysroot.c', 'test_tools.c')}
