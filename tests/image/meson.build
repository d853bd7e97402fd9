test_programs += {
  'image': files('cache.c', 'fixtures.c', 'loaded.c', 'module.c', 'numbering.c',
    'scope.c', 'space.c', 'sweep.c'),
}
