/* Two versions of a firmware, with -DV=1 and 2. A function whose name starts with `same` does the same in both. */
#define R(offset) (*(volatile unsigned *)(0x23b100000 + (offset)))
#define OR(first, second) (V == 1 ? (first) : (second))
#define KEEP __attribute__((noinline))

int print(const char *format, ...);
int left(int a, int b);
int right(int a, int b);
void fill(int *words);
struct thing { int a, b, c; };

#if V == 2
int checksum(int *words) { return words[0] ^ words[1]; }
int padding[100] = {1};
#line 500
#else
int retired(int *words) { return print("retired %d", words[3]); }
#endif

void start(void)
{
    R(0x44) = OR(0x10, 0x30);
    while (!(R(0x48) & OR(1, 4)))
        ;
    R(0x4c) |= OR(2, 0x200);
    R(0x50) &= ~OR(0x30, 0x70);
}

int tested(void) { return R(0x54) & OR(0x10, 0x20) ? left(0, 0) : right(0, 0); }
void reordered(void) { R(OR(0x60, 0x70)) = OR(1, 2); R(OR(0x70, 0x60)) = OR(2, 1); }
int other_callee(int a) { return OR(left, right)(a, 1) + 1; }
int other_argument(int a) { return left(a, OR(7, 9)) + 1; }
int other_text(void) { return print(OR("going up", "going down")) + 1; }
int swapped_arguments(int a, int b) { return right(OR(a, b), OR(b, a)) + 2; }
int swapped_operands(int a, int b) { return OR(a - b, b - a); }
int inverted(int a) { if (OR(a, !a)) left(1, 2); return right(3, 4); }
int other_bound(unsigned a) { if (a > OR(11, 12)) left(5, 6); return 0; }
int other_member(struct thing *thing) { return OR(thing->b, thing->c); }
int other_local(void) { int words[2] = {OR(40, 41), left(0, 0)}; fill(words); return 0; }
unsigned other_loop(unsigned *at, int n) { unsigned sum = 0; while (n--) sum = sum * OR(1001, 1003) ^ *at++; return sum; }
int other_table(unsigned i) { static const int table[] = {3, 100, OR(17, 18), 5}; return table[i]; }
void swapped_fields(int a, int b) { int words[2] = {OR(a, b), OR(b, a)}; fill(words); left(0, 0); }
int other_letter(void) { return print(OR("r", "w")) + 1; }
int other_width(long a) { return OR(a, (int)a) ? left(2, 2) : 2; }
int acquires(int *word) { return __atomic_load_n(word, OR(__ATOMIC_RELAXED, __ATOMIC_ACQUIRE)); }
void other_flush(volatile int *device) { device[0] = 1; device[OR(3, 4)]; }
void other_service(void) {
    register long id __asm__("x0") = OR(0x84000008, 0x84000009);
    __asm__ volatile("smc #0" : "+r"(id));
    left(0, 0);
}
float other_float(float x) { return x * OR(1.5f, 2.5f); }

int same_bound(unsigned a) { if (OR(a > 11, a >= 12)) left(7, 8); return 0; }
int same_but_for_its_line(int a) { return a ? 0 : print("%s:%d: it is zero", __FILE__, __LINE__); }
int counter;
int same_counter(int a) { return counter += a; }
static KEEP int same_helper(int a) { return print("helper %d", a * 3); }

int same_loop(int *words, int n)
{
    int sum = 0;
    for (int i = 0; i < n; i++)
        sum += words[i] < 0 ? same_helper(words[i]) : left(sum, i);
    return sum;
}

int same_switch(int a, int b)
{
    switch (a) {
    case 0: return left(b, 10);
    case 1: return right(b, 11);
    case 2: return same_helper(b);
    case 3: return print("three");
    case 4: return b * 9;
    case 5: return left(12, b) + 1;
    }
    return -1;
}
