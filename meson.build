project('hwcov', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')
host_arch = host_machine.cpu_family()
root = include_directories('.', 'arch' / host_arch / 'host')

warnings = cc.get_supported_arguments([
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wundef',
  '-Wwrite-strings', '-Wvla', '-Wimplicit-fallthrough', '-Wno-missing-field-initializers',
])
add_project_arguments('-D_GNU_SOURCE', warnings, language: 'c')

libipt = cc.find_library('ipt', has_headers: 'intel-pt.h', required: get_option('libipt'))
opencsd = cc.find_library('opencsd_c_api', has_headers: 'opencsd/c_api/opencsd_c_api.h',
  required: get_option('opencsd'))
core_dependencies = [
  dependency('libelf'), dependency('libdw'), dependency('libxxhash'), dependency('jansson'),
  dependency('capstone', include_type: 'system'),
  dependency('libzstd'), dependency('threads'), cc.find_library('Zydis'), cc.find_library('m'),
  dependency('inih'), dependency('zlib'), libipt, opencsd,
]

# The agent for 32-bit programs is 64-bit code. Only what they load themselves needs their C library.
has_i386 = get_option('i386').require(host_arch == 'x86_64').allowed()
# Debian keeps the kernel's headers for both in one folder, where -m32 does not look.
i386_args = ['-m32', '-idirafter', '/usr/include/x86_64-linux-gnu']
has_i386_libc = has_i386 and cc.links('#include <errno.h>\nint main(void) { return errno; }',
  args: i386_args, name: 'a 32-bit program')

config = configuration_data()
config.set_quoted('HWCOV_VERSION', meson.project_version())
config.set10('HAVE_I386', has_i386)
config.set10('HAVE_I386_LIBC', has_i386_libc)
config.set10('HAVE_LIBIPT', libipt.found())
config.set10('HAVE_OPENCSD', opencsd.found())

# From the bottom up: each folder adds its sources, and uses only the folders before it.
core_sources = []
subdir('base')
subdir('arch')
subdir('agent')
subdir('shadow')
subdir('caller')
subdir('image')
subdir('decoders')
subdir('translator')
subdir('probes')
subdir('collector')
subdir('forkserver')
subdir('coverage')
subdir('triage')
subdir('solver')
subdir('capture')
subdir('campaign')
subdir('doctor')

configure_file(output: 'config.h', configuration: config)
core_library = static_library('hwcov-core', core_sources, include_directories: root,
  dependencies: core_dependencies, pic: true, gnu_symbol_visibility: 'hidden')
core = declare_dependency(link_with: core_library, include_directories: root,
  dependencies: core_dependencies)

subdir('lib')
subdir('cli')
has_asan = get_option('b_sanitize').contains('address')
asan_options = files('tests/support/sanitizer.c')
hwcov = executable('hwcov', cli_sources, has_asan ? asan_options : [], link_with: api,
  dependencies: core, install: true)
subdir('cli/afl')
subdir('cli/seeds')
subdir('cli/manual')
alias_target('product', hwcov, smt_program, heap_libraries, caller, message_mutator,
  seeds_program, dropins)

criterion = dependency('criterion', required: get_option('tests'))
if criterion.found() and not meson.is_subproject()
  subdir('tests')
  subdir('bench')
endif
