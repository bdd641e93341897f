// Stands in for ssh to a distant host: it takes the module, waits, and answers without using the CPU.
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

constexpr long round_trip_nanoseconds = 200'000'000;

int main(int argc, char *argv[]) {
    if (!strstr(argv[argc - 1], "python")) {
        return 0; // Ansible is asking which options ssh has
    }
    char module[1 << 16];
    while (read(STDIN_FILENO, module, sizeof module) > 0) {
    }
    nanosleep(&(struct timespec){.tv_nsec = round_trip_nanoseconds}, nullptr);
    puts("{\"changed\": false, \"rc\": 0, \"stdout\": \"\", \"stat\": {\"exists\": true}}");
}
