foreach name : ['fib', 'nqueens']
  workload_files += {'forkjoin' / name + '.c': [name]}
  workload_parts += {name: ['forkjoin/program.c', 'forkjoin/continuation.c']}
endforeach
