subdir('profile')
subdir('analysis')
subdir('frontier')
subdir('formats')
