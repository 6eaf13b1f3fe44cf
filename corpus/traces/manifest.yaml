synthetic: true
generation: h13
images:
- {file: submit.log, source: made up in the form of m1n1's log; a driver queues one task and waits}
- {file: submit_other_queue.log, source: the same with a longer first wait and a push to another queue}
- {file: power.txt, source: made up in the form of powermetrics' text}
