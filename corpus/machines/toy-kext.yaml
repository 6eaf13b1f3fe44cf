# The sample kext, asked to submit an M1 program. Give --file program=PATH
programs:
  program: {file: program.hwx}
buffers:
  request: {u32: [program.tasks, program.first_size, program.task_count, 0, program.slots]}
devices:
- {type: task-manager, at: arg0->0x10, generation: h13}
call: ane_submit
arguments: [arg0, 4, request]  # a fresh device, the queue, the request
