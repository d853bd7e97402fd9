if not has_labels
  subdir_done()
endif

foreach name, program : {
  'labelled-instructions': [[host_arch / 'instructions.S', host_arch / 'report.c'], []],
  'labelled-routines': ['programs/routines.c', ['-fno-builtin']],
  'labelled-flows': ['programs/flows.c', ['-fno-builtin']],
  'labelled-code-O0': ['programs/code.c', ['-O0']],
  'labelled-code-O2': ['programs/code.c', ['-O2']],
  'labelled-code-O3': ['programs/code.c', ['-O3', '-march=x86-64-v3', '-ffp-contract=off']],
}
  test_depends += executable(name, program[0], 'programs/show.c', c_args: program[1],
    link_args: ['-pthread', '-lm'], override_options: plain)
endforeach

test_depends += [
  shared_library('labelled', 'programs/flows.c', 'programs/show.c', link_args: '-pthread',
    override_options: plain),
  executable('label-offsets', 'offsets.c', dependencies: core),
]

test_programs += {
  'labels': files('trial.c', 'test_flows.c', 'test_semantics.c', '../network/isolated.c'),
}
