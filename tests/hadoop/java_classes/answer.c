#include <unistd.h>

int Java_demo_Jobs_00024Obey_answer(void) { return write(1, "from C\n", 7) * 6; }
