subdir('queues')
subdir('pool')
subdir('conformance')
subdir('trust')
subdir('counts')
subdir('scaling')
if build_tools
  subdir('check')
  subdir('bench')
  subdir('forkjoin')
  subdir('graphs')
  subdir('peers')
  subdir('adapters')
  subdir('overhead')
  if build_explorer
    subdir('explore')
    subdir('machine')
    subdir('orderings')
  endif
endif
