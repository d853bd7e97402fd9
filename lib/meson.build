api = static_library('hwcov-api', files('common.c', 'decoder.c', 'target.c'), dependencies: core,
  pic: true, gnu_symbol_visibility: 'hidden')

version_script = meson.current_source_dir() / 'hwcov.map'
libhwcov = shared_library('hwcov', link_whole: api, dependencies: core,
  link_args: '-Wl,--version-script=' + version_script, link_depends: version_script,
  version: meson.project_version(), install: true)

# One object with only the public names left global, so that none can clash with a user's.
linked = custom_target('hwcov-linked', input: [api, core_library], output: 'linked.o',
  command: [cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@', '-Wl,--whole-archive', '@INPUT0@',
    '-Wl,--no-whole-archive', '@INPUT1@'])
localized = custom_target('hwcov-localized', input: linked, output: 'hwcov.o',
  command: [find_program('objcopy'), '--wildcard', '--keep-global-symbol=hwcov_*', '@INPUT@', '@OUTPUT@'])
libhwcov_static = static_library('hwcov', localized, install: true)

install_headers('../include/hwcov.h', '../include/hwcov_replace.h')
import('pkgconfig').generate(libhwcov, name: 'hwcov',
  description: 'Edge coverage of unmodified Linux binaries',
  libraries_private: [core_dependencies, opencsd.found() ? ['-lopencsd', '-lstdc++'] : []])

public_headers = include_directories('../include')
hwcov_dep = declare_dependency(link_with: libhwcov, include_directories: public_headers)
meson.override_dependency('hwcov', hwcov_dep)
