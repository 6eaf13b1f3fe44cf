# The sample firmware, sent a command to load an M1 program and one to call it. Give --file program=PATH
programs:
  program: {file: program.hwx}
buffers:
  # A message has a size, an id with room for a status, and then its arguments.
  load: {u32: [0xa0, 0x200, 0, program.tasks, program.first_size, program.task_count, 0, 0, program.slots]}
  call: {u32: [0x18, 0x204, 0, 4, 0, 0]}  # program 0 on queue 4, with no other buffers
devices:
- {type: uart, at: 0x2_3520_0000}
- {type: mailbox, at: 0x2_6b40_8000, messages: [load, call]}
- {type: task-manager, at: 0x2_6bc0_4000, generation: h13}
