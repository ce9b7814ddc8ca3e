foreach name : ['checkpoint', 'foreach']
  executable(name, name + '.cpp', dependencies: astern)
endforeach
