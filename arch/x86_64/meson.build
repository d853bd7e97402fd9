# What is built only where this is the host.
core_sources += files('host/host.c', 'codegen/emit.c', 'codegen/relocate.c',
  'codegen/sequences.c', 'codegen/objects.c', 'codegen/shadow.c', 'i386/widen.c')
core_sources += files('probing/comparisons.c', 'probing/constants.c', 'probing/functions.c',
  'probing/patch.c', 'probing/screen.c', 'probing/step.c')
core_sources += files('host/calls.c')
has_labels = true
machine_sources = files('agent/compat.c', 'agent/entry.S', 'agent/machine.c', 'agent/operands.c',
  'agent/vectors.c')
machine_64_sources = files('agent/frames.c', 'agent/tls.c')
machine_i386_sources = files('i386/frames.c', 'i386/head.c', 'i386/tls.c')
i386_conversion_sources = files('i386/adapters.c', 'i386/convert.c', 'i386/layouts.c',
  'i386/messages.c', 'i386/table.c')
machine_i386_sources += files('i386/kernel.c') + i386_conversion_sources
configure_file(output: 'i386_calls.h', capture: true,
  command: [find_program('i386/list-calls'), cc.cmd_array()])
core_sources += files('labels/checks.c', 'labels/describe.c', 'labels/mnemonics.c',
  'labels/visit.c')
machine_sources += files('labels/bits.c', 'labels/flags.c', 'labels/follow.c', 'labels/integers.c',
  'labels/lanes.c', 'labels/reals.c', 'labels/registers.c', 'labels/shuffles.c',
  'labels/searches.c', 'labels/strings.c', 'labels/x87.c')
core_sources += files('uninit/checks.c')
machine_sources += files('uninit/integers.c', 'uninit/step.c', 'uninit/vectors.c')
machine_c_args = ['-fcf-protection=none']
