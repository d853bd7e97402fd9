announce_flags = ['-mbranch-protection=standard']
marked_for_bti = {'flags': announce_flags, 'link': ['-nostartfiles', '-Wl,-z,now']}
programs += {
  'addressing': {'sources': files('addressing.S'), 'libraries': exercise},
  'branches-bti': marked_for_bti + {'sources': files('../branches.c', 'start.S')},
  'exclusives': {'sources': files('exclusives.c')},
  'generated': {'sources': files('../generated.c', 'templates.S')},
  'old_pages': {'sources': files('old_pages.c', 'templates.S')},
  'signal_handlers-bti': marked_for_bti + {'sources': files('../signal_handlers.c', 'start.S')},
  'signal_pc': {'sources': files('signal_pc.c', 'faults.S')},
  'wild': marked_for_bti + {'sources': files('wild.c', 'start.S')},
}
foreach level : ['v8', 'pac', 'sve']
  functions = custom_target(output: 'random-@0@.S'.format(level),
    command: [find_program('random_program.py'), level, '24', '@OUTPUT@'])
  programs += {'random-' + level: {'sources': [files('random.c'), functions]}}
endforeach
