foreach name : ['addressing', 'avx2', 'avx512', 'collisions', 'data_in_text', 'flags',
                'long_blocks', 'loops', 'overlap', 'red_zone', 'returns', 'scratch']
  programs += {name: {'sources': files(name + '.S'), 'libraries': exercise}}
endforeach
programs += {
  'alignment_check': {'sources': files('alignment_check.c')},
  'branches-cet': {'sources': files('../branches.c'), 'flags': ['-fcf-protection=full']},
  'generated': {'sources': files('../generated.c', 'templates.S')},
  'old_ways': {'sources': files('old_ways.c')},
  'packer': {'sources': files('packer.c'), 'link': ['-static-pie']},
  'packer-marked': {'sources': files('packer.c'), 'flags': ['-DMARKED'], 'link': ['-static-pie']},
  'signal_pc': {'sources': files('signal_pc.c', 'faults.S')},
  'signal_timer': {'sources': files('signal_timer.c', 'hot_loop.S')},
  'wild': {'sources': files('wild.c')},
}
