test_programs += {
  'image': files('fixtures.c', 'module.c', 'numbering.c', 'scope.c', 'space.c', 'sweep.c'),
}
