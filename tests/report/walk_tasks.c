/*
 * Print the writes and fields of each task in raw streams, using nothing but an exported header.
 *
 * chip.h includes that header, defines CALL(name) to name its functions, and lists its fields in HEADER_FIELDS and
 * FIELDS. The arguments are pairs: a file, and its first task's size in words, which a container would give.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chip.h"

#define REGISTERS 0x10000
#define UNKNOWN (-1)

static uint32_t stream[1 << 18];
static long long registers[REGISTERS];

static void print_task(const uint32_t *task, uint32_t size)
{
	uint32_t at = CALL(header_words)(task);

#define X(name, offset, mask) \
	if ((offset) / 4 < at) \
		printf("header %s %lu\n", name, (unsigned long)FIELD_GET(mask, task[(offset) / 4]));
	HEADER_FIELDS
#undef X

	memset(registers, UNKNOWN, sizeof(registers));
	while (at < size) {
		uint32_t word = task[at++], count = CALL(record_values)(word);

		if (!count)
			exit(1);
		for (uint32_t index = 0; index < count; index++, at++) {
			uint32_t address = CALL(record_address)(word, index);

			printf("write %u %u\n", address, task[at]);
			if (address / 4 < REGISTERS)
				registers[address / 4] = task[at];
		}
	}

	static const struct { const char *name; uint32_t address, mask; long long reset; } fields[] = {
#define X(name, address, mask, reset) {name, address, mask, reset},
		FIELDS
	};
	for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++) {
		long long value = registers[fields[i].address / 4];

		if (value == UNKNOWN)
			value = fields[i].reset;
		if (value != UNKNOWN)
			printf("field %s %u\n", fields[i].name, FIELD_GET(fields[i].mask, (uint32_t)value));
	}
}

int main(int count, char **arguments)
{
	for (int argument = 1; argument + 1 < count; argument += 2) {
		FILE *file = fopen(arguments[argument], "rb");
		uint32_t words = fread(stream, 4, sizeof(stream) / 4, file);
		uint32_t at = 0, size = atoi(arguments[argument + 1]);

		fclose(file);
		while (at < words) {
			const uint32_t *task = stream + at;
#ifdef LINKED
			printf("task\n");
			print_task(task, size);
			size = CALL(next_words)(task);
			at = CALL(next_offset)(task) ? CALL(next_offset)(task) / 4 : words;
#else
			size = CALL(task_words)(task);
			if (size) {
				printf("task\n");
				print_task(task, size);
			}
			at += size ? size : 1;
			at += -at % (ALIGNMENT / 4);
#endif
		}
	}
	return 0;
}
