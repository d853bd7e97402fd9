# Programs for running.sh and probes.sh.
protected = ['-O2', '-mbranch-protection=standard']
executable('workout', 'workout.c', 'workout.S', c_args: protected, link_args: '-Wl,-z,now',
  override_options: guest_options)
executable('workout-no-pie', 'workout.c', 'workout.S', c_args: protected, link_args: '-no-pie',
  override_options: guest_options)
executable('puzzles', '../../probes/programs/puzzles.c', c_args: protected,
  link_args: '-Wl,-z,now', override_options: guest_options)
executable('parser', '../../reset/programs/parser.c', c_args: protected + '-O0',
  link_args: '-Wl,-z,now', override_options: guest_options)
shared_module('hook', 'hook.c', c_args: protected, link_args: '-Wl,-z,now',
  override_options: guest_options)
