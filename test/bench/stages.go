package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// stageRows names, for each row, two figures of the benchmarks in test/e2e, as "benchmark unit".
var stageRows = []struct{ what, first, second string }{
	{"A switch until `acked`; until `verified`", "Stages acked-ms", "Stages verified-ms"},
	{"A verified switch to 1 instance, without the trial; with it", "Trial/1 without-ms", "Trial/1 with-ms"},
	{"The same to 10 instances", "Trial/10 without-ms", "Trial/10 with-ms"},
	{"The same to 100 instances", "Trial/100 without-ms", "Trial/100 with-ms"},
	{"An apply that adds 100; 1,000 services, until `cached`", "Apply cached-100-ms", "Apply cached-1000-ms"},
	{"The same until `acked`", "Apply acked-100-ms", "Apply acked-1000-ms"},
	{"The same until `verified`, with probes for each", "Apply verified-100-ms", "Apply verified-1000-ms"},
	{"From a registration to its ACK, among 1,000; 10,000 simulated instances", "Instances acked-1000-ms", "Instances acked-10000-ms"},
	{"The server's CPU in each second, with a heartbeat from each of them every 3 s", "Instances cpu-1000-ms", "Instances cpu-10000-ms"},
}

// stagesLimit is about twice what the benchmarks in test/e2e need on two cores.
const stagesLimit = 150 * time.Second

// measureStages runs the benchmarks in test/e2e, which need that package's backends and build a binary of their own.
func (b *bench) measureStages(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stagesLimit)
	defer cancel()

	test := exec.CommandContext(ctx, "go", "test", "-run", "^$", "-bench", ".", "-benchtime", "1x", "example.com/controlplane/test/e2e")
	test.Env = append(os.Environ(), "ENVOY_BIN="+b.envoy)
	test.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	test.Cancel = func() error { return syscall.Kill(-test.Process.Pid, syscall.SIGKILL) } // The servers and Envoys too.
	test.WaitDelay = time.Second
	output, err := test.CombinedOutput()

	figures := parseBenchmarks(string(output))
	rows := newTable("Milliseconds with one real Envoy", "", "First", "Second", "Ratio")
	for _, row := range stageRows {
		first := figures[row.first]
		second := figures[row.second]
		if first == 0 || second == 0 {
			err = errors.Join(err, fmt.Errorf("there is no figure for %q", row.what))
			continue
		}
		rows.add(row.what, number(first), number(second), fmt.Sprintf("%.1f", second/first))
	}
	rows.print()

	if err != nil {
		return fmt.Errorf("%w\n%s", errors.Join(err, ctx.Err()), output)
	}
	return nil
}

// parseBenchmarks reads lines like "BenchmarkTrial/10-2  1  41 with-ms  28 without-ms".
func parseBenchmarks(output string) map[string]float64 {
	figures := map[string]float64{}
	for line := range strings.Lines(output) {
		result, ok := strings.CutPrefix(line, "Benchmark")
		if !ok {
			continue
		}
		fields := strings.Fields(result)
		for i := 2; i+1 < len(fields); i += 2 {
			name, _, _ := strings.Cut(fields[0], "-") // The number of cores follows.
			if value, err := strconv.ParseFloat(fields[i], 64); err == nil {
				figures[name+" "+fields[i+1]] = value
			}
		}
	}
	return figures
}
