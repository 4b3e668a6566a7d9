// build: g++ -O2 -g
// libs: -lbenchmark -pthread
// The first number in each name is the rounds of `spin` that one warm iteration makes, in all its threads.
#include <benchmark/benchmark.h>
#include <chrono>
#include <cstdio>
#include <cstdlib>

// Executes two instructions for each round, and one to return.
__attribute__((naked, noipa)) static void spin(long rounds) { asm("1: dec %rdi; jnz 1b; ret"); }

static void lazy_40000(benchmark::State &state) {
    spin(600000);
    for (auto _ : state) {
        static bool is_ready = (spin(900000), true);
        benchmark::DoNotOptimize(is_ready);
        spin(40000);
    }
    spin(600000);
}
BENCHMARK(lazy_40000);
BENCHMARK(lazy_40000)->Repetitions(1);
BENCHMARK(lazy_40000)->Repetitions(3)->ReportAggregatesOnly();
BENCHMARK(lazy_40000)->MinTime(30);
BENCHMARK(lazy_40000)->Iterations(50);

static void paused_60000(benchmark::State &state) {
    for (auto _ : state) {
        state.PauseTiming();
        spin(300000);
        state.ResumeTiming();
        spin(60000 / state.threads());
    }
}
BENCHMARK(paused_60000);
BENCHMARK(paused_60000)->Threads(3);

static void manual_5000(benchmark::State &state) {
    for (auto _ : state) {
        auto start = std::chrono::steady_clock::now();
        spin(5000);
        state.SetIterationTime(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
}
BENCHMARK(manual_5000)->UseManualTime();
BENCHMARK(manual_5000)->UseManualTime()->MinTime(0.001);

template <class T> static void odd_3000(benchmark::State &state) {
    while (state.KeepRunning()) spin(3000);
    state.counters["ratio"] = 1.0 / (state.threads() - 1);
}
BENCHMARK_TEMPLATE(odd_3000, int (*)[2]);

static void skipped(benchmark::State &state) { state.SkipWithError("no input"); }
BENCHMARK(skipped);

int main(int count, char **words) {
    std::puts("This line is no benchmark");
    benchmark::Initialize(&count, words);
    benchmark::RunSpecifiedBenchmarks();
}
