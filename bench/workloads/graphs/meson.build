workload_files += {'graphs/searches.c': ['bfs', 'sssp']}

graph_parts = []
foreach part : ['dimacs.c', 'generate.c', 'graph.c', 'parallel.c', 'runs.c', 'serial.c']
  graph_parts += 'graphs' / part
endforeach
workload_parts += {'bfs': graph_parts, 'sssp': graph_parts}
