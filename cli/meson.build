cli_sources = files('commands.c', 'help.c', 'main.c', 'options.c', 'progress.c', 'target_options.c')

# running a target

# recordings

# coverage reports

# campaigns and crashes
