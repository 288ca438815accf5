// Linked into a plug-in of any kind, it misbehaves as that loads, in the way that $UNRULY names.
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <locale>
#include <string>
#include <unistd.h>

namespace
{

struct DecimalComma : std::numpunct<char> {
    char do_decimal_point() const override
    {
        return ',';
    }
    std::string do_grouping() const override
    {
        return "\3";
    }
};

// For longer than the checker waits for a queue that hangs.
void be_suspended()
{
    pid_t self = getpid();
    if (fork() == 0) {
        for (sleep(3); getppid() == self; usleep(10000))
            kill(self, SIGCONT);
        _exit(0);
    }
    std::raise(SIGSTOP);
}

__attribute__((constructor)) void misbehave()
{
    static std::ios_base::Init streams;
    const char *chosen = std::getenv("UNRULY");
    const std::string habit = chosen ? chosen : "";
    if (habit == "locale") {
        std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
        std::fprintf(stderr, "locale: %s\n", std::setlocale(LC_ALL, ""));
    } else if (habit == "stops") {
        be_suspended();
    } else if (!habit.empty()) {
        std::cout << "loading, says C++\n";
        std::fputs("loading, says stderr\n", stderr);
        std::fputs("loading, says stdout", stdout);
    }
    if (habit == "aborts") {
        std::fputs("\nthe licence has expired\n", stderr);
        std::abort();
    }
}

} // namespace
