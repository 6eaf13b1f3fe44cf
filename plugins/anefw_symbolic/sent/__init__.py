"""The messages that a driver sends to its firmware.

    build(&message, session);       message->size = 16; message->id = 0x10007; message->session = session;
    send(device, &message);         copies it to a ring, and writes a register

Each function leaves an `outline` while it is surveyed. The outlines show which functions may be `senders`. Only their
callers are then run again, by a `runner` that keeps what is stored in `memory`. Last, `layout` finds the id and the
length in the messages of each sender, and `rows` reports them.
"""
