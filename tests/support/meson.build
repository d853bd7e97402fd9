test_paths = [
  '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  '-DBUILD_ROOT="@0@"'.format(meson.project_build_root()),
]
test_support = declare_dependency(
  link_with: static_library('test-support', files('edges.c', 'support.c'), c_args: test_paths,
    dependencies: [core, criterion]),
  compile_args: test_paths,
  dependencies: [core, criterion])
