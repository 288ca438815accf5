#include "cli/shim.h"

#include <benchmark/benchmark.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <locale>
#include <memory>
#include <new>
#include <sstream>

namespace
{

// The library never looks whether its writes succeed, so it writes to these and we do the rest.
std::ostringstream display_text, file_text;
benchmark::BenchmarkReporter *display;

// Google Benchmark would print its usage and exit with status 0.
void refuse_flag()
{
    std::fputs("lfx-bench: a --benchmark_ flag has a value that Google Benchmark refuses\n",
               stderr);
    std::exit(2);
}

// The library gives a file's reporter its own stream just before this call.
template <class Reporter> struct Captured : Reporter {
    using Reporter::Reporter;

    bool ReportContext(const benchmark::BenchmarkReporter::Context &context) override
    {
        this->SetOutputStream(&file_text);
        this->SetErrorStream(&file_text);
        return Reporter::ReportContext(context);
    }
};

std::unique_ptr<benchmark::BenchmarkReporter> file_reporter(const char *format)
{
    using benchmark::ConsoleReporter;
    if (!format)
        return nullptr;
    if (std::strcmp(format, "console") == 0)
        return std::make_unique<Captured<ConsoleReporter>>(ConsoleReporter::OO_None);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    if (std::strcmp(format, "csv") == 0)
        return std::make_unique<Captured<benchmark::CSVReporter>>();
#pragma GCC diagnostic pop
    return std::make_unique<Captured<benchmark::JSONReporter>>();
}

// A plug-in may have changed it, and the library spells some numbers in streams of its own.
void use_classic_locale()
{
    if (std::locale() != std::locale::classic())
        std::locale::global(std::locale::classic());
}

} // namespace

bool shim_initialize(int argc, char **argv)
{
    benchmark::Initialize(&argc, argv, refuse_flag);
    if (benchmark::ReportUnrecognizedArguments(argc, argv))
        return false;
    display = benchmark::CreateDefaultDisplayReporter();
    display->SetOutputStream(&display_text);
    return true;
}

void shim_add_context(const char *key, const char *value)
{
    benchmark::AddCustomContext(key, value);
}

bool shim_run(const char *name, const char *file_format, void (*repetition)(void *, shim_result *),
              void *context, shim_report *report)
{
    auto body = [repetition, context](benchmark::State &state) {
        shim_result result{};
        while (state.KeepRunning()) {
            repetition(context, &result);
            state.SetIterationTime(result.seconds);
        }
        use_classic_locale();
        for (size_t i = 0; i < result.counter_count; i++)
            state.counters[result.counters[i].name] = result.counters[i].value;
        state.SetLabel(result.label);
        // After the loop: an error before it makes the library abort in its statistics.
        if (*result.error)
            state.SkipWithError(result.error);
    };
    use_classic_locale();
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library's registry owns it
    benchmark::RegisterBenchmark(name, body)->Iterations(1)->UseManualTime();
    bool matched = false;
    try {
        matched = benchmark::RunSpecifiedBenchmarks(display, file_reporter(file_format).get()) > 0;
    } catch (const std::bad_alloc &) {
        std::fputs("lfx-bench: out of memory; is --benchmark_repetitions too large?\n", stderr);
    }
    benchmark::Shutdown();
    static const std::string displayed = display_text.str(), filed = file_text.str();
    *report = {displayed.c_str(), filed.c_str()};
    return matched;
}
