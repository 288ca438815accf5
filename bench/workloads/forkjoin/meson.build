# Without it uts is still built, so that it can say what it lacks.
nettle = dependency('nettle', required: false, include_type: 'system')
workload_deps += [nettle, declare_dependency(compile_args: '-DHAVE_NETTLE=@0@'.format(nettle.found().to_int()))]

foreach name : ['fib', 'nqueens', 'uts', 'sort']
  workload_files += {'forkjoin' / name + '.c': [name]}
  workload_parts += {name: ['forkjoin/program.c', 'forkjoin/continuation.c']}
endforeach
